"""The tasks that failed instruments and links give: what is believed, whether advice goes on, what to do."""

from collections.abc import Iterator
from math import ceil, isfinite, isnan, nan
from typing import NamedTuple

from fluesense._scan import Bit, Fault, Grade
from fluesense.figures.numbers import number
from fluesense.messages import Message, _, joined
from fluesense.status.card import Card
from fluesense.status.commands import command_for
from fluesense.status.dosing import unadvised
from fluesense.status.feed import SensorState, Task, located
from fluesense.status.remedies import please
from fluesense.status.words import blame, dead_link
from fluesense.storage.events import SLIGHT_FAULTS, is_cause

ABOUT_INPUTS = int(Bit.INPUT_MISSING | Bit.INPUT_INVALID | Bit.OUTSIDE_ENVELOPE | Bit.INHIBITED)
STILL_BELIEVED = ("outside_envelope", "bias_at_limit")


class WrongReading(NamedTuple):
    tag: str  # the model's
    kind: str  # of fault
    reading: float
    outside: tuple[float, float] | None = None


def wrong_readings(state: SensorState) -> Iterator[WrongReading]:
    """All the tags that the last scan lacked, or read outside their bounds. The fault names only one."""
    if not state.own.bits & ABOUT_INPUTS:
        return
    for tag, reading in zip(state.sensor.manifest.tags, state.sensor.readings, strict=False):
        if isnan(reading) and not tag.optional:
            yield WrongReading(tag.name, "missing", reading)
        for kind, bounds in {
            "invalid": tag.range,
            "inhibited": tag.run_when,
            "outside_envelope": tag.envelope,
        }.items():
            if bounds and (reading < bounds[0] or reading > bounds[1]):
                yield WrongReading(tag.name, kind, reading, bounds)
                break


def instrument_tasks(card: Card) -> Iterator[Task]:
    """A dead link is one task, and none of its tags is blamed."""
    state = card.state
    wrong = {each.tag: each for each in wrong_readings(state)}
    suspects = {each.tag: each.kind for each in state.sensor.suspects}
    named = dict([fault]) if (fault := state.own.fault) and _matters(state, fault) else {}
    unread: dict[str, list[str]] = {}
    for tag, kind in (named | {each.tag: each.kind for each in wrong.values()} | suspects).items():
        device = located(card.site, state.name, tag)[1]
        if kind == "outside_envelope" and state.own.bits & Bit.INHIBITED:
            continue  # as most tags are in a shutdown
        if tag not in suspects and (device in card.dead_links or (kind == "missing" and tag not in named)):
            unread.setdefault(device, []).append(card.named(tag))
        else:
            yield _task(card, Fault(tag, kind), wrong.get(tag))
    for device, tags in unread.items():
        if cause := card.dead_links.get(device):
            yield Task(_level(state), dead_link(device, cause), please("link"))
        else:
            yield Task(_level(state), blame(joined(tags), device, "missing"), please("missing"))


def _matters(state: SensorState, fault: Fault) -> bool:
    """A purge or a spike does not, as long as it costs nothing."""
    losses = (
        [state.side(each).state for each in unadvised(state)] if state.own.grade == Grade.GOOD else [None]
    )
    return fault.kind not in SLIGHT_FAULTS or any(
        is_cause(fault.kind, state.own.bits, each) for each in losses
    )


def _level(state: SensorState) -> str:
    if state.own.grade == Grade.BAD:
        return "alarm"
    return "warning" if state.own.grade == Grade.UNCERTAIN or unadvised(state) else "note"


def _task(card: Card, fault: Fault, found: WrongReading | None) -> Task:
    state, (tag, device) = card.state, located(card.site, card.state.name, fault.tag)
    cause = card.feed.why_unread(tag) if device and fault.kind == "missing" else None
    what = blame(card.named(fault.tag), device, fault.kind, cause, overdue=True)
    if found and found.outside:
        reading, low, high = map(number, (found.reading, *found.outside))
        what = _(
            "{fault} (reads {reading}, outside {low} to {high})",
            fault=what,
            reading=reading,
            low=low,
            high=high,
        )
    if fault.kind == "inhibited":
        return Task("note", what, [])
    suspect = any(each.tag == fault.tag for each in state.sensor.suspects)
    sentences = [*_belief(card, fault.tag)] if suspect or fault.tag == card.manifest.target else []
    sentences += [*_advice_meanwhile(card, fault), *please(fault.kind)]
    if not suspect and fault.kind != "unexplained":
        return Task(_level(state), what, sentences)
    sentences.append(_("If it is still doubted after that, run this on the gateway's PC:"))
    return Task("warning", what, sentences, command_for("acknowledge", card.site, state.name))


def _belief(card: Card, tag: str) -> Iterator[Message]:
    state, is_target = card.state, tag == card.manifest.target
    if is_target and isfinite(state.around.reading):
        return
    readings = dict(zip(state.sensor.tags, state.sensor.readings, strict=False))
    if isfinite(reading := readings.get(tag, state.around.doubted if is_target else nan)):
        yield _("It reads {reading}, which is not believed.", reading=card.amount(reading, tag))
    if is_target and state.own.grade != Grade.BAD:
        yield _(
            "The model's {estimate} is believed in its place.", estimate=card.amount(state.own.value, tag)
        )
    if is_target and (outlook := state.watched.outlook) and state.around.doubted > outlook.limit:
        yield _("The emissions logger may record an excess: tell whoever reports it.")


def _advice_meanwhile(card: Card, fault: Fault) -> Iterator[Message]:
    state, lacking = card.state, unadvised(card.state)
    if state.shadow or not (lacking or set(state.own.advices.values()) - {None}):
        return
    if lacking and card.manifest.absorber:
        yield _("There is no advice, so run the pumps as you would without Fluesense.")
    elif lacking:
        yield _(
            "The PLC has taken dosing back for {reagents}.",
            reagents=joined(map(card.entry.site_tag, lacking)),
        )
    elif fault.kind in STILL_BELIEVED:
        return
    elif card.manifest.absorber:
        yield _("No stop is advised meanwhile.")
    elif (scans := state.sensor.bridge_scans.get(fault.tag)) is not None:
        yield _(
            "Advice goes on for {minutes} min more; then the PLC takes dosing back.",
            minutes=ceil(scans * (card.manifest.period_s or 0) / 60),
        )
    else:
        yield _("Advice goes on without it.")
