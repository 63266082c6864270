"""What a historian's compression has left of a tag.

A historian keeps a reading only once the tag has strayed by a set deviation, from a straight line (the
swinging door) or from the last kept value (a dead band). Its export joins the kept readings by lines or by
steps. So a compressed tag has straight stretches with no noise, which say nothing of the instrument.
"""

from dataclasses import dataclass, replace

import numpy as np

from fluesense_trainer.data.table import Table
from fluesense_trainer.regression.scaling import every_nth

SAMPLE_ROWS = 50_000
DIGIT_ROWS = 2000
LEAST_CORNERS = 30
LEAST_DROPPED_SHARE = 0.3  # by a dead band; purges and stops alone leave fewer rows level
LEAST_STRAIGHT_SHARE = 0.05
CLEAR_DIGITS = 3  # a smaller deviation cannot be told from the export's rounding
ROUNDING_DIGITS = 1.5  # by which rounding may bend a line
HIDDEN_SHARE = 0.42  # of the deviation, as measured on simulated tags
MOST_DECIMALS = 6


@dataclass(frozen=True)
class Compression:
    deviation: float  # in the tag's unit: about the most that the export differs from what was read
    kept_share: float  # of the readings

    @property
    def hidden(self) -> float:
        """The RMS of what the export differs from what was read."""
        return HIDDEN_SHARE * self.deviation


def digit_of(readings: np.ndarray) -> float:
    """The last decimal place that the export wrote, and float32's own resolution."""
    valid = every_nth(readings[np.isfinite(readings)], DIGIT_ROWS).astype(float)
    resolution = 2 * float(np.spacing(np.float32(np.abs(valid).max(initial=0))))
    for decimals in range(MOST_DECIMALS):
        if np.mean(np.abs(valid - valid.round(decimals)) > resolution) < 0.01:
            return 10.0**-decimals + resolution
    return resolution


def corners(readings: np.ndarray, digit: float) -> np.ndarray:
    """For each row, whether the line bends there by more than rounding explains. The ends do, and gaps."""
    bends = np.abs(np.diff(readings.astype(float), 2))
    return np.concatenate([[True], ~(bends <= ROUNDING_DIGITS * digit), [True]])[: len(readings)]


def compression_of(readings: np.ndarray) -> Compression | None:
    """None for a tag that is exported as it was read, or whose compression hides no more than rounding."""
    readings = readings[np.isfinite(readings)][-SAMPLE_ROWS:].astype(float)
    if len(readings) < 3 * LEAST_CORNERS:
        return None
    digit, steps = digit_of(readings), np.abs(np.diff(readings))
    moves, kept = steps[steps > 0], np.flatnonzero(corners(readings, digit))
    if min(len(moves), len(kept)) < LEAST_CORNERS:
        return None
    if len(moves) < (1 - LEAST_DROPPED_SHARE) * len(steps):
        # No step is smaller than the dead band. A slow scan, or a valve that rests, has steps of any size.
        least, usual = np.quantile(moves, [0.02, 0.5])
        if least > max(CLEAR_DIGITS * digit, usual / 3) and len(np.unique(readings)) > len(moves) / 10:
            return Compression(float(least), len(moves) / len(steps))
    if not _has_lines(readings, kept, digit):
        return None
    # The door closed at each corner because the line that skips it would have strayed too far.
    before, at, after = kept[:-2], kept[1:-1], kept[2:]
    chords = readings[before] + (readings[after] - readings[before]) * (at - before) / (after - before)
    small, usual = np.quantile(np.abs(readings[at] - chords), [0.25, 0.5])
    if small <= CLEAR_DIGITS * digit:
        return None
    # Where many readings are kept, noise throws them well past the door. The factor is from simulated tags.
    share = len(kept) / len(readings)
    return Compression(float(1.25 * usual * (1 - share) ** 1.5), share)


def _has_lines(readings: np.ndarray, kept: np.ndarray, digit: float) -> bool:
    """Many sloping lines. A live reading runs straight by chance no more often than it runs nearly so."""
    lengths = np.diff(kept)
    sloping = lengths[(lengths > 1) & (np.diff(readings[kept]) != 0)]
    bends = np.abs(np.diff(readings, 2)) / digit
    nearly = np.count_nonzero((bends > ROUNDING_DIGITS) & (bends <= 3 * ROUNDING_DIGITS))
    # One gap that the historian has bridged is long, but is a single line.
    straight = (
        np.minimum(sloping - 1, np.quantile(sloping, 0.9)).sum() if len(sloping) >= LEAST_CORNERS else 0
    )
    return bool(straight > 3 * nearly and straight > LEAST_STRAIGHT_SHARE * len(readings))


def as_live(table: Table, seed: int) -> Table:
    """More as the live tags were: between the kept readings, each strayed by up to its deviation."""
    rng = np.random.default_rng(seed)
    return replace(table, values=np.column_stack([_with_hidden_noise(each, rng) for each in table.values.T]))


def _with_hidden_noise(readings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not (compression := compression_of(readings)):
        return readings
    noise = rng.uniform(-compression.deviation, compression.deviation, len(readings))
    return np.where(corners(readings, digit_of(readings)), readings, readings + noise).astype(readings.dtype)
