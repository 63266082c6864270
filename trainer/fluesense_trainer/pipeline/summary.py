"""The facts about a trained model: the content of M.json, from which the report is made too."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue, TypeAdapter

from fluesense.errors import InputError, strerror
from fluesense.messages import Message, Template, _, said, stored
from fluesense_trainer.data.table import Table
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.pipeline.absorber_summary import AbsorberSummary, absorber_summary, pump_effects
from fluesense_trainer.pipeline.compression_cost import CompressionCost, compression_cost
from fluesense_trainer.pipeline.dosing_summary import (
    DosingSummary,
    EffectSummary,
    dosing_summary,
    effect_summaries,
)
from fluesense_trainer.pipeline.drift_summary import DriftSummary, drift_summaries
from fluesense_trainer.pipeline.importance import InputGroup, input_groups
from fluesense_trainer.pipeline.train import Trained
from fluesense_trainer.pipeline.trial import Scores
from fluesense_trainer.pipeline.unwatched import unwatched_notes
from fluesense_trainer.pipeline.valve_test import ValveTest, valve_test
from fluesense_trainer.prepare.dirt import DirtyPeriod
from fluesense_trainer.prepare.excitation import sine_period
from fluesense_trainer.prepare.load import named_load
from fluesense_trainer.prepare.problem import Problem, shifted

SUMMARY_VERSION = 2

NOT_NEEDED = Template("the model does as well without it", key="dropped.not_needed")
NOT_RUNNING = Template("outside run_when", key="left_out.run_when")
NO_TARGET = Template("the target was missing", key="left_out.no_target")
DIRTY = Template(
    "the target was missing, or the period does not show the running plant", key="left_out.dirty"
)
NO_INPUT = Template(
    "an input was missing or invalid, or the delay buffers were filling", key="left_out.no_input"
)
TARGET_HELD = Template(
    "the target's analyser was held, recovering or out of range", key="left_out.target_held"
)


@dataclass(frozen=True)
class Summary:
    """Its sentences are messages, but for those of format 1, which had English alone."""

    format: int
    accepted: bool
    objections: list[str]
    target: str
    unit: str
    method: str
    family: str
    period_s: float | None
    horizon_s: float
    feedback: bool
    inputs: list[str]  # every tag that the model file reads
    dropped: dict[str, str]  # input: why
    substituted: list[str]
    delays_s: dict[str, float]
    gains: dict[str, float]
    load: str | None
    effects: dict[str, EffectSummary]
    dosing: DosingSummary | None
    scores: Scores
    refitted: bool
    rows: int
    left_out: dict[str, int]  # why: rows
    notes: list[str]
    # Format 1 had findings of any shape.
    findings: dict[str, Annotated[ValveTest | Finding | JsonValue, Field(union_mode="left_to_right")]]
    importance: list[InputGroup] = field(default_factory=list)
    unidentified: list[str] = field(default_factory=list)  # inputs whose own gain the data do not show
    witnesses: list[str] = field(default_factory=list)  # inputs that only judge others, or feed the advice
    dirt: list[DirtyPeriod] = field(default_factory=list)
    trained_on: tuple[str, str] | None = None  # the first and the last time
    tried_on: tuple[str, str] | None = None
    compression: CompressionCost = field(default_factory=CompressionCost)
    absorber: AbsorberSummary | None = None
    drifts: dict[str, DriftSummary] = field(default_factory=dict)  # by instrument

    def as_json(self) -> dict[str, Any]:
        """Sentences are English, and `messages` has the key and the Chinese of each."""
        messages = {}

        def note(text: str) -> str:
            if isinstance(text, Message):
                messages[str(text)] = {"key": text.key, "zh": said(text, "zh")}
            return text

        return asdict(_with_texts(self, note)) | {"messages": messages}


def load_summary(path: Path) -> Summary:
    try:
        content = json.loads(path.read_bytes())
        if (version := int(content["format"])) <= SUMMARY_VERSION:
            messages = {
                english: stored(english, each["zh"], each["key"])
                for english, each in content.get("messages", {}).items()
            }
            for numbers in (content[key] for key in ("scores", "gains", "delays_s")):  # JSON has no NaN
                numbers |= {name: np.nan for name, number in numbers.items() if number is None}
            summary = TypeAdapter(Summary).validate_python(content)
            return _with_texts(summary, lambda text: messages.get(text, text))
    except OSError as error:
        raise InputError(_("{place}: {fault}", place=path, fault=strerror(error))) from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            _("{path}: is not the summary of a model; train again to write one", path=path)
        ) from error
    raise InputError(
        _(
            "{path}: has format {version}, from a newer Fluesense; upgrade this one",
            path=path,
            version=version,
        )
    )


def _with_texts(item: Any, change: Callable[[str], str]) -> Any:
    """A copy with each string changed, however deep it lies."""
    if isinstance(item, str):
        return change(item)
    if is_dataclass(item) and not isinstance(item, type):
        return replace(item, **_with_texts(vars(item), change))
    if isinstance(item, dict):
        return {_with_texts(key, change): _with_texts(value, change) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return type(item)(_with_texts(each, change) for each in item)
    return item


def summarise(trained: Trained) -> Summary:
    fitted = trained.fitted
    assembly = fitted.assembly
    problem, design, recipe = assembly.problem, assembly.design, assembly.problem.recipe
    dropped = dict.fromkeys(recipe.candidates, NOT_NEEDED()) | problem.dropped | design.dropped
    read = [
        name for name in problem.inputs if name in {*assembly.used, *assembly.advised, *assembly.witnesses}
    ]
    # As a site must map them: with flags, the target as feedback, and a formula's members in its place.
    mapped = [tag.name for tag in fitted.manifest.tags]
    inputs = sorted(mapped, key=lambda name: [*read, name].index(name))
    scores, effects = trained.trial.scores(), (pump_effects if recipe.absorber else effect_summaries)(trained)
    groups = input_groups(assembly, np.nan_to_num(scores["rmse"]))
    alone = {name: len(group.inputs) == 1 for group in groups for name in group.inputs}
    gains = {name: fitted.gains[name]["middle"] for name in assembly.inputs}
    for name in gains.keys() & effects.keys():  # one tag must not have two gains
        if effects[name].identified and effects[name].outlet == recipe.target:
            gains[name] = effects[name].gains["middle"].gain
    identified = alone | {name: each.identified for name, each in effects.items()}
    identified |= {name: False for name in read if sine_period(problem.readings(name), problem.max_delay)}
    compression = compression_cost(trained)
    return Summary(
        format=SUMMARY_VERSION,
        accepted=trained.accepted,
        objections=trained.objections,
        target=recipe.target,
        unit=fitted.manifest.unit,
        method=recipe.method,
        family=design.family,
        period_s=recipe.period,
        horizon_s=recipe.horizon,
        feedback=recipe.feedback,
        inputs=inputs,
        dropped={name: why for name, why in dropped.items() if name not in {*read, *inputs}},
        substituted=[name for name in assembly.inputs if name in assembly.substituted],
        delays_s=dict.fromkeys(read, 0.0) | fitted.delays_s,
        gains=dict.fromkeys(read, 0.0) | gains,
        witnesses=[name for name in read if name not in assembly.used],
        load=named_load(problem),
        effects=effects,
        dosing=dosing_summary(trained),
        absorber=absorber_summary(trained),
        drifts=drift_summaries(recipe, fitted.manifest.validation),
        scores=scores,
        refitted=trained.refitted,
        rows=len(problem.table),
        left_out=_left_out(problem, bool(trained.dirt)) | design.left_out,
        notes=[*problem.table.notes, *unwatched_notes(assembly), *compression.notes],
        findings={**design.findings, **valve_test(assembly)},
        importance=groups,
        dirt=trained.dirt,
        compression=compression,
        unidentified=[name for name in assembly.inputs if not identified[name]],
        trained_on=_span(problem.table),
        tried_on=_span(trained.trial.table),
    )


def _span(table: Table) -> tuple[str, str] | None:
    return None if table.time is None or not len(table) else (str(table.time[0]), str(table.time[-1]))


def _left_out(problem: Problem, has_dirt: bool) -> dict[str, int]:
    """Each unlabelled row under its first cause."""
    recorded = shifted(problem.table[problem.recipe.target], -problem.horizon)
    causes = {
        NOT_RUNNING(): problem.inhibited,
        (DIRTY if has_dirt else NO_TARGET)(): np.isnan(recorded),
        NO_INPUT(): ~problem.running,
        TARGET_HELD(): np.isnan(problem.labels),
    }
    counts: dict[str, int] = {}
    counted = np.zeros(len(problem.table), bool)
    for cause, rows in causes.items():
        if count := int((rows & ~counted).sum()):
            counts[cause] = count
        counted |= rows
    return counts
