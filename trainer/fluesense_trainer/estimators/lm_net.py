"""Fitting a Levenberg–Marquardt net to plain rows."""

import numpy as np

from fluesense_trainer.estimators.levenberg import Samples, TanhNet, descend, settle
from fluesense_trainer.regression.scaling import robust_deviation, standardising

MOST_INPUTS = 24  # a step costs the square of the weights, so more inputs are first compressed
ROBUST_KNEE = 3.0  # deviations
STEPS_BEFORE_KNEE = (3, 6, 12)  # the knee follows the errors as they shrink


def hidden_sizes(inputs: int) -> list[int]:
    """The rule of thumb: the root of inputs plus outputs, and 0 to 10 more."""
    return [round((min(inputs, MOST_INPUTS) + 1) ** 0.5) + extra for extra in range(11)]


def _compression(x: np.ndarray, y: np.ndarray, signed: np.ndarray) -> np.ndarray:
    """A matrix to the signed inputs, then the best linear estimate and principal components of the others."""
    identity = np.eye(x.shape[1])
    if x.shape[1] <= max(MOST_INPUTS, signed.sum() + 2):
        return identity[:, np.argsort(~signed, kind="stable")]
    products = x.T @ x / len(x)
    linear = np.linalg.solve(products + identity * x.shape[1] / len(x) / 10, x.T @ y / len(x))[~signed]
    components = np.linalg.eigh(products[np.ix_(~signed, ~signed)])[1][:, ::-1]
    others = identity[:, ~signed] @ np.column_stack(
        [linear, components[:, : max(MOST_INPUTS - signed.sum(), 2) - 1]]
    )
    others[:, 0] /= (x @ others[:, 0]).std() or 1.0
    return np.hstack([identity[:, signed], others])


def fit_net(
    x: np.ndarray,
    y: np.ndarray,
    units: int,
    rng: np.random.Generator,
    *,
    most_steps: int = 100,
    tolerance: float = 5e-3,
    robust: bool = False,
    signs: np.ndarray | None = None,
    validation: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[TanhNet, int]:
    """A net in the units of `x` and `y`, and the steps that it took."""
    centre, factor = standardising(x)
    level, spread = float(y.mean()), float(y.std()) or 1.0
    signs = np.zeros(x.shape[1]) if signs is None else signs
    matrix = _compression((x - centre) * factor, (y - level) / spread, signs != 0) * factor[:, None]
    signs = np.pad(signs[signs != 0], (0, matrix.shape[1] - np.count_nonzero(signs)))

    def scaled(rows: np.ndarray, values: np.ndarray) -> Samples:
        return Samples((rows - centre) @ matrix, (values - level) / spread)

    samples, net, knee = scaled(x, y), TanhNet.random(matrix.shape[1], units, rng), np.inf
    for steps in STEPS_BEFORE_KNEE if robust else ():
        net, _ = settle(descend(net, samples, None, knee, signs), net, steps, tolerance)
        knee = ROBUST_KNEE * robust_deviation(samples.errors(net))
    descent = descend(net, samples, None, knee, signs)
    net, steps = settle(descent, net, most_steps, tolerance, scaled(*validation) if validation else None)
    return net.after(matrix, -centre @ matrix).rescaled(spread, level), steps
