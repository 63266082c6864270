"""Brings a released model file's manifest to today's form. Its `format` stays that of the file."""

import math
from typing import Any

from fluesense.model.manifest import Influence, Manifest, Tag
from fluesense.model.program import Program, Step
from fluesense.model.validation import Validation
from fluesense.model.validation_migration import migrated_validation

# In mean absolute errors at acceptance, which is all that format 1 says of a model's accuracy.
TOLERANCE = {True: 8.0, False: 1.5}  # by whether it has feedback


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """With the values that it always gave, as its test vectors demand."""
    recipe, advice = fields["recipe"], fields["advice"]
    setpoint = (recipe.get("dosing") or {}).get("setpoint")
    flags = [tag.get("hold_when") for tag in recipe.get("tags", {}).values()]
    read = [*recipe.get("inputs", ()), fields["target"], *recipe.get("run_when", ()), *flags, setpoint]
    for tag in fields["tags"]:
        del tag["gap_tolerance"]
        tag["hold_when"] = [tag["hold_when"]] if tag["hold_when"] else []
    return fields | {
        "advice": advice and {"reagents": [advice], "setpoint": setpoint},
        "training_tags": [name for name in read if isinstance(name, str)],
    }


def without_repairs(manifest: Manifest) -> Manifest:
    """Format 1 let a spike through, and its test vectors may hold one."""
    tags = tuple(tag.model_copy(update={"spike": None}) for tag in manifest.tags)
    return manifest.model_copy(update={"tags": tags})


def with_validation(manifest: Manifest) -> Manifest:
    """As much of it as a file of format 1 allows: repairs, stops, and a watch on the target's analyser."""
    if not manifest.period_s:
        return manifest
    minute = max(math.ceil(60 / manifest.period_s), 2)
    tags = tuple(_with_influence(tag, manifest) for tag in manifest.tags)
    changes = {
        "tags": tags,
        "max_gap_scans": max(manifest.max_gap_scans, manifest.warm_up_scans // 4),
        "standstill_scans": minute if sum(bool(tag.noise) for tag in tags) > 1 else 0,
        "calm_scans": int(60 / manifest.period_s),
        "tolerance": TOLERANCE[manifest.feedback] * manifest.expected_error or None,
        "validation": _target_witness(manifest, minute),
    }
    return manifest.model_copy(update=changes)


def _with_influence(tag: Tag, manifest: Manifest) -> Tag:
    """Taken to move the target by one deviation for one of its own, over six scans."""
    if not tag.typical or not tag.envelope or not (span := tag.typical[1] - tag.typical[0]):
        return tag
    gain = manifest.provenance.get("target_deviation", 0.0) / (span / 4)
    noise = tag.spike / 50 if tag.spike else 0.0
    influence = Influence(
        gain, gain / 6, gain / 6 if manifest.warm_up_scans else gain, manifest.horizon_scans
    )
    return tag.model_copy(update={"influence": influence, "noise": noise})


def _target_witness(manifest: Manifest, minute: int) -> Validation | None:
    target = next((tag for tag in manifest.tags if tag.name == manifest.target), None)
    if not (
        manifest.feedback and manifest.expected_error and target and (manifest.advice or target.hold_when)
    ):
        return None
    witness = {
        "tag": manifest.target,
        "noise": manifest.expected_error / 8,
        "patience_scans": 2 * minute,
        "analyser": True,
    }
    value = Step(op="input", numbers=(manifest.correction.width,))
    program = Program(width=manifest.known_width, steps=(value,), outputs=(0, 0)).model_dump()
    fields = manifest.model_dump(exclude={"features", "advice"}) | {"advice": manifest.advice}
    return Validation.model_validate(
        migrated_validation(fields | {"validation": {"witnesses": [witness], "program": program}})
    )
