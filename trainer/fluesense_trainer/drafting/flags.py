"""Which 0/1 tags show an analyser's purges and calibrations.

A held reading stands still while its flag is set, and jumps as it clears. Compression blurs the first into a
line like any other, so both are judged against the same tag at other times: a permutation test for each
purge, and Fisher's method over all of them.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from scipy.special import gammaincc

from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.compression import CLEAR_DIGITS, compression_of, digit_of
from fluesense_trainer.prepare.dirt import DirtyPeriod
from fluesense_trainer.prepare.dirt.purges import recovery_s
from fluesense_trainer.prepare.dirt.stretches import Stretch, covered, quantiles, stretches
from fluesense_trainer.regression.scaling import every_nth

MOST_SET_SHARE = 0.3
MOST_FLAGS = 4
MOST_PURGES = 100
MOST_WINDOW_ROWS = 60
OTHER_TIMES = 500
STILL_DEVIATIONS = 3  # the export of a level reading may stray by one either way
MOST_CHANCE = 1e-3  # of one false pair among all tags and flags
MOST_NAMED_CHANCE = 0.01  # of each pair, where the names already say purge and analyser
CALM_CHANCE = 0.05
LEAST_GASSED_SHARE = 0.5


@dataclass(frozen=True)
class Holding:
    flags: list[str]
    recovery_s: float


@dataclass(frozen=True)
class _Timing:
    """When a flag is set. Each window is the last `width` rows before one of its ends."""

    spans: list[Stretch]
    rows: int
    width: int
    ends: np.ndarray
    other_ends: np.ndarray  # of windows in which it is clear

    @classmethod
    def of(cls, is_set: np.ndarray, running: np.ndarray) -> "_Timing | None":
        spans = stretches(is_set)
        starts, stops = np.array(spans).T
        # The reading may lag its flag, or lead it, by a row.
        width = int(np.clip(np.quantile(stops - starts, 0.25) - 2, 2, MOST_WINDOW_ROWS))
        barred = np.cumsum(is_set | ~running)
        free = np.flatnonzero(barred[width + 3 :] == barred[: -width - 3]) + width + 2
        ends = stops[(stops - starts >= width) & (stops > width) & (stops < len(is_set) - 1)]
        if not len(ends) or len(free) < width:
            return None
        return cls(
            spans, int(is_set.sum()), width, every_nth(ends, MOST_PURGES), every_nth(free, OTHER_TIMES)
        )

    def windows(self, readings: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The readings of each whole window, and the largest step as it ends."""
        late = int(self.width > 2)
        inside = readings[ends[:, None] - np.arange(1 + late, self.width + 1 + late)]
        jumps = np.abs(np.diff(readings[ends[:, None] + np.arange(-2, 2)])).max(axis=1)
        whole = np.isfinite(inside.sum(axis=1) + jumps)
        return inside[whole], jumps[whole]


def held_rows(flag: np.ndarray, recovery_rows: int) -> np.ndarray:
    return covered([(start, stop + recovery_rows) for start, stop in stretches(flag > 0)], len(flag))


def flags_of(
    table: Table,
    flags: Mapping[str, bool],
    names: Sequence[str],
    analysers: Collection[str],
    dirt: Sequence[DirtyPeriod],
    period_s: float,
) -> dict[str, Holding]:
    """For those of `names` that are held. `flags` says which are named as purges."""
    running = ~covered([(each.start, each.stop) for each in dirt if not each.tag], len(table))
    is_set = {flag: (table[flag] > 0) & running for flag in flags}
    timings = {
        flag: timing
        for flag, rows in is_set.items()
        if 3 < rows.sum() <= MOST_SET_SHARE * running.sum() and (timing := _Timing.of(rows, running))
    }
    found = {}
    for name in names if timings else ():
        readings = table[name].astype(float)
        named = {flag for flag in timings if flags[flag] and name in analysers}
        held_by = _holding(readings, name, timings, named, MOST_CHANCE / (len(names) * len(timings)))
        gassed = [(each.start, each.stop) for each in dirt if each.tag == name and each.kind == "calibration"]
        on_gas = covered(gassed, len(table))
        for flag in sorted(timings, key=lambda flag: timings[flag].rows) if gassed else ():
            on_gas &= ~covered([span for each in held_by for span in timings[each].spans], len(table))
            if on_gas[is_set[flag]].mean() > LEAST_GASSED_SHARE:
                held_by.append(flag)
        if held_by := held_by[:MOST_FLAGS]:
            recovery = max(recovery_s(readings, timings[flag].spans, period_s) for flag in held_by)
            found[name] = Holding(held_by, recovery)
    return found


def _holding(
    readings: np.ndarray, name: str, timings: Mapping[str, _Timing], named: set[str], most_chance: float
) -> list[str]:
    """The best flag first, and then each that explains other holds. Two timers may well run together."""
    compression = compression_of(readings)
    still = STILL_DEVIATIONS * compression.deviation if compression else CLEAR_DIGITS * digit_of(readings)
    still = max(still, np.nan_to_num(quantiles(np.abs(np.diff(readings)), 0.5)[0]))
    left, candidates = readings.copy(), list(timings)
    found: list[str] = []
    while True:
        # A tag seldom has a second flag, so that must be far surer.
        named_chance = max(MOST_NAMED_CHANCE ** (2 if found else 1), most_chance)
        surprises = {
            flag: _surprise(left, timings[flag], still, named_chance if flag in named else most_chance)
            for flag in candidates
            if flag in named or _rests_at_several_values(left, timings[flag], still)
        }
        if not (candidates := [flag for flag in candidates if surprises.get(flag)]):
            return found
        likeness = {flag: SequenceMatcher(None, name, flag).ratio() for flag in candidates}
        best = max(candidates, key=lambda flag: (surprises[flag], timings[flag].rows, likeness[flag]))
        found.append(best)
        left[covered(timings[best].spans, len(left))] = np.nan


def _rests_at_several_values(readings: np.ndarray, timing: _Timing, still: float) -> bool:
    """A stopped mill's current also stands still, but at one value each time."""
    inside = timing.windows(readings, timing.ends)[0]
    return len(inside) > 1 and np.ptp(inside) > still


def _surprise(readings: np.ndarray, timing: _Timing, still: float, most_chance: float) -> float:
    """Fisher's sum for the tag's being held while the flag is set; 0 if it is not, or only by chance."""
    (inside, jumps), (elsewhere, other_jumps) = (
        timing.windows(readings, ends) for ends in (timing.ends, timing.other_ends)
    )
    if 4 * len(inside) < len(timing.ends) or np.quantile(np.ptp(inside, axis=1), 0.7) > still:
        return 0.0
    travel, other_travel = (np.abs(np.diff(each)).sum(axis=1) for each in (inside, elsewhere))
    as_calm = np.searchsorted(np.sort(other_travel), travel, "right")
    as_abrupt = np.searchsorted(np.sort(-other_jumps), -jumps, "right")
    calm, abrupt = (-np.log((1 + each) / (1 + len(elsewhere))).sum() for each in (as_calm, as_abrupt))
    # What a flag sets in motion also jumps as it clears, so the calm must tell by itself too.
    is_calm = gammaincc(len(inside), calm) < CALM_CHANCE
    chance = gammaincc(2 * len(inside), calm + abrupt)
    return calm + abrupt if is_calm and chance < most_chance else 0.0
