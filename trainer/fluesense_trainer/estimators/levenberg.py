"""Levenberg–Marquardt for a net of one tanh layer beside a straight line.

The damping follows Nielsen's gain-ratio rule. With no penalty given, weight decay is re-estimated in
each step from MacKay's evidence approximation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, strtri

from fluesense_trainer._kernels import net_jacobian
from fluesense_trainer.estimators.graph import Graph
from fluesense_trainer.regression.least_squares import solve

CHUNK_ROWS = 2048  # a chunk's Jacobian stays in the processor's cache
CURVATURE_WORK = 4e8  # rows times weights squared
LEAST_CURVATURE_ROWS_PER_WEIGHT = 4
MOST_DAMPING = 1e8
ROWS_PER_FREE_WEIGHT = 3


@dataclass(frozen=True)
class TanhNet:
    inner: np.ndarray  # units x (inputs + 1); the last column is the offset
    outer: np.ndarray  # units
    line: np.ndarray  # inputs + 1

    def predict(self, x: np.ndarray) -> np.ndarray:
        hidden = np.tanh(x @ self.inner[:, :-1].T + self.inner[:, -1])
        return hidden @ self.outer + x @ self.line[:-1] + self.line[-1]

    def layers(self) -> tuple[np.ndarray, np.ndarray]:
        """A node costs more than its arithmetic, so the line is one more unit, where tanh is straight."""
        gain = 1e-4 / max(float(np.linalg.norm(self.line[:-1])), 1e-12)
        return np.vstack([self.inner, np.append(self.line[:-1] * gain, 0)]), np.append(self.outer, 1 / gain)

    def write(self, graph: Graph, x: str) -> str:
        inner, outer = self.layers()
        hidden = graph.node("Tanh", [graph.dense(x, inner[:, :-1].T, inner[:, -1])])
        return graph.dense(hidden, outer, self.line[-1])

    def flat(self) -> np.ndarray:
        return np.concatenate([self.inner.ravel(), self.outer, self.line])

    def with_weights(self, flat: np.ndarray) -> Self:
        size, end = self.inner.size, self.inner.size + len(self.outer)
        return type(self)(flat[:size].reshape(self.inner.shape), flat[size:end], flat[end:])

    def rescaled(self, scale: float, offset: float = 0.0) -> Self:
        line = self.line * scale
        line[-1] += offset
        return type(self)(self.inner, self.outer * scale, line)

    def after(self, matrix: np.ndarray, shift: np.ndarray) -> Self:
        """The net of x that equals this one of x @ matrix + shift."""
        lift = np.block([[matrix.T, shift[:, None]], [np.zeros(len(matrix)), 1]])
        return type(self)(self.inner @ lift, self.outer, self.line @ lift)

    @classmethod
    def linear(cls, line: np.ndarray) -> Self:
        return cls(np.empty((0, len(line))), np.empty(0), line)

    @classmethod
    def mean_of(cls, nets: list[Self]) -> Self:
        return cls(
            np.vstack([net.inner for net in nets]),
            np.concatenate([net.outer for net in nets]) / len(nets),
            np.mean([net.line for net in nets], axis=0),
        )

    @classmethod
    def random(cls, inputs: int, units: int, rng: np.random.Generator) -> Self:
        inner = rng.normal(size=(units, inputs + 1)) * np.append(np.full(inputs, 0.7 / np.sqrt(inputs)), 0.7)
        return cls(inner, rng.normal(size=units) * 0.1, np.zeros(inputs + 1))


class Samples:
    """Rows to fit: net(x) = y, or with `earlier`, net(x) - net(earlier) = y."""

    def __init__(self, x: np.ndarray, y: np.ndarray, earlier: np.ndarray | None = None) -> None:
        def by_column(rows: np.ndarray) -> np.ndarray:
            columns = np.ones((rows.shape[1] + 1, len(rows)), np.float32)
            columns[:-1] = rows.T
            return columns

        self.x, self.y, self.earlier, self.count = x, y, earlier, len(y)
        self.parts = [slice(start, start + CHUNK_ROWS) for start in range(0, len(y), CHUNK_ROWS)]
        self.chunks = [
            (by_column(x[part]), None if earlier is None else by_column(earlier[part]), y[part].astype("f4"))
            for part in self.parts
        ]
        self._last: tuple[TanhNet | None, list[tuple]] = None, []

    def influential(self, most: int) -> tuple["Samples", np.ndarray]:
        """About so many rows, and how many each stands for.

        They are drawn by leverage (Drineas, Mahoney and Muthukrishnan, 2006). An even draw would miss the few
        rows of a mill trip, and the descent would crawl.
        """
        if self.count <= most:
            return self, np.ones(self.count, np.float32)
        x = self.x - (self.x.mean(axis=0) if self.earlier is None else self.earlier).astype(float)
        leverages = np.einsum("ij,ij->i", x @ solve(x.T @ x, np.eye(x.shape[1])), x) + 1 / self.count
        chances = np.minimum(leverages * most / leverages.sum(), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0))
        drawn = Samples(self.x[rows], self.y[rows], None if self.earlier is None else self.earlier[rows])
        return drawn, (1 / chances[rows]).astype(np.float32)

    def _passes(self, net: TanhNet) -> list[tuple]:
        """Kept for the last net, since an accepted trial is where the next step starts."""
        last, passes = self._last
        if last is not net:
            self._last = net, (passes := list(self._forward(net)))
        return passes

    def _forward(self, net: TanhNet) -> Iterator[tuple]:
        inner, outer, line = (part.astype(np.float32) for part in (net.inner, net.outer, net.line))
        for x, earlier, y in self.chunks:
            hidden = np.tanh(inner @ x)
            if earlier is None:
                yield x, hidden, None, None, hidden, x, y - outer @ hidden - line @ x
            else:
                before = np.tanh(inner @ earlier)
                rise, run = hidden - before, x - earlier
                yield x, hidden, earlier, before, rise, run, y - outer @ rise - line @ run

    def errors(self, net: TanhNet) -> np.ndarray:
        return np.concatenate([each[-1] for each in self._passes(net)]).astype(float)

    def gradient(self, net: TanhNet, knee: float) -> np.ndarray:
        """The Jacobian times the errors, with Huber's weights for those beyond `knee`."""
        gradient = np.zeros(len(net.flat()))
        for x, hidden, earlier, before, rise, run, errors in self._passes(net):
            pulls = errors.clip(-knee, knee)
            inner = ((1 - hidden * hidden) * pulls) @ x.T
            if before is not None:
                inner -= ((1 - before * before) * pulls) @ earlier.T
            gradient += np.concatenate([(net.outer[:, None] * inner).ravel(), rise @ pulls, run @ pulls])
        return gradient

    def curvature(self, net: TanhNet, knee: float, counts: np.ndarray) -> np.ndarray:
        """The Jacobian times itself, with the same weights, and each row `counts` times."""
        size, units, height = net.inner.size, len(net.outer), len(net.flat())
        curvature, outer = np.zeros((height, height)), net.outer.astype(np.float32)[:, None]
        space = np.empty(height * min(CHUNK_ROWS, self.count), np.float32)
        passes = zip(self.parts, self._passes(net), strict=True)
        for part, (x, hidden, earlier, before, rise, run, errors) in passes:
            weight = np.sqrt(counts[part] / np.maximum(np.abs(errors) / np.float32(knee), 1))
            jacobian, scale = space[: height * len(errors)].reshape(height, -1), outer * weight
            earlier_slopes = None if before is None else scale * (1 - before * before)
            net_jacobian(x, scale * (1 - hidden * hidden), earlier, earlier_slopes, jacobian)
            np.multiply(rise, weight, out=jacobian[size : size + units])
            np.multiply(run, weight, out=jacobian[size + units :])
            curvature += jacobian @ jacobian.T
        return curvature


