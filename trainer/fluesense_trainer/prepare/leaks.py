"""Finds the tags that the control system computes from the target. A model would only copy them.

A cause is never exact, and cannot know the analyser's noise. So a leak is a tag that either follows from the
target to its last digit, or carries the target's noise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fluesense.messages import Message, Template
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt.stretches import quantiles
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.regression.least_squares import solve
from fluesense_trainer.regression.scaling import every_nth

LEAST_ROWS = 30
LEAST_LEVELS = 20
PAIR_ROWS = 400
FILTER_ROWS = 3000
LONGEST_AVERAGE_S = 3600.0
MOST_LAGS = 362
NOISE_LAGS = 4  # a computed tag may be stored a few scans late
SHARED_NOISE = 0.5  # as a correlation
WHITE = -0.6  # of second differences, lag 1 over lag 0: -2/3 for white noise, -1/2 for a random walk
LEFT_SHARE = 0.2  # of what is unexplained without the target, the most that may be left with it

_COPY = Template("it is a copy of {source}, up to scale and offset", key="leak.copy")
_AVERAGE = Template("it is an averaged or delayed copy of {source}", key="leak.average")
_FORMULA = Template("it is computed as {formula}", key="leak.formula")
_NOISE = Template("it carries the measurement noise of {source}, so it is computed from it", key="leak.noise")

# Up to scale and offset: a deviation, a removal efficiency, a mass flow, a correction to reference O2.
_FORMS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "{y} - {z}": lambda y, z: y - z,
    "{y} / {z}": lambda y, z: y / z,
    "{z} / {y}": lambda y, z: z / y,
    "{y} * {z}": lambda y, z: y * z,
    "{y} / (21 - {z})": lambda y, z: y / (21 - z),
    "{y} / (20.9 - {z})": lambda y, z: y / (20.9 - z),
}


@dataclass(frozen=True)
class Leak:
    tag: str
    why: Message


def leaks_of(recipe: Recipe, table: Table) -> list[Leak]:
    """Among the inputs. One with an `effect` or a dosing role is a cause, though a controller sets it."""
    causes = {name for name in recipe.inputs if recipe.tag(name).effect}
    causes |= set(recipe.dosing.roles) if recipe.dosing else set()
    inputs = [name for name in recipe.inputs if name in table.names and name not in causes]
    return find_leaks(table, recipe.target, inputs, recipe.period)


def find_leaks(table: Table, target: str, names: Sequence[str], period_s: float | None) -> list[Leak]:
    """Which of `names` are leaks, in a table without dirt. Any of its tags may be a formula's other term."""
    rows = np.flatnonzero(np.isfinite(table[target]))
    if len(rows) < LEAST_ROWS:
        return []
    sample = table.rows(every_nth(rows, PAIR_ROWS))
    found: dict[str, Message] = {}
    with np.errstate(all="ignore"):
        for name in names:
            if _is_exact(sample[name], sample[target], _digit(sample[target])):
                found[name] = _COPY(source=target)
        if period_s:
            others = [name for name in names if name not in found]
            found |= dict.fromkeys(_filtered(table, target, others, period_s), _AVERAGE(source=target))
            found |= {name: _AVERAGE(source=target) for name in others if _is_block_mean(table, target, name)}
        noisy = _sharing_noise(table, target, [n for n in names if n not in found]) if period_s else []
        sources = [target]
        for source in sources:  # a mass flow may be computed from the corrected copy
            for name, formula in _computed(table, sample, source, names, {target, *found}, bool(period_s)):
                found[name] = _FORMULA(formula=formula)
                sources.append(name)
    found = dict.fromkeys(noisy, _NOISE(source=target)) | found
    return [Leak(name, found[name]) for name in names if name in found]


def _digit(values: np.ndarray) -> float:
    """The step to which the export rounded; for unrounded readings, a little above float32's own."""
    levels = np.unique(values[np.isfinite(values)]).astype(float)
    step = np.diff(levels).min() if len(levels) >= LEAST_LEVELS else 0.0  # a flag or a set point is exact
    return max(step, 1e-6 * np.abs(levels).max(initial=0))


