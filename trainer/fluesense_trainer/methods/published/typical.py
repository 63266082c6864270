"""Typical-sample choice: cluster the rows, then thin each cluster as its spread allows."""

import logging

import numpy as np
from scipy.spatial import KDTree

from fluesense.messages import Template, _
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.clusters import best_by_silhouette, clusterings
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.regression.scaling import standard_scores
from fluesense_trainer.threads import cores

log = logging.getLogger(__name__)

MOST_CLUSTERS = 12
LEAST_ROWS = 100  # a smaller table has none to spare
MOST_CLUSTERED_ROWS = 40_000
MOST_DIMENSIONS = 8  # beyond this, a search for neighbours costs the square of the rows
BORDER = 0.2  # of a diffuse cluster's radius

TITLE = Template("Typical samples", key="typical.title")
REASON = Template(
    "{count} clusters set the rows apart best. Dense ones were thinned and diffuse ones kept nearly whole, "
    "which left {share:.0%} of the rows.",
    key="typical.reason",
)
SKIPPED = Template("Skipped, since too few rows differ.", key="typical.skipped")
CLUSTERS = Template("Number of clusters", key="typical.clusters")
SILHOUETTE = Template("Silhouette: 0 if they overlap, 1 if far apart", key="typical.silhouette")
CLUSTER = Template("Cluster", key="typical.cluster")
KEPT = Template("Rows kept", key="typical.kept")
DENSE = Template("dense, of {rows:,}", key="typical.dense")
DIFFUSE = Template("diffuse, of {rows:,}", key="typical.diffuse")
REPRESENTED = Template("a typical sample stands for it", key="typical.left_out")


def greedy_cover(points: np.ndarray) -> np.ndarray:
    """Keeps first the rows that are most often another's nearest neighbour, and lets each stand for those."""
    if len(points) < 2:
        return np.ones(len(points), bool)
    # A search among many equal rows is slow, and one of them stands for the rest anyway.
    distinct, places = np.unique(points, axis=0, return_index=True)
    nearest = KDTree(distinct).query(distinct, k=[min(2, len(distinct))], workers=cores())[1][:, 0]
    chosen, neighbours = [False] * len(distinct), nearest.tolist()
    for row in np.argsort(-np.bincount(nearest, minlength=len(distinct)), kind="stable").tolist():
        chosen[row] = not chosen[neighbours[row]]
    return np.isin(np.arange(len(points)), places[chosen])


def keep_typical(dataset: Dataset) -> Dataset:
    skipped = dataset.noting(typical_samples=Finding(TITLE(), SKIPPED()))
    if len(dataset.rows) < LEAST_ROWS:
        return skipped
    x, y = dataset.x, dataset.y
    if x.shape[1] > MOST_DIMENSIONS:
        x = x @ np.linalg.eigh(x.T @ x)[1][:, -MOST_DIMENSIONS:]
    sample = spread_over(x, MOST_CLUSTERED_ROWS)
    counts = range(2, min(MOST_CLUSTERS, len(np.unique(sample.round(6), axis=0))) + 1)
    if not counts:
        return skipped
    models = clusterings(sample, counts, dataset.seed)
    best, scores = best_by_silhouette(sample, np.array([each.labels_ for each in models]), dataset.seed)
    log.info(_("{count} clusters, with a silhouette of {score:.2f}", count=counts[best], score=scores[best]))

    to_centres = models[best].transform(x)
    labels, distances = to_centres.argmin(axis=1), to_centres.min(axis=1)
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    dispersions = [distances[rows].mean() for rows in clusters]
    points, keep = np.column_stack([x, standard_scores(y)]), np.zeros(len(x), bool)
    bars: list[Bar] = []
    for rows, dispersion in zip(clusters, dispersions, strict=True):
        if diffuse := dispersion > np.mean(dispersions):
            keep[rows] = distances[rows] > BORDER * distances[rows].max()
            keep[rows[distances[rows].argmin()]] = True
        else:
            keep[rows] = greedy_cover(points[rows])
        remark = (DIFFUSE if diffuse else DENSE)(rows=len(rows))
        bars.append(Bar(len(bars) + 1, int(keep[rows].sum()), True, remark))
    if keep.sum() < LEAST_ROWS // 4:
        return skipped
    by_count = [Bar(count, score, count == counts[best]) for count, score in zip(counts, scores, strict=True)]
    charts = Chart(CLUSTERS(), SILHOUETTE(), by_count), Chart(CLUSTER(), KEPT(), bars)
    finding = Finding(TITLE(), REASON(count=counts[best], share=keep.mean()), charts)
    return dataset.keeping_rows(keep, REPRESENTED()).noting(typical_samples=finding)
