"""An input's effect on the target as a gain, a dead time and two lags, each by operating point.

The fit is by prediction error with a noise model (Ljung, System Identification, on closed loops). Unlike a
static regression it is not misled by a controller, since it rests on what the target did after the input
moved in a way that neither the other inputs nor the target's past explain.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from fluesense_trainer.identify.reagent import moments
from fluesense_trainer.identify.reagent.moments import DELAY_BLOCKS, DOSE, FLOW_LAGS, NOISE_ORDER, Sums
from fluesense_trainer.identify.reagent.record import (
    OPERATING_QUANTILES,
    Record,
    followers,
    meter_noise,
    relevant,
)
from fluesense_trainer.regression.least_squares import solve

LEAST_ROWS_PER_COLUMN = 3
KERNEL_BLOCKS = FLOW_LAGS - NOISE_ORDER


@dataclass(frozen=True)
class Response:
    """Times are in scans, and `share` is the throughput over its median."""

    throughput: str | None
    points: np.ndarray  # the throughput at low, middle and high operating point
    gain: float
    tilt: float  # 0 for a reagent, whose gain is inverse to the throughput; `gain` if that does not change
    covariance: np.ndarray  # of gain and tilt
    dead: float
    slow_lag: float
    quick_lag: float
    quickening: float  # the slow lag is inverse to this power of the share
    proportional: bool  # the target's pace is in proportion to its level
    level: float  # the target's median
    gain_doubt: float  # how far either half of the history puts the gain, as a share
    dead_doubt: float  # and the dead time
    evidence: float  # how much of the target's surprises only this input's own moves explain
    tested: bool  # its moves include steps for which nothing else gives a reason
    noise_share: float  # how much of those moves is only its meter's noise
    causes: list[str]  # the other inputs, without those that merely follow this one
    followers: list[str]

    @property
    def shares(self) -> np.ndarray:
        return self.points / self.points[1]

    @property
    def peak_delay(self) -> float:
        """Of the impulse response."""
        slow, quick = self.slow_lag, min(self.quick_lag, 0.99 * self.slow_lag)
        return self.dead + slow * quick / (slow - quick) * math.log(slow / quick)

    def gain_at(self, share: np.ndarray) -> np.ndarray:
        return (self.gain + self.tilt * (share - 1)) / share

    def deviation_at(self, share: np.ndarray) -> np.ndarray:
        weights = np.array([1 / share, 1 - 1 / share])
        return np.sqrt(np.einsum("ir,ij,jr->r", weights, self.covariance, weights))

    def slow_lag_at(self, share: np.ndarray) -> np.ndarray:
        return self.slow_lag / share**self.quickening


def identify(record: Record, longest: int) -> Response | None:
    """None if there are too few rows. `longest` is the longest dead time to consider, in scans."""
    if _is_short(record):
        return None
    record = record.only(relevant(record, longest))
    restating = followers(record, longest)
    record = record.only([name for name in record.others if name not in restating])
    block = max(round(longest / DELAY_BLOCKS), 1)
    response = _identify(record, restating, block)
    if response and (finer := max(round((response.dead + response.quick_lag) / 4), 1)) <= block / 2:
        return _identify(record, restating, finer) or response
    return response


def _is_short(record: Record) -> bool:
    return bool(np.isfinite(record.target + record.flow).sum() < 10 * FLOW_LAGS)


def _identify(record: Record, restating: list[str], block: int) -> Response | None:
    scans, record = record, record.averaged(block)
    if _is_short(record):
        return None
    level = float(np.nanmedian(record.target))
    earlier = np.append(np.nan, record.target[:-1]) / (level or 1)

    carrier = record.gas_flow
    share = _share(record, carrier)
    forms = (False, True) if np.nanmin(record.target) >= 0 < level else (False,)
    telling = moments.after_tests(record, share)
    trials = {
        form: moments.sums(record, share, share * earlier.clip(0.2, 3) ** form, telling) for form in forms
    }
    if trials[False].rows < LEAST_ROWS_PER_COLUMN * trials[False].products.shape[1]:
        return None
    proportional = min(trials, key=lambda form: moments.unexplained(trials[form].core()))
    best = trials[proportional]
    core = best.core()
    parameters = _fit(core, _starts(core))
    halves = np.array([_fit(each, [parameters]) for each in best.halves()])

    # The meter's noise moves the reading and not the target, which makes the gain look too small.
    noise = best.noise * meter_noise(scans.flow / _share(scans, carrier)) / block
    gain_only = _weights(parameters + np.eye(len(parameters))[3]) - _weights(parameters)
    noise_share = float(gain_only @ noise @ gain_only / (gain_only @ core @ gain_only))
    rate, dead, quickness, gain, tilt, quickening = parameters[:6]
    # How much of the jitter is the flow's own is unknown, so the truth lies between none and all.
    restored = 1 / (1 - min(noise_share, 0.5) / 2)
    with_flow, without_flow = moments.unexplained(core), moments.unexplained(core, DOSE.start)
    return Response(
        throughput=carrier,
        points=np.nanquantile(record.others[carrier], OPERATING_QUANTILES) if carrier else np.ones(3),
        gain=restored * gain / rate,
        tilt=restored * (tilt - gain * quickening / rate) / rate,
        covariance=_covariance(best, parameters) + np.diag([((restored - 1) * gain / rate / 2) ** 2, 0]),
        dead=max((dead - 0.5) * block + 0.5, 0),
        slow_lag=-block / np.log1p(-rate),
        quick_lag=_quick_lag(rate, quickness) * block,
        quickening=float(np.clip(1 + quickening / rate, -1, 3)),
        proportional=proportional,
        level=level or 1.0,
        gain_doubt=float(np.abs(halves[:, 3] / halves[:, 0] * rate / gain - 1).max()),
        dead_doubt=float(np.abs(halves[:, 1] - dead).max()) * block,
        evidence=1 - with_flow / without_flow - 2 * FLOW_LAGS / best.rows,
        tested=bool(telling.any()),
        noise_share=noise_share,
        causes=list(record.others),
        followers=restating,
    )


def _share(record: Record, carrier: str | None) -> np.ndarray:
    values = record.others[carrier] if carrier else np.ones(len(record.flow))
    return np.maximum(values / np.nanmedian(values), 0.1)


def _quick_lag(rate: float, quickness: float) -> float:
    """Always the shorter of the two lags, or the fit would have two equal answers."""
    return quickness / (0.2 - math.log1p(-rate))


def _kernel(dead: float, quick_lag: float) -> np.ndarray:
    """How a dead time and a lag, in blocks, spread one block's dose over the following blocks."""
    since = np.maximum(np.arange(-1, KERNEL_BLOCKS + 1) - dead, 0)
    ramp = since + quick_lag * np.expm1(-since / quick_lag)
    return np.diff(ramp, 2)


