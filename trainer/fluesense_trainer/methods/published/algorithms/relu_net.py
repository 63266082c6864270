"""A ReLU net beside a linear model, fitted by Adam with early stopping."""

from dataclasses import dataclass

import numpy as np

from fluesense_trainer._kernels import adam_epoch
from fluesense_trainer.estimators.linear import fit_ridge
from fluesense_trainer.estimators.relu import ReluNet, first_state, forward
from fluesense_trainer.regression.scaling import every_nth, rms

FIRST_RATE = 0.005
MOST_EPOCHS = 50
PATIENCE = 8  # epochs without a better validation error; the rate is halved after every second one
LEAST_GAIN = 1e-3
LEAST_STEPS = 100  # in an epoch, so that a short table gets as far as a long one
MOST_EPOCH_WORK = 20_000_000  # rows x weights
MOST_VALIDATION_ROWS = 10_000
WHITENING_FLOOR = 1e-3  # of a feature's variance


@dataclass(frozen=True)
class Architecture:
    depth: int = 2
    width: int = 3
    batch: int = 128


@dataclass(frozen=True)
class ReluFit:
    net: ReluNet
    rmse: float  # on the validation rows
    epochs: int


class ReluTraining:
    """Rows ready for many fits. The net learns what the linear part leaves, so dead units cost little."""

    def __init__(self, x: np.ndarray, y: np.ndarray, fit: np.ndarray, validation: np.ndarray) -> None:
        validation = every_nth(validation, MOST_VALIDATION_ROWS)
        self.linear = fit_ridge(x[fit], y[fit])
        rest = y - self.linear.predict(x)
        self.scale = float(rest[fit].std()) or 1.0
        # Neighbouring lags are alike, and Adam crawls along their differences unless they are whitened.
        variances, axes = np.linalg.eigh(x[fit].T @ x[fit] / len(fit))
        self.whitening = (axes / np.sqrt(variances.clip(0) + WHITENING_FLOOR)) @ axes.T
        self.fit, self.validation = (
            ((x[rows] @ self.whitening).astype(np.float32), (rest[rows] / self.scale).astype(np.float32))
            for rows in (fit, validation)
        )

    def train(self, shape: Architecture, seed: int) -> ReluFit:
        rng = np.random.default_rng(seed)
        x, y = self.fit
        sizes = np.array([x.shape[1], *[shape.width] * shape.depth, 1], np.intp)
        state, layers = first_state(sizes, rng)
        steps = max(min(len(y), MOST_EPOCH_WORK // state.shape[1]) // shape.batch, LEAST_STEPS)
        best, least, best_epoch, rate = state[0].copy(), self._error(layers), 0, FIRST_RATE
        for epoch in range(1, MOST_EPOCHS + 1):
            adam_epoch(
                x,
                y,
                rng.integers(len(y), size=(steps, shape.batch), dtype=np.intp),
                sizes,
                state,
                (epoch - 1) * steps,
                rate,
            )
            if (error := self._error(layers)) < least * (1 - LEAST_GAIN):
                best, least, best_epoch = state[0].copy(), error, epoch
            elif epoch - best_epoch == PATIENCE:
                break
            elif (epoch - best_epoch) % 2 == 0:
                rate /= 2
        state[0] = best
        layers = [layer.astype(float) for layer in layers]
        layers[0][:, :-1] = layers[0][:, :-1] @ self.whitening.T
        layers[-1] *= self.scale
        return ReluFit(ReluNet(layers, self.linear), least * self.scale, best_epoch)

    def _error(self, layers: list[np.ndarray]) -> float:
        x, y = self.validation
        return rms(forward(layers, x) - y)
