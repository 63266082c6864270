"""Gaussian-process regression with two Matérn 3/2 kernels: one for the trend, one for local detail.

Each kernel has a length for each input. These, the noise and a bend of each input's axis are those that
make the data most likely (Rasmussen and Williams, Gaussian Processes for Machine Learning, chapter 5).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from onnx import TensorProto
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize

from fluesense_trainer.estimators.graph import Graph

BLOCK_ROWS = 320  # the likelihood is summed over blocks of neighbours, as its cost is cubic in a block
MOST_BLOCKS = 4
EVALUATIONS = 100  # of one block's likelihood, about
LOG_LEAST_NOISE = -14.0
# With no ragged end, vectorised operators give one row the same bits as a batch.
VECTOR_WIDTH = 16


@dataclass(frozen=True)
class Shape:
    """For inputs that span 0 to 1 and a target of deviation 1. All but `bends` are logarithms."""

    bends: np.ndarray  # inputs
    scales: np.ndarray  # kernels x inputs: inverse lengths
    heights: np.ndarray  # kernels
    noise: np.ndarray  # one variance

    @classmethod
    def usual(cls, inputs: int) -> Self:
        scales = np.repeat([[0.5], [2.0]], inputs, axis=1) - 0.5 * np.log(max(inputs, 4))
        return cls(np.zeros(inputs), scales, np.array([0.5, -3.0]), np.array([-4.0]))

    def flat(self) -> np.ndarray:
        return np.concatenate([self.bends, self.scales.ravel(), self.heights, self.noise])

    def with_numbers(self, flat: np.ndarray) -> Self:
        inputs = len(self.bends)
        return type(self)(flat[:inputs], flat[inputs:-3].reshape(2, inputs), flat[-3:-1], flat[-1:])


def bent(shares: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """Maps 0..1 onto itself: straight at 0, and as the logarithm over a ratio of exp(bend) above."""
    bends = _off_zero(bends)
    return np.log1p(shares * np.expm1(bends)) / bends


def unbent(shares: np.ndarray, bends: np.ndarray) -> np.ndarray:
    bends = _off_zero(bends)
    return np.expm1(shares * bends) / np.expm1(bends)


def _off_zero(bends: np.ndarray) -> np.ndarray:
    return np.where(np.abs(bends) < 1e-4, 1e-4, bends)


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel (1 + r) exp(-r) between rows, and exp(-r)."""
    distances = a @ (-2 * b.T)
    distances += (a * a).sum(axis=1)[:, None]
    distances += (b * b).sum(axis=1)
    np.sqrt(np.abs(distances, out=distances), out=distances)
    decays = np.exp(-distances)
    distances += 1
    distances *= decays
    return distances, decays


