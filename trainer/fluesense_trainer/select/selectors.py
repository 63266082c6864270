"""Three ways to choose inputs: by the information of a block (KNN-MI), by mRMR, and by a random forest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from fluesense_trainer.select.information import information, normal_scores, pointwise_information
from fluesense_trainer.threads import cores

LEAST_GAIN = 0.02  # of the information so far
STANDARD_ERRORS = 2.5
STRETCHES = 12
MOST_CHOSEN = 12
MOST_TRIED = 30  # in each round after the first
SCALES = (1.0, 0.5, 0.25)
REDUNDANT_NATS = 1.5  # as much as a correlation of 0.975
REDUNDANT_LOSS = 0.1
TREES = 100


@dataclass(frozen=True)
class Evidence:
    """Candidates and the target as normal scores, one row each."""

    x: np.ndarray
    y: np.ndarray
    barred: np.ndarray | None = None  # see `pointwise_information`

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, barred: np.ndarray | None = None) -> "Evidence":
        scores = [normal_scores(column, seed) for seed, column in enumerate([y, *x.T])]
        return cls(np.array(scores[1:]), scores[0], barred)

    @cached_property
    def alone(self) -> np.ndarray:
        """Candidates x points: what each tells of the target by itself."""
        return self.adding({}, self.x)

    @property
    def relevance(self) -> np.ndarray:
        return self.alone.mean(axis=1)

    def adding(self, scales: dict[int, float], candidates: np.ndarray) -> np.ndarray:
        block = self.x[list(scales)] * np.array(list(scales.values()))[:, None]
        return pointwise_information(block, candidates, self.y, self.barred)

    def together(self, scales: dict[int, float]) -> float:
        return float(self.adding(scales, np.zeros((1, len(self.y)))).mean())

    def shared(self, one: int, other: int) -> float:
        return information(self.x[one], self.x[other])


@dataclass(frozen=True)
class Choice:
    scores: dict[int, float]  # the chosen candidates, best first
    twins: dict[int, int] = field(
        default_factory=dict
    )  # a candidate left out: the chosen one that it repeats


def beyond_chance(pointwise: np.ndarray) -> np.ndarray:
    """Which rows' means are above zero by more than their scatter between stretches of the record."""
    means = np.array([part.mean(axis=1) for part in np.array_split(pointwise, STRETCHES, axis=1)])
    return means.mean(axis=0) > STANDARD_ERRORS * means.std(axis=0, ddof=1) / np.sqrt(STRETCHES)


def by_block_information(evidence: Evidence, required: Sequence[int] = ()) -> Choice:
    """Forward on the relative gain of the chosen block, then backward over redundant pairs."""
    scales, totals = _forward(evidence)
    for one, other in combinations(list(scales), 2):
        if {one, other} <= scales.keys() and evidence.shared(one, other) > REDUNDANT_NATS:
            weaker = min(one, other, key=lambda place: (place in required, evidence.relevance[place]))
            fewer = {place: scale for place, scale in scales.items() if place != weaker}
            if evidence.together(fewer) > (1 - REDUNDANT_LOSS) * evidence.together(scales):
                scales = fewer
    twins = {}
    for place in set(range(len(evidence.x))) - scales.keys():
        nats, twin = max((evidence.shared(place, chosen), chosen) for chosen in scales)
        if nats > REDUNDANT_NATS:
            twins[place] = twin
    return Choice({place: totals[place] for place in scales}, twins)


def _forward(evidence: Evidence) -> tuple[dict[int, float], dict[int, float]]:
    """Each chosen candidate's scale, and the block's information once it had joined.

    Scale does not change information, but at full scale a weak input thins out the neighbours by more than it
    tells. So each is tried smaller too; never larger than the one before, or a copy of that one could gain.
    """
    first = int(np.argmax(evidence.relevance))
    scales, current = {first: 1.0}, evidence.alone[first]
    totals = {first: float(current.mean())}
    left = [place for place in range(len(evidence.x)) if place != first]
    while left and len(scales) < MOST_CHOSEN:
        trials = [(place, min(scales.values()) * scale) for place in left for scale in SCALES]
        pointwise = evidence.adding(scales, np.array([evidence.x[place] * scale for place, scale in trials]))
        gains = (pointwise - current).mean(axis=1)
        admitted = (gains > LEAST_GAIN * max(current.mean(), 0.5)) & beyond_chance(pointwise - current)
        if not admitted.any():
            break
        best = int(np.argmax(np.where(admitted, gains, -np.inf)))
        chosen, scales[chosen] = trials[best]
        current = pointwise[best]
        totals[chosen] = float(current.mean())
        by_promise = np.argsort(-gains.reshape(len(left), -1).max(axis=1))
        left = [left[place] for place in by_promise if left[place] != chosen][:MOST_TRIED]
    return scales, totals


def by_mrmr(evidence: Evidence, count: int) -> Choice:
    """Relevance less the mean information shared with those already chosen (Peng, Long and Ding, 2005)."""
    scores: dict[int, float] = {}
    shared = np.zeros(len(evidence.x))
    while len(scores) < count:
        merit = evidence.relevance - shared / max(len(scores), 1)
        merit[list(scores)] = -np.inf
        best = int(np.argmax(merit))
        scores[best] = float(merit[best])
        shared += [evidence.shared(best, place) for place in range(len(shared))]
    return Choice(scores)


def by_forest(evidence: Evidence, count: int, seed: int) -> Choice:
    """The share of a random forest's fit that is owed to each candidate."""
    from sklearn.ensemble import RandomForestRegressor  # slow to import, and seldom asked for

    forest = RandomForestRegressor(
        TREES, min_samples_leaf=5, max_features=0.5, n_jobs=cores(), random_state=seed
    )
    shares = forest.fit(evidence.x.T, evidence.y).feature_importances_
    return Choice({int(place): float(shares[place]) for place in np.argsort(-shares)[:count]})
