"""What an engineer would otherwise fit: the usual libraries on lagged tags.

Each peer gets its own search of lags and settings, on the last fifth of the learning rows.
"""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

from benchmarks.accuracy.gru import fit_gru
from benchmarks.accuracy.tasks import Holdout, real_readings
from benchmarks.cache import cached
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.regression.scaling import standardising

LAGS = (0, 1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 22, 27, 34, 45, 60)
LAG_COUNTS = (16, 12, 8, 5, 3, 1)
VALIDATION_SHARE = 0.2
SEARCH_ROWS = 20_000
FEW_ROWS = 2000
FROLS_ROWS = 10_000
FROLS_SQUARED_COLUMNS = 30  # with more, their products are too many to search

Predict = Callable[[np.ndarray], np.ndarray]
Estimator = Callable[[Table, np.ndarray], np.ndarray]  # for those rows of a table


def ridge(x: np.ndarray, y: np.ndarray, alpha: float) -> Predict:
    return Ridge(alpha).fit(x.astype(float), y).predict


def lightgbm(x: np.ndarray, y: np.ndarray, **settings: Any) -> Predict:
    usual = {"n_estimators": 400, "min_child_samples": 5 if len(y) < FEW_ROWS else 20, "learning_rate": 0.05}
    return LGBMRegressor(**usual | settings, verbose=-1).fit(x, y).booster_.predict


def mlp(x: np.ndarray, y: np.ndarray, layers: tuple[int, ...], decay: float) -> Predict:
    """With the solver that scikit-learn's guide advises for the number of rows."""
    few = {"solver": "lbfgs", "alpha": 0.1 * decay, "max_iter": 500}
    many = {"early_stopping": True, "alpha": 1e-4 * decay**2}
    return (
        MLPRegressor(hidden_layer_sizes=layers, random_state=0, **few if len(y) < FEW_ROWS else many)
        .fit(x, y)
        .predict
    )


