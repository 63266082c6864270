"""How far ahead a tag tells of the target."""

import numpy as np

from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.relevance import MOST_ROWS, band_means, basis, filled, is_ordinary
from fluesense_trainer.regression.scaling import every_nth

MOST_TAPS = 60
SPARED_SHARE = 0.1  # of what the tag tells


def dead_time_rows(
    table: Table, target: str, cause: str, others: list[str], max_delay: int, is_reagent: bool
) -> int:
    """How many of the cause's latest rows a forecast of the target can spare, all else being known."""
    block = max(max_delay // MOST_TAPS, 1)  # in shorter rows there is little but noise
    names = (target, cause, *others)
    values = table.select(names)[: len(table) // block * block]
    table, max_delay = Table(names, values.reshape(-1, block, len(names)).mean(axis=1)), max_delay // block
    rows = np.flatnonzero(np.isfinite(table[target]) & np.isfinite(table[cause]))
    rows = rows[(rows > max_delay) & is_ordinary(table[target][rows])]
    rows = every_nth(rows, 2 * MOST_ROWS)
    # Within one row, a controlled flow answers the target, and not the other way round.
    taps = range(int(is_reagent), max_delay + 2)
    widening = np.unique(np.geomspace(1, max_delay + 1, 12).round().astype(int)).tolist()
    if len(rows) < 3 * (len(taps) + len(widening) * (len(others) + 1)):
        return 0
    y, x, rest = (filled(table.select(names)) for names in ([target], [cause], others))
    known = basis(band_means(y, rows, widening), band_means(rest, rows, [0, *widening]))
    columns = np.column_stack([band_means(x, rows, taps)[:, 0, ::-1], y[rows]])
    # With the oldest tap first, the last column of QR's triangle says what each newer one adds.
    triangle = np.linalg.qr(columns - known @ (known.T @ columns)).R
    effects, chance = (
        (triangle[:-1, -1] * np.sign(triangle.diagonal()[:-1]))[::-1],
        triangle[-1, -1] ** 2 / len(rows),
    )
    # A feed-forward rises with what will raise the target: that is foresight, and not the reagent's effect.
    added = np.where(is_reagent & (effects > 0), 0, effects**2)
    told = np.cumsum((added - 4 * chance).clip(0))
    return block * taps[int(np.argmax(told > SPARED_SHARE * told[-1]))] if told[-1] > 0 else 0