def huber_loss(errors: np.ndarray, knee: float) -> float:
    size = np.abs(errors)
    inside = np.minimum(size, knee)
    return float(inside @ (2 * size - inside))


def descend(
    net: TanhNet,
    samples: Samples,
    penalty: float | None = None,
    knee: float = np.inf,
    signs: np.ndarray | None = None,
) -> Iterator[tuple[TanhNet, float]]:
    """Yields each better net and its mean loss, for as long as there is one. The caller decides when to stop.

    With `signs`, every net rises with each input marked 1 and falls with each marked -1, everywhere.
    """
    weights = net.flat()
    sides = np.zeros(len(weights))
    if signs is not None and signs.any():
        # tanh is odd, so nothing is lost by keeping the outer weights positive.
        row = np.append(signs, 0)
        sides = TanhNet(np.tile(row, (len(net.outer), 1)), np.ones(len(net.outer)), row).flat()
        weights = np.where(sides * weights < 0, -weights, weights)
        net = net.with_weights(weights)
    decayed = np.ones(len(weights))
    if samples.count > ROWS_PER_FREE_WEIGHT * len(net.line):
        decayed[-len(net.line) :] = 1e-3  # the line is nearly free, so that decay leads to a linear model
    decay = 1e-3 if penalty is None else penalty
    damping, loss = 1e-2 * samples.count, huber_loss(samples.errors(net), knee)
    diagonal = np.diag_indices(len(weights))
    # The curvature is most of a step's cost. The gradient is that of all rows, so the fit ends as with all.
    rows = max(CURVATURE_WORK / len(weights) ** 2, LEAST_CURVATURE_ROWS_PER_WEIGHT * len(weights))
    drawn, counts = samples.influential(int(rows))
    while True:
        curvature = drawn.curvature(net, knee, counts)
        gradient = samples.gradient(net, knee) - decay * decayed * weights
        if (pinned := np.flatnonzero((weights == 0) & (sides * gradient < 0))).size:
            curvature[pinned] = curvature[:, pinned] = gradient[pinned] = 0
        growth = 2.0
        while True:
            if damping > MOST_DAMPING * samples.count:
                return
            system = curvature.copy()
            system[diagonal] += decay * decayed + damping
            factor, failed = dpotrf(system.T, lower=True, overwrite_a=True)
            if not failed:
                step = dpotrs(factor, gradient, lower=True)[0]
                moved = weights + step
                moved[sides * moved < 0] = 0
                trial = net.with_weights(moved)
                trial_loss = huber_loss(samples.errors(trial), knee)
                gain = loss - trial_loss + decay * (decayed @ (weights**2 - moved**2))
                if gain > 0:
                    break
            damping *= growth
            growth *= 2
        if penalty is None:
            # The damping stands in the inverse too, which errs toward less decay until the fit settles.
            spread = (strtri(factor, lower=True)[0] ** 2).sum(axis=0)
            used = max(len(weights) - spread @ (decay * decayed + damping), 1.0)
            # Generalised cross-validation: the fitted errors flatter a net with few rows for each weight.
            noise = trial_loss * samples.count / max(samples.count - used, 1.0) ** 2
            decay = max(used * noise / max(decayed @ moved**2, 1e-30), 1e-9)
        ratio = gain / (step @ (gradient + damping * step))
        damping = max(damping * max(0.2, 1 - (2 * ratio - 1) ** 3), 1e-9 * samples.count)
        net, weights, loss = trial, moved, trial_loss
        yield net, loss / samples.count


def settle(
    steps: Iterator[tuple[TanhNet, float]],
    start: TanhNet,
    most_steps: int,
    tolerance: float,
    validation: Samples | None = None,
    patience: int = 6,
) -> tuple[TanhNet, int]:
    """The best net before `patience` steps gain less than `tolerance`, on any validation rows."""
    best = start
    losses: list[float] = []
    for net, loss in steps:
        if validation:
            loss = float(np.mean(validation.errors(net) ** 2))
        if not validation or loss <= min(losses, default=loss):
            best = net
        losses.append(loss)
        earlier = min(losses[:-patience], default=np.inf)
        if len(losses) >= most_steps or min(losses[-patience:]) > earlier * (1 - tolerance):
            break
    return best, len(losses)
