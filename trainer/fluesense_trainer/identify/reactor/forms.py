"""The parameters that a fit adjusts, what physics says of them beforehand, and the reactor that they make."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log, sqrt
from typing import NamedTuple, Protocol

import numpy as np

from fluesense._scan import response_at
from fluesense.model.advice import Reactor
from fluesense_trainer.identify.reactor.history import STEP_S, SideHistory, rate_of
from fluesense_trainer.identify.reagent.response import Response

READING_NOISE = 0.012  # of the usual outlet; only the other noises' ratios to it matter
PROBE_MEMORY_S = 1200  # a lane's share of the reagent wanders, and with it what one probe sees
DRIFT_MEMORY_S = 6 * 3600  # of a change of strength or activity that the readings no longer bear out
ACTIVITY_NOISE = 2  # in strength noises, since the outlet shows so much less of it
SATURATED_EFFECT = 0.15  # of what further reagent does at the usual point


class Prior(NamedTuple):
    """A normal distribution. With no deviation the parameter is held."""

    mean: float
    deviation: float
    least: float = -np.inf


NOISE_PRIORS = {
    "log_feed_noise": Prior(0.0, 1.5),  # in reading noises
    "log_strength_noise": Prior(log(0.0015), 1.0),
}
# Wide enough for SCR, which stores much and wastes little, and for ozone, which does the reverse.
BALANCE_PRIORS = NOISE_PRIORS | {
    # A history seldom holds a failed lance or a weak batch, which the filter must still follow in minutes.
    "log_strength_noise": Prior(log(0.0025), 1.0, log(0.002)),
    "dead_s": Prior(110, 100, 0),  # from the reagent's meter to the reading
    "pipe_dead_s": Prior(20, 50, 0),  # the part of it ahead of the reactor, which the gas does not share
    "inlet_dead_s": Prior(80, 40, 0),
    "log_store_lag_s": Prior(log(50), 1.5),
    "log_grid_lag_s": Prior(log(25), 1.5),
    "log_probe_lag_s": Prior(log(20), 0.4),
    "log_headroom": Prior(log(0.7), 1.0),  # the potential beyond the usual transfer units, as a share of them
    "log_waste": Prior(log(0.08), 2.0),  # over what is removed
    "log_waste_order": Prior(log(1.8), 0.7),
    "feed_by_gas": Prior(-1, 0.1),
    "capacity_by_heat": Prior(0, 0.5),
    "potential_by_gas": Prior(-0.4, 0.5),
    "potential_by_heat": Prior(0.05, 0.3),
    "waste_by_gas": Prior(0, 1),
    "waste_by_heat": Prior(0, 1),
    "waste_by_inlet": Prior(0.5, 1),
    "log_probe_noise": Prior(log(0.004), 1.0),
}


class Form(Protocol):
    @property
    def priors(self) -> Mapping[str, Prior]: ...

    def reactor(self, values: Mapping[str, float], step_s: float) -> Reactor: ...


def _noises(values: Mapping[str, float], reading_noise: float, step_s: float) -> dict[str, float]:
    root = sqrt(step_s / STEP_S)
    return {
        "reading_noise": reading_noise / root,
        "feed_noise": reading_noise * exp(values["log_feed_noise"]) / root,
        "strength_noise": exp(values["log_strength_noise"]) * root,
    }


@dataclass(frozen=True)
class MassBalance:
    """Its parameters describe the usual operating point, where the history itself closes the balance. So it
    needs no stoichiometry, no unit and no share of the gas."""

    inlet: float
    outlet: float
    removed_per_flow: float
    priors: Mapping[str, Prior]

    @classmethod
    def of(cls, history: SideHistory, has_heat: bool) -> "MassBalance":
        removed = np.nanmedian((history.inlet - history.reading) * history.gas / history.flow.clip(1e-30))
        held = {name: Prior(0, 0) for name in BALANCE_PRIORS if name.endswith("by_heat") and not has_heat}
        inlet, outlet = (float(np.nanmedian(each)) for each in (history.inlet, history.reading))
        return cls(inlet, outlet, float(removed), BALANCE_PRIORS | held)

    def reactor(self, values: Mapping[str, float], step_s: float) -> Reactor:
        headroom, waste = exp(values["log_headroom"]), exp(values["log_waste"])
        shaped = Reactor(
            linear=False,
            inlet=self.inlet,
            stored=log(1 + 1 / headroom),
            feed=self.removed_per_flow * (1 + waste),
            capacity=1,
            potential=log(self.inlet / self.outlet) * (1 + headroom),
            waste=waste * (self.inlet - self.outlet),
            waste_order=exp(values["log_waste_order"]),
            grid_rate=rate_of(exp(values["log_grid_lag_s"]) / step_s),
            probe_rate=rate_of(exp(values["log_probe_lag_s"]) / step_s),
            probe_fading=1 - rate_of(PROBE_MEMORY_S / step_s),
            drift_fading=1 - rate_of(DRIFT_MEMORY_S / step_s),
            probe_noise=exp(values["log_probe_noise"]) * sqrt(step_s / STEP_S),
            activity_noise=ACTIVITY_NOISE * exp(values["log_strength_noise"]) * sqrt(step_s / STEP_S),
            **_noises(values, READING_NOISE * self.outlet, step_s),
            **{name: value for name, value in values.items() if "_by_" in name},
        )
        gain, lag, __ = response_at(shaped.model_dump(), self.inlet, 1, 0, self.outlet)
        capacity = exp(values["log_store_lag_s"]) / step_s / lag
        return shaped.model_copy(
            update={"capacity": capacity, "least_effect": -SATURATED_EFFECT * gain / shaped.feed}
        )


@dataclass(frozen=True)
class LinearResponse:
    """With no balance to anchor it, a fit to later readings would take the controller's answers for the
    plant's. So the gain and the times are those of `identify.reagent`, and only the noises are fitted."""

    response: Response
    period_s: float
    usual_flow: float
    reading_noise: float

    @property
    def priors(self) -> Mapping[str, Prior]:
        response, period_s = self.response, self.period_s
        held = {
            "dead_s": response.dead * period_s,
            "pipe_dead_s": 0.0,
            "inlet_dead_s": response.dead * period_s,
            "log_store_lag_s": log(response.slow_lag * period_s),
            "log_gain": 0.0,
        }
        return NOISE_PRIORS | {name: Prior(value, 0) for name, value in held.items()}

    def reactor(self, values: Mapping[str, float], step_s: float) -> Reactor:
        response = self.response
        return Reactor(
            linear=True,
            inlet=abs(response.gain * self.usual_flow) or self.reading_noise,
            feed=-response.gain * exp(values["log_gain"]),
            feed_by_gas=float(np.clip(response.tilt / response.gain - 1, -2, 1)),
            capacity=exp(values["log_store_lag_s"]) / step_s,
            capacity_by_gas=-response.quickening,
            probe_rate=rate_of(response.quick_lag * self.period_s / step_s),
            **_noises(values, self.reading_noise, step_s),
        )
