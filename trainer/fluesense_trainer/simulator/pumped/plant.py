"""The absorber behind its boiler, a period at a time, under its operators or under advice."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense_trainer._kernels import Lag
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.instruments import CALIBRATING, Instruments, Row
from fluesense_trainer.simulator.plant import row_times
from fluesense_trainer.simulator.pumped.design import HOUR_S, AbsorberDesign, absorber_design
from fluesense_trainer.simulator.pumped.switching import Motor, Operators
from fluesense_trainer.simulator.pumped.tower import Gas, PhControl, Tower
from fluesense_trainer.simulator.pumped.weather import weather
from fluesense_trainer.simulator.signals import BLOCK_STEPS, DAY_S, Signals
from fluesense_trainer.simulator.upsets import Upset, parse_upset

LONGEST_STEP_S = 30.0
SETTLING_S = 4 * HOUR_S
SPRAY_LAG_S, PROBE_LAG_S = 40.0, 90.0
SLURRY_M3_H = 0.009  # for each mg/Nm3 of the usual SO2, at full load
NOMINAL_DENSITY = 1120.0  # at which a pump takes its nominal power
HOLDS = {"so2_in": "purge_in", "so2_out": "purge_out"}


class AbsorberPlant:
    """`design` fixes the hardware and the operators' habits, and `seed` the weather."""

    def __init__(
        self,
        design: int | AbsorberDesign = 0,
        seed: int = 0,
        period_s: float = 30.0,
        *,
        faults: Sequence[str | Upset] = (),
    ) -> None:
        self.design = design = design if isinstance(design, AbsorberDesign) else absorber_design(design)
        self.period_s, self._steps_per_row = period_s, math.ceil(period_s / LONGEST_STEP_S)
        self.step_s = period_s / self._steps_per_row
        self.upsets = [parse_upset(each) if isinstance(each, str) else each for each in faults]
        self.tower, self.ph_control, self.operators = Tower(design), PhControl(), Operators(design, seed)
        self.motors = {
            name: Motor(design.motors, place < len(design.pumps) - 1)
            for place, name in enumerate(design.pumps)
        }
        self.refused = 0  # periods in which advice asked for a switch that the limits forbid
        self._spray, self._probe, self._ph_setpoint = 1.0, self.tower.ph, self.tower.ph
        self._sample_line = Lag(self.step_s, design.outlet.dead_s, design.outlet.lag_s)
        self._reading = design.habits.stop_below  # as the operators see it
        self._held = self._reading
        self._rows = -math.ceil(SETTLING_S / period_s)
        self._signals = Signals([seed, 3], self.step_s, self.time_s - period_s + self.step_s)
        self._step = BLOCK_STEPS
        self.instruments = Instruments({}, HOLDS, self.step_s, period_s, seed)
        self._flags = (
            {CALIBRATING: 0.0} if any(each.kind == "flagged-calibration" for each in self.upsets) else {}
        )
        self._install([self.step() for __ in range(-self._rows)], seed)

    @property
    def time_s(self) -> float:
        """Of the next row."""
        return self._rows * self.period_s

    def history(self, days: float) -> Table:
        """The next `days` under its operators."""
        rows = round(days * DAY_S / self.period_s)
        time = row_times(self._rows, rows, self.period_s)
        values = np.empty((rows, len(self.names)), np.float32)
        for row in values:
            row[:] = list(self.step().values())
        return Table(self.names, values, time)

    def step(self, ph: float | None = None, **pumps: float | None) -> Row:
        """One period. The operators keep the pumps unless one has advice, 1 or 0, and pH unless that has."""
        advised = {name: bool(run) for name, run in pumps.items() if run is not None}
        usual_ph = self.operators.ph_setpoint(self.time_s, self._reading)
        self._ph_setpoint = usual_ph if ph is None else ph
        followed = self._switch(advised or self.operators.switches(self.time_s, self._reading, self.motors))
        self.refused += bool(advised and not followed)
        for steps_left in reversed(range(self._steps_per_row)):
            row = self._advance() | self._flags
            self.instruments.read(row, self.time_s - steps_left * self.step_s)
            load = self.tower.load(row["gas_flow"], row["so2_in"])
            self.ph_control.act(load, self._ph_setpoint - row["ph"], self.step_s)
        self._reading = row["so2_out"]
        self.instruments.poll(row, self.time_s)
        self._rows += 1
        return row

    def settled_outlet(self, changes: Mapping[str, float]) -> float:
        """The true what-if: the outlet in the present gas, with these pumps on or off, or this `ph`."""
        return self.tower.outlet(self._gas, self._settled_spray(changes), changes.get("ph", self.tower.ph))

    def _settled_spray(self, changes: Mapping[str, float]) -> float:
        pumps = self.design.pumps.items()
        return sum(pump.spray for name, pump in pumps if changes.get(name, self.motors[name].running))

    def _switch(self, wanted: Mapping[str, bool]) -> bool:
        """Starts come first. Gives whether the limits allowed every switch."""
        for name in sorted(wanted, key=lambda name: not wanted[name]):
            motor, running = self.motors[name], sum(each.running for each in self.motors.values())
            spared = wanted[name] or running > self.design.motors.least_running
            if motor.running != wanted[name] and spared and motor.may_switch(self.time_s):
                motor.switch(self.time_s)
        return all(self.motors[name].running == run for name, run in wanted.items())

    def _advance(self) -> Row:
        if self._step == BLOCK_STEPS:
            self._next_block()
        now = dict(zip(self._weather_names, self._weather[self._step].tolist(), strict=True))
        self._step += 1
        for name, motor in self.motors.items():
            motor.available = not now[f"trip {name}"]
            if motor.running and not motor.available:
                motor.switch(self.time_s)
        tower, feed = self.tower, self.ph_control.feed
        tower.blinding = max(tower.blinding, now["blinding"])
        self._gas = Gas(*(now[name] for name in Gas._fields))
        self._spray += (self._settled_spray({}) - self._spray) * -math.expm1(-self.step_s / SPRAY_LAG_S)
        outlet = tower.step(self._gas, self._spray, feed, self.step_s)
        self._probe += (tower.ph - self._probe) * -math.expm1(-self.step_s / PROBE_LAG_S)
        unpurged = max(self._sample_line(np.array([outlet])).item() + now["outlet_noise"], 0)
        if not now["purge_out"]:
            self._held = unpurged * (1 - now["outlet_dip"])
        kw = sum(pump.kw for name, pump in self.design.pumps.items() if self.motors[name].running)
        return {
            **{name: now[name] for name in ("load", "gas_flow", "o2", "so2_in", "purge_in", "purge_out")},
            "so2_out": self._held,
            "ph": self._probe + now["ph_error"],
            "ph_setpoint": self._ph_setpoint,
            "slurry_flow": SLURRY_M3_H * self.design.so2 * feed * now["slurry_meter"],
            "density": tower.density + now["density_noise"],
            "pump_power": kw * tower.density / NOMINAL_DENSITY,
            **{name: float(motor.running) for name, motor in self.motors.items()},
            **{f"{name}_available": float(motor.available) for name, motor in self.motors.items()},
            "so2_out_unpurged": unpurged,
            "so2_out_true": outlet,
            "ph_true": tower.ph,
            "blinding_true": tower.blinding,
        }

    def _next_block(self) -> None:
        self._signals.advance()
        columns = weather(self._signals, self.design, self.upsets)
        self._weather_names, self._weather = list(columns), np.column_stack(list(columns.values()))
        self._step = 0

    def _install(self, healthy: list[Row], seed: int) -> None:
        self.names = tuple(healthy[0])
        columns = {name: np.array([row[name] for row in healthy]) for name in self.names}
        self.instruments = Instruments(columns, HOLDS, self.step_s, self.period_s, seed)
        for upset in self.upsets:
            if upset.place in ("instrument", "link"):
                self.instruments.add(upset)
            elif upset.place == "reagent":
                raise InputError(
                    _("fault {kind}: this plant has no part that it could happen to", kind=upset.kind)
                )
            elif upset.kind == "pump-trip" and upset.tag not in self.motors:
                remedy = nearest(upset.tag, self.motors)
                raise InputError(
                    _(
                        "fault pump-trip:{tag}: the plant has no such pump; {remedy}",
                        tag=upset.tag,
                        remedy=remedy,
                    )
                )
