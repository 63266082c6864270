"""The RBF net stage, with its centres and widths tuned by a swarm."""

import logging
from dataclasses import replace

import numpy as np

from fluesense.messages import Template, _
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.methods.published.algorithms.rbf import RBFRows, RBFUnits, clustered_place
from fluesense_trainer.methods.published.algorithms.swarm import OPTIMISERS
from fluesense_trainer.methods.published.dataset import Dataset, spread_over
from fluesense_trainer.prepare.problem import LEAST_ROWS
from fluesense_trainer.regression.scaling import rms
from fluesense_trainer.signals import estimate, real

log = logging.getLogger(__name__)

UNITS_PER_INPUT = 1.5
UNIT_RANGE = (3, 40)
SWARM_RANGE = (5, 20)
WIDTHS = (0.4, 0.1, 0.25, 0.55, 0.7)  # on the search's scale; the first is used where nothing is searched
SEARCH_ROWS = 2400
TRIALS = 3000
CHECKS = 10

FAMILY = Template("a net of {units} radial basis functions", key="rbf.family")
TITLE = Template("Centres and widths", key="rbf.title")
REASON = Template(
    'They start from k-means. Of the places that search = "{search}" then passed, the one with the least '
    "error was taken.",
    key="rbf.reason",
)
PLACE = Template("Checkpoint of the search; 0 is its start", key="rbf.place")


def fit_rbf(dataset: Dataset) -> Design:
    """With feedback the net is fitted to changes, and its last real error is added to its estimate.

    Drift that no tag shows then cancels, and the estimate goes on following the inputs through a purge.
    """
    problem, lead = dataset.problem, dataset.problem.lead
    paired = dataset.rows_labelled_earlier(lead)
    by_changes = problem.recipe.feedback and len(paired) >= LEAST_ROWS
    if by_changes:
        dataset = replace(dataset, rows=paired)
        cases = RBFRows(dataset.x, dataset.y - problem.labels[paired - lead], dataset.x_at(paired - lead))
    else:
        cases = RBFRows(dataset.x, dataset.y)
    fit, validation = (cases.part(places) for places in dataset.split())
    units, finding = _search(dataset, fit, validation)
    errors = validation.errors(fit.fit(units))
    family = FAMILY(units=len(units.widths))
    design = dataset.noting(rbf_search=finding).design(cases.fit(units), family, errors)
    if not by_changes:
        return design
    last_error = (real(problem.recipe.target) - estimate().delayed(lead)).held()
    return replace(design, value=estimate() + last_error)


def _search(dataset: Dataset, fit: RBFRows, validation: RBFRows) -> tuple[RBFUnits, Finding]:
    """The search sees only rows to fit. The validation rows say how far along its way to go."""
    search, inputs = str(dataset.stages.search), fit.x.shape[1]
    sample = fit.part(spread_over(np.arange(len(fit.y)), SEARCH_ROWS))
    count = min(int(np.clip(round(UNITS_PER_INPUT * inputs), *UNIT_RANGE)), len(sample.y) // 2)

    def error(place: np.ndarray) -> float:
        return rms(validation.errors(fit.fit(RBFUnits.at(place, inputs))))

    starts = [clustered_place(sample.x, count, width, dataset.seed) for width in WIDTHS]
    places = [starts[0] if search == "none" else min(starts, key=error)]
    if search in OPTIMISERS:
        log.info(
            _(
                "{search}: tuning {count} centres and widths in {trials} trials",
                search=search,
                count=count,
                trials=f"{TRIALS:,}",
            )
        )
        size, rng = int(np.clip(inputs, *SWARM_RANGE)), np.random.default_rng(dataset.seed)
        way = list(
            OPTIMISERS[search](
                lambda place: sample.misfit(RBFUnits.at(place, inputs)), places[0], size, TRIALS, rng
            )
        )
        places += list(spread_over(np.array(way), CHECKS))
    errors = [error(place) for place in places]
    best = int(np.argmin(errors))
    chart = dataset.rmse_chart(PLACE(), dict(enumerate(errors)), best)
    return RBFUnits.at(places[best], inputs), Finding(TITLE(), REASON(search=search), (chart,))