def _line(x: np.ndarray, source: np.ndarray) -> tuple[float, float]:
    """The slope of x on the source, and the median distance from that line, refitted to the nearer rows."""
    near = np.ones(len(x), bool)
    for _ in range(3):
        centred = source - source[near].mean()
        slope = centred[near] @ x[near] / (centred[near] @ centred[near])
        distance = np.abs(x - x[near].mean() - slope * centred)
        near = ~(distance > np.quantile(distance, 0.8))
    return float(slope), float(np.median(distance))


def _is_exact(x: np.ndarray, source: np.ndarray, rounding: float, *rivals: np.ndarray) -> bool:
    """Whether x is a straight line of the source within their rounding, and not nearly so of a rival."""
    both = np.isfinite(x) & np.isfinite(source)
    if both.sum() < LEAST_ROWS or not abs(np.corrcoef(x[both], source[both])[0, 1]) > 0.9:
        return False
    x = x[both].astype(float)
    slope, left = _line(x, source[both].astype(float))
    without = np.median(np.abs(x - np.median(x)))
    for rival in rivals:
        without = np.fmin(without, _line(x, rival[both].astype(float))[1])
    return bool(left <= (_digit(x) + abs(slope) * rounding) / 2 and left < LEFT_SHARE * without)


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each column of a with each of b, over the rows that the pair shares."""
    in_a, in_b = np.isfinite(a).astype(float), np.isfinite(b).astype(float)
    a, b = (np.where(np.isfinite(each), each - quantiles(each, 0.5), 0).astype(float) for each in (a, b))
    count, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spreads = ((a**2).T @ in_b - sum_a**2 / count) * (in_a.T @ b**2 - sum_b**2 / count)
    return np.nan_to_num((a.T @ b - sum_a * sum_b / count) / np.sqrt(spreads), posinf=0, neginf=0)


def _computed(
    table: Table, sample: Table, source: str, names: Sequence[str], known: set[str], is_series: bool
) -> Iterator[tuple[str, str]]:
    """The tags that are one of the usual formulas of the source and one other tag."""
    names, terms = ([name for name in each if name not in known] for each in (names, table.names))
    y, x, z = sample[source].astype(float), sample.select(names), sample.select(terms).astype(float)
    if not names or len(terms) < 2:
        return
    exact: dict[tuple[str, str], str] = {}
    alone = np.abs(_correlations(x, z))
    for formula, form in _FORMS.items():
        results = form(y[:, None], z)
        alike = np.abs(_correlations(x, results))
        alike[1 - alike >= (1 - alone) / 4] = 0
        least = np.maximum(np.sort(alike, axis=1)[:, -2:-1], 0.99)  # the best two: the term may have a twin
        for row, column in zip(*np.nonzero(alike >= least), strict=True):
            term, result = z[:, column], results[:, column]
            moved = np.abs(form(y + _digit(y), term) - result) + np.abs(form(y, term + _digit(term)) - result)
            rival = form(np.full(len(y), np.nanmedian(y)), term)
            if _is_exact(x[:, row], result, float(np.nanmedian(moved)), rival, y, term):
                exact.setdefault((names[row], terms[column]), formula.format(y=source, z=terms[column]))

    def closeness(name: str) -> float:
        pair = table.select([name, source])
        pair = np.diff(pair, 2, axis=0) if is_series else pair
        return abs(_correlations(pair[:, :1], pair[:, 1:])[0, 0])

    # The deviation gives the set point, just as the set point gives the deviation: the closer is the leak.
    taken: set[str] = set()
    for name, term_name in sorted(exact, key=lambda pair: -closeness(pair[0])):
        if not {name, term_name} & taken:
            taken.add(name)
            yield name, exact[name, term_name]


def _filtered(table: Table, target: str, names: list[str], period_s: float) -> list[str]:
    """The tags that are, to their last digit, a sum of their last reading and the target's recent ones."""
    y = table[target].astype(float)
    since_gap = np.arange(len(y)) - np.maximum.accumulate(np.where(np.isnan(y), np.arange(len(y)), -1))
    lags = int(np.clip(LONGEST_AVERAGE_S / period_s + 2, 12, MOST_LAGS))
    while lags > 2 and np.count_nonzero(since_gap > lags) < 5 * lags:
        lags //= 2
    rows = every_nth(np.flatnonzero(since_gap > lags), FILTER_ROWS)
    if len(rows) < LEAST_ROWS or not names:
        return []
    recent = np.column_stack([np.ones(len(rows)), y[rows[:, None] - np.arange(lags)] - np.nanmean(y)])
    now, before = (table.rows(each).select(names).astype(float) for each in (rows, rows - 1))
    found = []
    # A tag that wanders of itself is no average of the target, and needs no fit of its own.
    filled = np.nan_to_num(now - quantiles(now, 0.5))
    explained = (filled * (recent @ _fitted(recent, filled))).sum(axis=0)
    for column in np.flatnonzero(explained > 0.7 * (filled**2).sum(axis=0)):
        step = now[:, column] - before[:, column]
        design = np.column_stack([recent, before[:, column] - np.nanmean(before[:, column])])
        near = read = np.isfinite(step)
        if read.sum() < 4 * lags:
            continue
        for _ in range(2):
            weights = _fitted(design[near], step[near])
            distance = np.abs(step - design @ weights)
            near = distance <= np.quantile(distance[read], 0.9)
        left = np.median(distance[read])
        rounding = _digit(now[:, column]) + np.linalg.norm(weights[1:-1]) * _digit(y[rows])
        if left <= rounding / 2 and left < 2 * LEFT_SHARE * np.median(np.abs(step[read])):
            found.append(names[column])
    return found


