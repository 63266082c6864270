"""How the flow follows the PLC's demand."""

from collections.abc import Callable

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense_trainer.identify.reactor.history import SideHistory, joined_up, lagged, rate_of
from fluesense_trainer.regression.least_squares import solve

SLOW_S = 600  # slower differences are the meter's offset
NOISE_S, INTEGRAL_S = 20, 200  # between these, a PLC's demand is nearly in proportion to its readings
LONGEST_LAG_S = 1200


def supply_lag_s(flow: np.ndarray, demand: np.ndarray, period_s: float) -> float:
    """The lag that best turns the demand into the flow of the same row."""
    both = np.isfinite(flow + demand)
    flow, demand = joined_up(flow), joined_up(demand)

    def misfit(rate: float) -> float:
        gap = flow - lagged(demand, rate)
        return float(np.abs(gap - lagged(gap, rate_of(SLOW_S / period_s)))[both].sum())

    return _best_lag_s(misfit, period_s)


def supply_lag_without_demand_s(history: SideHistory) -> float:
    """The demand is taken to be any sum of what a PLC reads: its feed-forward, its error and that error's
    integral. The PLC's own filters count as lag, and its leads against it."""
    step_s, gas, error = history.step_s, joined_up(history.gas), joined_up(history.reading)
    error -= np.median(error)
    integral = lagged(error, rate_of(LONGEST_LAG_S / step_s))
    series = [joined_up(history.flow), gas, gas * joined_up(history.inlet), error, gas * error, integral]
    moves = lagged(np.column_stack(series), rate_of(NOISE_S / step_s))
    moves -= lagged(moves, rate_of(INTEGRAL_S / step_s))
    rows = np.isfinite(history.flow)
    flow = moves[rows, 0]

    def misfit(rate: float) -> float:
        causes = lagged(moves[:, 1:], rate)[rows]
        return float(np.sum((flow - causes @ solve(causes.T @ causes, causes.T @ flow)) ** 2))

    return _best_lag_s(misfit, step_s)


def _best_lag_s(misfit: Callable[[float], float], period_s: float) -> float:
    found = scipy.optimize.minimize_scalar(
        lambda log_lag: misfit(rate_of(np.exp(log_lag))),
        bounds=np.log([1 / 5, max(LONGEST_LAG_S / period_s, 1)]),
        options={"xatol": 0.03},
    )
    return float(np.exp(found.x)) * period_s
