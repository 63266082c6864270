"""One side's history, as the mass balance reads it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fluesense_trainer._kernels import first_order_lag
from fluesense_trainer.identify.reagent.record import block_means
from fluesense_trainer.prepare.problem import Problem

HEAT_UNIT = 30.0  # kelvin
STEP_S = 10.0  # finer readings tell no more of a reactor
MOST_STEPS, STRETCHES = 24_000, 8


@dataclass(frozen=True)
class Roles:
    flow: str
    outlet: str
    inlet: str | None
    gas: str | None  # the gas flow, or the load where that has no tag
    temperature: str | None
    demand: str | None

    @property
    def tags(self) -> list[str]:
        return [name for name in (self.flow, self.outlet, self.inlet, self.gas, self.temperature) if name]


@dataclass(frozen=True)
class SideHistory:
    """A value for each step; NaN where there is no real reading."""

    step_s: float
    flow: np.ndarray
    reading: np.ndarray
    inlet: np.ndarray
    gas: np.ndarray  # over its median
    heat: np.ndarray  # from its median, in HEAT_UNIT

    @classmethod
    def of(cls, problem: Problem, roles: Roles) -> Self:
        assert problem.recipe.period

        def running(name: str | None, otherwise: float = np.nan) -> np.ndarray:
            return np.where(problem.running, problem.readings(name) if name else otherwise, np.nan)

        gas, temperature = running(roles.gas, 1), running(roles.temperature, 0)
        return cls(
            problem.recipe.period,
            running(roles.flow),
            running(roles.outlet),
            running(roles.inlet),
            gas / usual(problem, roles.gas, 1),
            (temperature - usual(problem, roles.temperature, 0)) / HEAT_UNIT,
        )

    def sample(self, most_steps: int = MOST_STEPS) -> Self:
        """In steps of about STEP_S, and from stretches spread over a long history, with a break between."""
        scans = max(int(STEP_S / self.step_s + 1e-6), 1)
        series = {name: block_means(each, scans) for name, each in vars(self).items() if name != "step_s"}
        if len(usable := np.flatnonzero(np.isfinite(series["flow"]))) > most_steps:
            length = most_steps // STRETCHES
            starts = usable[np.linspace(0, len(usable) - length, STRETCHES).astype(int)]
            series = {
                name: each[(starts[:, None] + np.arange(length)).ravel()] for name, each in series.items()
            }
            series["flow"][::length] = np.nan
        return replace(self, step_s=scans * self.step_s, **series)


def usual(problem: Problem, name: str | None, otherwise: float = np.nan) -> float:
    return float(np.nanmedian(problem.readings(name)[problem.running])) if name else otherwise


def joined_up(values: np.ndarray) -> np.ndarray:
    """With straight lines across the gaps. They look ahead, so only a label or a fit may use them."""
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.zeros(len(values))


def later(values: np.ndarray, steps: float) -> np.ndarray:
    places = np.arange(len(values))
    return np.interp(places - steps, places, values)


def rate_of(lag_steps: float) -> float:
    return float(-np.expm1(-1 / lag_steps)) if lag_steps > 0 else 1.0


def lagged(values: np.ndarray, rate: float) -> np.ndarray:
    return first_order_lag(values, rate, values[0])


def near(rows: np.ndarray, before: int, after: int) -> np.ndarray:
    """Whether any of these rows lies from `before` steps back to `after` steps ahead."""
    counts = np.concatenate([[0], np.cumsum(rows)])
    places = np.arange(len(rows))
    return counts[(places + after + 1).clip(0, len(rows))] > counts[(places - before).clip(0)]
