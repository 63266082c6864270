"""Each side's slip, its activity over the months, and when full load will no longer fit both limits."""

from dataclasses import dataclass
from datetime import date
from math import nan

import numpy as np

from fluesense.model.advice import Advice, Reagent
from fluesense.performance.quarters import Quarters

DAY_S = 86400
SETTLING_S = 6 * 3600  # after a new model, while its filter finds the activity
LEAST_DAYS, ALIKE_DAYS = 21, 5  # the errors of so many days in a row count as one
LEAST_ERROR = 0.012  # of a day's activity, as a share
DEVIATIONS = 2.5
LEVEL_DOUBT = 0.02  # of the activity that full load needs
FARTHEST_DAYS = 5 * 365


@dataclass
class SideFacts:
    slip: float  # its mean
    share_over_limit: float | None  # of the quarters of an hour
    activity: dict[str, float]  # by day, against that in the training of the present model
    change: float | None = None  # of the activity over the period, as a share, once the data can tell
    change_range: tuple[float, float] | None = None

    @property
    def falls(self) -> bool:
        return bool(self.change_range and self.change_range[1] < 0)


@dataclass
class CatalystFacts:
    sides: dict[str, SideFacts]
    slip_limit: float | None
    # The first and the last day on which full load may cease to fit; None for beyond FARTHEST_DAYS.
    outgrown: tuple[str | None, str | None] | None


@dataclass(frozen=True)
class Trend:
    """Of the activity's logarithm."""

    days: np.ndarray  # from 1970
    levels: np.ndarray  # of each, joined across models
    slope: float  # in a day
    doubt: float  # of that; infinite while the data cannot tell
    last: float  # on the last day, against the present model's training


def catalyst_of(quarters: Quarters, reagents: list[str], advice: Advice | None) -> CatalystFacts | None:
    """None with no measured slip, since NOx alone cannot tell a weak catalyst from a weak reagent."""
    slips, models = quarters.mean("slip"), np.round(quarters.mean("model")[:, 0])
    activities = np.where(np.isfinite(slips), quarters.mean("activity"), nan)
    limit, sides, trends = advice.slip_limit if advice else None, {}, []
    rated = quarters.mean("rated")
    for name, slip, activity, shifts in zip(reagents, slips.T, activities.T, rated.T, strict=True):
        if len(known := slip[np.isfinite(slip)]):
            trends.append(trend := trend_of(quarters.start_s, activity, models, shifts))
            sides[name] = side_facts(known, limit, trend)
    if not sides:
        return None
    outgrown = None
    if (
        advice
        and len(trends) == len(reagents)
        and np.isfinite(rated[-1]).all()
        and any(s.falls for s in sides.values())
    ):
        outgrown = outgrown_days(advice, trends)
    return CatalystFacts(sides, limit, outgrown)


def trend_of(start_s: np.ndarray, activity: np.ndarray, models: np.ndarray, shifts: np.ndarray) -> Trend:
    """Each model measures from its own training, and `shifts` bring it to the present model's scale.

    There is one slope. A model whose shift is NaN gets a level of its own.
    """
    begins = np.append(True, models[1:] != models[:-1])
    spells = np.cumsum(begins) - 1
    used = (activity > 0) & (start_s >= start_s[begins][spells] + SETTLING_S)
    if not used.any():
        return Trend(np.empty(0), np.empty(0), 0.0, np.inf, nan)
    scales = np.where(np.isnan(shifts), spells, len(spells))
    activity = activity * np.exp(np.nan_to_num(shifts))
    keys, places = np.unique(np.c_[start_s // DAY_S, scales][used], axis=0, return_inverse=True)
    logs, days = _means(places.ravel(), np.log(activity[used])), keys[:, 0] + 0.5
    spell = np.unique(keys[:, 1], return_inverse=True)[1]
    apart, moved = days - _means(spell, days)[spell], logs - _means(spell, logs)[spell]
    spread = float(apart @ apart)
    slope = float(apart @ moved) / spread if spread else 0.0
    error = max(float(np.std(moved - slope * apart)), LEAST_ERROR)
    tells = spread and len(np.unique(days)) >= LEAST_DAYS
    starts = _means(spell, logs - slope * days)
    doubt = DEVIATIONS * error * (ALIKE_DAYS / spread) ** 0.5 if tells else np.inf
    present = starts[spell[-1]]
    return Trend(days, logs - starts[spell] + present, slope, doubt, float(present + slope * days[-1]))


def outgrown_days(advice: Advice, trends: list[Trend]) -> tuple[str | None, str | None] | None:
    """When the least outlet that `slip_limit` allows at full load passes the emission limit."""
    if not (advice.limit and advice.slip_limit) or not all(np.isfinite(each.doubt) for each in trends):
        return None
    ahead, today = np.arange(FARTHEST_DAYS), max(each.days[-1] for each in trends)

    def first_day(way: int) -> str | None:
        outlet = advice.stack.offset if advice.stack else 0.0
        for reagent, trend in zip(advice.reagents, trends, strict=True):
            activity = trend.last + way * LEVEL_DOUBT + (trend.slope + way * trend.doubt) * ahead
            outlet += _least_outlet(reagent, advice.slip_limit or nan, activity)
        over = np.flatnonzero(np.asarray(outlet) > (advice.limit or nan))
        return _day(today + over[0]) if len(over) else None

    return first_day(-1), first_day(1)


def _least_outlet(reagent: Reagent, slip_limit: float, log_activity: np.ndarray) -> np.ndarray:
    """Its part of the target at full load."""
    slip, control = reagent.slip_model, reagent.control
    assert slip and control
    by, full = slip.slopes, slip.full_load
    at_one_unit = slip.level + by.gas * full.gas + by.heat * full.heat + by.inlet * full.inlet
    units = np.exp(log_activity + (np.log(slip_limit) - at_one_unit) / by.units)
    return control.weight * control.reactor.inlet * np.exp(full.inlet - units)


def side_facts(slips: np.ndarray, limit: float | None, trend: Trend) -> SideFacts:
    days = dict(zip(map(_day, trend.days), np.exp(trend.levels).tolist(), strict=True))
    facts = SideFacts(float(slips.mean()), float(np.mean(slips > limit)) if limit else None, days)
    if np.isfinite(trend.doubt):
        slopes = trend.slope + trend.doubt * np.array([0, -1, 1])
        facts.change, low, high = np.expm1(slopes * np.ptp(trend.days)).tolist()
        facts.change_range = low, high
    return facts


def _means(groups: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.bincount(groups, numbers) / np.bincount(groups)


def _day(days: float) -> str:
    return str(date.fromtimestamp(days * DAY_S))
