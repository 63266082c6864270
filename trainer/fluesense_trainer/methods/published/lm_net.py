"""The Levenberg–Marquardt net stage, with its search for the hidden size."""

import logging
from dataclasses import replace

import numpy as np

from fluesense.messages import Template, _
from fluesense_trainer.estimators.blend import restored, to_power
from fluesense_trainer.estimators.levenberg import TanhNet
from fluesense_trainer.estimators.lm_net import fit_net, hidden_sizes
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.methods.published.algorithms.hidden_size import (
    Split,
    random_splits,
    smallest_of_the_best,
    try_sizes,
)
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.regression.folds import FOLDS
from fluesense_trainer.signals import estimate, tag
from fluesense_trainer.threads import in_threads

log = logging.getLogger(__name__)

FEW_CASES = 1000  # one split of fewer says too little, so each is held out in turn
SEARCH_ROWS = 5000
FINAL_ROWS = 30_000
STARTS = 4
STRETCHES = 40
WIDE_RATIO = 4.0

TITLE = Template("Hidden size", key="lm.title")
REASON = Template("{units} units: the fewest within 1% of the least error.", key="lm.reason")
UNITS = Template("Hidden units", key="lm.units")
RELATIVE = Template("RMSE in validation, as a share of the value", key="lm.relative")
SPLIT = Template("The 2:1:1 split", key="lm.split")
SPLIT_REASON = Template(
    "{fitted:,} rows were fitted, {validated:,} said when to stop, and on the other {tested:,} the mean "
    "absolute error was {mae:.3g} {unit}",
    key="lm.split_reason",
)
FAMILY = Template("{count} nets of {units} tanh units", key="lm.family")
OF_LOGARITHM = Template("{family} of the target's logarithm", key="lm.logarithm")


def usual_size(dataset: Dataset) -> int:
    sizes = hidden_sizes(len(dataset.features))
    return sizes[len(sizes) // 2]


def power_for(dataset: Dataset) -> float:
    """0, the logarithm, for cases whose target spans a wide ratio: their errors count as shares."""
    low, high = np.quantile(dataset.y, [0.05, 0.95])
    return 0.0 if not dataset.problem.is_series and dataset.y.min() > 0 and high > WIDE_RATIO * low else 1.0


def two_one_one(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places to fit, stop by and test on. A series is dealt out in stretches, as neighbours are alike."""
    count = len(dataset.rows)
    if dataset.problem.is_series:
        turns = np.arange(count) * min(STRETCHES, count) // count
    else:
        turns = np.random.default_rng(dataset.seed).permutation(count)
    return np.flatnonzero(turns % 2 == 0), np.flatnonzero(turns % 4 == 1), np.flatnonzero(turns % 4 == 3)


def fit_lm_net(dataset: Dataset) -> Design:
    power = power_for(dataset)
    x, y = dataset.x, to_power(dataset.y, power)
    signs = np.array([dataset.problem.effect_sign(tag(each.tag)) for each in dataset.features])
    parts = (
        two_one_one(dataset) if dataset.stages.sampling == "typical" and len(y) >= FEW_CASES // 10 else None
    )
    splits: list[Split] = [parts[:2] if parts else dataset.split()]
    if not parts and not dataset.problem.is_series and len(y) < FEW_CASES:
        splits = random_splits(len(y), FOLDS, dataset.seed)

    sizes = [usual_size(dataset)] if dataset.stages.search == "none" else hidden_sizes(x.shape[1])
    splits = [(spread_over(fit, SEARCH_ROWS), spread_over(judged, FINAL_ROWS)) for fit, judged in splits]
    trials = try_sizes(x, y, sizes, splits, dataset.seed, signs)
    best = smallest_of_the_best(trials)
    log.info(_("fitting {units} hidden units", units=best.units))
    if len(sizes) > 1:
        chart = dataset.rmse_chart(UNITS(), {each.units: each.rmse for each in trials}, best.units)
        chart = chart if power else replace(chart, measure=RELATIVE())
        dataset = dataset.noting(hidden_size=Finding(TITLE(), REASON(units=best.units), (chart,)))

    rows = spread_over(parts[0] if parts else np.arange(len(y)), FINAL_ROWS)
    stop_by = (x[parts[1]], y[parts[1]]) if parts else None

    def from_start(start: int) -> TanhNet:
        rng = np.random.default_rng([dataset.seed, start])
        return fit_net(x[rows], y[rows], best.units, rng, most_steps=60, signs=signs, validation=stop_by)[0]

    # The mean of nets from several starts is itself one layer, and errs less than the best-fitting one.
    net = restored(TanhNet.mean_of(in_threads(from_start, range(STARTS))), power, y)
    if parts:
        judged, estimates = parts[2], net.predict(x[parts[2]])
        counts = dict(zip(("fitted", "validated", "tested"), map(len, parts), strict=True))
        mae, problem = np.abs(dataset.y[judged] - estimates).mean(), dataset.problem
        reason = SPLIT_REASON(**counts, mae=mae, unit=problem.spec(problem.recipe.target).unit)
        dataset = dataset.noting(split=Finding(SPLIT(), reason))
    else:
        judged = np.concatenate([each for __, each in splits])
        estimates = y[judged] - best.errors if power else np.exp(y[judged] - best.errors)
    family = FAMILY(count=STARTS, units=best.units)
    if power:
        return dataset.design(net, family, dataset.y[judged] - estimates)
    design = dataset.design(net, OF_LOGARITHM(family=family), dataset.y[judged] / estimates - 1)
    return replace(design, spread=estimate())
