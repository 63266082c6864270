"""A plant behind one face: its tags by role, its history, its recipe, and the loop closed on it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from benchmarks import cache
from benchmarks.scorecard.runs import HOUR, WARM_UP_H, Recorder, Run
from fluesense import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.design import design
from fluesense_trainer.simulator.drawn import DrawnPlant, draw
from fluesense_trainer.simulator.follower import Warnings
from fluesense_trainer.simulator.instruments import is_truth
from fluesense_trainer.simulator.tuning import with_lines

LIMIT = 50.0
HISTORY_DAYS = (4, 8, 10, 14)
SCORED_H = 72
ROLES = ("inlet", "outlet", "gas_flow", "gas_temp", "demand", "slip")  # the optional keys of [dosing]
BOILER_TAGS = {
    "scr": ("load", "coal", "air", "o2", "sofa", "top_mill"),
    "ozone": ("oz_load", "oz_boiler_o2", "oz_sofa", "oz_top_mill", "oz_alkalinity"),
}


@dataclass(frozen=True)
class Side:
    """One reagent's tags, under the recipe's names for their roles."""

    reagent: str
    inlet: str
    outlet: str | None  # an analyser ahead of the target
    demand: str | None
    slip: str | None
    range: tuple[float, float]
    max_step: float


def purge_flag(analyser: str) -> str:
    return analyser.replace("nox", "purge")


class Rig(ABC):
    name: str
    about: str  # its structure, in a few words
    sources: tuple[str, ...]  # the code that its runs depend on
    days: float  # of its usual history
    target: str
    setpoint: float
    horizon_s: float
    gas_flow: str
    gas_temp: str
    boiler: Sequence[str]
    sides: Sequence[Side]

    @abstractmethod
    def history(self, days: float) -> Table:
        """Ordinary running with no step test. A shorter history is the start of a longer one."""

    @abstractmethod
    def run(
        self,
        adviser: Sensor | None,
        hours: float = WARM_UP_H + SCORED_H,
        faults: Sequence = (),
        weather: int = 0,
    ) -> Run:
        """The PLC follows the advice, and falls back to its own control. No dose changes the weather."""

    @abstractmethod
    def with_setpoint(self, setpoint: float) -> Self: ...

    def own(self, hours: float = WARM_UP_H + SCORED_H, faults: Sequence = (), weather: int = 0) -> Run:
        """The same PLC without Fluesense."""
        name = f"own {self.name} {self.setpoint} {hours} {tuple(faults)} {weather}"
        return cache.cached(
            name, self.sources, lambda: replace(self.run(None, hours, faults, weather), table=None, said=None)
        )

    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.recipe_keys())

    @property
    def analysers(self) -> list[str]:
        return [self.target, *(tag for side in self.sides for tag in (side.inlet, side.outlet) if tag)]

    def recipe_keys(self, without: Collection[str] = (), **dosing: object) -> dict[str, Any]:
        """As an engineer who knows the plant would write them, but for the roles in `without`."""
        roles = [role for role in ROLES if role not in without]

        def given(owner: object) -> dict[str, str]:
            return {role: getattr(owner, role) for role in roles if getattr(owner, role, None)}

        sides = {
            side.reagent: given(side) | {"range": side.range, "max_step": side.max_step}
            for side in self.sides
        }
        if len(sides) == 1:
            ((reagent, keys),) = sides.items()
            reagents = {"input": reagent, **keys}
        else:
            reagents = {
                "inputs": {side.reagent: sides[side.reagent] | {"outlet": side.outlet} for side in self.sides}
            }
        return {
            "target": self.target,
            "inputs": [*self.boiler, self.gas_temp, self.gas_flow, *sides, *self.analysers[1:]],
            "time": "time",
            "period": "10s",
            "horizon": f"{self.horizon_s:g}s",
            "feedback": True,
            "tags": {tag: {"hold_when": purge_flag(tag), "recovery": "60s"} for tag in self.analysers}
            | {reagent: {"effect": "negative", "unit": "kg/h"} for reagent in sides},
            "dosing": {"setpoint": self.setpoint, "limit": LIMIT, **given(self), **reagents, **dosing},
        }


class SimulatedRig(Rig):
    """A plant of our own simulator. Its faults are written as for `fluesense simulate`."""

    sources = cache.PLANTS
    ageing = False

    def __init__(self, name: str, number: int, drawn: DrawnPlant, days: float) -> None:
        self.name, self.number, self.drawn, self.days = name, number, drawn, days
        self.about = drawn.structure
        unit = drawn.plant().units[drawn.part]
        self.lines, stacked = unit.lines, drawn.part == "unit"
        self.target = "nox_stack" if stacked else unit.lines[0].outlet
        self.setpoint, self.gas_flow = unit.line.setpoint, unit.gas_flow
        self.gas_temp = f"{unit.lines[0].prefix}gas_temp"
        self.horizon_s = 180 if stacked else 10 * round(unit.line.outlet.dead_s / 10) + 50
        self.boiler = BOILER_TAGS["ozone" if drawn.part == "ozone" else "scr"]
        self.sides = [
            Side(
                each.reagent,
                each.inlet,
                each.outlet if stacked else None,
                each.tag("demand"),
                each.tag("slip") if each.line.slip else None,
                (each.line.supply.least_flow, each.line.max_flow),
                round(each.line.max_flow / 30),
            )
            for each in unit.lines
        ]

    def history(self, days: float) -> Table:
        table = self.drawn.history(days, self._seed(-1))
        names = tuple(name for name in table.names if not is_truth(name))
        return Table(names, table.select(names), table.time)

    def run(
        self,
        adviser: Sensor | None,
        hours: float = WARM_UP_H + SCORED_H,
        faults: Sequence = (),
        weather: int = 0,
    ) -> Run:
        plant = self.drawn.plant(self._seed(weather), faults, self.ageing)
        if adviser is None:
            return self._run_of(plant.history(hours / 24), None)
        recorder, advices, bits = Recorder(adviser), {}, 0
        for _ in range(round(hours * HOUR)):
            out = recorder.step(plant.step(**advices))
            advices = out.advices
            if out.bits != bits:  # the PLC is told no more than the block's bits
                bits, warnings = out.bits, Warnings.of(out.bits)
                plant.suspects = [tag for name in plant.lines for tag in plant.warned_of(name, warnings)]
        return self._run_of(recorder.table(), recorder.said())

    def with_setpoint(self, setpoint: float) -> "SimulatedRig":
        changed = with_lines(self.drawn.design, lambda line: replace(line, setpoint=setpoint))
        return SimulatedRig(self.name, self.number, replace(self.drawn, design=changed), self.days)

    def with_ageing(self) -> Self:
        """The same plant, whose catalyst ages quickly from now on, and whose coal changes."""
        rig = copy.copy(self)
        rig.name, rig.ageing = f"{self.name}, ageing", True
        return rig

    def _seed(self, weather: int) -> int:
        return 1000 * self.number + weather + 1

    def _run_of(self, table: Table, said: np.recarray | None) -> Run:
        demands = table.select([line.tag("demand") for line in self.lines])
        slips = table.select([line.tag("slip") + "_true" for line in self.lines])
        outlet, healthy = (table[f"{self.target}_{kind}"].astype(float) for kind in ("true", "unpurged"))
        return Run(self.setpoint, outlet, healthy, demands.astype(float), slips, table, said)


def drawn_rig(number: int) -> SimulatedRig:
    drawn = cache.cached(f"drawn {number}", cache.PLANTS, lambda: draw(number))
    days = HISTORY_DAYS[(number + number // 8) % len(HISTORY_DAYS)]  # so that each layout gets each length
    return SimulatedRig(f"drawn{number}", number, drawn, days)


def numbered_rig(part: str, number: int) -> SimulatedRig:
    """A plant of `fluesense simulate --plant`, under its own control as it comes and with no compression."""
    tagged = with_lines(design(number), lambda line: replace(line, supply=replace(line.supply, tagged=True)))
    layout = {"scr": "lone analyser", "unit": "two sides", "ozone": "ozone"}[part]
    drawn = DrawnPlant(layout, "generator" if part == "ozone" else "ammonia", False, tagged, 0)
    rig = SimulatedRig(f"{part}{number}", number, drawn, 7)
    rig.sides = [replace(side, demand=None, max_step=10) for side in rig.sides]
    return rig
