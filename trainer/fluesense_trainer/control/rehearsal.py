"""The advice in closed loop, through the history's disturbances, on the plants that it allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fluesense._scan import Rehearsal, rehearse
from fluesense.model.advice import Advice, Control, Terms
from fluesense.model.program import Program
from fluesense_trainer.control.loop import Loop
from fluesense_trainer.identify.reactor.history import joined_up, lagged, near, rate_of
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import LATER_COLUMNS, Signal, compile_program, constant

MOST_ROWS, STRETCHES = 16_000, 8
SETTLING_HORIZONS = 2
# No plant is its model, so these are the least doubts, as shares.
DEAD_DOUBT, GAIN_DOUBT, SUPPLY_DOUBT = 0.15, 0.2, 0.3
UNKNOWN_SUPPLY_DOUBT = 0.6
AT_AN_END = 0.03  # of the usual flow, from an end of its range


@dataclass(frozen=True)
class Outcome:
    """A value for each row of the stage; NaN in those that do not count."""

    errors: np.ndarray  # of the target from the set point
    demands: np.ndarray  # rows x sides
    flows: np.ndarray
    free: np.ndarray  # see `Stage.free`

    @property
    def swings(self) -> float:
        return float(np.sqrt(np.nanmean(self.errors**2)))

    @property
    def free_swings(self) -> float:
        return float(np.sqrt(np.nanmean(self.errors[self.free] ** 2)))


@dataclass(frozen=True)
class Stage:
    """Stretches of the history, spread over it."""

    problem: Problem
    loops: Sequence[Loop]
    advice: Advice  # with no controls yet
    fills: Mapping[str, Signal]

    @cached_property
    def rows(self) -> np.ndarray:
        usable = np.flatnonzero(self.problem.running)
        if len(usable) <= MOST_ROWS:
            return usable
        starts = np.linspace(0, len(usable) - MOST_ROWS // STRETCHES, STRETCHES).astype(int)
        return usable[(starts[:, None] + np.arange(MOST_ROWS // STRETCHES)).ravel()]

    @cached_property
    def restarts(self) -> np.ndarray:
        return np.diff(self.rows, prepend=-np.inf) > self.problem.max_gap + 1

    @cached_property
    def counted(self) -> np.ndarray:
        settling = SETTLING_HORIZONS * max(sum(each.spans) for each in self.loops)
        return ~near(self.restarts, min(settling, len(self.rows) // 4), 0)

    @cached_property
    def free(self) -> np.ndarray:
        """The rows in which better control could have helped: no flow had lately been at an end of its range.
        All rows, if there are hardly any such."""
        held = np.zeros(len(self.problem.table), bool)
        for loop in self.loops:
            roles, (low, high) = loop.model.roles, loop.side.range
            flow = self.problem.readings(roles.demand or roles.flow)
            margin = AT_AN_END * abs(np.nanmedian(flow))
            at_an_end = (flow < low + margin) | (flow > high - margin)
            held |= near(at_an_end, sum(loop.past_spans) + sum(loop.spans) // 2, sum(loop.spans) // 2)
        return ~held[self.rows] | (held[self.rows].mean() > 0.9)

    @cached_property
    def setpoints(self) -> np.ndarray:
        """Those of the history, so that the models stay where they were fitted."""
        wanted, recipe = self.advice.setpoint, self.problem.recipe
        mean = np.nanmean(self.problem.readings(recipe.target)[self.rows[self.free]])
        if isinstance(wanted, str):
            asked = joined_up(self.problem.readings(wanted))[self.rows]
            return asked - asked[self.free].mean() + mean
        return np.full(len(self.rows), mean)

    @cached_property
    def history(self) -> Outcome:
        def readings(names: Sequence[str | None]) -> np.ndarray:
            absent = np.full(len(self.problem.table), np.nan)
            return np.column_stack([self.problem.readings(each) if each else absent for each in names])[
                self.rows
            ]

        roles = [each.model.roles for each in self.loops]
        target = readings([self.problem.recipe.target])[:, 0]
        return self._outcome(
            target, readings([each.demand for each in roles]), readings([each.flow for each in roles])
        )

    @cached_property
    def terms(self) -> list[np.ndarray]:
        later = np.full((len(self.problem.table), LATER_COLUMNS), np.nan)
        later[:, 1] = self.setpoints.mean()
        after = self.problem.after_network(later)
        return [after.evaluate(each.signals, self.fills) for each in self.loops]

    @cached_property
    def controls(self) -> list[Control]:
        return [each.control(_unread) for each in self.loops]

    def run(self, prices: Sequence[float], doubt: int = 0) -> Outcome:
        """On the plant as identified, or with a `doubt` of +1 or -1 on a slower or a quicker one."""
        period_s = self.problem.recipe.period
        assert period_s
        controls = [
            each.model_copy(update={"price": price})
            for each, price in zip(self.controls, prices, strict=True)
        ]
        plants = [self._plant(place, doubt) for place in range(len(self.loops))]
        target = np.column_stack(
            [self.problem.readings(self.problem.recipe.target)[self.rows], self.setpoints]
        )
        found = rehearse(
            self.advice, controls, plants, target.astype(np.float32), self.restarts.astype(np.uint8), period_s
        )
        return self._outcome(*found)

    def _outcome(self, target: np.ndarray, demands: np.ndarray, flows: np.ndarray) -> Outcome:
        counts = np.where(self.counted, 1, np.nan)
        errors = (target - self.setpoints) * counts
        return Outcome(errors, demands * counts[:, None], flows * counts[:, None], self.free)

    def _plant(self, place: int, doubt: int) -> Rehearsal:
        """The slower one has the larger gain too, which is the pair that makes a loop swing."""
        loop, terms = self.loops[place], self.terms[place].copy()
        fit, period_s, known = loop.fit, loop.model.history.step_s, loop.model.roles.demand
        dead_doubt = max(2 * fit.deviations.get("dead_s", 0), DEAD_DOUBT * fit.values["dead_s"], period_s)
        gain_doubt = max(2 * fit.deviations.get("log_gain", 0), GAIN_DOUBT)
        changes = {"log_gain": gain_doubt} if "log_gain" in fit.values else {"log_store_lag_s": -gain_doubt}
        fit = fit.moved(**{name: doubt * each for name, each in (changes | {"dead_s": dead_doubt}).items()})
        lag_s = loop.supply_lag_s * np.exp(doubt * (SUPPLY_DOUBT if known else UNKNOWN_SUPPLY_DOUBT))
        rate, dead = rate_of(lag_s / period_s), round(fit.values["dead_s"] / period_s)
        flow = terms[:, Terms._fields.index("flow")].astype(float)
        # With no tag, or on another supply, the demand is what would have given the flow.
        asked = joined_up(self.problem.readings(known)) if known else flow
        if doubt or not known:
            asked = lagged(asked, rate_of(loop.supply_lag_s / period_s)) if known else asked
            asked = asked + (1 / rate - 1) * np.diff(asked, prepend=asked[0])
        terms[:, Terms._fields.index("demand")] = np.append(asked[1:], asked[-1])
        changed = {"reactor": fit.reactor(period_s), "supply_rate": rate, "past_spans": (dead,) * (dead > 0)}
        return Rehearsal(self.controls[place].model_copy(update=changed), terms[self.rows], period_s)


def _unread(signals: Sequence[Signal]) -> Program:
    """A rehearsal is given its terms."""
    return compile_program([constant(0)] * len(signals), ())
