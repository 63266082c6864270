"""Commissions a drawn plant: sizes its reagent lines, and tunes its own control by a short search."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fluesense_trainer._kernels import Drive, Record
from fluesense_trainer.simulator.design import LineDesign, PlantDesign, Tuning
from fluesense_trainer.simulator.plant import Plant

TRIAL_SEED = 10**9  # weather that no history or scored run has
TRIAL_BLOCKS = 4  # nearly two days
SETTLING_STEPS = 1080
TRAVEL_WEIGHT = 0.1  # a tenth more travel must buy a hundredth less RMS
STRIDES = (1.0, 1.0, 0.5, 0.5)  # one round of the search each
# Left free, a search weakens whichever integral action its own days did not need.
LEAST_GAIN, SLOWEST_S = 0.2, 900.0

Point = dict[str, float]


class Trial:
    """The same days, again and again. No dose changes the disturbances, so they are made once."""

    def __init__(self, design: PlantDesign, part: str) -> None:
        self.unit = Plant(design, TRIAL_SEED, parts=[part], step_tests=False).units[part]
        blocks = []
        for _ in range(TRIAL_BLOCKS):
            self.unit.next_block()
            blocks.append(self.unit.drives.copy())
        self.drives = np.vstack(blocks)

    def records(self, design: PlantDesign) -> np.ndarray:
        unit = type(self.unit)(design, self.unit.signals, False, False, ())
        unit.drives, unit.records = self.drives, np.zeros((*self.drives.shape[:2], len(Record)))
        unit.run(slice(None))
        return unit.records[SETTLING_STEPS:]

    def cost(self, design: PlantDesign) -> float:
        records = self.records(design)
        errors = records[:, -1, Record.OUTLET_TRUE] - self.unit.line.setpoint
        travel = np.abs(np.diff(records[:, :, Record.DEMAND], axis=0)).mean()
        return float(np.sqrt(np.mean(errors**2)) * travel**TRAVEL_WEIGHT)


def with_lines(design: PlantDesign, change: Callable[[LineDesign], LineDesign]) -> PlantDesign:
    sides = tuple(replace(side, line=change(side.line)) for side in design.sides)
    return replace(design, scr=change(design.scr), ozone=change(design.ozone), sides=sides)


def commissioned(design: PlantDesign, part: str, headroom: float, least: float) -> PlantDesign:
    """A line gives up to `headroom` times its highest need, and down to `least` times its lowest."""
    trial = Trial(design, part)
    line, drives = trial.unit.line, trial.drives[SETTLING_STEPS:, 0].T
    supply_s = line.valve_lag_s / (1 + line.supply.flow_gain) + line.supply.after_meter_s
    start = Tuning(
        line.tuning.feed_forward,
        gain=0.4 if line.removal_only else 0.8,
        integral_s=400 + supply_s,
        derivative_s=20 + supply_s / 2,
        lead_s=10 + supply_s / 4,
        inlet_lead_s=70 + supply_s / 2,
        washout_s=60,
        filter_s=20,
        usual_c=float(np.median(drives[Drive.GAS_TEMP])),
    )
    records = trial.records(with_lines(design, lambda line: replace(line, tuning=start)))
    flows = records[:, : len(trial.unit.lines), Record.REAGENT]
    need = line.kg_per_kg * drives[Drive.GAS_FLOW_READ] / 1000
    need *= drives[Drive.NOX_IN_READ] - line.removal_only * line.setpoint
    start = replace(start, feed_forward=float(np.median(flows.mean(axis=1) / need)))
    lean, rich = np.quantile(flows, [0.05, 0.995])

    def sized(line: LineDesign) -> LineDesign:
        supply = replace(line.supply, least_flow=float(round(least * lean)))
        return replace(line, max_flow=10.0 * round(headroom * rich / 10), supply=supply)

    return _tuned(with_lines(design, sized), part, start)


def _tuned(design: PlantDesign, part: str, start: Tuning) -> PlantDesign:
    """A compass search (Kolda, Lewis and Torczon, 2003). Its grid keeps rounding out of the result."""

    def design_at(point: Point) -> PlantDesign:
        factors = {name: getattr(start, name) * 2 ** point[name] for name in names}
        tuning = replace(
            start, **factors, feed_forward=start.feed_forward * (1 + 0.05 * point.get("ratio", 0))
        )
        tuning = replace(
            tuning, gain=max(tuning.gain, LEAST_GAIN), integral_s=min(tuning.integral_s, SLOWEST_S)
        )
        tuning = replace(tuning, per_degree=0.004 * point.get("per_degree", 0))
        integral_s = min(design.stack.integral_s * 2 ** point.get("stack", 0), SLOWEST_S)
        changed = replace(design, stack=replace(design.stack, integral_s=integral_s))
        return with_lines(changed, lambda line: replace(line, tuning=tuning))

    names = ["inlet_lead_s", "gain", "integral_s", "derivative_s", "lead_s"]
    further = {"unit": ["ratio", "stack"], "scr": ["ratio"], "ozone": ["ratio", "per_degree"]}[part]
    trial, best = Trial(design, part), dict.fromkeys([*names, *further], 0.0)
    least = trial.cost(design_at(best))
    for stride in STRIDES:
        for name in list(best):
            for move in (stride, -stride):
                tried = best | {name: best[name] + move}
                if (cost := trial.cost(design_at(tried))) < least:
                    best, least = tried, cost
                    break
    return design_at(best)
