"""Each tag at its latest lags, as a NARX model takes them."""

import logging
from dataclasses import replace

from fluesense_trainer.stages.draft import Draft, Feature, rounded
from fluesense_trainer.stages.relu_net import SEARCH_SHAPE, best_of_seeds, cheapest_good, course_of

log = logging.getLogger(__name__)

PAPERS_COUNT = 3
GROWTH = 1.4
MOST_FEATURES = 200


def ladder(max_delay: int, most: int) -> list[int]:
    """0, 1, 2, 3, then ever further apart: consecutive lags would never reach past a dead time."""
    growth = max(GROWTH, (max_delay / 3) ** (1 / max(most - 4, 1)))
    lags = [0]
    while lags[-1] < max_delay and len(lags) < most:
        step = lags[-1] + 1 if lags[-1] < 3 else max(round(lags[-1] * growth), lags[-1] + 1)
        lags.append(min(step, max_delay))
    return lags


def recent_lags(draft: Draft) -> Draft:
    lags = ladder(draft.problem.max_delay, max(MOST_FEATURES // len(draft.features), PAPERS_COUNT))

    def with_lags(count: int) -> Draft:
        features = [
            Feature(each.tag, each.signal.delayed(lag)) for each in draft.features for lag in lags[:count]
        ]
        return replace(draft, features=tuple(features))

    count, findings = PAPERS_COUNT, {}
    if draft.stages.search != "none":
        # As in the paper, on a net of 2 × 5 units.
        counts = sorted(
            {*range(1, min(PAPERS_COUNT, len(lags))), *range(PAPERS_COUNT, len(lags), 2), len(lags)}
        )
        errors = {}
        for count in counts:
            errors[count] = best_of_seeds(course_of(with_lags(count)), SEARCH_SHAPE, draft.seed).rmse
            log.info("%d lags: validation RMSE %.4g", count, errors[count])
        count = cheapest_good(errors)
        findings = {"validation_rmse_by_count": {str(key): rounded(rmse) for key, rmse in errors.items()}}
    lags_s = [lag * (draft.problem.recipe.period or 0) for lag in lags[:count]]
    return with_lags(count).noting(lags={"lags_s": lags_s, **findings})
