"""What is dosed: an SCR reactor, a unit's reactors and stack, or ozone oxidation behind a small plant."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from fluesense_trainer._kernels import Catalyst, Drive, OzoneDuct, Reactor, Record, StackCascade
from fluesense_trainer.simulator.boiler import boiler, metered
from fluesense_trainer.simulator.design import O3_PER_NOX, PlantDesign
from fluesense_trainer.simulator.instruments import Row
from fluesense_trainer.simulator.lines import ReagentLine, purges
from fluesense_trainer.simulator.signals import BLOCK_STEPS, DAY_S, Columns, Signals
from fluesense_trainer.simulator.strand import strand
from fluesense_trainer.simulator.upsets import Upsets, added

ACTIVITY_LIFE_S = 150 * DAY_S  # several times faster than a real catalyst, so that months show it
LEAST_DOSING_C = 280.0  # below it, ammonia would foul the catalyst, and an interlock shuts it off
REAGENT_READ, NOX_IN_READ = int(Record.REAGENT_READ), int(Drive.NOX_IN_READ)

Steps = Any  # a slice, for arrays, or one step's number, for floats


class Unit(ABC):
    """A boiler and its reagent lines. The disturbances come a block at a time, and no dose changes them."""

    gas_flow: str  # its tag
    stacks = 0  # drives and records are kept for each line, and for a stack

    def __init__(
        self, design: PlantDesign, signals: Signals, step_tests: bool, ageing: bool, upsets: Upsets
    ) -> None:
        self.design, self.signals, self.step_tests, self.ageing = design, signals, step_tests, ageing
        self.upsets = upsets
        self.lines = self.make_lines()
        self.line, self.reagent = self.lines[0].line, self.lines[0].reagent
        places = len(self.lines) + self.stacks
        self.drives = np.zeros((BLOCK_STEPS, places, len(Drive)))
        self.drives[..., Drive.PROBE] = 1
        self.records = np.zeros((BLOCK_STEPS, places, len(Record)))

    @abstractmethod
    def make_lines(self) -> list[ReagentLine]: ...

    @abstractmethod
    def disturb(self, true: Columns) -> Columns:
        """Fills the drives from the boiler's true values, and gives the tags that no dose changes."""

    @abstractmethod
    def dosed(self, columns: Columns, steps: Steps) -> None:
        """Adds the tags that follow from the reagent's flow."""

    def next_block(self) -> None:
        self.signals.advance()
        self.boiler = boiler(self.signals, self.line.furnace, self.ageing, self.upsets)
        tags = self.disturb(self.boiler)
        self._names, self._tags = list(tags), np.column_stack(list(tags.values()))
        for place, line in enumerate(self.lines):
            line.drive_meter(self.drives[:, place].T)

    def columns(self, steps: Steps) -> Columns:
        # Python's own floats make a single step several times cheaper than numpy's.
        tags, records = (
            (np.moveaxis(each[steps], 0, -1) for each in (self._tags, self.records))
            if isinstance(steps, slice)
            else (self._tags[steps].tolist(), self.records[steps].tolist())
        )
        columns = dict(zip(self._names, tags, strict=True))
        for place, line in enumerate(self.lines):
            columns[line.reagent] = records[place][REAGENT_READ]
        self.dosed(columns, steps)
        for place, line in enumerate(self.lines):
            for name, record in line.recorded.items():
                columns[name] = records[place][record]
        return columns

    def run(self, steps: slice) -> None:
        """Under its own control, with healthy instruments."""
        self.lines[0].loop.run(self.drives[steps, 0], self.records[steps, 0])

    def dose(self, step: int, demands: Mapping[str, float]) -> None:
        for place, line in enumerate(self.lines):
            line.loop.dose(self.drives[step, place], self.records[step, place], demands[line.reagent])

    def control(self, step: int, row: Row) -> None:
        for place, line in enumerate(self.lines):
            line.control(self.drives[step, place], row, row[self.gas_flow] / len(self.lines))


