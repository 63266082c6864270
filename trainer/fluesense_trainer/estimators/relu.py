"""ReLU nets, fitted by Adam (Kingma and Ba, 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from fluesense_trainer._kernels import adam_epoch
from fluesense_trainer.estimators.graph import Graph
from fluesense_trainer.estimators.linear import Linear, fit_ridge

HIDDEN_UNITS = (32, 16)
BATCH_ROWS = 64
EPOCHS = 30
EPOCH_STEPS = (20, 200)  # the least and the most
FIRST_RATE = 0.01
DECAY = 15.0  # times the noise, over the root of the rows


@dataclass(frozen=True)
class ReluNet:
    layers: list[np.ndarray]  # each units x (inputs + 1); the last column is the offset
    linear: Linear

    def predict(self, x: np.ndarray) -> np.ndarray:
        return forward(self.layers, x) + self.linear.predict(x)

    def with_linear_part_for(self, x: np.ndarray, y: np.ndarray) -> "ReluNet":
        return ReluNet(self.layers, fit_ridge(x, y - forward(self.layers, x)))

    @classmethod
    def mean_of(cls, nets: Sequence["ReluNet"]) -> "ReluNet":
        """One net, in which nets of one shape stand side by side."""
        first, *middle, last = zip(*(net.layers for net in nets), strict=True)

        def side_by_side(layers: Sequence[np.ndarray]) -> np.ndarray:
            weights = block_diag(*(layer[:, :-1] for layer in layers))
            return np.column_stack([weights, np.concatenate([layer[:, -1] for layer in layers])])

        layers = [np.vstack(first), *map(side_by_side, middle), side_by_side(last).mean(axis=0)[None]]
        weights = np.mean([net.linear.weights for net in nets], axis=0)
        return cls(layers, Linear(weights, float(np.mean([net.linear.offset for net in nets]))))

    def write(self, graph: Graph, x: str) -> str:
        """The linear part passes through as two more units, one for each sign, and so costs no node."""
        first, *middle, last = self.layers
        linear = np.append(self.linear.weights, 0)
        layers = [np.vstack([linear, -linear, first]), *(block_diag(np.eye(2), layer) for layer in middle)]
        for layer in layers:
            x = graph.node("Relu", [graph.dense(x, layer[:, :-1].T, layer[:, -1])])
        return graph.dense(x, np.append([1, -1], last[0, :-1]), last[0, -1] + self.linear.offset)


def forward(layers: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    values = x.T
    for layer in layers[:-1]:
        values = np.maximum(layer[:, :-1] @ values + layer[:, -1:], 0)
    return layers[-1][0, :-1] @ values + layers[-1][0, -1]


def first_state(sizes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Weights and Adam's two moments, and each layer as a view of the weights. The output starts at zero."""
    counts = (sizes[:-1] + 1) * sizes[1:]
    state = np.zeros((3, counts.sum()), np.float32)
    parts = np.split(state[0], np.cumsum(counts)[:-1])
    layers = [part.reshape(units, -1) for part, (_, units) in zip(parts, pairwise(sizes), strict=True)]
    for layer in layers[:-1]:
        layer[:, :-1] = rng.normal(0, np.sqrt(1 / layer.shape[1]), layer[:, :-1].shape)
        layer[:, -1] = 0.3  # most units start alive
    return state, layers


def fit_relu(x: np.ndarray, y: np.ndarray, noise: float, rng: np.random.Generator) -> ReluNet:
    """For standardised `x`. `noise` is the share of the deviation of `y` that no model is known to explain.

    Decoupled weight decay (Loshchilov and Hutter, 2019) keeps the net smooth, so no rows are spent on
    stopping it early.
    """
    level, spread = float(y.mean()), float(y.std()) or 1.0
    x, scaled = np.ascontiguousarray(x, np.float32), ((y - level) / spread).astype(np.float32)
    sizes = np.array([x.shape[1], *HIDDEN_UNITS, 1], np.intp)
    state, layers = first_state(sizes, rng)
    steps = int(np.clip(len(y) // BATCH_ROWS, *EPOCH_STEPS))
    for epoch in range(EPOCHS):
        rate = FIRST_RATE * min(1, 2 * (1 - epoch / EPOCHS))
        batches = rng.integers(len(y), size=(steps, BATCH_ROWS), dtype=np.intp)
        adam_epoch(x, scaled, batches, sizes, state, epoch * steps, rate)
        state[0] *= np.exp(-DECAY * noise * rate * steps / len(y) ** 0.5)
    layers = [layer.astype(float) for layer in layers]
    layers[-1] *= spread
    return ReluNet(layers, Linear(np.zeros(x.shape[1]), level))
