"""Why time was lost, where one event explains another."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from math import inf

from fluesense.storage.events import INFERRED, Event, joined

PROVEN_S = 3600.0  # a flow under the PLC's own control can move with the advice for nearly so long


def explained(events: Sequence[Event]) -> list[Event]:
    """Of events in order of time. A gap learns how the run before it ended, and a dead link's loss why."""
    outages = [each for each in events if each.kind == "outage"]
    starts_s = {each.start_s for each in events if each.kind == "start"}
    failures: dict[str, list[Event]] = {}
    for event in events:
        if event.kind in ("link", "tag"):
            failures.setdefault(event.device, []).append(event)

    def explain(event: Event) -> Event:
        if event.kind == "no_scans" and (outage := _during(event, outages)):
            return event._replace(reason=outage.reason)
        if event.reason != "link":
            return event
        if failure := _during(event, failures.get(event.device, [])):
            return event._replace(en=failure.en, zh=failure.zh)
        # A run's first readings are withheld until the PLC's heartbeat has been seen to change.
        return event._replace(reason="warming_up", device="") if event.start_s in starts_s else event

    return joined(explain(event) for event in _unproven_following(events) if event.kind != "outage")


def _unproven_following(events: Iterable[Event]) -> Iterator[Event]:
    """A flow that soon proves not to follow never did, since its advice began or it last failed to."""
    seemed_since_s: dict[tuple[str, str], float] = {}
    for event in events:
        side = event.sensor, event.reagent
        if event.kind == "advised":
            seemed_since_s[side] = event.start_s
        elif event.kind == "not_followed" and event.fault == INFERRED:
            since_s, seemed_since_s[side] = seemed_since_s.get(side, -inf), event.end_s
            if 0 < event.start_s - since_s < PROVEN_S:
                event = event._replace(start_s=since_s)
        yield event


def cause_key(event: Event) -> tuple[str, str, str, str]:
    """Equal for losses that one remedy would end, whatever they cost: a grade, or one reagent's advice."""
    if event.tag:
        return "", event.tag, event.device, event.fault
    return event.reason or event.kind, "", event.device, ""


def _during(event: Event, others: Sequence[Event]) -> Event | None:
    """The last of them to begin before its end, if they overlap."""
    place = bisect_right(others, event.end_s, key=lambda other: other.start_s + 1e-3)
    return others[place - 1] if place and others[place - 1].end_s > event.start_s else None
