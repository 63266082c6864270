"""Events as the page lists them: what kept coming back, or befell several sensors alike, is one line."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from fluesense.figures.causes import cause_key
from fluesense.storage.events import LOSSES, Event

QUIET_S = 1800.0  # so long without it ends an episode
LEAST_TIMES = 3
_RECURRING = (*LOSSES[1:], "suspect", "saturated", "not_followed", "link", "tag", "write")
_GRADES = ("bad", "uncertain")  # the worse first


class Episode(NamedTuple):
    event: Event  # from the start of the first to the end of the last
    times: int
    seconds: float


def episodes(events: Iterable[Event]) -> dict[Episode, list[str]]:
    """Of events in order of time. Each has its sensors."""
    chains: dict[tuple[object, ...], list[list[Event]]] = {}
    for event in events:
        kind = _GRADES if event.kind in _GRADES else event.kind
        own = chains.setdefault((event.sensor, kind, event.reagent, cause_key(event)), [])
        if own and event.kind in _RECURRING and event.start_s - own[-1][-1].end_s <= QUIET_S:
            own[-1].append(event)
        else:
            own.append([event])
    found = (each for own in chains.values() for chain in own for each in _episodes(chain))
    by_sensor = (_with(each, reagent=", ".join(names)) for each, names in _alike(found, "reagent").items())
    return _alike(by_sensor, "sensor")


def _alike(found: Iterable[Episode], field: str) -> dict[Episode, list[str]]:
    """Those that differ only in that field of their events, with what each has there."""
    alike: dict[Episode, list[str]] = {}
    for episode in found:
        names = alike.setdefault(_with(episode, **{field: ""}), [])
        names.extend(filter(None, [getattr(episode.event, field)]))
    return alike


def _with(episode: Episode, **fields: Any) -> Episode:
    return episode._replace(event=episode.event._replace(**fields))


def _episodes(chain: list[Event]) -> Iterator[Episode]:
    times = 1 + sum(later.start_s > earlier.end_s for earlier, later in pairwise(chain))
    if times < LEAST_TIMES and len(chain) < 2 * LEAST_TIMES:  # or it flapped between two grades
        yield from (Episode(each, 1, each.end_s - each.start_s) for each in chain)
        return
    worst = min(reversed(chain), key=lambda each: each.kind != _GRADES[0])
    whole = worst._replace(start_s=chain[0].start_s, end_s=chain[-1].end_s)
    yield Episode(whole, times, round(sum(each.end_s - each.start_s for each in chain), 6))
