"""What an absorber's pumps took: beside the habit of its operators in training, and beside the advice."""

from dataclasses import dataclass

import numpy as np

from fluesense.figures.timeline import Timeline
from fluesense.local_time import HOUR_S, QUARTER_S
from fluesense.performance.quarters import Quarters
from fluesense.performance.roles import Roles


@dataclass
class AbsorberFacts:
    """All of the time in which the gateway was scanning."""

    service_factor: float
    advice_share: float
    run_hours: dict[str, float]  # by pump
    pump_kwh: dict[str, float]
    kwh: float
    kwh_saved: float  # outside shadow, against the training history at like SO2 load; NaN if that is not read
    kwh_missed: float  # by pumps that ran against usable advice


def absorber_of(quarters: Quarters, roles: Roles, timeline: Timeline) -> AbsorberFacts:
    powers_kw, pumps = np.array(list(roles.pumps.values())), slice(len(roles.pumps))
    run_hours, shares = quarters.sums["flow"][:, pumps].sum(axis=0) / HOUR_S, timeline.shares()
    load = quarters.mean("inlet")[:, 0] * next(iter(quarters.tags.values()), np.nan)
    loads, usual_kw = np.array(roles.usual_kw).T
    spared_kw = np.interp(load, loads, usual_kw) - quarters.mean("flow")[:, pumps] @ powers_kw
    advising_s = timeline.seconds(timeline.advising, quarters.start_s, quarters.start_s + QUARTER_S)
    # Net in each quarter, so that a swap which is not made counts by the difference of its pumps.
    missed = np.maximum(quarters.sums["surplus"][:, pumps] @ powers_kw, 0)
    return AbsorberFacts(
        service_factor=shares.service_factor,
        advice_share=shares.advice_share,
        run_hours=dict(zip(roles.pumps, run_hours.tolist(), strict=True)),
        pump_kwh=dict(zip(roles.pumps, (run_hours * powers_kw).tolist(), strict=True)),
        kwh=float(run_hours @ powers_kw),
        kwh_saved=float(np.nansum(spared_kw * advising_s)) / HOUR_S
        if np.isfinite(spared_kw).any()
        else np.nan,
        kwh_missed=float(missed.sum()) / HOUR_S,
    )
