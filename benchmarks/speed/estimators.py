"""The Levenberg–Marquardt net and the choice of k, beside scikit-learn, on simulated FGD history."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import root_mean_squared_error, silhouette_score
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from benchmarks.harness import Comparison, best_seconds, options, show
from fluesense_trainer.estimators.lm_net import fit_net
from fluesense_trainer.methods.published.algorithms.clusters import best_by_silhouette, clusterings
from fluesense_trainer.simulator import Plant

INPUTS = ["ph", "slurry_flow", "slurry_density", "so2_in", "fgd_o2", "pump_power", "circulating_density"]
HIDDEN = 12
TEST_ROWS = 5000
SEEDS = 3


def fgd_rows(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised inputs and efficiency, in random order."""
    table = Plant(period_s=300, parts=["fgd"]).history(count / 288)
    rows = scale(
        np.random.default_rng(0).permutation(table.select([*INPUTS, "fgd_efficiency"])).astype(float)
    )
    return rows[:, :-1], rows[:, -1]


def net_comparison(count: int, must: float | None = None, goal: float | None = None) -> Comparison:
    """Each solver runs to its own end, by its own default rule. The test rows only score the results."""
    x, y = fgd_rows(count + TEST_ROWS)

    def ours(seed: int) -> Any:
        return fit_net(x[:count], y[:count], HIDDEN, np.random.default_rng(seed))[0]

    def theirs(solver: str, seed: int) -> Any:
        net = MLPRegressor(hidden_layer_sizes=(HIDDEN,), activation="tanh", solver=solver, random_state=seed)
        return net.fit(x[:count], y[:count])

    def seconds_and_error(fit: Callable[[int], Any]) -> tuple[float, float]:
        seconds = [best_seconds(partial(fit, seed), 2) for seed in range(SEEDS)]
        errors = [root_mean_squared_error(y[count:], fit(seed).predict(x[count:])) for seed in range(SEEDS)]
        return float(np.mean(seconds)), float(np.mean(errors))

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peers = {solver: seconds_and_error(partial(theirs, solver)) for solver in ("adam", "lbfgs")}
    seconds, error = seconds_and_error(ours)
    solver = min(peers, key=lambda name: peers[name][0])
    note = f"test RMSE {error:.4f}, against " + " and ".join(
        f"{e:.4f} ({name})" for name, (_, e) in peers.items()
    )
    what = f"7-{HIDDEN}-1 net on {count:,} rows, each solver to its own end"
    return Comparison(what, seconds, peers[solver][0], f"MLPRegressor ({solver})", must, goal, note=note)


def k_comparison(
    count: int, counts: range, must: float | None = None, goal: float | None = None
) -> Comparison:
    """Both sides are charged for the same k-means fits."""
    x, _ = fgd_rows(count)
    chosen = {}

    def choose(side: str) -> None:
        labellings = np.array([model.labels_ for model in clusterings(x, counts, 0)])
        if side == "ours":
            chosen[side] = counts[best_by_silhouette(x, labellings, 0)[0]]
        else:
            chosen[side] = counts[np.argmax([silhouette_score(x, labels) for labels in labellings])]

    ours, peer = best_seconds(partial(choose, "ours")), best_seconds(partial(choose, "peer"), 1)
    same = chosen["ours"] == chosen["peer"]
    note = f"both choose {chosen['ours']}" if same else f"k differs: {chosen}"
    what = f"Choosing k from {counts[0]} to {counts[-1]} on {count:,} rows"
    return Comparison(what, ours if same else np.inf, peer, "silhouette_score", must, goal, note=note)


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    yield net_comparison(500)
    yield k_comparison(2000, range(2, 13))
    if not options.quick:
        yield net_comparison(14_285, 6, 15)
        yield k_comparison(35_431, range(2, 11), 10, 30)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
