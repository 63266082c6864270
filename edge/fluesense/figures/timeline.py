"""Every moment of a sensor's span: in service, or lost to one cause. All shares of time are read from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple

import numpy as np

from fluesense.figures.causes import cause_key, explained
from fluesense.storage.events import COVER, LOSSES, TOLD, Event
from fluesense.storage.reader import Reader

KINDS = (*COVER, *LOSSES, "shadow", "write", "not_followed", "saturated", "suspect", "stop")
IN_SERVICE = -1
DUE_PERIODS = 2  # the latest scan may be so old with none missed


@dataclass(frozen=True)
class Shares:
    """The first three are of all the time. The advice's are of the time outside shutdowns."""

    good: float
    shadow: float
    shutdown: float
    advised: list[float]  # by reagent: usable, whether or not the PLC got it and followed
    in_service: list[float]  # by reagent: usable, written and followed

    @property
    def advice_share(self) -> float:
        return float(np.mean(self.advised)) if self.advised else nan

    @property
    def service_factor(self) -> float:
        return float(np.mean(self.in_service)) if self.in_service else nan


class Lost(NamedTuple):
    event: Event  # the first with this cause; its `reagent` names those that it cost, unless it cost all
    seconds: float  # what only some of the reagents lost counts by their share
    times: int

    @property
    def key(self) -> tuple[str, ...]:
        return cause_key(self.event)


