"""An analyser that scans several probes in turn: its history, as if it had read the whole duct.

The gateway does the same with its witness (csrc/scan/rounds.pxi). Training has no witness yet, so it divides
by each probe's usual share, as in a seasonal adjustment.
"""

from dataclasses import replace

import numpy as np

from fluesense._scan import LONGEST_ROUND_S, SHORTEST_ROUND
from fluesense.messages import Template
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt import as_the_recipe_knows_it
from fluesense_trainer.prepare.limits import runs
from fluesense_trainer.recipe import Recipe

LEAST_ROUNDS, BLOCK_ROUNDS = 40, 8
SLIP_COST, LEAP_COST = 0.1, 0.6  # of a block's fit
SAMPLE_ROWS = 16_384
MULTIPLES, REFINEMENTS = 6, 3
RECURS = 0.15  # the least correlation of the steps with those of a round before
LEAST_SPREAD = 0.03  # of the mean
ABRUPT = 0.45  # the pattern's median step over its largest; a wave has 0.7

SCANS = Template(
    "{tag} scans several probes, in a pattern that repeats every {seconds:g} s. Their mean is estimated.",
    key="dirt.scans",
)


def without_rounds(recipe: Recipe, table: Table) -> Table:
    """Only under dosing, where analysers scan a duct. Any other target's rhythm is taken for the plant's."""
    if not recipe.period or not recipe.dosing:
        return table
    known = as_the_recipe_knows_it(recipe, table)
    for name in sorted(_analysers(recipe) & {*known.names}):
        steps = _steps(known[name])
        if not (length := _round_of(steps, recipe.period)) or _an_input_repeats(recipe, known, length):
            continue
        places = _places(steps, length)
        if not _is_staircase(_pattern(steps, places, length)):
            continue
        note = SCANS(tag=name, seconds=length * recipe.period)
        table = replace(table, values=table.values.copy(), notes=[*table.notes, note])
        # The plant's own answer to the pattern goes too, or it would seem to have no effect.
        for each in (name, *recipe.dosing.sides):
            shares = _shares(_pattern(_steps(known[each]), places, length))[places]
            starts, lengths = runs(table[each])  # a result that is shown until the next stays flat
            for readings in (table[each], known[each]):
                readings /= np.repeat(shares[starts + (lengths > 1)], lengths)
    return table


def may_scan(recipe: Recipe, table: Table, name: str, readings: np.ndarray) -> bool:
    """Whether the gateway may take steps that recur in these real readings for a round of probes."""
    if not recipe.period or not recipe.dosing or name not in _analysers(recipe):
        return False
    length = _round_of(_steps(readings[-SAMPLE_ROWS:]), recipe.period)
    return not (length and _an_input_repeats(recipe, table, length))


def _analysers(recipe: Recipe) -> set[str]:
    assert recipe.dosing
    sides = [name for side in recipe.dosing.sides.values() for name in (side.inlet, side.outlet) if name]
    return {recipe.target, *sides, *(name for name in recipe.inputs if recipe.tag(name).hold_when)}


def _an_input_repeats(recipe: Recipe, table: Table, length: int) -> bool:
    """Then it is the plant's own cycle. A reagent only answers it."""
    assert recipe.dosing
    names = {*recipe.inputs} & {*table.names} - _analysers(recipe) - {*recipe.dosing.sides}
    return any(
        _recurrence(np.diff(table[name][-SAMPLE_ROWS:]).astype(float), length) > RECURS for name in names
    )


def _steps(readings: np.ndarray) -> np.ndarray:
    """Of the logarithm, since a probe reads a share of the mean."""
    return np.diff(np.log(np.where(readings > 0, readings, np.nan), dtype=float), prepend=np.nan)


def _softened(steps: np.ndarray) -> np.ndarray:
    """So that no spike or upset outweighs the rest."""
    steps = np.nan_to_num(steps)
    sizes = np.abs(steps[-SAMPLE_ROWS:])
    most = np.quantile(sizes, 0.98) or sizes.max()  # a switch seldom steps at all
    return steps.clip(-most, most)


