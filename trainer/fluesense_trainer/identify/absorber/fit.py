"""Fits a tower's transfer units by maximum likelihood, with physical priors and a model of the drift.

Operators start a pump because the outlet rose, which misleads a plain regression. Here what the inputs miss
is a drift, so that each pump's effect comes from the steps at its switches. A pump that never switched keeps
its prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize

from fluesense._scan import TOWER_TERMS, tower_units
from fluesense_trainer.identify.absorber.drift import Drifts, Wander
from fluesense_trainer.identify.absorber.record import Blocks, Record

# Means and deviations.
POWER_PRIOR, PH_SLOPE_PRIOR, PH_BEND_PRIOR = (0.7, 0.15), (0.2, 0.15), (-0.05, 0.1)
SHARE_BY_KW, SHARE_DEVIATION = 0.7, 0.2  # a higher spray level takes more power, and gives more
OFFSET_DEVIATION = 0.05  # of the limit
USUAL_WANDER, WANDER_DEVIATION = (
    Wander(slow=0.02, fast=0.006, misfit=0.006, noise=0.008),
    0.7,
)  # in logarithms
ROUNDS = 4
LASTING_S = 12 * 3600
HUBER_KNEE = 2.5


@dataclass(frozen=True)
class Fit:
    terms: np.ndarray  # as `Tower.terms`
    covariance: np.ndarray  # of those, given the rest
    weights: np.ndarray  # of the conditions
    offset: float
    wander: Wander
    drift: np.ndarray  # in each block
    chi_squared: dict[str, float]  # by tag: how surely its conditions act
    surprises: np.ndarray  # how far each of the terms lies from its prior, in that one's deviations

    @property
    def power(self) -> float:
        return float(self.terms[1])

    @property
    def shares(self) -> np.ndarray:
        return np.exp(self.terms[TOWER_TERMS:])


def fit_tower(record: Record, blocks: Blocks, rough: bool = False) -> Fit:
    """Gauss-Newton steps. Unless the fit is `rough`, the sizes of drift and noise are found between them."""
    centres, deviations = _priors(record, blocks)
    size, switches = TOWER_TERMS + blocks.pump_count, blocks.switched().sum(axis=1)
    unknowns, drift, weights, wander = centres.copy(), np.zeros(len(switches)), blocks.weights, USUAL_WANDER

    def solved(trial: Wander) -> tuple[Drifts, np.ndarray, np.ndarray, float]:
        """The step, its precision, and twice the negative logarithm of the likelihood."""
        drifts, away = Drifts(trial, blocks.length_s, switches, loadings, weights), centres - unknowns
        moments = drifts.moments(columns)
        precision, pull = moments[:-1, :-1] + np.diag(deviations**-2), moments[:-1, -1] + away / deviations**2
        step = np.linalg.solve(precision, pull)
        cost = moments[-1, -1] - pull @ step + drifts.log_determinant + np.linalg.slogdet(precision)[1]
        return drifts, step, precision, float(cost)

    def cost_of(logs: np.ndarray) -> float:
        return solved(Wander(*USUAL_WANDER * np.exp(logs)))[3] + float(logs @ logs) / WANDER_DEVIATION**2

    for round_ in range(ROUNDS * (1 if rough else 2)):
        # Slopes that followed the quick drift would bias the fit toward a model in which drift explains more.
        lasting = uniform_filter1d(drift, max(round(LASTING_S / blocks.length_s), 1))
        columns, loadings = _linearised(record, blocks, unknowns, lasting)
        if round_ == ROUNDS:
            options = {"initial_simplex": np.eye(5, 4) * 0.7, "xatol": 0.1, "fatol": 0.5, "maxfev": 100}
            wander = Wander(
                *USUAL_WANDER
                * np.exp(minimize(cost_of, np.zeros(4), method="Nelder-Mead", options=options).x)
            )
        drifts, step, precision, __ = solved(wander)
        unknowns += step
        left = columns[:, -1] - columns[:, :-1] @ step
        drift = drifts.smoothed(left[:, None])[:, 0].clip(-1, 1)
        strays = np.abs(left - loadings * drift) * np.sqrt(blocks.weights) / wander.noise
        weights = blocks.weights / np.maximum(strays / HUBER_KNEE, 1)
    covariance, chi_squared = np.linalg.inv(precision), {}
    for name in {each.tag for each in record.conditions}:
        own = size + np.flatnonzero([each.tag == name for each in record.conditions])
        chi_squared[name] = float(
            unknowns[own] @ np.linalg.solve(covariance[np.ix_(own, own)], unknowns[own])
        )
    given = np.linalg.inv(precision[:size, :size])
    return Fit(
        unknowns[:size],
        (given + given.T) / 2,
        unknowns[size:-1],
        float(unknowns[-1]),
        wander,
        drift,
        chi_squared,
        ((unknowns - centres) / deviations)[:size],
    )


def _priors(record: Record, blocks: Blocks) -> np.ndarray:
    """The means and the deviations of the terms, the conditions' weights and the offset."""
    kw, shown = np.array([pump.kw for pump in record.absorber.pumps.values()]), blocks.weights > 0
    shares = (kw / kw.mean()) ** SHARE_BY_KW
    passed = np.clip(blocks.outlet / blocks.inlet, 1e-4, 0.9)
    level = np.log(-np.log(passed)) - POWER_PRIOR[0] * np.log(blocks.flags(blocks.running) @ shares)
    return np.transpose(
        [
            (np.median(level[shown]), 1.0),
            POWER_PRIOR,
            PH_SLOPE_PRIOR,
            PH_BEND_PRIOR,
            *((share, SHARE_DEVIATION) for share in np.log(shares)),
            *(each.prior for each in record.conditions),
            (0.0, OFFSET_DEVIATION * record.absorber.limit),
        ]
    )


def _linearised(
    record: Record, blocks: Blocks, unknowns: np.ndarray, drift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of ln(outlet + cushion): the slopes in the unknowns and the miss with no drift; the slope in drift."""
    size = TOWER_TERMS + blocks.pump_count
    log_units, slopes = tower_units(unknowns[:size], blocks.running, blocks.ph)
    units = np.exp(log_units + blocks.conditions @ unknowns[size:-1] + drift)
    passed = blocks.inlet * np.exp(-units)
    expected = np.maximum(passed + unknowns[-1], -record.cushion / 2) + record.cushion
    loadings = -units * passed / expected
    misses = np.log((np.maximum(blocks.outlet, -record.cushion / 2) + record.cushion) / expected)
    slopes = np.hstack([slopes, blocks.conditions]) * loadings[:, None]
    return np.column_stack([slopes, 1 / expected, misses + loadings * drift]), loadings
