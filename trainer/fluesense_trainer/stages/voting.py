"""Row cleaning by bad-sample voting."""

import numpy as np

from fluesense_trainer.models.blend import to_power
from fluesense_trainer.models.lm_net import fit_net, hidden_sizes
from fluesense_trainer.select.voting import ROUNDS, vote
from fluesense_trainer.stages.draft import Draft, rounded
from fluesense_trainer.stages.lm_net import power_for

MOST_LISTED = 50


def drop_voted_bad(draft: Draft) -> Draft:
    power = power_for(draft)
    x, y, units = draft.x, to_power(draft.y, power), hidden_sizes(len(draft.features))[1]

    def estimator(fitted: np.ndarray, judged: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        net, _ = fit_net(x[fitted], y[fitted], units, rng, most_steps=5, tolerance=0.03, robust=True)
        return net.predict(x[judged])

    verdict = vote(y, estimator, draft.seed, logarithms=not power)
    expected, problem = verdict.expected if power else np.exp(verdict.expected), draft.problem
    listed = []
    for place in np.flatnonzero(verdict.bad)[:MOST_LISTED]:
        row = draft.rows[place] + problem.horizon
        where = {"row": int(row) + 1} if problem.table.time is None else {"time": str(problem.table.time[row])}
        values = {"recorded": rounded(draft.y[place]), "expected": rounded(expected[place])}
        listed.append(where | values | {"votes": f"{verdict.votes[place]} of {ROUNDS}"})
    return draft.keeping_rows(~verdict.bad, "voted a bad sample").noting(bad_samples=listed)
