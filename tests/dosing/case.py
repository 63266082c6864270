"""A simulated reactor in closed loop: under advice, or under a PID that was tuned for it by search."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from fluesense import Sensor
from fluesense_trainer._kernels import DosingLoop, Drive, Record
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.design import LineDesign, PlantDesign, Tuning, design
from fluesense_trainer.simulator.instruments import Row
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.simulator.reactors import Unit
from fluesense_trainer.simulator.signals import BLOCK_STEPS, DAY_S

PERIOD_S = 10.0
SETTLING_ROWS = 360
TRIAL_SEED = 100  # added to the plant's number, which is the seed of its history
SEARCH_STEPS = [0.1, 0.6, 0.6, 0.4, 0.4]

RECIPE = """
target = "{0}nox_out"
inputs = {inputs}
time = "time"
period = "10s"
horizon = "120s"
max_delay = "600s"
feedback = true
tags.{0}nox_out = {{ hold_when = "{0}purge_out", recovery = "60s" }}
tags.{0}nox_in = {{ hold_when = "{0}purge_in", recovery = "60s" }}
tags.{reagent} = {{ effect = "negative", unit = "kg/h" }}
dosing = {{ input = "{reagent}", setpoint = "{0}setpoint", range = [0, 250], max_step = 10 }}
"""
INPUTS = {
    "scr": "load coal air flue_flow o2 sofa top_mill gas_temp furnace_pa nox_in nh3",
    "ozone": "oz_load oz_gas_flow oz_boiler_o2 oz_sofa oz_top_mill oz_gas_temp oz_so2_in oz_alkalinity "
    "oz_nox_in ozone",
}

Adviser = Callable[[Row], float | None]


def tuning_at(point: np.ndarray) -> Tuning:
    ratio, gain, integral_s, derivative, lead = point
    return Tuning(ratio, np.exp(gain), np.exp(integral_s), 100 * abs(derivative), 100 * lead)


def point_of(own: Tuning) -> list[float]:
    """Where a search starts."""
    return [own.feed_forward, np.log(own.gain), np.log(own.integral_s), 0.2, 0.2]


def drives_of(plant: Plant, days: float) -> np.ndarray:
    """A new plant's disturbances, from before it settled. No dose changes them, so they are made once."""
    (unit,) = plant.units.values()
    rows = round((days * DAY_S - unit.signals.time_s[0]) / PERIOD_S) + SETTLING_ROWS
    blocks = [unit.drives.copy()]
    for _ in range(rows // BLOCK_STEPS):
        unit.next_block()
        blocks.append(unit.drives.copy())
    return np.vstack(blocks)[:rows]


@dataclass(frozen=True)
class DosedRun:
    """One value for each period. All are true values, not readings."""

    nox: np.ndarray
    flow: np.ndarray
    slip: np.ndarray
    advised: np.ndarray  # whether the advice was usable
    setpoint: float

    def part(self, start: int, length: int) -> "DosedRun":
        columns = (self.nox, self.flow, self.slip, self.advised)
        return DosedRun(*(values[start : start + length] for values in columns), self.setpoint)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(np.mean((self.nox - self.setpoint) ** 2)))


@dataclass(frozen=True)
class Case:
    part: str
    number: int
    history_days: float = 7
    trial_days: float = 2
    method: str = "auto"

    @property
    def prefix(self) -> str:
        return "oz_" * (self.part == "ozone")

    @property
    def reagent(self) -> str:
        return INPUTS[self.part].split()[-1]

    @property
    def line(self) -> LineDesign:
        return getattr(design(self.number), self.part)

    @property
    def recipe_keys(self) -> dict:
        return tomllib.loads(
            RECIPE.format(self.prefix, inputs=INPUTS[self.part].split(), reagent=self.reagent)
        )

    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.recipe_keys | {"method": self.method})

    @cached_property
    def history(self) -> Table:
        return Plant(self.number, self.number, parts=[self.part]).history(self.history_days)

    @cached_property
    def trained(self) -> Trained:
        return train(self.recipe, self.history)

    def plant(self, **changes: object) -> Plant:
        """Other loads and coal than in the history, and no step tests. `changes` are to its `LineDesign`."""
        changed: PlantDesign = replace(design(self.number), **{self.part: replace(self.line, **changes)})
        return Plant(changed, TRIAL_SEED + self.number, parts=[self.part], step_tests=False)

    def adviser(self) -> Adviser:
        sensor = Sensor.from_bytes(self.trained.content)
        return lambda row: sensor.step(row).advice

    def advised(self, adviser: Adviser | None = None, **changes: object) -> DosedRun:
        """The PLC follows the advice, and falls back to its own control as it was in the history."""
        plant, adviser = self.plant(**changes), adviser or self.adviser()
        advice, rows = None, []
        for _ in range(self._rows):
            row = plant.step(**{self.part: advice})
            advice = adviser(row)
            rows.append((row, advice))
        return self.run_of(rows[SETTLING_ROWS:], plant.units[self.part].line.setpoint)

    def run_of(self, rows: list[tuple[Row, float | None]], setpoint: float) -> DosedRun:
        names = (f"{self.prefix}{name}_true" for name in ("nox_out", "reagent", "slip"))
        nox, flow, slip = (np.array([row[name] for row, _ in rows]) for name in names)
        return DosedRun(nox, flow, slip, np.array([advice is not None for _, advice in rows]), setpoint)

    def controlled(self, tuning: Tuning, setpoint: float) -> DosedRun:
        """The same periods as `advised`, under the plant's own control."""
        unit, drives = self._weather
        drives[:, Drive.SETPOINT] = setpoint
        records = np.empty((len(drives), len(Record)))
        DosingLoop(unit.reactor(), self.line, tuning, PERIOD_S).run(drives, records)
        scored = records[SETTLING_ROWS - self._rows :]
        nox, flow, slip = scored[:, [Record.OUTLET_TRUE, Record.REAGENT, Record.SLIP]].T
        return DosedRun(nox, flow, slip, np.zeros(len(nox), bool), setpoint)

    @cached_property
    def best_tuning(self) -> Tuning:
        return self.tuned(lambda run: run.deviation)

    @property
    def baseline(self) -> DosedRun:
        return self.controlled(self.best_tuning, self.line.setpoint)

    def tuned(self, cost: Callable[[DosedRun], float]) -> Tuning:
        """Searched on the very periods that are scored, which flatters it."""
        point = np.array(point_of(self.line.tuning))
        for size in (1.0, 0.4):  # a restart frees a simplex that has collapsed
            simplex = point + size * np.vstack([np.zeros(5), np.diag(SEARCH_STEPS)])
            point = minimize(
                lambda point: cost(self.controlled(tuning_at(point), self.line.setpoint)),
                point,
                method="Nelder-Mead",
                options={"initial_simplex": simplex, "xatol": 0.05, "fatol": 0.003, "maxfev": 200},
            ).x
        return tuning_at(point)

    @property
    def _rows(self) -> int:
        return SETTLING_ROWS + round(self.trial_days * DAY_S / PERIOD_S)

    @cached_property
    def _weather(self) -> tuple[Unit, np.ndarray]:
        plant = self.plant()
        return plant.units[self.part], drives_of(plant, self.trial_days)[:, 0]
