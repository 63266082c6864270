"""How the flow follows the PLC's demand."""

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense_trainer.identify.reactor.history import joined_up, lagged, rate_of

SLOW_S = 600  # slower differences are the meter's offset
LONGEST_LAG_S = 1200
USUAL_LAG_S = 60


def supply_lag_s(flow: np.ndarray, demand: np.ndarray | None, period_s: float) -> float:
    """The lag that best turns the demand into the flow of the same row."""
    if demand is None:
        return USUAL_LAG_S
    both = np.isfinite(flow + demand)
    flow, demand = joined_up(flow), joined_up(demand)

    def misfit(log_lag_s: float) -> float:
        gap = flow - lagged(demand, rate_of(np.exp(log_lag_s) / period_s))
        return float(np.abs(gap - lagged(gap, rate_of(SLOW_S / period_s)))[both].sum())

    bounds = np.log([period_s / 5, max(LONGEST_LAG_S, period_s)])
    return float(np.exp(scipy.optimize.minimize_scalar(misfit, bounds=bounds, options={"xatol": 0.03}).x))