def _inverse(covariance: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """The inverse with noise on the diagonal, and the logarithm of the determinant."""
    while True:
        noisy = covariance.copy()
        noisy.flat[:: len(noisy) + 1] += noise
        factor, failed = dpotrf(noisy.T, lower=True, overwrite_a=True)
        if not failed:
            break
        noise *= 100
    determinant = 2 * float(np.log(factor.diagonal()).sum())
    half = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, determinant


def surprise(shape: Shape, shares: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the log likelihood, and its gradient in the order of `Shape.flat`."""
    bends, scales, heights = _off_zero(shape.bends), np.exp(shape.scales), np.exp(shape.heights)
    x, noise = bent(shares, bends), np.exp(shape.noise)
    by_bend = (shares * np.exp(bends) / (1 + shares * np.expm1(bends)) - x) / bends
    kernels = [_matern(x * scale, x * scale) for scale in scales]
    inverse, determinant = _inverse(heights[0] * kernels[0][0] + heights[1] * kernels[1][0], noise[0])
    weights = inverse @ y
    inverse -= np.outer(weights, weights)
    slope = shape.with_numbers(np.zeros(len(shape.flat())))
    slope.noise[:] = noise * np.trace(inverse) / 2
    for index, (kernel, decays) in enumerate(kernels):
        decays *= inverse
        by_x = heights[index] * scales[index] ** 2 * (decays @ x - decays.sum(axis=1)[:, None] * x)
        slope.scales[index] = (by_x * x).sum(axis=0)
        slope.bends[:] += (by_x * by_bend).sum(axis=0)
        slope.heights[index] = heights[index] * np.vdot(inverse, kernel) / 2
    return (y @ weights + determinant) / 2, slope.flat()


def likeliest_shape(shares: np.ndarray, y: np.ndarray) -> Shape:
    usual, y = Shape.usual(shares.shape[1]), (y - y.mean()) / (y.std() or 1.0)
    centred = shares - shares.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    blocks = np.array_split(order, -(-len(y) // BLOCK_ROWS))
    blocks = [blocks[i] for i in np.linspace(0, len(blocks) - 1, min(len(blocks), MOST_BLOCKS)).astype(int)]
    # A weak pull toward the usual shape keeps a few rows from bending it at will.
    start = usual.flat()
    pull = usual.with_numbers(np.full(len(start), 0.15))
    pull.bends[:], pull.noise[:] = 0.3, 0.03

    def cost(numbers: np.ndarray) -> tuple[float, np.ndarray]:
        parts = [surprise(usual.with_numbers(numbers), shares[block], y[block]) for block in blocks]
        force = pull.flat() * (numbers - start)
        total = sum(part[0] for part in parts) + force @ (numbers - start) / 2
        return total, sum(part[1] for part in parts) + force

    steps = max(EVALUATIONS // len(blocks), 30)
    bounds = [(-8.0, 8.0)] * (len(start) - 1) + [(LOG_LEAST_NOISE, 1.0)]
    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5, "maxcor": 30}
    return usual.with_numbers(minimize(cost, start, jac=True, bounds=bounds, options=options).x)


@dataclass(frozen=True)
class KernelModel:
    shape: Shape
    centres: np.ndarray  # rows x inputs, already bent
    weights: np.ndarray
    offset: float

    def covariance(self, x: np.ndarray) -> np.ndarray:
        parts = zip(np.exp(self.shape.scales), np.exp(self.shape.heights), strict=True)
        each = (height * _matern(x * scale, self.centres * scale)[0] for scale, height in parts)
        return sum(each, np.zeros(()))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.covariance(x) @ self.weights + self.offset

    def write(self, graph: Graph, x: str) -> str:
        """In float64, since large weights of both signs cancel."""
        padding = -len(self.centres) % VECTOR_WIDTH
        centres, weights = np.pad(self.centres, ((0, padding), (0, 0))), np.pad(self.weights, (0, padding))
        squares = np.exp(2 * self.shape.scales)
        matrix = np.vstack(
            [np.hstack([-2 * centres * s, np.broadcast_to(s, centres.shape)]) for s in squares]
        )
        wide = graph.node("Cast", [x], to=TensorProto.DOUBLE)
        powers = graph.node("Concat", [wide, graph.node("Mul", [wide, wide])], axis=1)
        squared = graph.dense(powers, matrix.T, squares @ (centres**2).T, np.float64)
        distances = graph.node("Sqrt", [graph.node("Abs", [squared])])
        rises = graph.node("Add", [distances, graph.constant(1, np.float64)])
        kernels = graph.node("Div", [rises, graph.node("Exp", [distances])])
        total = graph.dense(kernels, np.kron(np.exp(self.shape.heights), weights), self.offset, np.float64)
        return graph.node("Cast", [total], to=TensorProto.FLOAT)


def fit_kernel(
    shape: Shape, x: np.ndarray, y: np.ndarray, without: Sequence[np.ndarray] = ()
) -> tuple[KernelModel, list[KernelModel]]:
    """The model of all rows, and from the same inverse, one for each set of rows to do `without`."""
    model = KernelModel(shape, x, np.zeros(len(y)), float(y.mean()))
    inverse, _ = _inverse(model.covariance(x), float(np.exp(shape.noise[0])))
    weights = inverse @ (y - model.offset)
    changes = [
        inverse[:, rows] @ np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows]) for rows in without
    ]
    return replace(model, weights=weights), [replace(model, weights=weights - each) for each in changes]
