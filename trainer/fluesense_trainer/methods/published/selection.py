"""Input selection by mutual information, and the two selectors that its paper compares it with."""

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.methods.findings import INPUT, Bar, Chart, Finding
from fluesense_trainer.methods.published.algorithms.selectors import (
    Evidence,
    Selection,
    by_block_information,
    by_forest,
    by_mrmr,
)
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.regression.scaling import standard_scores
from fluesense_trainer.signals import tag

MOST_ROWS = 2400  # the block estimate costs their square
LEAST_ROWS = 50
SLOW_CHANGES = 200  # how many of them the record must hold
ALIKE_LEVELS, ALIKE_CHANGES = 0.995, 0.95  # correlations

TITLE = Template("Input selection", key="selection.title")
TOO_FEW_ROWS = Template("Skipped: mutual information needs {rows} rows.", key="selection.too_few")
INFORMATION = Template(
    "Mutual information with the target, nats (0 is none; 1 is like a correlation of 0.93)",
    key="selection.information",
)
BY_BLOCK = Template(
    "Inputs joined while they told more of the target than those already chosen, by more than chance.",
    key="selection.block",
)
ADDED = Template("Information added to the inputs above it, nats", key="selection.added")
BY_MRMR = Template(
    "The inputs that tell most of the target and least of each other were taken (mRMR).", key="selection.mrmr"
)
MERIT = Template("Relevance less redundancy, nats", key="selection.merit")
BY_FOREST = Template("The inputs that a random forest leans on most were taken.", key="selection.forest")
SHARE = Template("Share of the forest's fit, 0 to 1", key="selection.share")
REPEATS = Template("it repeats {tag}", key="selection.repeats")
TELLS_LITTLE = Template("it tells too little of the target beyond the chosen inputs", key="selection.little")


def evidence_of(dataset: Dataset) -> Evidence | None:
    """Every feature against the target. A series is judged by changes, as drifting levels look related."""
    problem = dataset.problem
    span = max(problem.lead, problem.max_delay // 4) if problem.is_series else 0
    if span and not problem.recipe.feedback:  # no reading will correct the level, so slow inputs matter too
        span = max(span, len(dataset.rows) // SLOW_CHANGES)
    rows = dataset.rows_labelled_earlier(span)
    if len(rows) < LEAST_ROWS:
        return None
    rows = spread_over(rows, MOST_ROWS)
    x, y = dataset.x_at(rows), problem.labels[rows]
    if not span:
        return Evidence.of(x, y)
    near = min(2 * span, len(rows) // 10)
    barred = np.searchsorted(rows, np.column_stack([rows - near, rows + near + 1]))
    return Evidence.of(x, y - problem.labels[rows - span], dataset.x_at(rows - span), barred)


def select_inputs(dataset: Dataset) -> Dataset:
    names, selector = dataset.inputs, dataset.stages.selection
    if not (evidence := evidence_of(dataset)):
        return dataset.noting(input_selection=Finding(TITLE(), TOO_FEW_ROWS(rows=LEAST_ROWS)))
    # An input with several taps is judged by its most telling one.
    tags = np.array([each.tag for each in dataset.features])
    evidence = evidence.only(
        [int(np.where(tags == name, evidence.relevance, -np.inf).argmax()) for name in names]
    )
    choice = by_block_information(evidence, _alike(dataset), [names.index(name) for name in dataset.required])
    # The other two only rank, so, as in the paper, they take as many as KNN-MI does.
    if selector == "mrmr":
        choice, reason, measure = by_mrmr(evidence, len(choice.scores)), BY_MRMR, MERIT
    elif selector == "forest":
        choice, reason, measure = by_forest(evidence, len(choice.scores), dataset.seed), BY_FOREST, SHARE
    else:
        reason, measure = BY_BLOCK, ADDED
    dropped = {
        name: _why_dropped(place, choice, names)
        for place, name in enumerate(names)
        if place not in choice.scores and name not in dataset.required
    }
    alone = [
        Bar(name, max(nats, 0.0), name not in dropped)
        for name, nats in zip(names, evidence.relevance, strict=True)
    ]
    chosen = [Bar(names[place], score, True) for place, score in choice.scores.items()]
    charts = Chart(INPUT(), INFORMATION(), alone), Chart(INPUT(), measure(), chosen)
    return dataset.dropping(dropped).noting(input_selection=Finding(TITLE(), reason(), charts))


def _alike(dataset: Dataset) -> np.ndarray:
    """Inputs x inputs: which move as one before any delay. Two trends alone do not."""
    values = dataset.problem.evaluate([tag(name) for name in dataset.inputs])
    rows = spread_over(dataset.rows, MOST_ROWS)

    def correlations(columns: np.ndarray) -> np.ndarray:
        scores = np.nan_to_num(standard_scores(columns))
        return np.abs(scores.T @ scores) / len(scores)

    alike = correlations(values[rows]) > ALIKE_LEVELS
    if span := dataset.problem.max_delay:
        alike &= correlations(values[rows] - values[(rows - span).clip(0)]) > ALIKE_CHANGES
    return alike


def _why_dropped(place: int, choice: Selection, names: list[str]) -> str:
    if place in choice.twins:
        return REPEATS(tag=names[choice.twins[place]])
    return TELLS_LITTLE()