def sysidentpy(x: np.ndarray, y: np.ndarray, degree: int, terms: int) -> Predict:
    """FROLS on the same lagged columns."""
    step, columns = len(y) // FROLS_ROWS + 1, x.shape[1]
    degree = degree if columns <= FROLS_SQUARED_COLUMNS else 1
    model = FROLS(
        model_type="NFIR",
        xlag=[[1]] * columns if columns > 1 else 1,
        ylag=1,
        order_selection=False,
        n_terms=min(terms, columns + 1 if degree == 1 else (columns + 1) * (columns + 2) // 2),
        basis_function=Polynomial(degree),
        estimator=LeastSquares(),
    )
    # It explains each row by the one before, so the target is moved down by one.
    model.fit(X=np.vstack([x[::step], x[:1]], dtype=float), y=np.append(0, y[::step])[:, None])
    return lambda rows: model.predict(
        X=np.vstack([rows, rows[:1]], dtype=float), y=np.zeros((len(rows) + 1, 1)), steps_ahead=1
    )[1:, 0]


@dataclass(frozen=True)
class Peer:
    fit: Callable[..., Predict]
    settings: Sequence[dict[str, Any]]  # the first is the usual one
    lag_counts: Sequence[int] = LAG_COUNTS


PEERS = {
    "Ridge": Peer(ridge, [{"alpha": alpha} for alpha in (1, *np.logspace(-3, 5, 17))], range(16, 0, -1)),
    "LightGBM": Peer(
        lightgbm,
        [
            {},
            {"num_leaves": 7},
            {"num_leaves": 7, "n_estimators": 100},
            {"num_leaves": 63, "n_estimators": 800, "colsample_bytree": 0.5},
            {"num_leaves": 7, "linear_tree": True, "linear_lambda": 1.0},
        ],
    ),
    "MLP": Peer(
        mlp,
        [{"layers": layers, "decay": decay} for layers in ((64,), (16,), (64, 64)) for decay in (1, 30)],
    ),
    "SysIdentPy": Peer(
        sysidentpy, [{"degree": degree, "terms": terms} for degree in (2, 1) for terms in (20, 5, 10, 40)]
    ),
    "GRU": Peer(fit_gru, [{"units": 64, "rate": 3e-3}, {"units": 16, "rate": 1e-2}], (16, 8)),
}


def peers_for(recipe: Recipe) -> list[str]:
    """A GRU needs a past."""
    return [name for name in PEERS if name != "GRU" or recipe.max_delay_scans]


@dataclass(frozen=True)
class PeerTuning:
    lags: tuple[int, ...]
    setting: int  # its place among the peer's
    from_naive: bool = True  # it learns what the naive baseline misses, and not the target itself


def _last_real(recipe: Recipe, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A tag's last real reading, and its age in rows. At horizon 0 the target's own is the answer."""
    readings, rows = real_readings(recipe, table, name).astype(float), np.arange(len(table))
    if name == recipe.target and not recipe.horizon_scans:
        readings = shifted(readings, 1)
    last = np.maximum.accumulate(np.where(np.isfinite(readings), rows, 0)) if recipe.period else rows
    return readings[last], rows - last


def naive(recipe: Recipe, split: Holdout, table: Table) -> np.ndarray:
    """The last real reading where there is feedback, and else the mean of the training rows."""
    if recipe.feedback:
        return _last_real(recipe, table, recipe.target)[0]
    return np.full(len(table), np.nanmean(split.train[recipe.target], dtype=float))


class PeerSplit:
    """One split, standardised by its learning rows, on which peers are tuned and fitted."""

    def __init__(self, recipe: Recipe, split: Holdout) -> None:
        self.recipe, self.split = recipe, split
        self.names = [*recipe.inputs, *[recipe.target] * recipe.feedback]
        self.lags = tuple(lag for lag in LAGS if lag <= min(recipe.max_delay_scans, len(split.train) // 20))
        self.scaling = standardising(self._readings(split.train))
        self.labels = shifted(real_readings(recipe, split.train, recipe.target), -recipe.horizon_scans)
        rows = np.flatnonzero(np.isfinite(self.labels - naive(recipe, split, split.train)))
        # A table of cases may be sorted, so its last rows are no fair sample.
        self.rows = (
            rows[rows >= self.lags[-1]] if recipe.period else np.random.default_rng(0).permutation(rows)
        )

    def estimates(self, name: str, tuning: PeerTuning) -> np.ndarray:
        """For each row of the test table, from a fit to all learning rows."""
        estimate = self._fitted(PEERS[name], tuning, self.rows)
        return estimate(self.split.test, np.arange(len(self.split.test)))

    def fit_once(self, name: str, most_rows: int | None = None) -> Estimator:
        """With its usual setting and no search, on rows spread evenly over the learning ones."""
        count = min(most_rows or len(self.rows), len(self.rows))
        rows = self.rows[np.linspace(0, len(self.rows) - 1, count).astype(int)]
        return self._fitted(PEERS[name], PeerTuning(self.lags, 0), rows)

    def tuned(self, name: str) -> PeerTuning:
        """The lags, the setting and the kind of target in turn, then the lags again."""
        peer = PEERS[name]
        fitted, judged = np.split(self.rows, [round(len(self.rows) * (1 - VALIDATION_SHARE))])

        @cache
        def error(tuning: PeerTuning) -> float:
            estimates = self._fitted(peer, tuning, fitted[-SEARCH_ROWS:])(self.split.train, judged)
            return float(np.nan_to_num(np.mean((estimates - self.labels[judged]) ** 2), nan=np.inf))

        lags = [{"lags": self.lags[:count]} for count in peer.lag_counts]
        settings = [{"setting": place} for place in range(len(peer.settings))]
        targets = [{"from_naive": each} for each in (True, not self.recipe.feedback)]
        best = PeerTuning(self.lags, 0)
        for changes in (lags, settings, targets, lags):
            best = min((replace(best, **change) for change in changes), key=error)
        return best

    def _readings(self, table: Table) -> np.ndarray:
        """Each tag's last real reading, then the age of those that can be held."""
        pairs = {name: _last_real(self.recipe, table, name) for name in self.names}
        ages = [age for name, (_, age) in pairs.items() if self.recipe.tag(name).hold_when]
        return np.column_stack([*(readings for readings, _ in pairs.values()), *ages])

    def _channels(self, table: Table) -> np.ndarray:
        return np.nan_to_num((self._readings(table) - self.scaling[0]) * self.scaling[1]).astype(np.float32)

    def _lagged(self, table: Table, rows: np.ndarray, lags: tuple[int, ...]) -> np.ndarray:
        channels, tags = self._channels(table), len(self.names)
        return np.hstack([*(channels[(rows - lag).clip(0), :tags] for lag in lags), channels[rows, tags:]])

    def _fitted(self, peer: Peer, tuning: PeerTuning, rows: np.ndarray) -> Estimator:
        def base(table: Table) -> np.ndarray:
            baseline = naive(self.recipe, self.split, table)
            return baseline if tuning.from_naive else np.full(len(table), self.labels[rows].mean())

        train, fit = self.split.train, partial(peer.fit, **peer.settings[tuning.setting])
        y = self.labels - base(train)
        scale = float(y[rows].std())
        with warnings.catch_warnings(action="ignore"):
            if peer.fit is fit_gru:
                run = fit(self._channels(train), y / scale, rows, tuning.lags[-1])
                return lambda table, at: base(table)[at] + scale * run(self._channels(table))[at]
            predict = fit(self._lagged(train, rows, tuning.lags), y[rows] / scale)
        return lambda table, at: base(table)[at] + scale * predict(self._lagged(table, at, tuning.lags))


def searched(recipe: Recipe, split: Holdout, name: str) -> tuple[PeerTuning, np.ndarray]:
    """A peer's best tuning and its estimates for the test table. Both are kept, for the search is slow."""

    def search() -> tuple[PeerTuning, np.ndarray]:
        prepared = PeerSplit(recipe, split)
        return (tuning := prepared.tuned(name)), prepared.estimates(name, tuning)

    rows = hashlib.sha256(split.train.values.tobytes() + split.test.values.tobytes()).hexdigest()
    key = f"{name} {recipe.model_dump_json(exclude_unset=True)} {rows}"
    return cached(key, ("benchmarks/accuracy/peers.py", "benchmarks/accuracy/gru.py"), search)