def _recurrence(steps: np.ndarray, lags: np.ndarray | int) -> np.ndarray:
    """The newest rows' autocorrelation, over multiples of each lag: a timer's steps go on recurring."""
    newest = _softened(steps[-SAMPLE_ROWS:])
    products = np.fft.irfft(np.abs(np.fft.rfft(newest, 2 * SAMPLE_ROWS)) ** 2)
    peaks = products[np.multiply.outer(lags, np.arange(1, MULTIPLES + 1))].mean(axis=-1)
    sums = np.cumsum(products)  # a smooth signal resembles itself between the peaks too
    between = (sums[MULTIPLES * lags + lags // 2] - sums[lags // 2]) / (MULTIPLES * lags)
    return (peaks - between) / (products[0] or 1)


def _round_of(steps: np.ndarray, period_s: float) -> int:
    """In rows, or 0."""
    longest = min(LONGEST_ROUND_S / period_s, len(steps) / LEAST_ROUNDS, SAMPLE_ROWS / MULTIPLES)
    lags = np.arange(SHORTEST_ROUND, int(longest) + 1)
    recurrences = _recurrence(steps, lags)
    best = recurrences.max(initial=0)
    return int(lags[np.argmax(recurrences > 0.95 * best)]) if best > RECURS else 0


def _places(steps: np.ndarray, length: int) -> np.ndarray:
    """Each row's place in the round; `length` where nothing scans.

    A purge may hold the round up, and its timer drifts, so each block of rows has a shift of its own.
    """
    rows = np.arange(len(steps))
    gaps = np.convolve(np.isnan(steps), np.ones(SHORTEST_ROUND))[: len(steps)] == SHORTEST_ROUND
    resumed = np.maximum.accumulate(np.where(gaps, rows, 0))
    blocks = np.cumsum(~gaps & ((rows - resumed) % (BLOCK_ROUNDS * length) == 1))
    cells, size, soft = blocks * length + rows % length, (blocks[-1] + 1) * length, _softened(steps)
    sums = np.bincount(cells, soft, size).reshape(-1, length)
    rounds = np.bincount(blocks, steps == steps) / length
    pattern = sums[len(sums) - 1 - np.argmax(rounds[::-1] > 0.9 * rounds.max())] / rounds.max()
    unbroken = np.bincount(blocks, (rows - resumed == 1) & ~gaps) == 0
    leap_costs = np.where(unbroken, LEAP_COST, SLIP_COST)
    known = np.where(np.isnan(steps), np.nan, soft)
    for refinement in range(REFINEMENTS + 1):
        # Nothing scans where the pattern fits by less than half; the first patterns are too rough to tell.
        idle = rounds / 2 if refinement == REFINEMENTS else np.full(len(rounds), -np.inf)
        fits = np.fft.irfft(np.fft.rfft(sums) * np.fft.rfft(pattern).conj(), length) / (pattern @ pattern)
        shifts = _likeliest(np.column_stack([fits, idle]) / BLOCK_ROUNDS, leap_costs)[blocks]
        places = np.where(shifts < length, (rows - shifts) % length, length)
        pattern = _pattern(known, places, length)
    return places


def _likeliest(fits: np.ndarray, leap_costs: np.ndarray) -> np.ndarray:
    """The column for each row that fits best in all, where a change has its cost: Viterbi's algorithm."""
    totals, columns = fits.copy(), np.arange(fits.shape[1])
    apart = np.abs(columns - columns[:, None])
    origins = np.zeros(fits.shape, int)
    for row in range(1, len(fits)):
        ways = totals[row - 1] - np.where(apart > 1, leap_costs[row], apart * SLIP_COST)
        origins[row] = ways.argmax(axis=1)
        totals[row] += ways.max(axis=1)
    path = [totals[-1].argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def _pattern(steps: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    """The mean step at each place."""
    sums, counts = (np.bincount(places, each, length) for each in (np.nan_to_num(steps), steps == steps))
    return (sums / counts.clip(1))[:length]


def _is_staircase(pattern: np.ndarray) -> bool:
    return (
        np.median(np.abs(pattern)) < ABRUPT * np.abs(pattern).max()
        and np.ptp(_shares(pattern)) > LEAST_SPREAD
    )


def _shares(pattern: np.ndarray) -> np.ndarray:
    """Of the round's mean, by place."""
    levels = np.exp(np.cumsum(pattern - pattern.mean()))
    return np.append(levels / levels.mean(), 1)