def _weights(parameters: np.ndarray) -> np.ndarray:
    """The core columns' weights that give the prediction error."""
    rate, dead, quickness, gain, tilt, quickening = parameters[:6]
    whitening = np.append(1, parameters[6:])
    spread = np.convolve(whitening, _kernel(dead, _quick_lag(rate, quickness)))
    return np.concatenate(
        [whitening, rate * whitening, quickening * whitening, -gain * spread, -tilt * spread]
    )


def _starts(core: np.ndarray) -> list[np.ndarray]:
    """For a slow and a fast target, the best of all dead times."""

    def start(rate: float, dead: float) -> np.ndarray:
        parameters = np.array([rate, dead, 0.3, 0, 0, 0, *np.zeros(NOISE_ORDER)])
        for free in ([3, 4, 5], list(range(6, len(parameters)))) * 2:  # the error is linear in either group
            weights = _weights(parameters)
            slopes = np.array(
                [_weights(moved) - weights for moved in parameters + np.eye(len(parameters))[free]]
            )
            parameters[free] -= solve(slopes @ core @ slopes.T, slopes @ core @ weights)
        return parameters

    return [_best(core, [start(rate, dead) for dead in range(DELAY_BLOCKS)]) for rate in (0.05, 0.4)]


def _best(core: np.ndarray, trials: list[np.ndarray]) -> np.ndarray:
    return min(trials, key=lambda parameters: _weights(parameters) @ core @ _weights(parameters))


def _fit(core: np.ndarray, starts: list[np.ndarray]) -> np.ndarray:
    values, vectors = np.linalg.eigh(core / core[0, 0])
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    low, high = np.full((2, len(starts[0])), [[-np.inf], [np.inf]])
    low[:3], high[:3] = (0.003, 0, 0.01), (0.999, DELAY_BLOCKS, 1)

    def errors(parameters: np.ndarray) -> np.ndarray:
        return root @ _weights(parameters)

    fits = [
        least_squares(errors, first, bounds=(low, high), x_scale="jac", max_nfev=40).x for first in starts
    ]
    return _best(core, fits)


def _covariance(sums: Sums, parameters: np.ndarray) -> np.ndarray:
    """Of gain and tilt, from how much stretches of time disagree, so that no noise model is trusted."""
    projection, weights = sums.projection(), _weights(parameters)
    nudges = 1e-6 * np.eye(len(parameters))
    slopes = projection @ np.array([(_weights(parameters + nudge) - weights) / 1e-6 for nudge in nudges]).T
    scores = sums.products @ (projection @ weights) @ slopes
    shifts = solve(slopes.T @ sums.products.sum(axis=0) @ slopes, (scores - scores.mean(axis=0)).T)
    rate = parameters[0]
    moved = (shifts[3:5] - np.outer(parameters[3:5] / rate, shifts[0])) / rate
    return moved @ moved.T
