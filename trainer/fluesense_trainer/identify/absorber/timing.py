"""How late and how slowly the outlet's analyser shows each input of a tower."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np

from fluesense_trainer._kernels import first_order_lag
from fluesense_trainer.absorber_recipe import AbsorberRecipe
from fluesense_trainer.identify.absorber.conditions import Condition
from fluesense_trainer.identify.absorber.fit import Fit
from fluesense_trainer.identify.absorber.record import Record
from fluesense_trainer.prepare.problem import shifted

LONGEST_S = 600
SETTLED_LAGS = 4
CHANGE_S = 60  # the errors are changes over this time, which the drift hardly touches
MOST_ROWS = 40_000
STEPS_S = (60, 30, 15, 5)


@dataclass(frozen=True)
class Timing:
    """In scans: three dead times, and two lags."""

    pumps: int
    inlet: int
    rest: int
    spray_lag: float
    analyser_lag: float

    @classmethod
    def guessed(cls, period_s: float) -> Self:
        return cls(
            round(90 / period_s), round(30 / period_s), round(60 / period_s), 45 / period_s, 30 / period_s
        )

    def of(self, condition: Condition, absorber: AbsorberRecipe) -> int:
        return self.inlet if condition.tag == absorber.inlet else self.rest

    def shown(self, dead: int) -> int:
        """The mean delay, with the analyser's."""
        return dead + (round(1 / math.expm1(1 / self.analyser_lag)) if self.analyser_lag > 0.1 else 0)

    @property
    def settling_scans(self) -> int:
        return math.ceil(self.pumps + SETTLED_LAGS * (self.spray_lag + self.analyser_lag)) + 1


def fit_timing(record: Record, fit: Fit, guess: Timing) -> Timing:
    """A compass search, on the newest rows."""
    rows = slice(-MOST_ROWS, None)
    inlet, ph, spray = record.inlet[rows], record.ph[rows], record.flags[rows] @ fit.shares
    is_inlet = np.array([each.tag == record.absorber.inlet for each in record.conditions])
    of_inlet, rest = (record.values[rows] @ (fit.weights * which) for which in (is_inlet, ~is_inlet))
    rest += fit.terms[0] + fit.terms[2] * ph + fit.terms[3] * ph**2
    outlet = np.log(np.maximum(record.outlet[rows], 0) + record.cushion)
    span = max(round(CHANGE_S / record.period_s), 1)

    @cache
    def error(timing: Timing) -> float:
        def late(values: np.ndarray, dead: int) -> np.ndarray:
            return np.nan_to_num(shifted(values, dead), copy=False)

        units = np.maximum(late(_lagged(spray, timing.spray_lag), timing.pumps), 1e-3) ** fit.power
        units *= np.exp(late(of_inlet, timing.inlet) + late(rest, timing.rest))
        shown = _lagged(late(inlet, timing.inlet) * np.exp(-units), timing.analyser_lag) + fit.offset
        misses = outlet - np.log(np.maximum(shown, 0) + record.cushion)
        return float(np.nanmean(np.minimum((misses[span:] - misses[:-span]) ** 2, 0.1)))

    longest = math.ceil(LONGEST_S / record.period_s)
    best = min(
        (replace(guess, pumps=dead) for dead in range(0, longest, math.ceil(30 / record.period_s))), key=error
    )
    for step in sorted({max(seconds / record.period_s, 0.25) for seconds in STEPS_S}, reverse=True):
        while (better := min([best, *_neighbours(best, step, longest)], key=error)) != best:
            best = better
    return best


def _neighbours(timing: Timing, step: float, longest: int) -> Iterator[Timing]:
    """A dead time and a lag can stand in for each other, so they are also traded."""
    whole = math.ceil(step)
    moves: list[dict[str, float]] = [{"spray_lag": step}, {"analyser_lag": step}]
    moves += [{"pumps": whole}, {"inlet": whole}, {"rest": whole}]
    moves += [{"pumps": whole, "spray_lag": -whole}, {"pumps": whole, "analyser_lag": -whole}]
    for move, sign in product(moves, (1, -1)):
        moved: dict[str, Any] = {name: getattr(timing, name) + sign * size for name, size in move.items()}
        yield replace(timing, **{name: min(max(value, 0), longest) for name, value in moved.items()})


def _lagged(values: np.ndarray, scans: float) -> np.ndarray:
    """As `Signal.low_pass`."""
    return first_order_lag(values, -math.expm1(-1 / scans) if scans else 1.0, values[0])
