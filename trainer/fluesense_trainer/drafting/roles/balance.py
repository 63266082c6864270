"""The mass balance, whatever the tags are called: reagent = constant x gas flow x (inlet - outlet).

It holds for means over half an hour. It is fitted to their changes in logarithms, where a meter's slow
drift and the constant both drop out, and each exponent should come out near 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt.stretches import quantiles

BLOCK_S = 1800.0
LEAST_BLOCKS = 20
MOST_BLOCK_ROWS = 30
CHANGE_BLOCKS = 2
WILD = 3  # times the ninth decile of the changes
EXPONENTS = (0.55, 1.9)


@dataclass(frozen=True)
class Fit:
    """Of one inlet. Each is reagents x gas flows."""

    misfit: np.ndarray  # the variance that is left
    inlet_share: np.ndarray  # of what the gas flow alone leaves, that the inlet explains; 0 if it lowers
    is_physical: np.ndarray  # both exponents are near 1


class Balances:
    def __init__(self, table: Table, outlet: str | None, period_s: float) -> None:
        width = min(max(round(BLOCK_S / period_s), 1), len(table))
        blocks = table.values[: len(table) // width * width].reshape(-1, width, len(table.names))
        blocks = blocks[:, :: max(width // MOST_BLOCK_ROWS, 1)]
        read = np.isfinite(blocks).sum(axis=1)
        means = np.nansum(blocks, axis=1, dtype=float) / np.where(2 * read > blocks.shape[1], read, np.nan)
        self._means = Table(table.names, means)
        self._outlet = self._means[outlet].copy() if outlet else np.zeros(len(means))
        self.is_long_enough = np.isfinite(self._outlet).sum() >= LEAST_BLOCKS

    def level(self, name: str) -> float:
        return float(quantiles(self._means[name], 0.5)[0])

    def changes(self, names: Sequence[str]) -> np.ndarray:
        return _changes(self._means.select(list(names)))

    def likeness(self, names: Sequence[str], others: Sequence[str]) -> np.ndarray:
        """The correlation of each pair's changes."""
        one, other = self.changes(names), self.changes(others)
        return one.T @ other / np.sqrt(np.outer(_squares(one), _squares(other)))

    def mismatch(self, name: str, other: str) -> float:
        """How far two tags usually are from equal, as a share."""
        with np.errstate(all="ignore"):
            return float(quantiles(np.abs(self._means[other] / self._means[name] - 1), 0.75)[0])

    def fit(self, inlet: str, reagents: Sequence[str], gases: Sequence[str]) -> Fit:
        """Least squares on two terms, written out so that all pairs are solved at once."""
        removed = _changes((self._means[inlet] - self._outlet)[:, None])[:, 0]
        rows = removed != 0
        i, r, g = removed[rows], self.changes(reagents)[rows], self.changes(gases)[rows]
        gg, ig, rg = _squares(g), i @ g, r.T @ g
        # The inlet and the reagent, each without its part along the gas flow.
        ii = np.maximum(i @ i - ig**2 / gg, 1e-12)
        ri = (i @ r)[:, None] - rg * ig / gg
        rr = np.maximum(_squares(r)[:, None] - rg**2 / gg, 1e-12)
        of_inlet = ri / ii
        of_gas = (rg - of_inlet * ig) / gg
        share = (of_inlet.clip(0) * ri / rr).clip(0, 1 - 1e-9)
        low, high = EXPONENTS
        is_physical = (np.minimum(of_inlet, of_gas) > low) & (np.maximum(of_inlet, of_gas) < high)
        return Fit(rr * (1 - share) / max(len(i), 1), share, is_physical)


def _changes(means: np.ndarray) -> np.ndarray:
    """0 where unknown, and for the few wild ones that a trip or a bad day gives."""
    logs = np.log(np.where(means > 0, means, np.nan))
    changes = np.nan_to_num(logs[CHANGE_BLOCKS:] - logs[:-CHANGE_BLOCKS])
    (usual,) = quantiles(np.abs(changes), 0.9)
    return np.where(np.abs(changes) > WILD * np.where(usual > 0, usual, np.inf), 0, changes)


def _squares(columns: np.ndarray) -> np.ndarray:
    return (columns**2).sum(axis=0) + 1e-12
