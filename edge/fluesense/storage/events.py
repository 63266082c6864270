"""What happened, and for how long: what the gateway told, and what follows from the scans."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from fluesense._scan import Bit, Grade
from fluesense.storage.frames import SAME_TIME_S, Frame

# What no scan shows. "write", "link" and "tag" are failures. An "outage" lies between two runs, and like the
# "start" after it has the reason "stopped" or "killed".
TOLD = ("start", "stop", "outage", "acknowledge", "write", "link", "tag")
# What a sensor lacked. They never overlap, except `no_advice` for each of several reagents.
LOSSES = ("no_scans", "bad", "uncertain", "no_advice")
NEWS = (*TOLD, *LOSSES, "deploy", "suspect", "shadow", "not_followed", "saturated")
# The time in which all was well, from which shares of time are counted.
COVER = ("scanned", "advised")
INFERRED = "inferred"  # the `fault` of a "not_followed" that no tag of the PLC has told

# Where several reasons apply, the first of these is the cause and the rest follow from it.
CAUSES = (
    *(Bit.STOPPED, Bit.INHIBITED, Bit.INPUT_MISSING, Bit.INSTRUMENT_SUSPECT, Bit.INPUT_INVALID, Bit.OVERRUN),
    *(Bit.WARMING_UP, Bit.OUTSIDE_ENVELOPE, Bit.BIAS_AT_LIMIT, Bit.INPUT_SUBSTITUTED, Bit.ANALYSER_HELD),
    *(Bit.REAGENT_SATURATED, Bit.ADVICE_LIMITED),
)
_REASONS = ("", *(bit.name.lower() for bit in CAUSES))
# Of a reagent's advice: the states in which no more can be dosed, and those that end it with no tag at fault.
EXHAUSTED = ("saturated", "supply_capped", "most_output", "ceiling")
WITHHELD = ("off_setpoint", "off_worse", "off_untrained")
# A scan names a tag with one of these faults whenever it has no worse. It is the cause only of that reason.
SLIGHT_FAULTS = {"held": "analyser_held", "outside_envelope": "outside_envelope", "spike": ""}


class Event(NamedTuple):
    start_s: float
    end_s: float
    kind: str  # one of NEWS or COVER
    sensor: str = ""
    reason: str = ""  # one of the block's, "link", or the advice's state; for a deploy, the new model's id
    tag: str = ""  # the site's
    device: str = ""
    fault: str = ""  # the kind of the tag's fault
    reagent: str = ""  # whose advice it is about
    en: str = ""  # what the device or its driver said; for an acknowledgement, who gave it and why
    zh: str = ""

    @property
    def what(self) -> tuple[object, ...]:
        return self[2:]


def joined(events: Iterable[Event]) -> list[Event]:
    """In order of time, with each event that continues another made part of it."""
    whole: list[Event] = []
    last: dict[tuple[object, ...], int] = {}
    for event in sorted(events):
        place = last.get(event.what)
        if place is not None and event.start_s <= whole[place].end_s + SAME_TIME_S:
            whole[place] = whole[place]._replace(end_s=max(whole[place].end_s, event.end_s))
        else:
            last[event.what] = len(whole)
            whole.append(event)
    return whole


def events_in(frame: Frame, last: dict[str, tuple[float, int]]) -> list[Event]:
    """`last` has the end and the model of each sensor's last scan, and is brought up to date."""
    ends_s = (frame.time_s + frame.layout.period_s).round(6)
    found = _Stretches(frame, ends_s)
    events = [*joined(found.losses()), *found.states(), *_gaps_and_deploys(frame, ends_s, last)]
    model_ids = frame.columns.model_id[-1].tolist()
    last.update({name: (float(ends_s[-1]), model_ids[places[0]]) for name, places in frame.blocks.items()})
    return events


