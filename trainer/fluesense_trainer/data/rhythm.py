"""How regularly a clock ticks. Every answer for a tick rests on that tick and earlier ones only."""

from dataclasses import dataclass

import numpy as np
import polars as pl

JITTER = 0.3  # of a step: the most that a step may differ from the usual one and still be in rhythm
SLIGHT_JITTER = 0.1  # taken for jitter even before the rhythm is proven
PROVEN_STEPS = 8
SAME_SCAN = 0.2  # of a period: how much later another tag may be stamped and still belong to the row


@dataclass(frozen=True)
class Rhythm:
    step_ms: np.ndarray  # the usual step up to each tick
    regular: np.ndarray  # whether the clock has kept that step, but for outages
    beats: np.ndarray  # the ticks that are rows by themselves: regular, at the period
    breaks: np.ndarray  # how many steps so far were out of rhythm


def find_rhythm(ms: np.ndarray, period_ms: int) -> Rhythm:
    steps = np.diff(ms, prepend=ms[:1] - period_ms).astype(float)
    usual = np.full(len(ms), float(period_ms))
    if len(ms) > 1:
        # The lower median, since an outage lengthens a step and little shortens one.
        usual[1:] = pl.Series(steps[1:]).rolling_quantile(0.5, "lower", 9, min_samples=1).to_numpy()
    expected = np.concatenate([[period_ms, period_ms], usual[1:-1]])[: len(ms)]
    error = np.minimum(np.abs(steps / period_ms - 1), np.abs(steps / expected - 1))
    in_rhythm = error <= JITTER
    is_break = ~in_rhythm
    is_break[1:2] = False  # the first step has nothing to differ from
    kept, breaks = np.cumsum(in_rhythm) - 1, np.cumsum(is_break)
    is_exact = np.maximum.accumulate(np.where(in_rhythm, error, 0)) <= SLIGHT_JITTER
    is_proven = np.where(is_exact, kept > 0, kept >= PROVEN_STEPS)
    regular = is_proven & (breaks <= np.minimum(kept / 2, 2 + kept / 10))
    beats = regular & (np.abs(usual / period_ms - 1) <= JITTER) & (steps >= period_ms / 2)
    return Rhythm(usual, regular, beats, breaks)


def timeline(
    beats_ms: np.ndarray, start_ms: int, end_ms: int, period_ms: int
) -> tuple[np.ndarray, np.ndarray]:
    """The time of each row, and which rows are beats.

    A beat keeps its own stamp, so jitter costs neither a row nor a delay. Rows between beats lie on a grid.
    """
    half = period_ms // 2
    after = np.concatenate([[start_ms - 1], beats_ms + half])
    until = np.concatenate([beats_ms - half - 1, [end_ms]])
    first = (after - start_ms) // period_ms + 1
    counts = np.maximum((until - start_ms) // period_ms - first + 1, 0)
    counts[1:-1][np.diff(beats_ms) < 1.5 * period_ms] = 0
    filled_before = np.cumsum(counts) - counts
    is_beat = np.zeros(len(beats_ms) + counts.sum(), bool)
    is_beat[filled_before[1:] + np.arange(len(beats_ms))] = True
    rows = np.empty(len(is_beat), np.int64)
    rows[is_beat] = beats_ms
    rows[~is_beat] = (
        start_ms + (np.arange(counts.sum()) + np.repeat(first - filled_before, counts)) * period_ms
    )
    return rows, is_beat
