"""Row cleaning by bad-sample voting."""

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.estimators.blend import to_power
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.voting import ROUNDS, VOTES, vote
from fluesense_trainer.methods.published.dataset import Dataset
from fluesense_trainer.methods.published.lm_net import power_for
from fluesense_trainer.wording import minute

MOST_LISTED = 50

TITLE = Template("Bad samples", key="voting.title")
REASON = Template(
    "Rows left out because nets fitted without them missed them by far, in at least {votes} of {rounds} "
    "rounds: {count}.",
    key="voting.reason",
)
WHERE = Template("Row or time", key="voting.where")
RECORDED = Template("Recorded value {unit}", key="voting.recorded")
EXPECTED = Template("expected {value:.4g}; {votes} votes", key="voting.expected")
VOTED = Template("voted a bad sample", key="voting.left_out")


def drop_voted_bad(dataset: Dataset) -> Dataset:
    power = power_for(dataset)
    verdict = vote(dataset.x, to_power(dataset.y, power), dataset.seed, logarithms=not power)
    expected, problem = verdict.expected if power else np.exp(verdict.expected), dataset.problem
    bars = []
    for place in np.flatnonzero(verdict.bad)[:MOST_LISTED]:
        row, time = int(dataset.rows[place]) + problem.horizon, problem.table.time
        remark = EXPECTED(value=expected[place], votes=verdict.votes[place])
        bars.append(Bar(row + 1 if time is None else minute(time[row]), dataset.y[place], True, remark))
    chart = Chart(WHERE(), RECORDED(unit=problem.spec(problem.recipe.target).unit), bars)
    reason = REASON(count=verdict.bad.sum(), votes=VOTES, rounds=ROUNDS)
    finding = Finding(TITLE(), reason, (chart,) if bars else ())
    return dataset.keeping_rows(~verdict.bad, VOTED()).noting(bad_samples=finding)
