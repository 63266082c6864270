"""`auto` for an absorber: the tower's model, scaled by how the analyser has lately differed from it."""

import math
from dataclasses import replace

import numpy as np

from fluesense._scan import TOWER_TERMS
from fluesense.messages import _
from fluesense.model.validation import Expected
from fluesense_trainer.estimators.linear import Linear
from fluesense_trainer.identify.absorber import TowerModel
from fluesense_trainer.identify.absorber.conditions import is_running, smoothed
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.methods.design import Design
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.scaling import NINETY_PERCENT, covering
from fluesense_trainer.signals import Signal, constant, estimate, real, tag, weighted

MEMORIES_S = (0, 20, 45, 100, 250, 600)  # of the correction; the best is taken
RATIO_CUSHION = 0.05  # of the limit: near zero, the ratio of two readings is noise
BELIEVED_RATIOS = (0.2, 10)  # of the reading to the model; beyond them the value is uncertain
TRANSIENT_DOUBT = 0.15  # of a switch's effect, while it arrives


class _Path:
    """From the inputs to the analyser, as it will read `ahead` scans later."""

    def __init__(self, problem: Problem, tower: TowerModel, ahead: int) -> None:
        timing, absorber = tower.timing, tower.record.absorber

        def late(signal: Signal, dead: int) -> Signal:
            return signal.delayed(max(dead - ahead, 0))

        beyond = max(ahead - timing.pumps, 0)  # so far ahead, a part of the lags has passed too
        left = math.exp(-beyond / (timing.spray_lag + timing.analyser_lag + 1e-9))
        self.lag, self.offset = left * timing.analyser_lag, tower.fit.offset
        self.inlet = late(tag(absorber.inlet), timing.inlet)
        self.sprays = [
            late(is_running(name).low_pass(left * timing.spray_lag), timing.pumps) for name in absorber.pumps
        ]
        ph = (
            late(smoothed(problem, absorber.ph) - tower.record.ph_centre, timing.rest)
            if absorber.ph
            else constant(0)
        )
        self.features = [weighted(self.sprays, tower.fit.shares, 1e-9).log(), ph, ph * ph]
        self.features += [late(each.signal, timing.of(each, absorber)) for each in tower.conditions]

    def passed(self, log_units: Signal) -> Signal:
        return (self.inlet * (log_units.exp() * -1).exp()).low_pass(self.lag)


def design_absorber(plant: PlantModel) -> Design:
    """The network gives ln NTU twice: for the estimate, and as old as the analyser's last reading."""
    problem, tower = plant.problem, plant.tower
    recipe, fit = problem.recipe, tower.fit
    ahead, shown = (
        _Path(problem, tower, problem.horizon),
        _Path(problem, tower, problem.horizon - problem.lead),
    )
    features, weights = ahead.features + shown.features, np.append(fit.terms[1:TOWER_TERMS], fit.weights)
    network = Linear(np.kron(np.eye(2), weights[:, None]), float(fit.terms[0]))
    after = problem.after_network(
        network.predict(np.nan_to_num(problem.evaluate(features))).astype(np.float32)
    )
    dropped: dict[str, str] = dict.fromkeys(
        tower.followers, _("it moves with the pumps, the gas, the inlet or pH")
    )
    family = _("transfer units from each pump, the gas flow, the inlet and pH")
    value = ahead.passed(estimate(0)) + fit.offset
    spread = ahead.passed(estimate(0)) + tower.record.cushion
    bare = Design(
        features, network, family, value, 2, spread=spread, delays_s=_delays_s(tower), dropped=dropped
    )
    return _corrected(bare, after, tower, ahead, shown) if recipe.feedback else bare


def _corrected(bare: Design, problem: Problem, tower: TowerModel, ahead: _Path, shown: _Path) -> Design:
    recipe, fit = problem.recipe, tower.fit
    cushion, reading = RATIO_CUSHION * tower.record.absorber.limit, real(recipe.target)
    is_real = reading.age().through((0, 1), (1, 0))
    read, modelled = (reading - fit.offset).clipped(0, 1e30) + cushion, shown.passed(estimate(1)) + cushion

    def ratio(scans: float) -> Signal:
        return (read.low_pass(scans) / modelled.where(is_real).low_pass(scans)).otherwise(constant(1))

    def corrected(scans: float) -> Signal:
        return (ahead.passed(estimate(0)) + cushion) * ratio(scans) + (fit.offset - cushion)

    memories = [seconds / tower.record.period_s for seconds in MEMORIES_S]
    misses = problem.labels[:, None] - problem.evaluate([corrected(each) for each in memories])
    misses[np.isnan(problem.readings(recipe.target))] = np.nan
    best = int(np.argmin(np.nanmean(np.abs(misses), axis=0)))
    value, memory = corrected(memories[best]), memories[best]
    size = value.clipped(0, 1e30) + tower.record.cushion
    share = covering(misses[:, best] / problem.evaluate([size])[:, 0])
    # Until the analyser has shown a switch, the value rests on what the history showed of that pump.
    unconfirmed = [
        abs(new.low_pass(ahead.lag) - old.low_pass(shown.lag).where(is_real).low_pass(memory)).otherwise(
            constant(0)
        )
        for new, old in zip(ahead.sprays, shown.sprays, strict=True)
    ]
    spread = size * share + weighted(unconfirmed, _doubts(tower)) * estimate(0).exp() * size
    usual = share * float(np.nanmedian(problem.evaluate([size])))
    return replace(
        bare,
        family=_("{family}, corrected from the analyser", family=bare.family),
        value=value,
        bias_share=ratio(memory).through((BELIEVED_RATIOS[0], 1, BELIEVED_RATIOS[1]), (-1, 0, 1)),
        spread=spread,
        fills={recipe.target: reading.held()},
        expected=Expected(
            modelled * ratio(0).delayed(1) + (fit.offset - cushion),
            (spread.delayed(problem.lead) * (1 / usual)).clipped(1, 1e30),
        ),
        errors=misses[:, best] / problem.evaluate([spread])[:, 0],
    )


def _delays_s(tower: TowerModel) -> dict[str, float]:
    timing, absorber = tower.timing, tower.record.absorber
    scans = dict.fromkeys([*absorber.roles, *(each.tag for each in tower.conditions)], timing.rest)
    scans |= dict.fromkeys(absorber.pumps, timing.pumps) | {absorber.inlet: timing.inlet}
    return {name: each * tower.record.period_s for name, each in scans.items()}


def _doubts(tower: TowerModel) -> np.ndarray:
    """For each pump, half of the 90% interval of what its switch does to ln NTU."""
    fit, blocks = tower.fit, tower.blocks
    spray = float(np.median(blocks.flags(blocks.running) @ fit.shares))
    logs = fit.covariance[TOWER_TERMS:, TOWER_TERMS:]
    variances = np.diag(logs) - 2 * logs.mean(axis=0) + logs.mean() + fit.covariance[1, 1] / fit.power**2
    return fit.power * fit.shares / spray * (TRANSIENT_DOUBT + NINETY_PERCENT * np.sqrt(variances))
