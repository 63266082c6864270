"""Whether history shows an input's gain, and how large it is."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.identify.paths import Dynamics
from fluesense_trainer.identify.reagent.moments import DELAY_BLOCKS
from fluesense_trainer.identify.reagent.record import (
    OPERATING_QUANTILES,
    Record,
    relevant,
    throughput,
)
from fluesense_trainer.identify.reagent.response import Response, identify
from fluesense_trainer.identify.sources import Sources
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import EFFECT_SIGNS
from fluesense_trainer.regression.least_squares import solve
from fluesense_trainer.wording import SIGNS

LEAST_EVIDENCE = 0.06
LEAST_EVIDENCE_UNTESTED = 0.2  # a controller's own nonlinear moves show up to about this, and bias the gain
MOST_NOISE_SHARE = 1 / 3
MOST_UNCERTAINTY = 0.3  # of the gain at the middle operating point
MODEL_ERROR = 0.05  # no plant is two lags and a dead time, which the scatter of a fit does not show
MOST_DISAGREEMENT = 0.5  # of the gain, between the whole history and either half

TOO_FEW = Template(
    "there are too few unbroken rows in which {tag} and the other inputs were all read", key="doubt.too_few"
)
FOLLOWED = Template(
    "{tag} hardly moved except in answer to the other inputs or to {target}", key="doubt.followed"
)
UNCERTAIN = Template("its estimate, {gain:+.3g} ± {margin:.2g}, is too uncertain", key="doubt.uncertain")
WRONG_WAY = Template(
    "it must be {sign}, but from low to high load the data give {gains}", key="doubt.wrong_way"
)
DISAGREES = Template(
    "one half of the history puts it {share:.0%} away from {gain:+.3g}", key="doubt.disagrees"
)
ONE_SIGN = Template("of one sign", key="doubt.one_sign")


@dataclass(frozen=True)
class Gains:
    """At low, middle and high throughput."""

    throughput: str | None
    points: np.ndarray
    gains: np.ndarray
    deviations: np.ndarray

    @property
    def uncertainties(self) -> np.ndarray:
        """Half the width of an interval of about 95%."""
        return 2 * np.hypot(self.deviations, MODEL_ERROR * self.gains)


class Times(NamedTuple):
    """In scans."""

    dead: float
    lag: float
    peak: float  # of the impulse response


@dataclass(frozen=True)
class Effect:
    problem: Problem
    name: str
    outlet: str  # the target, or its own side's analyser
    record: Record
    response: Response | None
    gains: Gains | None
    # These two are a mass balance's, which has no linear `response`.
    balance_times: Times | None = None
    refusal: str | None = None

    @property
    def times(self) -> Times | None:
        if response := self.response:
            return Times(response.dead, response.slow_lag + response.quick_lag, response.peak_delay)
        return self.balance_times

    @property
    def path(self) -> Dynamics | None:
        """To the target, where it is identified."""
        if not self.times or not self.gains or self.doubt or self.outlet != self.problem.recipe.target:
            return None
        return Dynamics(self.times.peak, tuple(self.gains.gains))

    @property
    def doubt(self) -> str | None:
        """Why the gain is not identified."""
        name, response, found = self.name, self.response, self.gains
        if found is None:
            return self.refusal or TOO_FEW(tag=name)
        if self.balance_times:
            return self._wrong_way(found)
        least = LEAST_EVIDENCE if response and response.tested else LEAST_EVIDENCE_UNTESTED
        if response and (response.evidence < least or response.noise_share > MOST_NOISE_SHARE):
            return FOLLOWED(tag=name, target=self.outlet)
        if not found.uncertainties[1] < MOST_UNCERTAINTY * abs(found.gains[1]):
            return UNCERTAIN(gain=found.gains[1], margin=found.uncertainties[1])
        if response and response.gain_doubt > MOST_DISAGREEMENT:
            return DISAGREES(share=response.gain_doubt, gain=found.gains[1])
        return self._wrong_way(found)

    def _wrong_way(self, found: Gains) -> str | None:
        effect = self.problem.recipe.tag(self.name).effect
        if not np.all(found.gains * EFFECT_SIGNS.get(effect or "", np.sign(found.gains[1])) > 0):
            gains = ", ".join(f"{gain:+.3g}" for gain in found.gains)
            return WRONG_WAY(sign=SIGNS[effect] if effect else ONE_SIGN(), gains=gains)
        return None


def find_effect(problem: Problem, name: str, sources: Sources) -> Effect:
    recipe, dosing = problem.recipe, problem.recipe.dosing
    side = dosing.sides.get(name) if dosing else None
    outlet = (side and side.outlet) or recipe.target
    # A set point moves the target only through the flow, so it must not share the credit.
    apart = {name, outlet, dosing and dosing.setpoint}
    if dosing and side:
        apart |= set(dosing.roles) - {side.inlet, dosing.gas_flow}
    names = [each for each in problem.inputs if each not in apart and each not in sources.dropped]
    record = Record.of(problem, name, outlet, names)
    # While its analyser is held, the plant's own feed-forward stands still and then jumps: a step test.
    for each, fill in sources.fills.items():
        if each in record.others:
            record.others[each] = np.where(problem.running, problem.evaluate([fill])[:, 0], np.nan).astype(
                float
            )
    inlet, carrier = (
        each if each in record.others else None for each in (side and side.inlet, sources.carriers.get(name))
    )
    record = replace(record, inlet=inlet, gas_flow=carrier)
    if not problem.max_delay and not side:
        return Effect(problem, name, outlet, record, None, _static_gains(record))
    longest = max(problem.max_delay, DELAY_BLOCKS)
    if (response := identify(record, longest)) is None:
        return Effect(problem, name, outlet, record, None, None)
    return Effect(problem, name, outlet, record, response, _gains(response))


def _gains(response: Response) -> Gains:
    shares = response.shares
    return Gains(
        response.throughput, response.points, response.gain_at(shares), response.deviation_at(shares)
    )


def _static_gains(record: Record) -> Gains | None:
    """By least squares, with a slope that changes with the throughput and White's standard errors."""
    record = record.only(relevant(record, 1))
    carrier = throughput(record)
    operating = record.others[carrier] if carrier else np.zeros(len(record.flow))
    points = np.nanquantile(operating, OPERATING_QUANTILES)
    columns = [values - np.nanmean(values) for values in (record.flow, *record.others.values())]
    tilt = operating - points[1]
    matrix = np.column_stack([columns[0], columns[0] * tilt, tilt**2, *columns[1:], np.ones(len(tilt))])
    rows = np.isfinite(matrix.sum(axis=1) + record.target)
    matrix, target = matrix[rows], record.target[rows]
    if len(target) < 2 * matrix.shape[1]:
        return None
    influence = solve(matrix.T @ matrix, matrix.T)
    weights = influence @ target
    at = np.column_stack([np.ones(3), points - points[1]])
    scatter = at @ (influence[:2] * (target - matrix @ weights))
    # Where another input repeats this one, no scatter shows that their shares are arbitrary.
    inflation = (influence[0] @ influence[0]) * (matrix[:, 0] @ matrix[:, 0])
    deviations = np.linalg.norm(scatter, axis=1) if 0.5 < inflation < 1e4 else np.full(3, np.inf)
    return Gains(carrier, points, at @ weights[:2], deviations)