class Scr(Unit):
    gas_flow = "flue_flow"

    def reactor(self) -> Reactor:
        return Catalyst(self.design.storage, self.design.reactivity)

    def make_lines(self) -> list[ReagentLine]:
        return [ReagentLine("nh3", self.design.scr, self.reactor(), self.signals)]

    def disturb(self, true: Columns) -> Columns:
        true = self._warmed(true)
        tags = metered(self.signals, self.line.furnace, true)
        drives = self._gas(0, true, tags["flue_flow"])
        self._full_open = self.line.max_flow * (1 + self.signals.wander("supply_pressure", 0.004, 3600))
        tags |= self.lines[0].drive(drives, self.step_tests, self.upsets)
        return tags | {"activity_true": drives[Drive.ACTIVITY]}

    def dosed(self, columns: Columns, steps: Steps) -> None:
        flow = columns["nh3"]
        columns["nh3_valve"] = 100 * (abs(flow) * (flow > 0) / self._full_open[steps]) ** 0.8

    def _warmed(self, true: Columns) -> Columns:
        return true | {"gas_temp": true["gas_temp"] + added(self.upsets, "warm", self.signals.time_s)}

    def _gas(self, place: int, true: Columns, gas_flow_read: np.ndarray) -> np.ndarray:
        drives, age_s = self.drives[:, place].T, self.ageing * np.maximum(self.signals.time_s, 0)
        drives[Drive.GAS_FLOW], drives[Drive.GAS_FLOW_READ] = true["flue_flow"], gas_flow_read
        drives[Drive.GAS_TEMP], drives[Drive.NOX_IN] = true["gas_temp"], true["nox"]
        drives[Drive.ACTIVITY] = 0.4 + 0.6 * np.exp(-age_s / ACTIVITY_LIFE_S)
        drives[Drive.PERMIT] = (true["fire"] == 1) & (true["gas_temp"] > LEAST_DOSING_C)
        drives[Drive.SETPOINT] = self.line.setpoint
        return drives


class Sides(Scr):
    """Reactor A, B if there is one, and the stack. Only the whole gas flow is metered."""

    stacks = 1
    STACK = {"nox_stack": Record.OUTLET_READ, "nox_stack_unpurged": Record.OUTLET_UNPURGED}
    STACK |= {"nox_stack_true": Record.OUTLET_TRUE, "reagent_true": Record.REAGENT, "slip_true": Record.SLIP}

    def make_lines(self) -> list[ReagentLine]:
        lines = [
            ReagentLine(
                f"nh3{name}", side.line, Catalyst(side.storage, side.reactivity), signals, suffix=name
            )
            for side, name, signals in zip(
                self.design.sides, ("_a", "_b"), self.signals.spawn(2), strict=False
            )
        ]
        self.cascade = StackCascade([line.loop for line in lines], self.design.stack, self.signals.step_s)
        return lines

    def disturb(self, true: Columns) -> Columns:
        true = self._warmed(true)
        signals, tags = self.signals, metered(self.signals, self.line.furnace, true)
        gas_flow_read = tags["flue_flow"]
        tags["flue_flow"] = len(self.lines) * gas_flow_read
        gas_skew = signals.wander("gas_skew", 0.008, 4 * 3600) + added(
            self.upsets, "gas-split", signals.time_s
        )
        nox_skew = signals.lag("skew", signals.wander("nox_skew", 0.012, 1800), 60)
        for place, (line, side) in enumerate(zip(self.lines, self.design.sides, strict=True)):
            line.signals.advance()
            drives, sign = self._gas(place, true, gas_flow_read), (-1) ** place
            drives[Drive.GAS_FLOW] *= side.gas + sign * gas_skew
            drives[Drive.NOX_IN] *= side.nox + sign * nox_skew
            drives[Drive.PROBE] = side.probe + line.signals.wander("streaks", 0.015, 8 * 3600)
            tags |= line.drive(drives, self.step_tests, self.upsets)
        stack, analyser = self._gas(-1, true, gas_flow_read), self.design.stack.analyser
        stack[Drive.OUTLET_PURGE], stack[Drive.OUTLET_DIP] = purges(signals, "purge_stack", analyser)
        stack[Drive.OUTLET_NOISE] = signals.noise(analyser.noise)
        return tags | {"purge_stack": stack[Drive.OUTLET_PURGE]}

    def dosed(self, columns: Columns, steps: Steps) -> None:
        records = self.records[steps, -1].T
        for name, record in self.STACK.items():
            columns[name] = records[record]

    def run(self, steps: slice) -> None:
        self.cascade.run(self.drives[steps], self.records[steps])

    def dose(self, step: int, demands: Mapping[str, float]) -> None:
        super().dose(step, demands)
        self.cascade.mix(self.drives[step], self.records[step])

    def control(self, step: int, row: Row) -> None:
        super().control(step, row)
        self.cascade.react_to(self.drives[step, -1], row["nox_stack"])


