"""Extremes and sums over steps of time. They merge exactly, so a month is drawn from a few hundred rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fluesense._scan import Bit, Grade
from fluesense.local_time import QUARTER_S
from fluesense.storage.frames import Frame
from fluesense.storage.layout import Layout

STEPS_S = tuple(4.0**power for power in range(-3, 10))
LEAST_SCANS = 8  # in a step that is stored; finer ones are made from the scans when they are asked for
# A file from before these were stored may be full, and no scan is to give way to a summary.
LEAST_FIRST_FORMAT_SCANS, LEAST_QUARTER_SCANS = 64, 30

_RANGED = ("value", "reading", "doubted", "advice", "flow")
_AVERAGED = ("value", "reading", "advice", "flow", "following", "setpoint", "error")
LOWS = (*(f"{name}_low" for name in _RANGED), "lower")
HIGHS = (*(f"{name}_high" for name in _RANGED), "upper")
SUMS = (
    *(f"{name}_{part}" for name in _AVERAGED for part in ("sum", "count")),
    *("miss_sum", "good", "held", "shadow", "scans"),
)
FIELDS = (*LOWS, *HIGHS, *SUMS)  # stored in this order, so a change is a new format


class StepSummary(NamedTuple):
    start_s: np.ndarray  # of each step, ascending
    numbers: np.ndarray  # float32: steps x FIELDS x blocks


def step_ladders_s(layout: Layout) -> list[list[float]]:
    """Each step is merged from the one before it. Quarters of an hour, for the clock's hours, stand alone."""
    least = LEAST_SCANS if layout.format > 1 else LEAST_FIRST_FORMAT_SCANS
    ladders = (
        [step_s for step_s in ladder if step_s >= scans * layout.period_s]
        for ladder, scans in ((STEPS_S, least), ([QUARTER_S], max(least, LEAST_QUARTER_SCANS)))
    )
    return [ladder for ladder in ladders if ladder]


def stored_steps_s(layout: Layout) -> list[float]:
    return [step_s for ladder in step_ladders_s(layout) for step_s in ladder]


def summary_of(frame: Frame) -> StepSummary:
    """With a step for each scan."""
    columns = frame.columns
    ranged = [getattr(columns, name) for name in _RANGED]
    parts = [*ranged, columns.lower, *ranged, columns.upper]
    for name in _AVERAGED:
        known = np.isfinite(numbers := getattr(columns, name))
        parts += [np.where(known, numbers, 0), known]
    parts += [np.abs(parts[-2]), columns.grade == int(Grade.GOOD)]
    parts += [columns.held, columns.bits & int(Bit.SHADOW) > 0, np.ones_like(columns.held)]
    return StepSummary(frame.time_s, np.stack(parts, axis=1, dtype=np.float32))


def merged(parts: Sequence[StepSummary], step_s: float) -> StepSummary:
    """Summaries of the same blocks as one, whose steps begin at multiples of `step_s`, unless 0."""
    start_s, numbers = parts[0]
    if len(parts) > 1:
        start_s = np.concatenate([part.start_s for part in parts])
        order = np.argsort(start_s, kind="stable")
        start_s, numbers = start_s[order], np.concatenate([part.numbers for part in parts])[order]
    starts_s, firsts = np.unique(start_s // step_s * step_s if step_s else start_s, return_index=True)
    if len(firsts) == len(start_s):
        return StepSummary(starts_s, numbers)
    out = np.empty((len(firsts), *numbers.shape[1:]), np.float32)
    lows, highs, sums = slice(len(LOWS)), slice(len(LOWS), -len(SUMS)), slice(-len(SUMS), None)
    # Several times quicker than `reduceat`, which walks across the memory's grain.
    for row, step in zip(out, np.split(numbers, firsts[1:]), strict=True):
        np.fmin.reduce(step[:, lows], out=row[lows])
        np.fmax.reduce(step[:, highs], out=row[highs])
        np.add.reduce(step[:, sums], out=row[sums])
    return StepSummary(starts_s, out)
