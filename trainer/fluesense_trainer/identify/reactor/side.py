"""One side's model: a mass balance where it has an inlet analyser, and else a linear response."""

from dataclasses import dataclass, replace

import numpy as np

from fluesense._scan import response_at
from fluesense.messages import _
from fluesense_trainer.identify.reactor.disturbance import disturbance
from fluesense_trainer.identify.reactor.fit import Fit, fit
from fluesense_trainer.identify.reactor.forms import READING_NOISE, LinearResponse, MassBalance
from fluesense_trainer.identify.reactor.history import Roles, SideHistory, joined_up, lagged, rate_of, usual
from fluesense_trainer.identify.reagent.effect import TOO_FEW, Effect, Gains, Times
from fluesense_trainer.identify.reagent.record import OPERATING_QUANTILES, Record
from fluesense_trainer.identify.sources import Sources
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import Signal, constant, tag

BALANCE_S = 1800  # over which what is stored no longer counts
IMBALANCES = 0.08, 0.2  # always and never borne: the spread of what a unit of reagent removed, as a share
MOST_DEAD_DOUBT = 0.25  # of the time that the loop takes to answer
SWAPPED = 0.9  # times the error, with another side's flow in its place


@dataclass(frozen=True)
class SideModel:
    roles: Roles
    inlet: Signal  # never NaN
    history: SideHistory  # every scan
    fit: Fit | None
    doubt: str | None = None  # why it must not be dosed by
    needs_steps: bool = False  # whether a step test would lift that doubt
    miswired: bool = False  # whether it is a doubt of the recipe, and not of the history

    @property
    def removed_per_flow(self) -> float:
        """At the usual gas flow. With one reagent for all sides, it is inverse to their share of gas."""
        assert self.fit
        form = self.fit.form
        return form.removed_per_flow if isinstance(form, MassBalance) else abs(self.fit.reactor(1).feed)

    @property
    def push(self) -> float:
        """What the usual flow would do to the outlet, if all of it did as much as the last."""
        assert self.fit
        reactor, history = self.fit.reactor(1), self.history
        gain = response_at(reactor.model_dump(), reactor.inlet, 1, 0, np.nanmedian(history.reading))[0]
        return gain * float(np.nanmedian(history.flow))


def roles_of(problem: Problem, sources: Sources, name: str) -> Roles:
    dosing = problem.recipe.dosing
    assert dosing
    side = dosing.sides[name]
    inlet, temperature = (each if each in problem.inputs else None for each in (side.inlet, dosing.gas_temp))
    has_demand = side.demand and np.isfinite(problem.readings(side.demand)).mean() > 0.5
    demand = side.demand if has_demand else None
    return Roles(
        name, side.outlet or problem.recipe.target, inlet, sources.carriers.get(name), temperature, demand
    )


def steady(problem: Problem, sources: Sources, name: str) -> Signal:
    """Never NaN, so that there is advice whenever the quality is good."""
    bridge = sources.bridges.get(name)
    return (bridge.filled if bridge else tag(name)).otherwise(constant(usual(problem, name)))


def balanced_side(problem: Problem, sources: Sources, roles: Roles) -> SideModel:
    assert roles.inlet
    history = SideHistory.of(problem, roles)
    model = SideModel(roles, steady(problem, sources, roles.inlet), history, None)
    if not np.isfinite(history.inlet + history.reading + history.flow).any():
        return replace(model, doubt=TOO_FEW(tag=roles.flow))
    form = MassBalance.of(history, bool(roles.temperature))
    if not (form.inlet > form.outlet > 0 and 0 < form.removed_per_flow < 1e20) or _is_open(history):
        why = _(
            "what {inlet} shows more than {outlet} is not what {flow} removed; "
            "check that inlet is the analyser "
            "ahead of this reactor, in the outlet's unit, and that gas_flow is the flow of gas",
            inlet=roles.inlet,
            outlet=roles.outlet,
            flow=roles.flow,
        )
        return replace(model, doubt=why, miswired=True)
    if not (found := fit(form, history.sample())):
        return replace(model, doubt=TOO_FEW(tag=roles.flow))
    model, margin = replace(model, fit=found), 2 * found.deviations["dead_s"]
    if margin > MOST_DEAD_DOUBT * (found.values["dead_s"] + lags_s(found)):
        why = _(
            "its dead time, {dead:.0f} ± {margin:.0f} s, is too uncertain",
            dead=found.values["dead_s"],
            margin=margin,
        )
        return replace(model, doubt=why, needs_steps=True)
    return model


