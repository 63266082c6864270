"""Row cleaning by histogram: readings that stand alone, apart from the body of their tag."""

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.methods.published.dataset import Dataset
from fluesense_trainer.prepare.problem import LEAST_ROWS
from fluesense_trainer.regression.scaling import standard_scores
from fluesense_trainer.signals import tag

MOST_ISLAND_SHARE = 0.005  # more rows than this beyond a gap are a way of running, not noise
MOST_DROPPED_SHARE = 0.2
LEAST_BIN = 0.1  # of the body's span

TITLE = Template("Isolated readings", key="isolated.title")
REASON = Template(
    "A few readings beyond an empty bin of a tag's histogram were left out. A normal distribution has "
    "skewness 0 and kurtosis 3.",
    key="isolated.reason",
)
TAG = Template("Tag", key="isolated.tag")
COUNT = Template("Readings left out", key="isolated.count")
SHAPE = Template(
    "skewness {skew[0]:.2f} → {skew[1]:.2f}, kurtosis {kurtosis[0]:.1f} → {kurtosis[1]:.1f}",
    key="isolated.shape",
)
ISOLATED = Template("a reading was isolated", key="isolated.left_out")


def body_of(readings: np.ndarray) -> tuple[float, float]:
    """The range that is left when small islands are cut off beyond an empty bin, at either end."""
    ordered = np.sort(readings)
    tenth = len(ordered) // 10
    span = ordered[-1 - tenth] - ordered[tenth]
    if not span:  # a tag that mostly stands still has no body to stand apart from
        return ordered[0], ordered[-1]
    gaps = np.flatnonzero(np.diff(ordered) > span * max(2 / len(ordered) ** (1 / 3), LEAST_BIN)) + 1
    most = max(MOST_ISLAND_SHARE * len(ordered), 1)
    first = gaps[gaps <= most].max(initial=0)
    end = gaps[gaps >= len(ordered) - most].min(initial=len(ordered))
    return ordered[first], ordered[end - 1]


def drop_isolated(dataset: Dataset) -> Dataset:
    problem, names = dataset.problem, dataset.inputs
    columns = dict(
        zip(names, problem.evaluate([tag(n) for n in names])[dataset.rows].T.astype(float), strict=True)
    )
    columns[problem.recipe.target] = dataset.y
    keep, counts = np.ones(len(dataset.rows), bool), {}
    for name, readings in columns.items():
        low, high = body_of(readings[np.isfinite(readings)])
        isolated = (readings < low) | (readings > high)
        if isolated.any() and (keep & ~isolated).sum() >= max(
            (1 - MOST_DROPPED_SHARE) * len(keep), LEAST_ROWS
        ):
            keep &= ~isolated
            counts[name] = int(isolated.sum())
    bars = [
        Bar(name, counts.get(name, 0), name in counts, _shape(readings, readings[keep]))
        for name, readings in columns.items()
    ]
    finding = Finding(TITLE(), REASON(), (Chart(TAG(), COUNT(), bars),))
    return dataset.keeping_rows(keep, ISOLATED()).noting(isolated_points=finding)


def _shape(*before_and_after: np.ndarray) -> str:
    """Skewness and kurtosis are the mean third and fourth powers of the standard scores."""
    scores = [standard_scores(readings) for readings in before_and_after]
    skew, kurtosis = ([np.nanmean(each**power) for each in scores] for power in (3, 4))
    return SHAPE(skew=skew, kurtosis=kurtosis)
