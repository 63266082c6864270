"""What the adviser would have done in the history, on the identified tower with the drift that it had."""

import math
from dataclasses import dataclass

import numpy as np

from fluesense._scan import Absorber as Adviser
from fluesense._scan import tower_units
from fluesense.model.absorber import Absorber
from fluesense_trainer.identify.absorber import TowerModel

STEP_S = 60
LONGEST_S = 14 * 86400


@dataclass(frozen=True)
class Running:
    kw: float
    starts_a_day: float
    over: float  # the share of the limit's windows


@dataclass(frozen=True)
class Saving:
    """At the history's pH."""

    days: float
    then: Running
    advised: Running
    share: float  # of the pumps' power
    per_year: float  # in the prices' currency, after the cost of the starts


def expected_saving(absorber: Absorber, tower: TowerModel) -> Saving:
    record, fit, blocks = tower.record, tower.fit, tower.blocks
    every, block_scans = max(round(STEP_S / record.period_s), 1), round(blocks.length_s / record.period_s)
    step_s, rows = every * record.period_s, np.arange(0, len(fit.drift) * block_scans, every)
    rows = rows[np.isfinite(record.outlet[rows])][-round(LONGEST_S / step_s) :]
    conditions, ph = record.values[rows] @ fit.weights, np.ascontiguousarray(record.ph[rows])
    drift = np.interp((rows + 0.5) / block_scans - 0.5, np.arange(len(fit.drift)), fit.drift)
    sets = np.arange(1 << len(absorber.pumps))
    by_set = tower_units(fit.terms, sets, np.zeros(len(sets)))[0].tolist()
    besides_pumps = (
        conditions + drift + tower_units(fit.terms, np.ones(len(rows), np.int64), ph)[0] - by_set[1]
    )

    quick = absorber.tower.model_copy(update={"settling_scans": 0})
    adviser = Adviser(
        absorber.model_copy(update={"tower": quick, "ph_range": None}), absorber.tags, step_s, True
    )
    pumps, ran, outlets = int(record.running[rows[0]]), [], []
    for inlet, known, slurry, units in np.column_stack(
        [record.inlet[rows], conditions, ph + record.ph_centre, besides_pumps]
    ).tolist():
        ran.append(pumps)
        outlets.append(fit.offset + inlet * math.exp(-math.exp(units + by_set[pumps])))
        pumps = adviser.rehearse(outlets[-1], inlet, known, slurry, pumps)

    def running(pumps: np.ndarray, outlet: np.ndarray) -> Running:
        flags = blocks.flags(pumps)
        windows = np.array_split(outlet, max(round(len(rows) * step_s / absorber.limit_s), 1))
        return Running(
            float(flags.mean(axis=0) @ [pump.kw for pump in absorber.pumps]),
            float((np.diff(flags, axis=0) > 0).sum() / days),
            float(np.mean([each.mean() > absorber.limit for each in windows if len(each)])),
        )

    days = len(rows) * step_s / 86400
    then, advised = (
        running(record.running[rows], record.outlet[rows]),
        running(np.array(ran), np.array(outlets)),
    )
    per_day = 24 * (then.kw - advised.kw) * absorber.price_kwh
    per_day -= (advised.starts_a_day - then.starts_a_day) * absorber.price_start
    return Saving(days, then, advised, 1 - advised.kw / then.kw, 365 * per_day)