def linear_side(sources: Sources, roles: Roles, effect: Effect) -> SideModel:
    problem, response = effect.problem, effect.response
    roles = replace(roles, inlet=None, temperature=None, gas=response.throughput if response else None)
    history = SideHistory.of(problem, roles)
    if effect.doubt or not response:
        return SideModel(roles, constant(0), history, None, effect.doubt, needs_steps=True)
    noise = max(white_noise(history.reading), READING_NOISE * float(np.nanstd(history.reading)))
    form = LinearResponse(response, history.step_s, usual(problem, roles.flow), noise)
    reactor = form.reactor({name: each.mean for name, each in form.priors.items()}, history.step_s)
    inputs = {name: steady(problem, sources, name) - usual(problem, name) for name in response.causes}
    inlet = disturbance(problem, history, reactor, response.dead, inputs)
    history = replace(history, inlet=np.where(problem.running, problem.evaluate([inlet])[:, 0], np.nan))
    found = fit(form, history.sample())
    return SideModel(roles, inlet, history, found, None if found else TOO_FEW(tag=roles.flow))


def unless_swapped(model: SideModel, others: list[SideModel]) -> SideModel:
    """Both sides' flows follow the load, so a recipe that has crossed them still fits tolerably."""
    if not model.fit:
        return model
    own = model.fit.error()
    for other in others:
        ratio = np.nanmedian(model.history.flow) / np.nanmedian(other.history.flow)
        flow = np.where(np.isnan(model.history.flow), np.nan, joined_up(other.history.flow) * ratio)
        if model.fit.error(replace(model.history, flow=flow).sample()) < SWAPPED * own:
            why = _(
                "{outlet} answers to {other} and not to it, so the sides seem swapped; give each reagent the "
                "inlet and the outlet of its own reactor",
                outlet=model.roles.outlet,
                other=other.roles.flow,
            )
            return replace(model, doubt=why, needs_steps=False, miswired=True)
    return model


def effect_of(problem: Problem, model: SideModel) -> Effect:
    """For the report: the balance's gain at low, middle and high gas flow, and its times at the middle."""
    roles, history, found = model.roles, model.history, model.fit
    record = Record.of(problem, roles.flow, roles.outlet, ())
    if not found or model.doubt:
        return Effect(problem, roles.flow, roles.outlet, record, None, None, refusal=model.doubt)
    shares = np.nanquantile(history.gas, OPERATING_QUANTILES)
    alike = [np.argsort(np.abs(history.gas - each))[: len(history.gas) // 10 + 1] for each in shares]
    points = [
        (
            np.nanmedian(history.inlet[rows]),
            share,
            np.nanmedian(history.heat[rows]),
            np.nanmedian(history.reading),
        )
        for share, rows in zip(shares, alike, strict=True)
    ]

    def gains(fit: Fit) -> np.ndarray:
        return np.array([response_at(fit.reactor(history.step_s).model_dump(), *each)[0] for each in points])

    shifts = [gains(found.moved(**{name: each})) - gains(found) for name, each in found.deviations.items()]
    known = Gains(
        roles.gas, shares * usual(problem, roles.gas, 1), gains(found), np.linalg.norm(shifts, axis=0)
    )
    times = Times(found.values["dead_s"], lags_s(found), found.values["dead_s"] + lags_s(found) / 3)
    scans = Times(*(each / history.step_s for each in times))
    return Effect(problem, roles.flow, roles.outlet, record, None, known, balance_times=scans)


def lags_s(found: Fit) -> float:
    return float(sum(np.exp(value) for name, value in found.values.items() if name.endswith("lag_s")))


def _is_open(history: SideHistory) -> bool:
    """A true inlet closes the balance better than a constant does, unless it hardly moves."""
    with_constant = _imbalance(history, float(np.nanmedian(history.inlet)))
    return bool(_imbalance(history, history.inlet) > np.clip(with_constant, *IMBALANCES))


def _imbalance(history: SideHistory, inlet: np.ndarray | float) -> float:
    rate = rate_of(BALANCE_S / history.step_s)
    removed = lagged(joined_up((inlet - history.reading) * history.gas), rate)
    ratios = (removed / lagged(joined_up(history.flow), rate).clip(1e-30))[np.isfinite(history.flow)]
    low, middle, high = np.quantile(ratios, [0.16, 0.5, 0.84])
    return float((high - low) / (2 * max(middle, 1e-30)))
