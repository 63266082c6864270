"""Recorded scans as arrays, with what follows from them: real readings, errors, and who was dosing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fluesense._scan import Bit, Grade
from fluesense.storage.layout import FIRST_RECORD, RECORD, Details, Layout, Scan

SAME_TIME_S = 1e-4
LARGEST_READING = 1e15  # beyond it are failure codes, whose squares and sums would overflow
_HARMLESS = Bit.SHADOW | Bit.ANALYSER_HELD | Bit.ADVICE_LIMITED | Bit.RETRAINING_DUE


@dataclass(frozen=True)
class Columns:
    """Each array is scans x blocks. A sensor has a block for each reagent, or one; NaN is "none"."""

    value: np.ndarray  # as published at that scan, so it is for one horizon later
    lower: np.ndarray
    upper: np.ndarray
    grade: np.ndarray  # a shadow's is what it would have been in service
    bits: np.ndarray
    model_id: np.ndarray
    fault_tag: np.ndarray
    fault_kind: np.ndarray
    reading: np.ndarray  # the target's analyser, where it is real
    doubted: np.ndarray  # and where it is neither purging nor believed
    held: np.ndarray  # the target's analyser or an input's was purging or held
    error: np.ndarray  # the value that was meant for this scan, less `reading`
    advice: np.ndarray  # where it was usable, or in shadow would have been
    flow: np.ndarray
    setpoint: np.ndarray
    following: np.ndarray  # 1 or 0, as the PLC said, or else as the flow showed
    advice_state: np.ndarray  # a place in `Layout.advice_states`, or -1

    def rows(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))


@dataclass(frozen=True)
class Frame:
    """Scans of one layout, in order of time."""

    layout: Layout
    blocks: dict[str, range]  # each sensor's places in `columns`
    time_s: np.ndarray
    readings: np.ndarray  # scans x the layout's tags
    columns: Columns
    states: np.ndarray  # scans x the layout's states

    def state(self, name: str) -> np.ndarray:
        """One of `Details.states`: scans x blocks."""
        return _state(self.layout, self.states, self.blocks, name)

    def tags(self, names: Sequence[str | None]) -> np.ndarray:
        return _tags(self.layout, self.readings, names)


def memory_s(layout: Layout) -> float:
    """How far back a scan's error and hold depend on earlier scans."""
    return max((max(each.horizon_s, each.recovery_s) for each in layout.details.values()), default=0.0)


def frame_of(layout: Layout, scans: Sequence[Scan], earlier: Sequence[Scan], names: Sequence[str]) -> Frame:
    """`earlier` are the scans of the `memory_s` before. `names` are among the layout's sensors."""
    every = [*earlier, *scans]
    time_s = np.array([scan.time_s for scan in every])
    readings = np.frombuffer(b"".join([scan.readings for scan in every]), "<f4").reshape(len(every), -1)
    blocks: dict[str, range] = {}
    details: list[Details] = []
    for name in names:
        blocks[name] = range(len(details), len(details) + len(layout.blocks[name]))
        details += [layout.details_of(name)] * len(blocks[name])
    outputs = np.frombuffer(b"".join([scan.outputs for scan in every]), np.uint8).reshape(len(every), -1)
    states = outputs[:, : 4 * len(layout.states)].view("<f4")
    records = outputs[:, 4 * len(layout.states) :].view(layout.record)
    records = records.take([place for name in names for place in layout.blocks[name]], axis=1)
    if layout.format == 1:
        records = _upgraded(records, layout, readings, details)
    advice_state, followed = (_state(layout, states, blocks, each) for each in ("advice", "following"))
    columns = _columns(layout, time_s, readings, records, details, advice_state, followed)
    own = slice(len(earlier), None)
    return Frame(layout, blocks, time_s[own], readings[own], columns.rows(own), states[own])


def _state(layout: Layout, states: np.ndarray, blocks: Mapping[str, range], name: str) -> np.ndarray:
    columns = [-1] * sum(map(len, blocks.values()))
    for column, (sensor, side, state) in enumerate(layout.states):
        if state == name and sensor in blocks:
            columns[blocks[sensor][side]] = column
    return _taken(states, columns)


def _tags(
    layout: Layout, readings: np.ndarray, names: Sequence[object], absent: float = np.nan
) -> np.ndarray:
    places = [layout.columns.get(name, -1) if isinstance(name, str) else -1 for name in names]
    return _taken(readings, places, absent)


