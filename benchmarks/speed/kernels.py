"""Mutual information and variational mode decomposition beside their usual tools, at equal results."""

import argparse
from collections.abc import Iterator

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.signal import lfilter
from sklearn.feature_selection import mutual_info_regression
from vmdpy import VMD

from benchmarks.harness import Comparison, best_seconds, options, show
from fluesense_trainer.methods.published.algorithms.information import information, information_by_lag
from fluesense_trainer.methods.published.algorithms.vmd import ALPHA, decompose

DELAY_SCANS = 17


def tag_and_response(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A wandering tag, and a noisy, curved response to it."""
    random = np.random.default_rng(0)
    tag = lfilter([0.3], [1, -0.95], random.normal(size=rows + DELAY_SCANS))
    earlier = tag[:-DELAY_SCANS]
    return tag[DELAY_SCANS:], earlier + 0.2 * earlier**2 + 0.3 * random.normal(size=rows)


def agreement(ours: np.ndarray | float, theirs: np.ndarray | float, tolerance: float) -> str:
    difference = float(np.max(np.abs(ours - theirs)))
    if not difference <= tolerance:
        raise SystemExit(f"the results differ by {difference:.2g}, so their times cannot be compared")
    return f"results differ by {difference:.0e}"


def delay_scan(rows: int, lags: int, jobs: int = 1, **bars: float) -> Comparison:
    x, y = tag_and_response(rows + lags - 1)
    y[: lags - 1] = np.nan
    shifted = np.column_stack([x[lags - 1 - lag : len(x) - lag] for lag in range(lags)])

    def ours() -> np.ndarray:
        return information_by_lag(x, y, range(lags))

    def theirs() -> np.ndarray:
        return mutual_info_regression(shifted, y[lags - 1 :], random_state=0, n_jobs=jobs)

    note = agreement(ours().clip(0), theirs(), 1e-4)
    what = f"Delay scan, {rows:,} rows × {lags} lags"
    peer = "scikit-learn" if jobs == 1 else "scikit-learn on all cores"
    return Comparison(what, best_seconds(ours, 7), best_seconds(theirs, 2), peer, note=note, **bars)


def one_estimate(rows: int, **bars: float) -> Comparison:
    x, y = tag_and_response(rows)

    def theirs() -> float:
        return mutual_info_regression(x[:, None], y, random_state=0)[0]

    note = agreement(max(information(x, y), 0), theirs(), 1e-4)
    ours = best_seconds(lambda: information(x, y), 9)
    what = f"Mutual information, {rows:,} rows"
    return Comparison(what, ours, best_seconds(theirs), "scikit-learn", note=note, **bars)


def modes(rows: int, count: int, **bars: float) -> Comparison:
    signal = tag_and_response(rows)[1]

    def theirs() -> np.ndarray:
        return VMD(signal, ALPHA, 0, count, 0, 1, 1e-7)[0]

    note = agreement(decompose(signal, count).modes, theirs(), 1e-3 * signal.std())
    ours = best_seconds(lambda: decompose(signal, count), 9)
    what = f"VMD, {rows:,} points, {count} modes"
    return Comparison(what, ours, best_seconds(theirs, 2), "vmdpy", note=note, **bars)


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    yield delay_scan(600, 31)
    yield one_estimate(1000)
    yield modes(500, 3)
    if not options.quick:
        yield delay_scan(3600, 121, must=15, goal=40)
        yield delay_scan(3600, 121, jobs=-1)
        get_reusable_executor().shutdown()  # its idle workers would hold this process for five minutes
        yield delay_scan(69_121, 13, must=8, goal=20)
        yield one_estimate(69_121, must=8, goal=20)
        yield modes(3600, 6, must=50, goal=150)
        yield modes(10_000, 6)  # vmdpy keeps every round, 1 GB of them here


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
