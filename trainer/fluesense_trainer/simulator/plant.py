"""The whole simulated plant: in bulk under its own control, or a period at a time under someone else's."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense_trainer._kernels import Drive
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.absorber import absorber
from fluesense_trainer.simulator.design import PlantDesign
from fluesense_trainer.simulator.design import design as numbered_design
from fluesense_trainer.simulator.follower import Warnings
from fluesense_trainer.simulator.instruments import CALIBRATING, Instruments, Row
from fluesense_trainer.simulator.reactors import Ozone, Scr, Sides, Steps, Unit
from fluesense_trainer.simulator.signals import BLOCK_STEPS, DAY_S, Columns, Signals
from fluesense_trainer.simulator.upsets import Upset, parse_upset

PARTS = ("scr", "ozone", "fgd")
START = np.datetime64("2026-01-01T00:00:00", "ms")
LONGEST_STEP_S = 10.0
SETTLING_S = 3600.0


def row_times(first: int, rows: int, period_s: float) -> np.ndarray:
    return START + (np.arange(first, first + rows) * round(period_s * 1000)).astype("m8[ms]")


class Plant:
    """`design` fixes delays and gains, and `seed` the weather: load, operators' moves, coal and noise.

    The same arguments give the same rows, however they are asked for and whichever other parts run.
    A running plant can be copied with `copy.deepcopy`.
    """

    def __init__(
        self,
        design: int | PlantDesign = 0,
        seed: int = 0,
        period_s: float = 10.0,
        *,
        parts: Sequence[str] = PARTS,
        step_tests: bool = True,
        ageing: bool = False,
        faults: Sequence[str | Upset] = (),
    ) -> None:
        self.design = design if isinstance(design, PlantDesign) else numbered_design(design)
        self.period_s = period_s
        self._steps_per_row = math.ceil(period_s / LONGEST_STEP_S)
        self.step_s = period_s / self._steps_per_row
        upsets = [parse_upset(each) if isinstance(each, str) else each for each in faults]
        settling_rows = math.ceil(SETTLING_S / period_s)

        def signals(stream: int) -> Signals:
            return Signals([seed, stream], self.step_s, self.step_s - (settling_rows + 1) * period_s)

        self.units: dict[str, Unit] = {}
        if "unit" in parts and "scr" in parts:
            raise InputError(
                _("the parts scr and unit are one reactor or two behind the same boiler; choose one")
            )
        if "unit" in parts:
            self.units["unit"] = Sides(self.design, signals(0), step_tests, ageing, upsets)
        elif "scr" in parts or "fgd" in parts:
            self.units["scr"] = Scr(self.design, signals(0), step_tests, ageing, upsets)
        if "ozone" in parts:
            self.units["ozone"] = Ozone(self.design, signals(1), step_tests, ageing, upsets)
        self.lines = {line.reagent: line for unit in self.units.values() for line in unit.lines}
        self.suspects: Sequence[str] = ()  # tags that the PLC has been told to do without
        self._absorber = signals(2) if "fgd" in parts else None
        self._absorbed: Columns = {}
        self._flags = {CALIBRATING: 0.0} if any(each.kind == "flagged-calibration" for each in upsets) else {}
        self._rows = -settling_rows
        self._next_block()
        *__, settled = self._run(settling_rows)
        self._install(upsets, self._columns(slice(settled.stop)), seed)

    @property
    def time_s(self) -> float:
        """Of the next row."""
        return self._rows * self.period_s

    def warned_of(self, reagent: str, warnings: Warnings) -> list[str]:
        """The analysers that a reagent's own control then does without."""
        line = self.lines[reagent]
        outlets = [line.outlet, *["nox_stack"] * bool(line.suffix)]
        return outlets * warnings.feedback + [line.inlet] * warnings.input

    def history(self, days: float) -> Table:
        """The next `days` under the plant's own control."""
        rows = round(days * DAY_S / self.period_s)
        time = row_times(self._rows, rows, self.period_s)
        values = np.empty((rows, len(self.names)), np.float32)
        if self.instruments:
            own = dict.fromkeys(self.lines, math.nan)
            for row in values:
                row[:] = list(self._period(own).values())
            return Table(self.names, values, time)
        done = 0
        for sampled in self._run(rows):
            block = np.array(list(self._columns(sampled).values()), np.float32).T
            values[done : done + len(block)] = block
            done += len(block)
        return Table(self.names, values, time)

    def step(self, scr: float | None = None, **advice: float | None) -> Row:
        """One period. A line follows the advice under its reagent's name (or `scr`), unless it is None."""
        advice.setdefault("nh3", scr)
        demands = {
            name: line.demand(advice.get(name), self.period_s, self.suspects)
            for name, line in self.lines.items()
        }
        return self._period(demands)

    def true_gain(self, history: Table, part: str = "scr") -> float:
        """The steady change of outlet NOx for 1 kg/h of reagent, at the median of these rows."""
        unit = cast(Scr | Ozone, self.units[part])
        names = {
            "scr": ("flue_flow", "gas_temp", "nox_in_true", "activity_true", "nox_out_true"),
            "ozone": ("oz_gas_flow", "oz_gas_temp", "oz_nox_in_true", "oz_absorbed_true", "oz_nox_out_true"),
        }[part]
        drive = np.zeros(len(Drive))
        conditions = [Drive.GAS_FLOW, Drive.GAS_TEMP, Drive.NOX_IN, Drive.ACTIVITY]
        *drive[conditions], outlet = np.median(history.select(names), axis=0)
        doses = drive[Drive.NOX_IN] * np.geomspace(0.5, 3, 90)
        outlets = np.array([unit.reactor().settled(drive, dose) for dose in doses])
        slope = np.interp(-outlet, -outlets, np.gradient(outlets, doses))
        return float(slope * 1000 * unit.line.delivery / (unit.line.kg_per_kg * drive[Drive.GAS_FLOW]))

    def _install(self, upsets: list[Upset], healthy: Columns, seed: int) -> None:
        healthy |= dict.fromkeys(self._flags, np.zeros(0))
        self.names = tuple(healthy)
        holds = {name.replace("purge_", "nox_"): name for name in self.names if "purge_" in name}
        self.instruments = Instruments(healthy, holds, self.step_s, self.period_s, seed)
        for upset in upsets:
            if upset.place in ("instrument", "link"):
                self.instruments.add(upset)
            elif upset.place == "absorber" or (upset.kind == "gas-split" and "nh3_b" not in self.lines):
                raise InputError(
                    _("fault {kind}: this plant has no part that it could happen to", kind=upset.kind)
                )
            elif upset.tag not in ("", *self.lines):
                known = nearest(upset.tag, self.lines)
                raise InputError(
                    _(
                        "fault {kind}:{tag}: the plant has no such reagent; {remedy}",
                        kind=upset.kind,
                        tag=upset.tag,
                        remedy=known,
                    )
                )

    def _next_block(self) -> None:
        for unit in self.units.values():
            unit.next_block()
        if self._absorber:
            self._absorbed = absorber(self._absorber, next(iter(self.units.values())).boiler)
        self._step = 0

    def _run(self, rows: int) -> Iterator[slice]:
        """Runs on with healthy instruments, and gives the steps of each block that end a period."""
        self._rows += rows
        left = rows * self._steps_per_row
        while left:
            if self._step == BLOCK_STEPS:
                self._next_block()
            start, stop = self._step, min(self._step + left, BLOCK_STEPS)
            for unit in self.units.values():
                unit.run(slice(start, stop))
            yield slice(start + (left - 1) % self._steps_per_row, stop, self._steps_per_row)
            self._step, left = stop, left - (stop - start)

    def _period(self, demands: dict[str, float]) -> Row:
        time_s, units = self.time_s, self.units.values()
        for steps_left in reversed(range(self._steps_per_row)):
            if self._step == BLOCK_STEPS:
                self._next_block()
            for unit in units:
                unit.dose(self._step, demands)
            row = trusted = cast(Row, self._columns(self._step)) | self._flags
            distrusted = self.instruments.read(row, time_s - steps_left * self.step_s)
            if distrusted or self.suspects:
                trusted = row | dict.fromkeys([*distrusted, *self.suspects], math.nan)
            for unit in units:
                unit.control(self._step, trusted)
            self._step += 1
        self.instruments.poll(row, time_s)
        self._rows += 1
        return row

    def _columns(self, steps: Steps) -> Columns:
        columns: Columns = {}
        for unit in self.units.values():
            columns |= unit.columns(steps)
        for name, values in self._absorbed.items():
            columns[name] = values[steps]
        return columns
