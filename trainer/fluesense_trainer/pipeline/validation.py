"""Learns the gateway's diagnosis: the residuals, their spread in health, and each fault's signature."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fluesense._scan import MAX_INSTRUMENTS, MEAN_TICKS, MOST_MODEL_ERROR, SCALES, TICK_S, Bank
from fluesense.model.manifest import Tag
from fluesense.model.validation import LEAST_THRESHOLD, Validation, Witness
from fluesense_trainer.diagnose.hypotheses import plant_changes
from fluesense_trainer.diagnose.relations import Relation, from_estimate, relations_of, unwitnessed
from fluesense_trainer.diagnose.survey import Surveyor, said_by, staged_signatures
from fluesense_trainer.diagnose.thresholds import (
    covariances,
    model_errors,
    quiet_swings,
    rare_level,
    residual_noise,
)
from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.peers import peer_model
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.responses import StepResponse
from fluesense_trainer.prepare.compression import as_live
from fluesense_trainer.prepare.rounds import may_scan
from fluesense_trainer.signals import tags_of

LEAST_ROWS = 2000  # fewer show too little of what a healthy instrument does
MOST_ROWS, SCORED_EVERY = 60_000, 12
SLOW_MEANS_IN_HISTORY = 4  # a time scale of which the history holds fewer is not used
LEAST_ERROR = 0.1  # of the usual reading, for an analyser or a meter
CALMER = 2  # a live reading may rest so much longer than the history says
SHORTEST_REST_TICKS, LONGEST_REST_TICKS = 48, 360  # an input that rests for longer is not watched for that
# Times the deviations: with no dosing and no purges, a record may be of any kind, with any upsets.
OTHER_RECORDS = 2


def validation_of(
    assembly: Assembly, tags: Sequence[Tag], responses: Sequence[StepResponse], tolerance: float
) -> Validation | None:
    problem, recipe = assembly.problem, assembly.problem.recipe
    if not recipe.period or not (problem.max_delay or recipe.feedback) or len(problem.rows) < LEAST_ROWS:
        return None
    if not (relations := _relations(assembly, tags)):
        return None
    surveyor = Surveyor(relations, assembly.design.fills, assembly.later_program(said_by(relations), tags))
    live = problem.on(as_live(problem.table.rows(slice(-MOST_ROWS, None)), recipe.seed))
    if any(each.form == "change" for each in relations.values()):
        live = replace(assembly, problem=live).after_network
    rows = surveyor.rows(live, slice(None), surveyor.signals)
    ticks, names = min(recipe.period / TICK_S, 1), list(relations)
    analysers = {name for name in names if problem.spec(name).max_hold_scans}
    outlets = {recipe.target, *(recipe.dosing.outlets if recipe.dosing else ())}
    scales = max(sum(SLOW_MEANS_IN_HISTORY * each < live.running.sum() * ticks for each in MEAN_TICKS[2:]), 1)
    blank = surveyor.blank(rows[0], min(scales, SCALES), analysers, outlets)
    first = Bank(blank, names, recipe.period).survey(*rows, 0)

    is_plant = bool(recipe.dosing or recipe.absorber or any(recipe.tag(name).flags for name in names))
    margin = 1 if is_plant else OTHER_RECORDS
    floors = np.array([1e-3 * (np.nanstd(each) or 1) for each in rows[0].T])
    errors = np.minimum(model_errors(first.departures, first.moves) * margin, MOST_MODEL_ERROR)
    spread = covariances(first.departures, (first.moves * errors) ** 2, ticks, floors) * margin**2
    gains = {each.input: each.gain for each in responses if each.level == "middle"}
    signatures = staged_signatures(problem, surveyor, blank, gains)
    by_name = {each.name: each for each in tags}
    witnesses = [
        each.model_copy(
            update=_role(assembly, by_name[each.tag], tolerance)
            | {
                "signature": tuple(signature.tolist()),
                "usual": float(np.nanmean(level)) if np.isfinite(level).any() else 0.0,
                "residual_noise": residual_noise(level),
                "quiet": quiet_swings(swings, noise, ticks) / margin if each.analyser else 0.0,
            }
        )
        for each, signature, level, swings, noise in zip(
            blank.witnesses, signatures, first.residuals.T, first.swings.T, first.noise_swings.T, strict=True
        )
    ]
    learnt = Validation(
        witnesses=tuple(witnesses),
        program=surveyor.program,
        covariances=spread.tolist(),
        model_errors=errors.tolist(),
        changes=tuple(tuple(each.tolist()) for each in plant_changes(relations, signatures)),
        switches=tuple(name for name in problem.switches if name in by_name),
        holds_falls=bool(recipe.dosing or recipe.absorber),
        fills_gaps=True,
    )
    second = Bank(learnt, names, recipe.period).survey(*rows, SCORED_EVERY)
    rests = rare_level(second.stills, ticks, len(names)) * margin
    thresholds = np.maximum(rare_level(np.sqrt(second.scores), ticks, len(names)) ** 2, LEAST_THRESHOLD)
    witnesses = [
        each.model_copy(
            update={"threshold": float(level), "rest_ticks": _rest(each, relations[each.tag], float(rest))}
        )
        for each, level, rest in zip(witnesses, thresholds, rests, strict=True)
    ]
    return learnt.model_copy(update={"witnesses": tuple(witnesses)})


def _relations(assembly: Assembly, tags: Sequence[Tag]) -> dict[str, Relation]:
    problem, design, by_name = assembly.problem, assembly.design, {each.name: each for each in tags}
    bridges = {
        name: each for name, each in design.bridges.items() if {name, *tags_of([each.model])} <= {*by_name}
    }
    dosing, upstream = problem.recipe.dosing, [name for name in problem.inputs if name in by_name]
    if dosing:  # an inlet that the boiler's tags do not foretell may still follow them, or its twin
        upstream = [name for name in upstream if name not in (*dosing.sides, *dosing.outlets)]
        for name in {*dosing.analysers} & {*upstream} - {*bridges}:
            if model := peer_model(problem, name, upstream, {*upstream}):
                bridges[name] = Bridge(name, model)
        bridges = dict(sorted(bridges.items()))
    of_target = (
        (design.expected or from_estimate(problem)) if problem.recipe.feedback and assembly.inputs else None
    )
    relations = relations_of(problem, assembly.control, bridges, of_target)
    lone = [
        name
        for name in sorted({*assembly.inputs, *assembly.advised})
        if name not in relations and by_name[name].noise
    ]
    relations |= {
        name: unwitnessed()
        for name in lone
        if name in problem.analysers or (not problem.recipe.feedback and name in problem.inputs)
    }
    return dict(
        sorted(relations.items(), key=lambda each: each[1].link in ("peers", "none"))[:MAX_INSTRUMENTS]
    )


def _rest(witness: Witness, relation: Relation, seen: float) -> float | None:
    """An input with peers is judged by them, since it may rest as long as they do."""
    rest = max(CALMER * seen, SHORTEST_REST_TICKS)
    watched = witness.analyser or relation.link == "none"
    return rest if watched and rest < LONGEST_REST_TICKS * (1 + 3 * witness.analyser) else None


def _role(assembly: Assembly, tag: Tag, tolerance: float) -> dict[str, object]:
    problem, recipe, name = assembly.problem, assembly.problem.recipe, tag.name
    vital = bool(recipe.dosing and name in (*recipe.dosing.sides, *recipe.dosing.outlets))
    analyser, least = bool(tag.max_hold_scans), LEAST_ERROR * abs(tag.median)
    if not (analyser or vital):
        least = tolerance / tag.influence.gain if tag.influence.gain else 1e30
    elif not recipe.dosing:
        least = max(least, tolerance)
    return {
        "least": least,
        "may_scan": analyser and may_scan(recipe, problem.table, name, problem.readings(name)),
        "vital": vital,
    }
