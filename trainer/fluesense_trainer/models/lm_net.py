"""The Levenberg–Marquardt net as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fluesense_trainer.models.graph import Graph
from fluesense_trainer.models.levenberg import Samples, TanhNet, descend, settle


class LMNet(RegressorMixin, BaseEstimator):
    """One tanh layer and a linear output, on inputs and a target that it standardises itself.

    `alpha` is the weight decay; None estimates it from the data. Fitting ends when six steps gain less
    than the share `tol`, on `validation` (a pair X, y given to `fit`) or else on the fitted rows.
    """

    def __init__(
        self,
        hidden: int = 10,
        alpha: float | None = None,
        max_iter: int = 100,
        tol: float = 5e-3,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any, validation: tuple[np.ndarray, np.ndarray] | None = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        centre, scale = X.mean(axis=0), X.std(axis=0)
        scale[scale <= 1e-12 * np.abs(centre)] = np.inf
        level, spread = float(y.mean()), float(y.std()) or 1.0

        def samples(rows: np.ndarray, values: np.ndarray) -> Samples:
            return Samples((rows - centre) / scale, (values - level) / spread)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        start = TanhNet.random(X.shape[1], self.hidden, rng)
        steps = descend(start, samples(X, y), self.alpha)
        net, self.n_iter_ = settle(
            steps, start, self.max_iter, self.tol, samples(*validation) if validation else None
        )
        self.net_ = net.after(np.diag(1 / scale), -centre / scale).rescaled(spread, level)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.net_.predict(validate_data(self, X, reset=False, dtype=np.float64))

    def write(self, graph: Graph, x: str) -> str:
        return self.net_.write(graph, x)