class Timeline:
    """Pieces between the times at which anything changed. Each mask has a row for each piece."""

    def __init__(
        self, events: Iterable[Event], span: tuple[float, float], reagents: Sequence[str], period_s: float
    ) -> None:
        """`events` are the sensor's and the gateway's. The time before its first scan does not count."""
        self._reagents = list(reagents)
        self._events: dict[str, list[Event]] = {kind: [] for kind in KINDS}
        for event in events:
            self._events.get(event.kind, []).append(event)
        known = self._events["scanned"] + self._events["no_scans"]
        last_s = max((each.end_s for each in known), default=inf)
        self.until_s = last_s if 0 < span[1] - last_s <= DUE_PERIODS * period_s else span[1]
        self.since_s = min(max(span[0], min((each.start_s for each in known), default=inf)), self.until_s)
        times_s = [time_s for kind in self._events.values() for each in kind for time_s in each[:2]]
        self._edges_s = np.unique(np.clip([*times_s, self.since_s, self.until_s], self.since_s, self.until_s))
        self._lengths_s = np.diff(self._edges_s)
        self._causes: list[Event] = []
        self._places: dict[tuple[str, ...], int] = {}
        self.scanned, self._shadow = (self._during(kind)[:, 0] for kind in ("scanned", "shadow"))
        self.good = self.scanned & ~self._during("bad", "uncertain")[:, 0]
        self._advised = self._during("advised")
        self.advising = self._advised.any(axis=1) & ~self._shadow  # whether or not anybody listens
        self._strains = self._painted(self._events["suspect"] + self._events["saturated"])
        shutdowns = [each for each in self._events["bad"] if each.reason == "inhibited"]
        self._running = self._painted(shutdowns)[:, 0] == IN_SERVICE
        self._owners = self._attributed()
        self.in_service = self._owners == IN_SERVICE  # with a column for each reagent, or one

    @property
    def length_s(self) -> float:
        return self.until_s - self.since_s

    def shares(self) -> Shares:
        def share(mask: np.ndarray, of_s: float) -> float:
            return min(float(self._lengths_s @ mask) / of_s, 1.0) if of_s > 0 else nan

        whole_s, running_s = float(self._lengths_s.sum()), float(self._lengths_s @ self._running)
        sides = range(len(self._reagents))
        return Shares(
            good=share(self.good, whole_s),
            shadow=share(self._shadow, whole_s),
            shutdown=share(~self._running, whole_s),
            advised=[share(self._advised[:, side], running_s) for side in sides],
            in_service=[share(self.in_service[:, side], running_s) for side in sides],
        )

    def seconds(self, mask: np.ndarray, starts_s: np.ndarray, ends_s: np.ndarray) -> np.ndarray:
        """For how long a flat mask held, in each of those stretches."""
        so_far_s = np.append(0, np.cumsum(self._lengths_s * mask))
        return np.interp(ends_s, self._edges_s, so_far_s) - np.interp(starts_s, self._edges_s, so_far_s)

    def losses(self, since_s: float = -inf, until_s: float = inf) -> list[Lost]:
        """By cause, the greatest first."""
        return self._by_cause(self._owners, since_s, until_s)

    def strains(self, since_s: float = -inf, until_s: float = inf) -> list[Lost]:
        """Likewise what need cost no service: a suspect that is bridged, or a reagent that can do no more."""
        return self._by_cause(self._strains, since_s, until_s)

    def _by_cause(self, owners: np.ndarray, since_s: float, until_s: float) -> list[Lost]:
        first = max(int(np.searchsorted(self._edges_s, since_s, "right")) - 1, 0)
        last = int(np.searchsorted(self._edges_s, until_s))
        owners = owners[first:last]
        lengths_s = np.diff(self._edges_s[first : last + 1].clip(since_s, until_s))
        found = []
        for place in np.unique(owners[owners != IN_SERVICE]).tolist():
            lost = (owners == place).mean(axis=1)
            times = np.count_nonzero(np.diff(lost > 0, prepend=False) & (lost > 0))
            sides = [name for name, each in zip(self._reagents, owners.T, strict=False) if place in each]
            event = self._causes[place]._replace(reagent=", ".join(sides) * (sides != self._reagents))
            found.append(Lost(event, float(lengths_s @ lost), int(times)))
        return sorted(found, key=lambda each: -each.seconds)

    def _attributed(self) -> np.ndarray:
        """Each piece's cause, for each reagent. Of several, the first here is the one that counts."""
        events, owners = self._events, self._painted([])
        final_stop = [  # no later run has told of this outage
            Event(each.start_s, self.until_s, "no_scans", reason="stopped")
            for each in events["stop"][-1:]
            if not self.scanned[self._edges_s[:-1] >= each.start_s].any()
        ]
        always = Event(self.since_s, self.until_s, "")
        unscanned, unadvised = ~self.scanned[:, None], ~self._advised & bool(self._reagents)
        for causes, where in (
            ([always._replace(kind="no_scans"), *events["no_scans"], *final_stop], unscanned),
            (events["bad"] + events["uncertain"], True),
            ([always._replace(kind="no_advice"), *events["no_advice"]], unadvised),
            (events["shadow"], bool(self._reagents)),
            (events["write"], True),
            (events["not_followed"], True),
        ):
            owners = np.where((owners == IN_SERVICE) & where, self._painted(causes), owners)
        return owners

    def _during(self, *kinds: str) -> np.ndarray:
        return self._painted([each for kind in kinds for each in self._events[kind]]) != IN_SERVICE

    def _painted(self, events: Sequence[Event]) -> np.ndarray:
        """The place of the cause of the last of them that covers each piece."""
        owners = np.full((len(self._lengths_s), max(len(self._reagents), 1)), IN_SERVICE)
        pieces = np.searchsorted(self._edges_s, [each[:2] for each in events]).tolist()
        for event, (first, last) in zip(events, pieces, strict=True):
            if event.reagent and event.reagent not in self._reagents:
                continue
            place = self._places.setdefault(cause_key(event), len(self._causes))
            if place == len(self._causes):
                self._causes.append(event)
            owners[first:last, self._reagents.index(event.reagent) if event.reagent else slice(None)] = place
        return owners


def timelines(
    reader: Reader,
    sensors: Mapping[str, tuple[Sequence[str], float]],
    span: tuple[float, float],
    most: int = -1,
) -> dict[str, Timeline]:
    """`sensors` has each one's reagents and period. `most` is as for `Reader.events`."""
    span = max(span[0], (reader.span() or span)[0]), span[1]  # the losses before it have been dropped
    own: dict[str, list[Event]] = {name: [] for name in ("", *sensors)}
    renamed = _renamed(reader, {name: reagents for name, (reagents, __) in sensors.items() if reagents})
    for event in explained(reader.events(*span, most, list(sensors), list({*KINDS, *TOLD}))):
        if event.kind in KINDS:
            now = renamed.get((event.sensor, event.reagent))
            own[event.sensor].append(event._replace(reagent=now) if now else event)
    return {name: Timeline(own[""] + own[name], span, *each) for name, each in sensors.items()}


def _renamed(reader: Reader, reagents: Mapping[str, Sequence[str]]) -> dict[tuple[str, str], str]:
    """By sensor and earlier name, the reagents whose tags have since been renamed in the site file."""
    return {
        (sensor, old): new
        for layout in reader.history.layouts().values()
        for sensor, present in reagents.items()
        for old, new in zip(layout.details_of(sensor).reagents, present, strict=False)
        if old not in present
    }