@cache
def _cause_of_bits() -> np.ndarray:
    bits = np.arange(2**16)
    return np.select([bits & bit > 0 for bit in CAUSES], list(range(1, len(_REASONS)))).astype(np.int8)


def is_cause(fault: str, bits: int, side_state: str | None = None) -> bool:
    """Whether the fault that a scan names is why it lost its quality or, given its state, a side's advice."""
    if fault not in SLIGHT_FAULTS:
        return True
    return SLIGHT_FAULTS[fault] == _REASONS[_cause_of_bits()[bits]] and side_state in (None, "", "off_side")


class _Stretches:
    """A frame's unbroken runs of alike scans. Every mask is scans x blocks."""

    def __init__(self, frame: Frame, ends_s: np.ndarray) -> None:
        self._frame, self._ends_s = frame, ends_s
        self._owners = [
            (name, reagent)
            for name in frame.blocks
            for reagent in frame.layout.details_of(name).reagents or [""]
        ]
        self._doses = np.array([bool(reagent) for __, reagent in self._owners])
        self._first = np.zeros(len(self._owners), bool)  # a sensor's quality counts only once
        self._first[[places[0] for places in frame.blocks.values()]] = True

    def losses(self) -> Iterator[Event]:
        """And the suspect instruments that were bridged, which lose nothing yet but want a repair."""
        columns = self._frame.columns
        good = columns.grade == int(Grade.GOOD)
        yield from self._blamed(np.where(good, self._doses & np.isnan(columns.advice), self._first))
        for event in self._blamed(good & self._first & self._has(Bit.INSTRUMENT_SUSPECT), by_advice=False):
            yield event._replace(kind="suspect", reagent="")

    def states(self) -> Iterator[Event]:
        columns, words = self._frame.columns, self._frame.layout.advice_states
        everywhere, advised = np.ones(columns.grade.shape, bool), np.isfinite(columns.advice)
        whole = {
            "scanned": everywhere,
            "shadow": self._has(Bit.SHADOW),
            # Where the advice's state was not recorded, the bit does not say of which reagent.
            "saturated": self._has(Bit.REAGENT_SATURATED) & (columns.advice_state < 0),
        }
        for kind, mask in whole.items():
            for start_s, end_s, (name, __), [] in self._runs(mask & self._first):
                yield Event(start_s, end_s, kind, name)
        unfollowed = advised & ~self._has(Bit.SHADOW) & (columns.following == 0)
        for start_s, end_s, (name, reagent), [] in self._runs(advised):
            yield Event(start_s, end_s, "advised", name, reagent=reagent)
        for start_s, end_s, (name, reagent), [] in self._runs(unfollowed):
            fault = INFERRED if self._frame.layout.details_of(name).infers_following else ""
            yield Event(start_s, end_s, "not_followed", name, fault=fault, reagent=reagent)
        exhausted = np.isin(columns.advice_state, [at for at, word in enumerate(words) if word in EXHAUSTED])
        for start_s, end_s, (name, reagent), (state,) in self._runs(exhausted, columns.advice_state):
            yield Event(start_s, end_s, "saturated", name, words[state], reagent=reagent)

    def _has(self, bit: Bit) -> np.ndarray:
        return self._frame.columns.bits & int(bit) > 0

    def _runs(
        self, mask: np.ndarray, *alike: np.ndarray
    ) -> Iterator[tuple[float, float, tuple[str, str], list[int]]]:
        """Each one's start and end, its sensor and reagent, and what it has of the arrays `alike`."""
        time_s, ends_s = self._frame.time_s, self._ends_s
        if not mask.any():
            return
        goes_on = mask[1:] & mask[:-1] & (time_s[1:] <= ends_s[:-1] + SAME_TIME_S)[:, None]
        for part in alike:
            goes_on &= part[1:] == part[:-1]
        starts, ends = mask.copy(), mask.copy()
        starts[1:] &= ~goes_on
        ends[:-1] &= ~goes_on
        (blocks, firsts), lasts = np.nonzero(starts.T), np.nonzero(ends.T)[1]
        parts = np.column_stack([blocks, *(part[firsts, blocks] for part in alike)]).tolist()
        spans = zip(time_s[firsts].tolist(), ends_s[lasts].tolist(), parts, strict=True)
        for start_s, end_s, (block, *rest) in spans:
            yield start_s, end_s, self._owners[block], rest

    def _blamed(self, lost: np.ndarray, by_advice: bool = True) -> Iterator[Event]:
        if not lost.any():
            return
        layout, columns = self._frame.layout, self._frame.columns
        causes, silent = _cause_of_bits()[columns.bits], self._device_silent(lost)
        parts = (causes, columns.grade, columns.fault_tag, columns.fault_kind, silent, columns.advice_state)
        for start_s, end_s, (name, reagent), found in self._runs(lost, *parts):
            cause, grade, place, kind, is_silent, state = found
            reason, (tag, fault) = _REASONS[cause], layout.fault_of(name, place, kind)
            device, state_word = (
                layout.devices.get(tag, ""),
                layout.advice_states[state] if state >= 0 else "",
            )
            unadvised = by_advice and grade == Grade.GOOD
            if unadvised and not layout.details_of(name).advises:
                blame = ["off_untrained"]
            elif unadvised and state_word in WITHHELD:
                blame = [state_word]
            elif is_silent:
                blame = ["link", "", device]
            elif not is_cause(fault, CAUSES[cause - 1] if cause else 0, state_word if unadvised else None):
                blame = [] if reason == "analyser_held" else [reason]
            else:
                blame = [reason, tag, device, fault]
            event = Event(start_s, end_s, LOSSES[1 + grade], name, *blame)
            yield event._replace(reagent=reagent) if unadvised else event

    def _device_silent(self, lost: np.ndarray) -> np.ndarray:
        """Where the device of the tag at fault gave no reading at all, so that the tag is innocent."""
        frame, silent = self._frame, np.zeros(lost.shape, bool)
        if not (unread := np.isnan(frame.readings)).any():
            return silent
        devices = np.array([frame.layout.devices.get(tag, "") for tag in frame.layout.tags])
        for device in set(devices[unread.any(axis=0)].tolist()) - {""}:
            rows = unread[:, devices == device].all(axis=1)
            for block in np.flatnonzero(lost[rows].any(axis=0)).tolist():
                tags = frame.layout.details_of(self._owners[block][0]).checked_tags
                own = [place for place, tag in enumerate(tags) if frame.layout.devices.get(tag) == device]
                silent[:, block] |= rows & np.isin(frame.columns.fault_tag[:, block], own)
        return silent


def _gaps_and_deploys(
    frame: Frame, ends_s: np.ndarray, last: dict[str, tuple[float, int]]
) -> Iterator[Event]:
    time_s, model_ids = frame.time_s, frame.columns.model_id
    slack_s = frame.layout.period_s / 2
    rows = np.flatnonzero(time_s[1:] > ends_s[:-1] + slack_s)
    gaps = list(zip(ends_s[rows].tolist(), time_s[rows + 1].tolist(), strict=True))
    changed = model_ids[1:] != model_ids[:-1]
    any_change, first_ids, first_s = changed.any(axis=0).tolist(), model_ids[0].tolist(), float(time_s[0])
    for name, (place, *_) in frame.blocks.items():
        end_s, model_id = last.get(name, (first_s, first_ids[place]))
        for start_s, until_s in [(end_s, first_s)] * (first_s > end_s + slack_s) + gaps:
            yield Event(start_s, until_s, "no_scans", name)
        deploys = (np.flatnonzero(changed[:, place]) + 1).tolist() if any_change[place] else []
        for row in [0] * (model_id != first_ids[place]) + deploys:
            yield Event(float(time_s[row]), float(time_s[row]), "deploy", name, str(model_ids[row, place]))
