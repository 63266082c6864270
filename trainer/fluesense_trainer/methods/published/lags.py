"""Each tag at its latest lags, as a NARX model takes them."""

import logging
from dataclasses import replace

from fluesense.messages import Template, _, joined
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.methods.published.dataset import Dataset, Feature
from fluesense_trainer.methods.published.mi_delays import with_delays
from fluesense_trainer.methods.published.relu_net import (
    SEARCH_SHAPE,
    best_of_seeds,
    cheapest_good,
    training_on,
)

log = logging.getLogger(__name__)

PAPERS_COUNT = 3
GROWTH = 1.4
MOST_FEATURES = 200

TITLE = Template("Lags", key="lags.title")
FIXED = Template("Each tag is read {lags} s ago, as in the paper.", key="lags.fixed")
SEARCHED = Template(
    "Each tag is read {lags} s ago, and at its own delay: the fewest lags within 1% of the least error.",
    key="lags.searched",
)
COUNT = Template("Number of lags", key="lags.count")


def ladder(max_delay: int, most: int) -> list[int]:
    """0, 1, 2, 3, then ever further apart: consecutive lags would never reach past a dead time."""
    growth = max(GROWTH, (max_delay / 3) ** (1 / max(most - 4, 1)))
    lags = [0]
    while lags[-1] < max_delay and len(lags) < most:
        step = lags[-1] + 1 if lags[-1] < 3 else max(round(lags[-1] * growth), lags[-1] + 1)
        lags.append(min(step, max_delay))
    return lags


def recent_lags(dataset: Dataset) -> Dataset:
    """The paper's three lags, or with a search, the best number of them and one at each input's own delay."""
    lags = ladder(dataset.problem.max_delay, max(MOST_FEATURES // len(dataset.features), PAPERS_COUNT))

    def seconds(count: int) -> str:
        return joined([f"{lag * (dataset.problem.recipe.period or 0):g}" for lag in lags[:count]])

    if dataset.stages.search == "none":
        finding = Finding(TITLE(), FIXED(lags=seconds(PAPERS_COUNT)))
        return _with_lags(dataset, lags[:PAPERS_COUNT], {}).noting(lags=finding)
    dataset, taps = with_delays(dataset)
    errors = {}
    for count in range(1, len(lags) + 1):
        if count <= PAPERS_COUNT or count % 2 or count == len(lags):
            training = training_on(_with_lags(dataset, lags[:count], taps))
            errors[count] = best_of_seeds(training, SEARCH_SHAPE, dataset.seed).rmse
            log.info(_("lags: validation RMSE {rmse:.4g} with {count}", rmse=errors[count], count=count))
    count = cheapest_good(errors)
    finding = Finding(TITLE(), SEARCHED(lags=seconds(count)), (dataset.rmse_chart(COUNT(), errors, count),))
    return _with_lags(dataset, lags[:count], taps).noting(lags=finding)


def _with_lags(dataset: Dataset, lags: list[int], taps: dict[str, int]) -> Dataset:
    features = [
        Feature(each.tag, each.signal.delayed(lag))
        for each in dataset.features
        for lag in sorted({*lags, taps.get(each.tag, 0)})
    ]
    return replace(dataset, features=tuple(features))
