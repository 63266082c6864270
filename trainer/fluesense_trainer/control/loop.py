"""One side's loop: its model, and the terms that the scan core's filter and planner take in each scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense.model.advice import Control, Terms
from fluesense.model.program import Program
from fluesense_trainer.control.forecast import Forecaster, Series, Window
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.reactor.fit import DEAD_TIMES, Fit
from fluesense_trainer.identify.reactor.history import HEAT_UNIT, rate_of, usual
from fluesense_trainer.identify.reactor.side import SideModel, lags_s, steady
from fluesense_trainer.identify.reactor.supply import supply_lag_s, supply_lag_without_demand_s
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import Side
from fluesense_trainer.signals import NOTHING, SETPOINT, Signal, constant, real, tag

SPANS, PAST_SPANS = 12, 5
HORIZON_LAGS, LEAST_HORIZON_S = 2.5, 400  # the plan looks so far beyond the loop's lags
CEILING_BANDS = 12
WEAK_REAGENT = 1.1  # room under the ceiling, beside what the balance needed in training
BEYOND_TRAINING = 1.5  # in heat's units; further out, no parameter's slope is believed


@dataclass(frozen=True)
class Loop:
    problem: Problem
    model: SideModel
    fit: Fit
    side: Side
    supply_lag_s: float
    past_spans: tuple[int, ...]
    spans: tuple[int, ...]
    terms: Terms[Signal]
    gas: list[Signal]  # the terms that follow those
    price: float = 1.0
    travel: float = 0.0
    weight: float = 1.0
    bias: float = 1.0

    @property
    def signals(self) -> list[Signal]:
        return [*self.terms, *self.gas]

    def control(self, compiled: Callable[[Sequence[Signal]], Program]) -> Control:
        period_s = self.model.history.step_s
        return Control(
            terms=compiled(self.signals),
            reactor=self.fit.reactor(period_s),
            past_spans=self.past_spans,
            spans=self.spans,
            price=self.price,
            travel=self.travel,
            supply_rate=rate_of(self.supply_lag_s / period_s),
            flow_noise=white_noise(self.model.history.flow),
            range=self.side.range,
            max_step=self.side.max_step,
            weight=self.weight,
            bias=self.bias,
        )


def design_loop(plant: PlantModel, model: SideModel) -> Loop:
    problem, roles, history, fit = plant.problem, model.roles, model.history, model.fit
    dosing, period_s, sources = problem.recipe.dosing, history.step_s, plant.sources
    assert dosing and fit
    if len(history.flow) != len(problem.table):  # a late step test was found in all the rows
        problem = plant.effects[roles.flow].problem
    demand = problem.readings(roles.demand) if roles.demand else None
    if demand is None:
        supply_s = supply_lag_without_demand_s(fit.history)
    else:
        supply_s = supply_lag_s(history.flow, demand, period_s)
    dead, pipe, inlet_dead = (round(fit.values[name] / period_s) for name in DEAD_TIMES)
    horizon = max(round(max(HORIZON_LAGS * (lags_s(fit) + supply_s), LEAST_HORIZON_S) / period_s), SPANS)
    past, spans = past_spans(dead), growing_spans(horizon)
    edges = list(accumulate([*past, *spans], initial=-dead))
    # A flow meets the gas that comes once it has passed the pipe.
    windows = _later([(-dead, -dead), *((before + 1, last) for before, last in pairwise(edges))], pipe)

    gas = steady(problem, sources, roles.gas) * (1 / usual(problem, roles.gas)) if roles.gas else constant(1)
    forecaster = Forecaster(problem, _hints(plant, model), horizon, sources.fills)
    inlets = forecaster.means(Series(model.inlet, history.inlet, _later(windows, inlet_dead)))
    flows = forecaster.means(Series(gas, history.gas, windows)) if roles.gas else [gas] * len(windows)
    heat = constant(0)
    if name := roles.temperature:
        heat = (steady(problem, sources, name) - usual(problem, name)) * (1 / HEAT_UNIT)
        heat = heat.clipped(
            np.nanmin(history.heat) - BEYOND_TRAINING, np.nanmax(history.heat) + BEYOND_TRAINING
        )
    side = dosing.sides[roles.flow]
    terms = Terms(
        # Beside a flow that is only a stand-in, a reading would teach the filter a wrong reactor.
        reading=real(roles.outlet) + (real(roles.flow) - real(roles.flow)),
        flow=steady(problem, sources, roles.flow),
        demand=real(roles.demand) if roles.demand else NOTHING,
        slip=real(side.slip) if side.slip else NOTHING,
        aim=SETPOINT,
        ceiling=_most_needed(model, fit, history.flow if demand is None else demand, gas) * dosing.ceiling,
        heat=heat,
    )
    pairs = [each for pair in zip(inlets, flows, strict=True) for each in pair]
    return Loop(problem, model, fit, side, supply_s, past, spans, terms, pairs)


def past_spans(dead: int) -> tuple[int, ...]:
    return tuple(len(each) for each in np.array_split(range(dead), PAST_SPANS) if len(each))


def growing_spans(horizon: int) -> tuple[int, ...]:
    """The first is one scan, and each is longer than the last by the same factor."""
    growth = scipy.optimize.brentq(lambda each: (each ** np.arange(SPANS)).sum() - horizon, 0.5, 10)
    return tuple(max(round(growth**place), 1) for place in range(SPANS))


def _later(windows: list[Window], scans: int) -> list[Window]:
    return [(first + scans, last + scans) for first, last in windows]


def _hints(plant: PlantModel, model: SideModel) -> list[Signal]:
    """Whatever is upstream of the reagents. A tag that answers the dose would feed the advice back."""
    problem, sources, dosing = plant.problem, plant.sources, plant.problem.recipe.dosing
    assert dosing
    downstream = {*dosing.sides, *dosing.outlets, *plant.followers(model.roles.flow)}
    names = [name for name in problem.inputs if name not in downstream]
    hints = [sources.bridges[name].filled if name in sources.bridges else tag(name) for name in names]
    return hints + [each.signal for name, each in sources.forecasts.items() if name in names]


def _most_needed(model: SideModel, fit: Fit, flow: np.ndarray, gas: Signal) -> Signal:
    """The most flow that training saw at this gas flow, short spikes aside, or what the balance needs now."""
    both = np.isfinite(model.history.gas + flow)
    shares, flow = model.history.gas[both], scipy.ndimage.median_filter(flow[both], 3)
    bands = np.array_split(np.argsort(shares), 1 if shares.min() == shares.max() else CEILING_BANDS)
    seen = gas.through([shares[band].mean() for band in bands], [flow[band].max() for band in bands])
    reactor = fit.reactor(model.history.step_s)
    if reactor.linear:
        return seen
    outlet = float(np.nanmedian(model.history.reading))
    per_removed = WEAK_REAGENT * (1 + reactor.waste / (reactor.inlet - outlet)) / reactor.feed
    return Signal("max", (seen, (model.inlet - SETPOINT) * gas * per_removed))
