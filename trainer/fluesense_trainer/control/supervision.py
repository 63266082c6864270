"""What lies above the reagents' loops: the set point, each probe's bias, and the slow states to show."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fluesense_trainer.identify.basis import Source, find_terms, fitted_weights
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.signals import SETPOINT, Signal, constant, measured, real, tag, weighted

TRIM_S = 900  # the stack trims the sides no faster than their own loops settle
SLOW_S, VOUCH_S = 3600, 200
LEAST_BAND = 0.08  # of the set point: how far the stack may read below the sides and still be followed
HIGH_BAND = 0.2  # above them; following it there only costs reagent
SUSPECT_BANDS = 1.5
PROBE_DRIFT = 0.2
MOST_BIAS, MOST_GAP = 1.5, 0.6


@dataclass(frozen=True)
class Supervision:
    setpoint: Signal
    reading: Signal  # the target's, as far as it is believed
    setpoints: dict[str, Signal] = field(default_factory=dict)  # by reagent, as its own probe must read
    tracked: dict[str, Signal] = field(default_factory=dict)
    drifts: dict[str, Signal] = field(default_factory=dict)  # by analyser; suspect from ±1
    apart: dict[str, Signal] = field(default_factory=dict)  # the same; within ±1 the others vouch for it


def supervise(plant: PlantModel, imbalances: Mapping[str, Signal]) -> Supervision:
    """`imbalances` say, by reagent, how much more its outlet should read by the mass balance."""
    recipe = plant.problem.recipe
    assert recipe.dosing and recipe.period
    wanted = recipe.dosing.setpoint
    setpoint = tag(wanted) if isinstance(wanted, str) else constant(wanted)
    # The inlet over what the boiler's tags made of it in training: the coal's share.
    inlets = {name: each for name, each in plant.sources.bridges.items() if name not in recipe.dosing.outlets}
    slow = SLOW_S / recipe.period
    tracked = {f"coal:{name}": (real(name) / each.model).low_pass(slow) for name, each in inlets.items()}
    single = Supervision(setpoint, real(recipe.target), tracked=tracked)
    return _with_stack(plant, single, imbalances) if recipe.dosing.inputs else single


def _with_stack(plant: PlantModel, single: Supervision, imbalances: Mapping[str, Signal]) -> Supervision:
    """The stack is the mean of the sides. A gap between the two is a probe's as far as that side's mass
    balance bears it out. The rest is common to all, unless it is so large that the stack must be at fault."""
    problem, recipe = plant.problem, plant.problem.recipe
    assert recipe.dosing and recipe.period
    outlets = {
        name: side.outlet for name, side in recipe.dosing.sides.items() if side.outlet in problem.inputs
    }
    biases, delay = _probe_biases(plant, [each for each in outlets.values() if each])
    weights = [1 / (len(biases) * each) for each in biases.values()]
    sides = weighted(map(tag, biases), weights).delayed(delay)
    memory, level = TRIM_S / recipe.period, sides.low_pass(TRIM_S / recipe.period)
    gaps = problem.evaluate([(real(recipe.target) - sides).low_pass(memory) / level], plant.sources.fills)
    settled = np.convolve(problem.restarts, np.ones(int(3 * memory)))[: len(gaps)] == 0
    band = max(LEAST_BAND, -1.3 * np.nanquantile(np.append(gaps[settled & problem.running], 0), 0.002))

    # Bounded, so that a start-up's excursion does not linger in the filter for hours.
    most = MOST_GAP * float(np.nanmedian(problem.readings(recipe.target)))
    gap = (measured(recipe.target) - sides).clipped(-most, most).low_pass(memory).otherwise(constant(0))
    own = dict.fromkeys(outlets, constant(0))
    for name in imbalances if len(imbalances) == len(outlets) > 1 else ():
        others = weighted(
            [each for other, each in imbalances.items() if other != name], [1] * (len(outlets) - 1)
        )
        beyond = imbalances[name] - others * (1 / (len(outlets) - 1))
        own[name] = Signal("median", (constant(0), beyond, gap * len(outlets))).otherwise(constant(0))
    common = gap - weighted(own.values(), [1 / len(own)] * len(own))
    share = common / level
    followed = share.through((-2 * band, -band, HIGH_BAND, 2 * HIGH_BAND), (0, -band, HIGH_BAND, 0)) * level
    followed = followed.otherwise(constant(0))

    setpoints, tracked = {}, dict(single.tracked)
    drifts = {recipe.target: share.through((-SUSPECT_BANDS * band, 0, SUSPECT_BANDS * HIGH_BAND), (-1, 0, 1))}
    for name, outlet in outlets.items():
        assert outlet
        setpoints[name] = (SETPOINT - own[name] - followed) * biases[outlet]
        tracked[f"bias:{outlet}"] = setpoints[name] / SETPOINT
        drifts[outlet] = own[name] / level * (1 / PROBE_DRIFT)
    reading = real(recipe.target).otherwise(sides + gap) - common + followed
    as_read = weighted(map(measured, biases), weights).delayed(delay)
    disagreement = (measured(recipe.target) - as_read).low_pass(VOUCH_S / recipe.period) / (level * band)
    apart = dict.fromkeys(drifts, disagreement.otherwise(constant(1)))
    return replace(single, reading=reading, setpoints=setpoints, tracked=tracked, drifts=drifts, apart=apart)


def _probe_biases(plant: PlantModel, probes: list[str]) -> tuple[dict[str, float], int]:
    """Each probe's reading over its side's true value, with equal gas flows; and the stack's delay on them.

    The sides' separate moves give the biases' ratios, and the levels their common factor.
    """
    problem, target = plant.problem, plant.problem.recipe.target
    late = problem.max_delay // 4  # a probe may be slower than the stack's analyser
    stack, window = problem.readings(target), max(problem.max_delay, 4)
    task = Task.of(problem, shifted(stack, late), (window // 4, window), plant.sources.fills)
    terms = find_terms(task, [Source(tag(name), frozenset()) for name in probes], 4 * len(probes)).terms
    weights = fitted_weights(task, terms)
    shares = np.array(
        [
            sum(w for a, w in zip(terms, weights, strict=True) if a.source.signal.name == name)
            for name in probes
        ]
    )
    if not (shares > 0).all():
        shares = np.ones(len(probes))
    shares = (shares / shares.mean()).clip(1 / MOST_BIAS, MOST_BIAS)
    means = np.array([np.nanmean(problem.readings(name)[task.rows]) for name in probes])
    shares *= np.nanmean(stack[task.rows]) / (shares @ means)
    delay = weights @ [term.delay + term.time_constant for term in terms] / (weights.sum() or 1) - late
    return dict(zip(probes, 1 / (len(probes) * shares), strict=True)), int(np.clip(round(delay), 0, window))
