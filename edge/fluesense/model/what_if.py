"""Where a sensor's target would settle if some inputs were changed, and the rest stayed as they are."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from fluesense._scan import Bit, Core, Evaluator, Grade, Output
from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense.model.absorber import Sensed
from fluesense.model.manifest import Manifest
from fluesense.model.network import Network
from fluesense.model.program import Program

SETTLINGS, LEAST_SCANS, MOST_SCANS = 4, 200, 5000
GAIN_DOUBT = 0.3  # of the change that a model with no physics foretells


def what_if(core: Core, manifest: Manifest, network: Network, changes: Mapping[str, float]) -> Output:
    names, last = core.checked_tags, core.last_output
    check_changes(manifest, changes)
    if last.grade == Grade.BAD:
        return Output(bits=last.bits, fault=last.fault)
    now = np.array(core.known[: len(names)])
    then = _changed(core, manifest, now, changes)
    moved = [name for name, a, b in zip(names, now, then, strict=True) if a != b and not math.isnan(b)]
    if manifest.absorber:
        output = _of_absorber(core, manifest, now, then, moved)
        moved = [name for name in moved if name not in {pump.tag for pump in manifest.absorber.pumps}]
    else:
        output = _of_forecast(core, manifest, network.twin(), now, then)
    unshown = [name for name in changes if name not in names]
    for tag, value in zip(manifest.checked_tags, then, strict=True):
        low, high = tag.envelope or (-math.inf, math.inf)
        if tag.name in moved and (
            not low <= value <= high or (tag.optional and tag.name in changes and len(moved) == 1)
        ):
            unshown.append(tag.name)
    if not unshown or output.grade == Grade.BAD:
        return output
    bits, fault = output.bits | Bit.OUTSIDE_ENVELOPE, (unshown[0], "outside_envelope")
    return Output(output.value, output.lower, output.upper, Grade.UNCERTAIN, bits, fault=fault)


def changeable(manifest: Manifest) -> list[str]:
    """The recipe's inputs, also those that the model does without, and their formulas' members."""
    flags = {flag for tag in manifest.checked_tags for flag in tag.hold_when} - {
        *manifest.recipe.get("inputs", ())
    }
    names = [*(tag.name for tag in manifest.checked_tags), *manifest.recipe.get("inputs", ())]
    return [name for name in dict.fromkeys(names) if name != manifest.target and name not in flags]


def check_changes(manifest: Manifest, changes: Mapping[str, float]) -> None:
    inputs = changeable(manifest)
    for name, value in changes.items():
        if name not in inputs:
            remedy = nearest(name, inputs)
            raise InputError(_("{name!r} is not an input of this model; {remedy}", name=name, remedy=remedy))
        if not (isinstance(value, Real | np.bool_) and abs(value) < 1e29):
            raise InputError(_("{name} = {value!r}: give a number", name=name, value=value))


def _changed(core: Core, manifest: Manifest, now: np.ndarray, changes: Mapping[str, float]) -> np.ndarray:
    """A derived tag follows its members, unless it is changed itself."""
    then, raw = now.copy(), len(manifest.tags)
    places = {
        core.checked_tags.index(name): value for name, value in changes.items() if name in core.checked_tags
    }
    then[list(places)] = list(places.values())
    if manifest.derivation:
        before, after = (
            _run(manifest.derivation, core.derivation, _standing(manifest, row[:raw]))[-1]
            for row in (now, then)
        )
        repair = np.nan_to_num(now[raw:] - before) if manifest.repairs else 0  # for a lost member
        then[raw:] = np.where(before == after, now[raw:], after + repair)
        then[list(places)] = list(places.values())
    return then


def _standing(manifest: Manifest, row: np.ndarray) -> np.ndarray:
    """The row, for as long as the model takes to settle."""
    scans = SETTLINGS * (max(manifest.settling_scans, manifest.warm_up_scans) + manifest.horizon_scans)
    return np.tile(row, (min(max(scans, LEAST_SCANS), MOST_SCANS) if manifest.period_s else 1, 1))


def _copy(program: Program, live: Evaluator) -> Evaluator:
    evaluator = Evaluator(program)
    evaluator.memory[:] = live.memory
    return evaluator


def _run(program: Program, live: Evaluator, rows: np.ndarray) -> np.ndarray:
    return _copy(program, live).run(rows, np.zeros(len(rows), np.uint8))


def _of_absorber(
    core: Core, manifest: Manifest, now: np.ndarray, then: np.ndarray, moved: list[str]
) -> Output:
    assert manifest.absorber and core.absorber
    pumps = {pump.tag for pump in manifest.absorber.pumps}
    switched = {name: bool(then[core.checked_tags.index(name)]) for name in moved if name in pumps}
    if pumps.issuperset(moved):
        return core.absorber.settled(switched)
    before, after = (
        Sensed(*_run(manifest.absorber.sensed, core.absorber.program, _standing(manifest, row))[-1].tolist())
        for row in (now, then)
    )
    ph = after.ph if after.ph != before.ph else math.nan
    return core.absorber.settled(
        switched, after.inlet - before.inlet, after.conditions - before.conditions, ph
    )


def _of_forecast(
    core: Core, manifest: Manifest, network: Network, now: np.ndarray, then: np.ndarray
) -> Output:
    last, unchanged = core.last_output, _settled(core, manifest, network, now)[0]
    value, half_width, __, novelty = _settled(core, manifest, network, then)
    half_width = math.hypot(max(half_width, last.upper - last.value), GAIN_DOUBT * (value - unchanged))
    if not math.isfinite(value + half_width):
        return Output(bits=last.bits | Bit.OUTSIDE_ENVELOPE)
    grade, bits = (Grade.UNCERTAIN, Bit.OUTSIDE_ENVELOPE) if novelty >= 1 else (last.grade, 0)
    return Output(value, value - half_width, value + half_width, grade, last.bits | bits, fault=last.fault)


def _settled(core: Core, manifest: Manifest, network: Network, row: np.ndarray) -> list[float]:
    """The correction's outputs with no analyser. A model that needs one reads its own estimates."""
    features, correction = (
        _copy(manifest.features, core.features),
        _copy(manifest.correction, core.correction),
    )
    rows, step = _standing(manifest, row), MOST_SCANS
    target = core.checked_tags.index(manifest.target) if manifest.feedback else None
    if target is not None:
        rows[:, target] = np.nan
        is_read = any(each.op == "input" and each.numbers[0] == target for each in manifest.features.steps)
        if is_read and not manifest.checked_tags[target].substituted:
            step, rows[:, target] = max(manifest.horizon_scans, 1), row[target]
    for first in range(0, len(rows), step):
        part = rows[first : first + step]
        restarts = np.zeros(len(part), np.uint8)
        estimates = network.run_on(np.nan_to_num(features.run(part, restarts)))
        corrected = correction.run(np.hstack([part, estimates]), restarts)
        if target is not None:
            later = rows[first + step : first + 2 * step, target]
            later[:] = corrected[: len(later), 0]
    return corrected[-1].tolist()