def _taken(table: np.ndarray, columns: Sequence[int], absent: float = np.nan) -> np.ndarray:
    """A column of -1 is `absent`."""
    places = np.array(columns, int)
    found = np.full((len(table), len(places)), absent, np.float32)
    found[:, places >= 0] = table.take(places[places >= 0], axis=1)
    return found


def _upgraded(first: np.ndarray, layout: Layout, readings: np.ndarray, details: list[Details]) -> np.ndarray:
    """Format 1 kept no fault, flow or verdict on the reading, and graded a shadow uncertain at best."""
    records = np.zeros(first.shape, RECORD)
    for name in FIRST_RECORD.names or ():
        records[name] = first[name]
    bits, grade = records["bits"], records["grade"]
    grade[(grade == Grade.UNCERTAIN) & (bits & Bit.SHADOW > 0) & (bits | _HARMLESS == _HARMLESS)] = Grade.GOOD
    records["fault_tag"] = -1
    records["flow"] = _tags(layout, readings, [next(iter(each.reagents), None) for each in details])
    target = _tags(layout, readings, [each.target for each in details])
    records["reading"] = np.where(bits & Bit.ANALYSER_HELD, np.nan, target)
    return records


def _columns(
    layout: Layout,
    time_s: np.ndarray,
    readings: np.ndarray,
    records: np.ndarray,
    details: list[Details],
    advice_state: np.ndarray,
    followed: np.ndarray,
) -> Columns:
    own = {name: np.ascontiguousarray(records[name]) for name in RECORD.names or ()}
    target = _tags(layout, readings, [each.target for each in details])
    target[np.abs(target) > LARGEST_READING] = np.nan
    purging, flags_clear = _purges(layout, time_s, readings, details)
    bridging = own["bits"] & int(Bit.ANALYSER_HELD) > 0
    # With feedback the sensor has judged the analyser. Without, only its flags can.
    feedback = np.array([each.feedback for each in details], bool)
    reading = np.where(feedback, own["reading"], np.where(purging | ~flags_clear, np.nan, target))
    usable = own["grade"] == int(Grade.GOOD)
    fixed = [each.setpoint if isinstance(each.setpoint, int | float) else np.nan for each in details]
    follows = _tags(layout, readings, [each.following for each in details])
    own |= {"reading": reading, "advice": np.where(usable, own["advice"], np.nan)}
    return Columns(
        **own,
        doubted=np.where(np.isnan(reading) & ~purging, target, np.nan),
        held=purging | bridging,
        error=_due(time_s, own["value"], np.array([each.horizon_s for each in details])) - reading,
        setpoint=np.fmax(
            _tags(layout, readings, [each.setpoint for each in details]), np.array(fixed, np.float32)
        ),
        following=np.where(np.isnan(follows), followed, np.abs(np.sign(follows))),
        advice_state=np.where(advice_state < len(layout.advice_states), advice_state, -1).astype(np.int8),
    )


def _purges(
    layout: Layout, time_s: np.ndarray, readings: np.ndarray, details: list[Details]
) -> tuple[np.ndarray, np.ndarray]:
    """Where a flag is set or the analyser is recovering from one; and where all flags are known clear."""
    flagged = np.zeros((len(time_s), len(details)), bool)
    clear = ~flagged
    for place in range(most := max((len(each.hold_flags) for each in details), default=0)):
        flags = _tags(layout, readings, [[*each.hold_flags, *[None] * most][place] for each in details], 0)
        flagged |= np.isfinite(flags) & (flags != 0)
        clear &= flags == 0
    if not flagged.any():
        return flagged, clear
    last_s = np.maximum.accumulate(np.where(flagged, time_s[:, None], -np.inf))
    return time_s[:, None] - last_s <= np.array([each.recovery_s for each in details]) + SAME_TIME_S, clear


def _due(time_s: np.ndarray, values: np.ndarray, horizons_s: np.ndarray) -> np.ndarray:
    """Each value, moved to the scan that it is for."""
    due = np.full_like(values, np.nan)
    for horizon_s in set(horizons_s.tolist()):
        made = np.searchsorted(time_s, time_s - horizon_s - SAME_TIME_S)
        found = np.abs(time_s[made] + horizon_s - time_s) < SAME_TIME_S
        np.copyto(due, values[made], where=found[:, None] & (horizons_s == horizon_s))
    return due