class Ozone(Unit):
    gas_flow = "oz_gas_flow"
    SIZE = 0.3  # of the gas flow of one SCR reactor
    DUCT_M2 = 11.0

    def reactor(self) -> Reactor:
        return OzoneDuct(self.design.duct_m3, self.design.scrubber_lag_s)

    def make_lines(self) -> list[ReagentLine]:
        return [ReagentLine("ozone", self.design.ozone, self.reactor(), self.signals, prefix="oz_")]

    def disturb(self, true: Columns) -> Columns:
        signals, drives = self.signals, self.drives[:, 0].T
        site = self.design.ozone_site
        if site.strand:
            true = true | strand(signals, self.line.furnace, self.upsets)
        read = metered(signals, self.line.furnace, true)
        gas_flow, gas_flow_read = self.SIZE * true["flue_flow"], self.SIZE * read["flue_flow"]
        gas_temp = 0.35 * true["gas_temp"] - 17 + signals.wander("cooler", 2.5, 7200)
        gas_temp += site.warmer_c + added(self.upsets, "warm", signals.time_s)
        so2 = 900 * np.exp(signals.wander("sulphur", 0.15, 12 * 3600))
        alkalinity = 0.16 - 0.06 * signals.cycle("lye_batch", 5.3 * 3600) / (5.3 * 3600)
        alkalinity = signals.lag("sump", alkalinity, 600) + signals.wander("lye", 0.01, 3 * 3600)
        absorbent_temp = 38 + 0.5 * true["ambient"] + 0.2 * (gas_temp - 105)
        # Sulphite from the absorbed SO2 is what takes NO2 into the liquid.
        transfer_units = 0.62 * (alkalinity / 0.13) ** 0.3 * (so2 / 900) ** 0.2 * (gas_flow / 240) ** -0.3
        absorbed = -np.expm1(-site.scrubbing * transfer_units * np.exp((45 - absorbent_temp) / 80))
        drives[Drive.GAS_FLOW], drives[Drive.GAS_TEMP], drives[Drive.ACTIVITY] = gas_flow, gas_temp, absorbed
        drives[Drive.GAS_FLOW_READ], drives[Drive.NOX_IN] = gas_flow_read, true["nox"]
        drives[Drive.PERMIT] = true["fire"] == 1

        setpoint = self.line.setpoint + self.step_tests * np.round(signals.jumps("target", -6, 6, 5 * 3600))
        drives[Drive.SETPOINT] = setpoint
        analysers = self.lines[0].drive(drives, self.step_tests, self.upsets)
        actual_m3_s = gas_flow_read / 3.6 * (gas_temp + 273.15) / 273.15
        tags = {
            "load": self.SIZE * read["load"] / 2,
            "boiler_o2": read["o2"],
            "sofa": read["sofa"],
            "top_mill": read["top_mill"],
            "gas_flow": gas_flow_read,
            "gas_velocity": actual_m3_s / self.DUCT_M2,
            "residence": self.design.duct_m3 / actual_m3_s,
            "gas_temp": gas_temp + signals.noise(0.1),
            "o2_in": read["o2_scr"] + 1.5,
            "o2_duct": true["o2_scr"] + 1.5 + signals.noise(0.04),
            "so2_in": so2 + signals.noise(4),
            "absorbent_temp": absorbent_temp + signals.noise(0.1),
            "alkalinity": alkalinity + signals.noise(0.001),
            "removal_wanted": 100 * (1 - setpoint / np.maximum(drives[Drive.NOX_IN_READ], setpoint)),
            "absorbed_true": absorbed,
        }
        return analysers | {f"oz_{name}": values for name, values in tags.items()}

    def dosed(self, columns: Columns, steps: Steps) -> None:
        mg_per_nm3 = 1000 * columns["ozone"] * (columns["ozone"] > 0) / columns["oz_gas_flow"]
        # The generator's gas is nine parts oxygen to one of ozone, by mass.
        columns["oz_o2_duct"] = columns["oz_o2_duct"] + 9 * mg_per_nm3 / 14_290
        columns["oz_o3_nox_ratio"] = mg_per_nm3 / O3_PER_NOX / self.drives[steps, 0, NOX_IN_READ]
        columns["oz_o3_so2_ratio"] = mg_per_nm3 * 64 / 48 / columns["oz_so2_in"]
