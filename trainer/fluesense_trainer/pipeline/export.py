"""Completes the manifest with all that guards the estimate, and seals the model file."""

from functools import partial
from importlib.metadata import version

import numpy as np

from fluesense.model.advice import LAW
from fluesense.model.file import seal
from fluesense.model.manifest import Influence, Manifest, Tag, Vectors
from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.pipeline.intervals import fit_interval, tolerance_of
from fluesense_trainer.pipeline.responses import StepResponse
from fluesense_trainer.pipeline.settling import settling_scans
from fluesense_trainer.pipeline.validation import validation_of
from fluesense_trainer.prepare.limits import shutdown_levels, standstill_scans, with_limits
from fluesense_trainer.signals import reach, tags_of
from fluesense_trainer.threads import meanwhile

VECTOR_ROWS, ADVICE_ROWS = 12, 60
VECTOR_TOLERANCE = 1e-3  # of the target's deviation: room for another processor's rounding
CALM_S = 60


def complete_manifest(assembly: Assembly, bench: Bench, responses: list[StepResponse]) -> Manifest:
    problem, recipe = assembly.problem, assembly.problem.recipe
    time, labels = problem.table.time, problem.labels[problem.rows]
    tolerance = tolerance_of(bench, assembly.design.errors)
    tags = _checked_tags(assembly, responses)
    with meanwhile(partial(validation_of, assembly, tags, responses, tolerance)) as validation:
        interval = fit_interval(assembly, bench)
        settling = settling_scans(assembly, bench, interval.share)
    lively = [tag.name for tag in tags if tag.noise and not tag.optional]
    rest = {
        "warm_up_scans": min(settling, reach(assembly.design.features), problem.max_delay),
        "settling_scans": settling,
        "standstill_scans": standstill_scans(problem.table.select(lively), recipe.period),
        "calm_scans": int(CALM_S / recipe.period) if recipe.period and problem.max_delay else 0,
        "tolerance": tolerance or None,
        "validation": validation.result(),
        "advice": assembly.control.advice(
            lambda signals: assembly.later_program(signals, tags), {tag.name for tag in tags}
        ),
        "recipe": recipe.model_dump(mode="json", exclude_unset=True),
        "training_tags": tuple(recipe.columns_of(recipe.tag_names())),
        "provenance": {
            "fluesense": version("fluesense"),
            "family": assembly.design.family,
            "rows": len(labels),
            "span": None if time is None else [str(time[0]), str(time[-1])],
            "target_mean": float(labels.mean()),
            "target_deviation": float(labels.std()),
        },
    }
    manifest = assembly.manifest(tags, interval.half_width).model_copy(update=rest)
    return manifest.model_copy(update={"vectors": _vectors(assembly, manifest)})


def sealed(assembly: Assembly, manifest: Manifest) -> bytes:
    return seal(assembly.graph, manifest.model_dump_json())


def _checked_tags(assembly: Assembly, responses: list[StepResponse]) -> list[Tag]:
    """The sensor's tags, with learnt checks on those that its value, its advice or a witness rests on."""
    problem, recipe = assembly.problem, assembly.problem.recipe
    sides = recipe.dosing.sides if recipe.dosing else {}
    relied_on = {*assembly.used, *assembly.advised, *assembly.witnesses} & {*problem.inputs, recipe.target}
    readings = {tag.name: problem.readings(tag.name) for tag in assembly.tags()}
    flows = {name: readings[name] for name in sorted(relied_on - {recipe.target, *problem.analysers})}
    levels = shutdown_levels(flows, recipe.period)
    tags = []
    for tag in assembly.tags():
        values = readings[tag.name]
        low, high = assembly.design.learnt_ranges.get(tag.name, (-np.inf, np.inf))
        values[(values < low) | (values > high)] = np.nan
        # Advice may move its input faster than the plant's own control ever did.
        learnt = with_limits(
            tag, values, problem.is_series, 2 * sides[tag.name].max_step if tag.name in sides else 0
        )
        more = {"off_below": levels.get(tag.name), "influence": _influence(tag.name, responses)}
        if tag.name not in relied_on:
            learnt = tag.model_copy(update={"typical": learnt.typical, "median": learnt.median})
        elif tag.name == recipe.target and tag.name not in tags_of(assembly.design.features):
            more["envelope"] = None  # it only corrects the bias, which has its own limit
        tags.append(learnt.model_copy(update=more | assembly.control.roles.get(tag.name, {})))
    return tags


def _influence(name: str, responses: list[StepResponse]) -> Influence:
    curve = next((each.curve for each in responses if (each.input, each.level) == (name, "middle")), None)
    if curve is None:
        return Influence()
    curve = np.nan_to_num(curve)
    steps = np.abs(np.diff(curve, prepend=0))
    return Influence(float(np.abs(curve).max()), float(steps.max()), float(steps[0]), int(steps.argmax()))


def _vectors(assembly: Assembly, manifest: Manifest) -> Vectors:
    # Whether it is accepted is decided later.
    problem, sensor = (
        assembly.problem,
        Sensor(manifest.model_copy(update={"accepted": True}), assembly.network),
    )
    advises = bool(manifest.advice and manifest.advice.advises)
    # Advice begins once the start has settled, which takes twice as long in a purge.
    count = (
        (2 * manifest.settling_scans + ADVICE_ROWS if advises else 0) + manifest.warm_up_scans + VECTOR_ROWS
    )
    # The stretch with the most clear rows, so that the vectors hold values.
    clear = np.cumsum(np.append(0, problem.clear))
    start = int(np.argmax(clear[min(count, len(clear) - 1) :] - clear[: max(len(clear) - count, 1)]))
    rows = problem.table.rows(slice(start, start + count)).select(sensor.tags)
    results = sensor.replay(rows)
    if advises and (advised := np.isfinite(results.advices).all(axis=1)).any():
        end = int(advised.argmax()) + ADVICE_ROWS
        rows, results = rows[:end], results[:end].view(np.recarray)

    def stored(numbers: np.ndarray) -> tuple[float | None, ...]:
        return tuple(float(str(number)) if np.isfinite(number) else None for number in numbers)

    return Vectors(
        readings=tuple(stored(row) for row in rows),
        values=stored(results.value),
        tolerance=VECTOR_TOLERANCE * manifest.provenance["target_deviation"],
        law=LAW,
        advices=tuple(stored(row) for row in results.advices[-ADVICE_ROWS:]) if advises else (),
    )
