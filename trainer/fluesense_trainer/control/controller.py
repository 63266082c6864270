"""Builds one reagent's controller from the plant model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from fluesense.model.advice import Control, Terms
from fluesense.model.program import Program
from fluesense_trainer.control import forward
from fluesense_trainer.control.benefit import Benefit, expected_benefit
from fluesense_trainer.control.feedback import VALVE_LAG_S, Process, rate_of, tune
from fluesense_trainer.control.strength import Balance, fit_balance
from fluesense_trainer.control.vouching import apart_from_balance
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.reagent.effect import Effect
from fluesense_trainer.identify.reagent.response import Response
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.recipe import Side
from fluesense_trainer.signals import FAR, Signal, constant, real, tag, tags_of

CEILING_BANDS = 12
CURVE_POINTS = 17
HINT_SPACINGS = 15
LEAST_SHARE = 0.25  # of the median throughput, down to which the gain is scheduled
WEAK_REAGENT = 1.1  # room under the ceiling, beside what the inputs needed in training


@dataclass(frozen=True)
class Controller:
    terms: Terms[Signal]  # with no set point yet
    scale: tuple[np.ndarray, np.ndarray]  # from readings to the unit of the terms
    process: Process
    side: Side
    ceiling: float
    flow_noise: float
    balance: Balance
    feed_forward: list[str]
    spare: set[str]  # those of them that it can do without
    benefit: Benefit
    apart: dict[str, Signal]  # from the mass balance, for its meter and its outlet analyser

    def terms_at(self, setpoint: Signal) -> Terms[Signal]:
        terms = self.terms._replace(setpoint=setpoint.through(*self.scale))
        if not self.balance.push:
            return terms._replace(ceiling=terms.ceiling * self.ceiling)
        needed = (self.balance.push + terms.setpoint) / terms.gain
        most = Signal("max", (terms.ceiling, needed * WEAK_REAGENT))
        return terms._replace(ceiling=most * self.ceiling, needed=needed)

    def control(self, setpoint: Signal, compiled: Callable[[Sequence[Signal]], Program]) -> Control:
        return Control(
            terms=compiled(self.terms_at(setpoint)),
            dead_scans=self.process.dead,
            quick_rate=rate_of(self.process.quick_lag),
            ahead_scans=self.process.ahead,
            range=self.side.range,
            max_step=self.side.max_step,
            trims=True,
            leash=max(self.side.max_step, 3 * self.flow_noise),
        )


def design_controller(plant: PlantModel, effect: Effect) -> Controller:
    problem, record, response, recipe = effect.problem, effect.record, effect.response, effect.problem.recipe
    assert recipe.period and recipe.dosing and response
    spacing = max(round((response.dead + response.quick_lag) / 8), 1)

    def steady(name: str, readings: np.ndarray) -> Signal:
        """Never NaN, so that there is advice whenever the quality is good."""
        bridge = plant.sources.bridges.get(name)
        return (bridge.filled if bridge else tag(name)).otherwise(constant(np.nanmedian(readings)))

    share = constant(1)
    if carrier := response.throughput:
        share = steady(carrier, record.others[carrier]).low_pass(spacing) * (1 / response.points[1])
    shares = problem.evaluate([share])[:, 0].astype(float)
    seen = shares[np.isfinite(record.flow + shares)]
    grid = np.geomspace(min(LEAST_SHARE, 0.85 * max(seen.min(), 0.1)), 1.25 * seen.max(), 2 * CURVE_POINTS)
    # Beyond what was seen, the gain goes on as the inverse of the throughput, and the lag no further.
    within = grid.clip(0.85 * seen.min(), 1.15 * seen.max())

    def rates(shares: np.ndarray) -> np.ndarray:
        return -np.expm1(-1 / response.slow_lag_at(shares))

    # Rounded up, since the loop's discrete lag is half a scan quicker than the continuous one identified.
    dead, valve_lag = math.ceil(response.dead), VALVE_LAG_S / recipe.period
    processes = [Process(rate, dead, response.quick_lag, valve_lag) for rate in rates(response.shares)]
    loops = tune(processes, response.gain_doubt, response.dead_doubt)
    gain, rate = (
        share.through(grid, response.gain_at(within) * within / grid),
        share.through(grid, rates(within)),
    )
    scale, flow = _scale(response), steady(effect.name, record.flow)

    # What must have been pushing the target, for it to move as it did under the flow that it got.
    pushed, rate_now = problem.evaluate([gain * flow, rate]).T
    process = loops[1].process
    sent = forward.filled(shifted(pushed, process.dead))
    arrived = forward.applied(lambda signal: [signal.low_pass(response.quick_lag)], sent)[:, 0]
    target = forward.filled(record.target) + np.nanmean(record.target)
    change = np.diff(np.interp(target, *scale), prepend=np.nan)
    disturbance = shifted(target, 1) + change / rate_now - arrived

    inputs = {
        name: steady(name, each) - np.nanmedian(each)
        for name, each in record.only(response.causes).others.items()
    }
    # A twin may move sooner. Only its quick moves count, so that it cannot fail into a lasting error.
    twins = {name: tag(name) for name in plant.sources.dropped}
    hints = [
        (each - each.low_pass(HINT_SPACINGS * spacing)).otherwise(constant(0)) for each in twins.values()
    ]
    forecasts = [
        each.signal.otherwise(inputs[name] + np.nanmedian(record.others[name]))
        - np.nanmedian(record.others[name])
        for name, each in plant.sources.forecasts.items()
        if name in inputs
    ]
    fit = forward.feed_forward(
        problem, record.target, disturbance, [*forecasts, *inputs.values(), *hints], share, loops[1], spacing
    )
    reading = real(effect.outlet).through(*scale)
    analysers = [
        inputs[name]
        for name in inputs
        if name == record.inlet or (not record.inlet and name in record.analysers)
    ]
    levels = analysers or [each for each in fit.inputs if each not in hints]
    balance = fit_balance(plant, gain * flow, reading, [*levels, share], process)
    terms = Terms(
        reading=reading,
        setpoint=constant(0),
        flow=flow,
        forward=fit.signal,
        strength=balance.strength,
        gain=gain,
        rate=rate,
        proportional=share.through(response.shares, [loop.proportional for loop in loops]),
        level_gain=share.through(response.shares, [loop.level_gain for loop in loops]),
        drift_gain=share.through(response.shares, [loop.drift_gain for loop in loops]),
        ceiling=share.through(*_most_seen(shares, record.flow)),
        needed=flow,
    )
    benefit = expected_benefit(effect, loops[1], fit, float(np.nanmedian(pushed)))
    side, ahead = recipe.dosing.sides[effect.name], sorted(tags_of([fit.signal]))
    noise, spare = white_noise(record.flow), twins.keys() & ahead
    apart = apart_from_balance(plant, effect, balance.push, gain, scale, process) if balance.push else {}
    return Controller(
        terms, scale, process, side, recipe.dosing.ceiling, noise, balance, ahead, spare, benefit, apart
    )


def _scale(response: Response) -> tuple[np.ndarray, np.ndarray]:
    """The scale on which the target answers as briskly at any level: for a catalyst, the logarithm."""
    levels = np.concatenate([[-FAR], np.geomspace(0.3, 3, CURVE_POINTS), [FAR]])
    if not response.proportional:
        return abs(response.level) * levels[[0, -1]], abs(response.level) * levels[[0, -1]]
    inside = levels.clip(0.3, 3)
    return response.level * levels, response.level * (np.log(inside) + levels / inside)


def _most_seen(shares: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most flow in each band of throughput, short spikes aside, at that band's middle."""
    both = np.isfinite(shares + flow)
    shares, flow = shares[both], median_filter(flow[both], 3)
    if shares.min() == shares.max():
        return shares[:1], flow.max(keepdims=True)
    bands = np.array_split(np.argsort(shares), CEILING_BANDS)
    return np.array([shares[band].mean() for band in bands]), np.array([flow[band].max() for band in bands])
