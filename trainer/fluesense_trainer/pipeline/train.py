"""Training from start to end: clean, split, identify, design, export, replay, accept."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from threadpoolctl import threadpool_limits

from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense.model.advice import Advice
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense_trainer.control.plan import plan_dosing
from fluesense_trainer.data.table import Table
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.methods.absorber import design_absorber
from fluesense_trainer.methods.design import Design
from fluesense_trainer.pipeline.absorber import absorber_objections, with_absorber
from fluesense_trainer.pipeline.acceptance import objections_to
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.pipeline.export import complete_manifest, sealed
from fluesense_trainer.pipeline.responses import StepResponse, delays_and_gains, paths_of, step_responses
from fluesense_trainer.pipeline.split import split
from fluesense_trainer.pipeline.stand_ins import with_stand_ins
from fluesense_trainer.pipeline.trial import Trial, run_trial
from fluesense_trainer.pipeline.unwatched import unwatched_notes
from fluesense_trainer.prepare.derived import with_derived
from fluesense_trainer.prepare.dirt import DirtyPeriod, dirt_notes, idle_exclusions, without_dirt
from fluesense_trainer.prepare.inverted import refuse_inverted_flags
from fluesense_trainer.prepare.pose import pose, without_glitches
from fluesense_trainer.prepare.problem import LEAST_ROWS, Problem
from fluesense_trainer.prepare.rounds import without_rounds
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.threads import meanwhile

log = logging.getLogger(__name__)

# By whether there is feedback. Without it nothing corrects a drift, so the newest rows matter most.
SHORT_RECORD_ROWS = {True: 3000, False: 30_000}

REPLAYING = Template("replaying the model file on unseen rows", key="progress.replaying")
REFITTING = Template("a short record: fitting again on all rows", key="progress.refitting")


@dataclass(frozen=True)
class Fitted:
    plant: PlantModel
    assembly: Assembly
    manifest: Manifest
    responses: list[StepResponse]
    delays_s: dict[str, float]
    gains: dict[str, dict[str, float]]  # by input and level


@dataclass(frozen=True)
class Trained:
    content: bytes  # the model file
    fitted: Fitted
    trial: Trial  # on the rows that were set aside
    objections: list[str]  # why it is not accepted
    refitted: bool  # a short record cannot spare its test rows: after the trial, it was fitted on all rows
    dirt: list[DirtyPeriod]

    @property
    def accepted(self) -> bool:
        return not self.objections


def train(recipe: Recipe, table: Table, earlier: Advice | None = None) -> Trained:
    """`earlier` is the advice of a model that ran while the table was recorded."""
    # BLAS adds in another order on more threads, and a model must not depend on the machine's cores.
    with threadpool_limits(1):
        recipe = recipe.described(table.descriptions)
        table = with_derived(recipe, table)
        refuse_inverted_flags(recipe, table)
        table, dirt = without_dirt(recipe, table)
        for note in (notes := dirt_notes(dirt) + idle_exclusions(table, recipe.exclude)):
            log.info("%s", note)
        return _train(recipe, replace(table, notes=[*table.notes, *notes]), dirt, earlier)


def _train(recipe: Recipe, table: Table, dirt: list[DirtyPeriod], earlier: Advice | None) -> Trained:
    parts = split(recipe, table)
    learning, whole = without_rounds(recipe, parts.learning), without_rounds(recipe, table)
    for note in learning.notes[len(parts.learning.notes) :]:
        log.info("%s", note)
    fitted = fit(pose(recipe, learning, dirt), whole, earlier)
    log.info("%s", REPLAYING())
    sensor = Sensor.from_bytes(sealed(fitted.assembly, fitted.manifest))
    # The sensor gets a scanning analyser as it was read, and is scored on the mean of its probes.
    as_read = without_glitches(recipe, parts.test)
    unseen = fitted.assembly.problem.on(
        as_read if learning is parts.learning else without_rounds(recipe, as_read)
    )
    trial = run_trial(sensor, unseen, as_read).rows(slice(parts.first_scored, None))
    refitted = len(fitted.assembly.problem.rows) < SHORT_RECORD_ROWS[recipe.feedback]
    if refitted:
        log.info("%s", REFITTING())
        fitted = fit(pose(recipe, whole, dirt), None, earlier)
    for note in unwatched_notes(fitted.assembly):
        log.info("%s", note)
    objections = objections_to(fitted.assembly, fitted.responses, trial)
    objections += absorber_objections(fitted.plant.tower) if recipe.absorber else ()
    error = trial.rows(~trial.held).scores()["mae"]
    verdict: dict[str, object] = {"accepted": not objections, "expected_error": error if error > 0 else 0.0}
    if objections and (advice := fitted.manifest.advice):
        verdict["advice"] = advice.withheld()
    content = sealed(fitted.assembly, fitted.manifest.model_copy(update=verdict))
    fitted = replace(fitted, manifest=Sensor.from_bytes(content).manifest)
    return Trained(content, fitted, trial, objections, refitted, dirt)


def fit(problem: Problem, history: Table | None = None, earlier: Advice | None = None) -> Fitted:
    _check_learnable(problem)
    plant = PlantModel(problem, history)
    if problem.recipe.dosing:
        __ = plant.sources  # the controller and the forecast both start from these
    with meanwhile(partial(plan_dosing, plant, earlier)) as plan:
        bare = Assembly(problem, _design(plant), plan.result())
    with meanwhile(partial(paths_of, plant, bare)) as paths:
        assembly = with_stand_ins(plant, bare)
        responses = step_responses(assembly, bench := Bench(assembly))
        manifest = complete_manifest(assembly, bench, responses)
    if problem.recipe.absorber:
        manifest = with_absorber(manifest, assembly, plant.tower)
    return Fitted(
        plant, assembly, manifest, responses, *delays_and_gains(paths.result(), assembly, responses)
    )


def _design(plant: PlantModel) -> Design:
    if plant.problem.recipe.absorber:
        return design_absorber(plant)
    # Imported here, since each is slow to load and a recipe needs only one.
    if plant.problem.recipe.method == "auto":
        from fluesense_trainer.methods.auto import design_automatically

        return design_automatically(plant)
    from fluesense_trainer.methods.published.presets import design_by_stages

    return design_by_stages(plant)


def _check_learnable(problem: Problem) -> None:
    target, rows = problem.recipe.target, problem.rows[problem.clear[problem.rows]]
    if len(rows) < LEAST_ROWS:
        raise InputError(
            _(
                "only {count} of {rows:,} rows can be learnt from: each needs a real reading of "
                "{target!r}, and all inputs valid for max_delay before it; export more history, shorten "
                "max_delay or horizon, or check hold_when, range, period and, for a slow tag, max_age",
                count=len(rows),
                rows=len(problem.table),
                target=target,
            )
        )
    if (labels := problem.labels[rows]).min() == labels.max():
        raise InputError(
            _(
                "the target {target!r} is {value:g} throughout, with nothing to learn; check its column",
                target=target,
                value=labels[0],
            )
        )