def _fitted(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return solve(design.T @ design, design.T @ values, floor=1e-12)


def _is_block_mean(table: Table, target: str, name: str) -> bool:
    """Whether a tag that changes seldom, as an hourly mean does, then takes the target's mean since."""
    head = table.rows(slice(1000))[name]
    if 2 * np.count_nonzero(np.abs(np.diff(head)) > 0) >= len(head):
        return False
    x, y = table[name], table[target].astype(float)
    changes = np.flatnonzero(np.abs(np.diff(x)) > 0) + 1
    if not LEAST_ROWS < len(changes) < len(x) / 2:
        return False
    changes = changes[: PAIR_ROWS + 1]
    for late in (0, 1):  # the mean may or may not count the row in which it appears
        means = np.add.reduceat(np.append(y, 0), changes + late)[:-1] / np.diff(changes)
        if any(_is_exact(x[each], means, _digit(y[changes])) for each in (changes[1:], changes[:-1])):
            return True
    return False


def _sharing_noise(table: Table, target: str, names: list[str]) -> list[str]:
    """Second differences leave little but a reading's white noise, if the period is short enough."""
    y = table[target].astype(float)
    if not names or len(y) < 10 * LEAST_ROWS:
        return []
    bends = np.append([np.nan, np.nan], np.diff(y, 2))
    rows = every_nth(np.flatnonzero(np.abs(bends[:-1]) > 0), 2 * FILTER_ROWS)
    rows = rows[rows > NOISE_LAGS + 2]
    if len(rows) < 5 * LEAST_ROWS:
        return []
    x = sum(
        weight * table.rows(rows - back).select(names).astype(float) for back, weight in enumerate((1, -2, 1))
    )
    shared = _correlations(
        _clipped(np.asarray(x)), _clipped(bends[rows[:, None] - np.arange(-1, NOISE_LAGS + 1)])
    )
    found = []
    low, high = quantiles(table.rows(rows).select(names), 0.1, 0.9)
    # A tag that is largely noise, such as a test signal, may be the cause of the target's.
    smooth = quantiles(np.abs(np.asarray(x)), 0.5)[0] < (high - low) / 5
    for name, by_lag in zip(names, shared * smooth[:, None], strict=True):
        lag = 1 + np.abs(by_lag[1:-1]).argmax()
        if abs(by_lag[lag]) > SHARED_NOISE and (by_lag[lag - 1] + by_lag[lag + 1]) / 2 / by_lag[lag] < WHITE:
            found.append(name)
    return found


def _clipped(values: np.ndarray) -> np.ndarray:
    """Two analysers that purge together jump together, and must not count as alike for it."""
    (limit,) = 2 * quantiles(np.abs(values), 0.9)
    return np.where(np.abs(values) <= limit, values, np.nan)
