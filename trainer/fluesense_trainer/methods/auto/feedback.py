"""`auto` with feedback: a model of the plant from its inputs alone, then corrections from the analyser."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from fluesense.messages import Template
from fluesense.model.validation import Expected
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.sources import Sources
from fluesense_trainer.identify.task import MOST_ROWS, Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.candidates import Candidate
from fluesense_trainer.methods.auto.contest import Contest, Stacked, network_of
from fluesense_trainer.methods.auto.correction import fit_correction
from fluesense_trainer.methods.auto.direct import fit_direct
from fluesense_trainer.methods.auto.steps import CORRECTING, FORECASTING, SEARCHING
from fluesense_trainer.methods.auto.transform import choose_transform
from fluesense_trainer.methods.auto.tuning import self_tuned
from fluesense_trainer.methods.design import Design
from fluesense_trainer.regression.folds import beats
from fluesense_trainer.signals import Signal, constant, estimate, real
from fluesense_trainer.threads import meanwhile

log = logging.getLogger(__name__)

BIAS_LIMIT = 6.0  # times the largest lasting bias in training, or the target's deviation
REAGENT_CHANGE = 0.5  # or what this share of a reagent does, if that is more
LONGER_HORIZONS = 8
SHOWN = 0.1  # of the squared error
LEAST_LONGER_ROWS = 2000  # and this many horizons; in fewer, a fit to long changes follows the drift
LEAST_HORIZONS = 100

CORRECTED = Template("{family}, corrected from the analyser", key="family.corrected")
BLENDED = Template("{family}, and blended with a direct forecast by {direct}", key="family.blended")


def design_with_feedback(plant: PlantModel) -> Design:
    problem, sources = plant.problem, plant.sources
    changes = Task.of(problem, problem.labels, (problem.lead, 2 * problem.lead), sources.fills)
    transform, target = choose_transform(changes, sources.all), problem.recipe.target
    labels, reading = transform.apply(problem.labels), transform.applied(real(target))
    residual = reading - estimate().delayed(problem.lead)
    with meanwhile(partial(fit_direct, problem, sources, transform)) as forecast:
        open_loop = _open_loop_model(replace(changes, labels=transform.apply(changes.labels)), sources)
        log.info("%s", CORRECTING())
        after, misses = problem.after_network(open_loop.estimates), labels - open_loop.estimates
        bias, errors = fit_correction(after, sources.fills, misses, residual, sources.plain)
        log.info("%s", FORECASTING())

    outputs, family = [open_loop], CORRECTED(family=transform.named(open_loop.family))
    if direct := forecast.result():
        both = problem.after_network(np.column_stack([open_loop.estimates, direct.stacked.estimates]))
        if blend := direct.blended(both, estimate() + bias, errors):
            outputs, bias, errors = [open_loop, direct.stacked], bias + blend[0], blend[1]
            family = BLENDED(family=family, direct=direct.stacked.family)

    if open_loop.needs or len(outputs) > 1:  # otherwise there is only chance to tune to
        bias += self_tuned(estimate() + bias, reading, problem.lead, problem.max_delay + problem.lead, errors)
    bias_share = constant(0)
    if open_loop.needs:  # with no model of the plant, the bias is the whole estimate
        lasting = after.evaluate([residual.low_pass(5)])[problem.rows]
        limits = [BIAS_LIMIT * np.nanmax(np.abs(lasting)), BIAS_LIMIT * np.nanstd(labels)]
        pushes = [
            each.gains.gains[1] * np.nanmedian(each.record.flow)
            for each in plant.effects.values()
            if each.gains
        ]
        bias_share = bias * (1 / float(max(limits + [REAGENT_CHANGE * abs(each) for each in pushes])))
    features, network = network_of(outputs)
    expected = estimate().delayed(problem.lead) + residual.held().delayed(1)
    scale = Signal("max", (transform.slope(expected), constant(1)))
    return Design(
        features,
        network,
        family,
        value=transform.restored(estimate() + bias),
        network_outputs=len(outputs),
        bias_share=bias_share,
        spread=transform.slope(estimate() + bias),
        fills=sources.fills | {target: real(target).held()},
        expected=Expected(transform.restored(expected), scale),
        errors=errors,
        dropped=sources.dropped,
        findings=open_loop.findings(problem.spec(target).unit),
    )


def _open_loop_model(changes: Task, sources: Sources) -> Stacked:
    """Fitted to changes, which drift hardly touches, and without the analyser, so that it bridges a hold."""
    log.info("%s", SEARCHING())
    longer = _longer_changes(changes)
    line = longer and families.sparse(longer, sources.all, sources.plain)
    if not line or not _shows_in(changes, line):
        line = families.sparse(changes, sources.all, sources.plain)
    contest = Contest(line.task)
    contest.enter(line)
    contest.enter_nets(line)
    return contest.result()


def _shows_in(changes: Task, line: Candidate) -> bool:
    """Long changes are few, and chance can seem to explain them. A real cause shows in the short ones too."""
    trial, refitted = Contest(changes), families.linear(changes, line.parts[0].features)
    return beats(trial.errors_of(refitted), trial.errors_of(families.mean(changes)), True, SHOWN)


def _longer_changes(changes: Task) -> Task | None:
    """For an input that acts sooner than the horizon, a short change of the label holds moves of it that
    the earlier row could not foresee. That shrinks or reverses its gain; in a long change it hardly counts.
    """
    problem = changes.problem
    scans = LONGER_HORIZONS * problem.horizon
    task = Task.of(problem, changes.labels, (scans, 2 * scans), changes.fills) if scans else None
    least = min(max(LEAST_LONGER_ROWS, LEAST_HORIZONS * problem.horizon), MOST_ROWS)
    return task if task and len(task.rows) >= least else None
