"""An analyser that scans several probes in turn: its history, as if it had read the whole duct.

The scan core finds the round (csrc/scan/rounds.pxi). Its mean of the probes leans on a witness, which
training has yet to learn from these very readings. So they are divided by each probe's usual share, as in a
seasonal adjustment.
"""

from dataclasses import replace

import numpy as np

from fluesense._scan import RECURS, SHORTEST_ROUND, Scanner
from fluesense.messages import Template
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt import as_the_recipe_knows_it
from fluesense_trainer.prepare.limits import runs
from fluesense_trainer.recipe import Recipe

LEAST_ROUNDS, BLOCK_ROUNDS = 40, 8
SLIP_COST, LEAP_COST = 0.1, 0.6  # of a block's fit
SAMPLE_ROWS = 16_384
REFINEMENTS = 3
STRAY_MOVES = 4  # with no witness, a reading's stray is taken to be so many of its RMS moves
FAINTLY_RECURS = 0.65  # the plant's own moves then blur each step, but a history has thousands of them
CANDIDATES, AS_MUCH = 8, 0.98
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
        if not (length := _round_of(known[name], recipe.period)) or _an_input_repeats(recipe, known, length):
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
    length = _round_of(readings, recipe.period)
    return not (length and _an_input_repeats(recipe, table, length))


def _analysers(recipe: Recipe) -> set[str]:
    assert recipe.dosing
    sides = [name for side in recipe.dosing.sides.values() for name in (side.inlet, side.outlet) if name]
    return {recipe.target, *sides, *(name for name in recipe.inputs if recipe.tag(name).hold_when)}


def _an_input_repeats(recipe: Recipe, table: Table, length: int) -> bool:
    """Then it is the plant's own cycle. A reagent only answers it."""
    assert recipe.dosing and recipe.period
    names = {*recipe.inputs} & {*table.names} - _analysers(recipe) - {*recipe.dosing.sides}
    return any(_mismatches(table[name], recipe.period)[length] < RECURS for name in names)


def _logarithms(readings: np.ndarray) -> np.ndarray:
    """A probe reads a share of the mean."""
    return np.log(np.where(readings > 0, readings, np.nan), dtype=float)


def _steps(readings: np.ndarray) -> np.ndarray:
    return np.diff(_logarithms(readings), prepend=np.nan)


def _softened(steps: np.ndarray) -> np.ndarray:
    """So that no spike or upset outweighs the rest."""
    steps = np.nan_to_num(steps)
    sizes = np.abs(steps[-SAMPLE_ROWS:])
    most = np.quantile(sizes, 0.98) or sizes.max()  # a switch seldom steps at all
    return steps.clip(-most, most)


def _mismatches(readings: np.ndarray, period_s: float) -> np.ndarray:
    """By lag in rows: how unlike the newest sudden steps are to those so much earlier, from 0 to 1."""
    newest = np.ascontiguousarray(readings[-SAMPLE_ROWS:], np.float32)
    moves = np.diff(newest.astype(float))
    moves = moves[np.isfinite(moves)]
    scanner = Scanner(period_s, STRAY_MOVES * np.sqrt(moves @ moves / max(len(moves), 1)))
    return scanner.survey(newest)


def _round_of(readings: np.ndarray, period_s: float) -> int:
    """In rows, or 0. Multiples and near misses recur too, so the shortest is taken that explains as much."""
    mismatches = _mismatches(_logarithms(readings), period_s)[: len(readings) // LEAST_ROUNDS + 1]
    lengths = [int(lag) for lag in np.argsort(mismatches)[:CANDIDATES] if mismatches[lag] < FAINTLY_RECURS]
    steps = _steps(readings[-SAMPLE_ROWS:])
    explained = {each: _pattern(steps, _places(steps, each), each).var() for each in lengths}
    return min((each for each in lengths if explained[each] >= AS_MUCH * max(explained.values())), default=0)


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
