"""The most probable parameters, by the errors with which the filter foretells the analyser (Ljung, System
Identification: prediction-error methods hold in closed loop), and their doubt by Laplace's approximation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense._scan import prediction_errors
from fluesense.model.advice import Reactor
from fluesense_trainer.identify.reactor.forms import Form
from fluesense_trainer.identify.reactor.history import SideHistory, joined_up, lagged, later, near

HORIZONS_S = (30, 60, 120, 200)
EVERY = 8  # steps from one prediction to the next
SETTLING_STEPS = 120  # of the filter, after a break
INDEPENDENT_SHARE = 0.03  # of the errors; neighbours in time and in horizon are much alike
OUTLYING = 3  # deviations, from which an error counts for less and less
DEAD_TIMES = "dead_s", "pipe_dead_s", "inlet_dead_s"
FIRST_DEAD_TIMES_S, FIRST_PIPE_SHARES = (20, 60, 110, 170, 250, 350), (0.1, 0.5)
LONGEST_SHIFT_S = 120  # between the inlet's reading and the outlet's
ROUGH_STEPS = 6000  # suffice to come near
PREDICTIONS_A_PARAMETER = 5
FARTHEST, NUDGE = 4, 0.01  # in a prior's deviations


@dataclass(frozen=True)
class Fit:
    form: Form
    history: SideHistory
    values: Mapping[str, float]
    deviations: Mapping[str, float]

    def reactor(self, step_s: float) -> Reactor:
        return self.form.reactor(self.values, step_s)

    def moved(self, **changes: float) -> Self:
        values = {name: value + changes.get(name, 0) for name, value in self.values.items()}
        return replace(
            self, values={name: max(values[name], each.least) for name, each in self.form.priors.items()}
        )

    def error(self, history: SideHistory | None = None) -> float:
        """The mean size of its errors on this history or another."""
        errors = Predictor(self.form, history or self.history).errors(self.values)
        return float(np.abs(errors).sum() / max(np.count_nonzero(errors), 1))


class Predictor:
    def __init__(self, form: Form, history: SideHistory) -> None:
        self.form, self.step_s, self.broken = form, history.step_s, np.isnan(history.flow)
        self.inlet, self.gas, self.heat, self.flow = map(
            joined_up, (history.inlet, history.gas, history.heat, history.flow)
        )
        shift = round(LONGEST_SHIFT_S / self.step_s)
        self.reading = np.where(near(np.isnan(history.inlet), shift, shift), np.nan, history.reading)
        self.horizons = np.unique(np.ceil(np.array(HORIZONS_S) / self.step_s)).astype(np.intc)

    def errors(self, values: Mapping[str, float]) -> np.ndarray:
        """Predictions x horizons."""
        reactor = self.form.reactor(values, self.step_s).model_copy(update={"activity_noise": 0})
        dead, pipe, inlet = (values[name] / self.step_s for name in DEAD_TIMES)
        fed = np.where(self.broken, np.nan, later(lagged(self.flow, reactor.grid_rate), dead))
        columns = later(self.inlet, dead - pipe - inlet), later(self.gas, dead - pipe), self.heat, fed
        rows = np.stack([*columns, self.reading], axis=1, dtype=np.float32)
        return prediction_errors(reactor.model_dump(), rows, self.horizons, EVERY, SETTLING_STEPS)[0]


def fit(form: Form, history: SideHistory) -> Fit | None:
    """None if there are too few unbroken rows."""
    priors, whole = form.priors, Predictor(form, history)
    free = [name for name, prior in priors.items() if prior.deviation]
    means, deviations, least = np.array([priors[name] for name in free]).T

    def values_at(scores: np.ndarray) -> dict[str, float]:
        """Scores are in the priors' deviations."""
        found = dict(zip(free, (means + scores * deviations).tolist(), strict=True))
        return {name: prior.mean for name, prior in priors.items()} | found

    scores = np.zeros(len(free))
    if whole.errors(values_at(scores)).any(axis=1).sum() < PREDICTIONS_A_PARAMETER * len(priors):
        return None
    rough = Predictor(form, history.sample(ROUGH_STEPS))
    if "dead_s" in free:  # the error has one clear minimum over it, but is flat far from there
        starts = [
            np.select([np.equal(free, name) for name in DEAD_TIMES[:2]], [dead, share * dead], means)
            for dead, share in product(FIRST_DEAD_TIMES_S, FIRST_PIPE_SHARES)
        ]
        starts = [(each - means) / deviations for each in starts]
        scores = min(starts, key=lambda each: np.abs(rough.errors(values_at(each))).sum())
    lowest = np.maximum((least - means) / deviations, -FARTHEST)
    for predictor, iterations in ((rough, 4), (rough, 6), (whole, 4)):  # each from the errors' newest scale
        scores, slopes = _most_probable(
            lambda each, on=predictor: on.errors(values_at(each)), scores, lowest, iterations
        )
    doubts = deviations * np.sqrt(np.linalg.inv(slopes.T @ slopes).diagonal())
    return Fit(form, history, values_at(scores), dict(zip(free, doubts.tolist(), strict=True)))


def _most_probable(
    errors_at: Callable[..., np.ndarray], scores: np.ndarray, lowest: np.ndarray, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The scores, and the residuals' slopes there."""
    first = errors_at(scores)
    scale = np.sqrt((first**2).sum(axis=0) / np.count_nonzero(first, axis=0).clip(1)) + 1e-30

    def residuals(scores: np.ndarray) -> np.ndarray:
        errors = errors_at(scores) / scale
        return np.append(errors * (INDEPENDENT_SHARE**2 / (1 + (errors / OUTLYING) ** 2)) ** 0.25, scores)

    def slopes(scores: np.ndarray) -> np.ndarray:
        here = residuals(scores)
        return np.column_stack(
            [(residuals(scores + NUDGE * way) - here) / NUDGE for way in np.eye(len(scores))]
        )

    found = scipy.optimize.least_squares(
        residuals, scores, slopes, (lowest, FARTHEST), ftol=5e-3, max_nfev=iterations
    )
    return found.x, found.jac
