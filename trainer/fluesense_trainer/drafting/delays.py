"""How long one tag takes to show in another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.relevance import MOST_ROWS, band_means, basis, filled, is_ordinary
from fluesense_trainer.regression.scaling import every_nth

MOST_TAPS = 60
BANDS = 13
MOST_OTHERS = 8
BLURRED_TAPS = 3  # a historian's lines tie a reading to this many before it
PIPE_TAPS = 10  # the most by which a reagent arrives after the gas
ROWS_PER_TERM = 5


@dataclass(frozen=True)
class Response:
    rows: int
    strength: float  # as a partial correlation


def dead_time(table: Table, target: str, cause: str, others: Sequence[str], max_delay: int) -> Response:
    """The delay at which the cause adds most to a forecast from the target's past and the other tags."""
    effects, block = _effects(table[target], table[cause], table.select(list(others)), max_delay, 1)
    return Response(block * int(np.abs(effects).argmax()), float(np.abs(effects).max()))


def reagent_dead_time(
    table: Table, target: str, reagents: Sequence[str], gas: str | None, others: Sequence[str], max_delay: int
) -> Response:
    """The same for reagents together, which can only lower the target.

    A controller moves them with the gas flow, so little is left of their own moves. Their dose for each unit
    of gas has the gas flow's moves too, but these arrive a little sooner. So both views together find the
    response, and the flow's alone then says when.
    """
    flow, rest = table.select(list(reagents)).sum(axis=1), table.select(list(others[:MOST_OTHERS]))
    views = [(flow, rest)]
    if gas:
        dose = flow / np.where(table[gas] > 0, table[gas], np.nan)
        views = [(flow, np.column_stack([table[gas], rest])), (dose, rest)]
    found = [_effects(table[target], cause, known, max_delay, BLURRED_TAPS) for cause, known in views]
    (of_flow, block), both = found[0], -np.mean([effects for effects, _ in found], axis=0)
    soonest = int(both.argmax())
    later = int(of_flow[soonest : soonest + PIPE_TAPS + 1].argmin())
    return Response(block * (soonest + later), float(both.max()))


def lead(table: Table, name: str, other: str, max_delay: int) -> tuple[float, float]:
    """By how many rows one tag's moves come before the other's, and their correlation at that lead."""
    span = max(max_delay // 10, 1)
    pair = table.select([name, other]).astype(float)[-100 * MOST_ROWS :]
    moves = np.nan_to_num(pair[span:] - pair[:-span])
    limits = np.quantile(np.abs(moves), 0.99, axis=0)
    first, second = (moves.clip(-limits, limits) / (np.linalg.norm(moves, axis=0) + 1e-12)).T
    shifts = np.arange(-max_delay, max_delay + 1)
    middle = second[max_delay : len(second) - max_delay]
    alike = np.correlate(first, middle)[::-1] if len(middle) > max_delay > 0 else np.zeros(len(shifts))
    at = int(alike.argmax())
    if not 0 < at < len(alike) - 1:
        return 0.0, 0.0
    before, peak, after = alike[at - 1 : at + 2]
    return shifts[at] + (after - before) / (2 * (2 * peak - before - after) + 1e-12), float(peak)


def _effects(
    target: np.ndarray, cause: np.ndarray, others: np.ndarray, max_delay: int, gap: int
) -> tuple[np.ndarray, int]:
    """The partial correlation with the cause at each delay, and the rows from one delay to the next."""
    block = max(max_delay // MOST_TAPS, 1)  # in shorter rows there is little but noise
    values = np.column_stack([target, cause, others])[: len(target) // block * block].astype(float)
    values, taps = values.reshape(-1, block, values.shape[1]).mean(axis=1), max_delay // block
    gap = min(gap, max(taps // 15, 1))
    edges = np.unique(np.geomspace(1, taps + 1, BANDS).round().astype(int))
    is_read = np.convolve(np.isnan(values[:, 0]), np.ones(4 * gap))[: len(values)] == 0
    rows = np.flatnonzero(is_read & np.isfinite(values[:, 1]))
    rows = every_nth(rows[(rows > taps + gap) & is_ordinary(values[rows, 0])], 2 * MOST_ROWS)
    affordable = len(rows) // (ROWS_PER_TERM * len(edges)) - 1
    if affordable < 0:
        return np.zeros(taps + 1), block
    y, x, rest = np.split(filled(values[:, : 2 + affordable]), [1, 2], axis=1)
    known = basis(band_means(y, rows, (edges + gap - 1).tolist()), band_means(rest, rows, [0, *edges]))
    columns = np.column_stack([x[rows[:, None] - np.arange(taps + 1), 0], y[rows]])
    columns -= known @ (known.T @ columns)
    sizes = np.linalg.norm(columns, axis=0) + 1e-12
    return columns[:, -1] @ columns[:, :-1] / (sizes[:-1] * sizes[-1]), block
