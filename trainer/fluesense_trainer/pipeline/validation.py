"""Learns the gateway's diagnosis: the residuals, their spread in health, and each fault's signature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluesense._scan import MAX_INSTRUMENTS, MEAN_TICKS, MOST_MODEL_ERROR, SCALES, TICK_S, Bank
from fluesense.model.manifest import Tag
from fluesense.model.program import Program
from fluesense.model.validation import LEAST_THRESHOLD, Validation, Witness
from fluesense_trainer.diagnose.hypotheses import plant_changes
from fluesense_trainer.diagnose.relations import Relation, from_estimate, relations_of, unwitnessed
from fluesense_trainer.diagnose.thresholds import covariances, model_errors, quiet_swings, rare_level
from fluesense_trainer.identify.bridges import Bridge
from fluesense_trainer.identify.peers import peer_model
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.responses import StepResponse
from fluesense_trainer.prepare.compression import with_hidden_noise
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.prepare.rounds import may_scan
from fluesense_trainer.signals import Signal, constant, real, tags_of

LEAST_ROWS = 2000  # fewer show too little of what a healthy instrument does
MOST_ROWS, STAGED_ROWS, SCORED_EVERY = 60_000, 1500, 12
SLOW_MEANS_IN_HISTORY = 4  # a time scale of which the history holds fewer is not used
STAGED_ERROR = 0.2  # of a tag's deviation
LEAST_ERROR = 0.1  # of the usual reading, for an analyser or a meter
CALMER = 2  # a live reading may rest so much longer than the history says
SHORTEST_REST_TICKS, LONGEST_REST_TICKS = 48, 360  # an input that rests for longer is not watched for that
OTHER_RECORDS = (
    2  # times the deviations: with no dosing and no purges, a record may be of any kind, with any upsets
)


@dataclass(frozen=True)
class Surveyor:
    """Runs the gateway's own residuals over rows of history."""

    relations: dict[str, Relation]
    fills: dict[str, Signal]
    program: Program

    @property
    def signals(self) -> list[Signal]:
        return said_by(self.relations)

    def rows(
        self, problem: Problem, which: slice, signals: Sequence[Signal]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = problem.evaluate([*map(real, self.relations), *signals], self.fills)[which]
        readings, said = np.split(values, [len(self.relations)], axis=1)
        return (
            readings.copy(),
            said.reshape(len(said), len(self.relations), -1).copy(),
            problem.running[which].astype(np.uint8),
        )

    def blank(self, readings: np.ndarray, scales: int, analysers: set[str], outlets: set[str]) -> Validation:
        units = tuple(map(tuple, np.eye(len(self.relations)).tolist()))
        witnesses = tuple(
            Witness(
                tag=name,
                form=each.form,
                reactor=each.reactor,
                effect=each.effect,
                signature=signature,
                median=float(np.nan_to_num(np.nanmedian(values))),
                analyser=name in analysers,
                noise=white_noise(values),
                residual_noise=1e30,
                quiet=name in analysers,
                outlet=name in outlets,
            )
            for (name, each), signature, values in zip(self.relations.items(), units, readings.T, strict=True)
        )
        ones = ((1.0,) * len(units),) * scales  # so that what a departure is allowed is its witness's move
        return Validation(
            witnesses=witnesses, program=self.program, covariances=(units,) * scales, model_errors=ones
        )


def said_by(relations: dict[str, Relation]) -> list[Signal]:
    return [
        part if isinstance(part, Signal) else constant(part)
        for each in relations.values()
        for part in each.expected
    ]


def validation_of(
    assembly: Assembly, tags: Sequence[Tag], responses: Sequence[StepResponse], tolerance: float
) -> Validation | None:
    problem, recipe = assembly.problem, assembly.problem.recipe
    if not recipe.period or not (problem.max_delay or recipe.feedback) or len(problem.rows) < LEAST_ROWS:
        return None
    if not (relations := _relations(assembly, tags)):
        return None
    surveyor = Surveyor(relations, assembly.design.fills, assembly.later_program(said_by(relations), tags))
    table, rng = problem.table.rows(slice(-MOST_ROWS, None)), np.random.default_rng(recipe.seed)
    live = problem.on(
        replace(table, values=np.column_stack([with_hidden_noise(each, rng) for each in table.values.T]))
    )
    if any(each.form == "change" for each in relations.values()):
        live = replace(assembly, problem=live).after_network
    rows, ticks, names = (
        surveyor.rows(live, slice(None), surveyor.signals),
        min(recipe.period / TICK_S, 1),
        list(relations),
    )
    analysers = {name for name in names if problem.spec(name).max_hold_scans}
    outlets = {recipe.target, *(recipe.dosing.outlets if recipe.dosing else ())}
    scales = max(sum(SLOW_MEANS_IN_HISTORY * each < live.running.sum() * ticks for each in MEAN_TICKS[2:]), 1)
    blank = surveyor.blank(rows[0], min(scales, SCALES), analysers, outlets)
    first = Bank(blank, names, recipe.period).survey(*rows, 0)

    is_plant = bool(recipe.dosing or recipe.absorber or any(recipe.tag(name).flags for name in names))
    margin = 1 if is_plant else OTHER_RECORDS
    floors = np.array([1e-3 * (np.nanstd(each) or 1) for each in rows[0].T])
    errors = np.minimum(model_errors(first.departures, np.sqrt(first.allowed)) * margin, MOST_MODEL_ERROR)
    spread = covariances(first.departures, first.allowed * errors**2, ticks, floors) * margin**2
    signatures = _signatures(problem, surveyor, blank, responses)
    by_name = {each.name: each for each in tags}
    witnesses = [
        each.model_copy(
            update=_role(assembly, by_name[each.tag], tolerance)
            | {
                "signature": tuple(signature.tolist()),
                "usual": float(np.nanmean(level)) if np.isfinite(level).any() else 0.0,
                "residual_noise": _bend_noise(level),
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


def _signatures(
    problem: Problem, surveyor: Surveyor, blank: Validation, responses: Sequence[StepResponse]
) -> np.ndarray:
    """Instruments x residuals, from errors staged in a stretch of history. The estimate's are its gains."""
    assert problem.recipe.period
    counts = np.cumsum(np.append(0, problem.clear))
    start = int(np.argmax(counts[STAGED_ROWS:] - counts[:-STAGED_ROWS]))
    stretch, names = (
        problem.on(problem.table.rows(slice(start, start + STAGED_ROWS))),
        list(surveyor.relations),
    )
    staged = {
        name: unwitnessed() if each.form == "change" else each for name, each in surveyor.relations.items()
    }

    def levels(moved: Problem) -> np.ndarray:
        rows = surveyor.rows(moved, slice(None), said_by(staged))
        return (
            Bank(blank, names, problem.recipe.period or 1)
            .survey(*rows, 0)
            .residuals[STAGED_ROWS // 3 :]
            .astype(float)
        )

    healthy, signatures = levels(stretch), np.zeros((len(names), len(names)))
    gains = {each.input: each.gain for each in responses if each.level == "middle"}
    for place, name in enumerate(names):
        error = STAGED_ERROR * float(np.nanstd(problem.readings(name))) or 1.0
        shifts = levels(stretch.moved(name, error)) - healthy
        signatures[place] = np.nansum(shifts, axis=0) / np.isfinite(shifts).sum(axis=0).clip(1) / error
        for other, relation in enumerate(surveyor.relations.values()):
            if relation.form == "change":
                signatures[place, other] = 1 if other == place else -np.nan_to_num(gains.get(name, 0))
    return signatures.round(9)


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


def _bend_noise(residuals: np.ndarray) -> float:
    """As the gateway measures it, in the noisiest tenth of the history."""
    bends = np.abs(np.diff(residuals.astype(float), 2))
    bends = bends[np.isfinite(bends)]
    return (
        float(np.quantile([each.mean() for each in np.array_split(bends, len(bends) // 100)], 0.9) / 1.95)
        if len(bends) >= 100
        else 0.0
    )
