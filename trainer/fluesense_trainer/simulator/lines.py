"""One reagent line: its reactor, its two analysers, its meter and the PLC's control of it."""

import copy
import math
from collections.abc import Collection

import numpy as np

from fluesense_trainer._kernels import DosingLoop, Drive, Reactor, Record, Streaks
from fluesense_trainer.simulator.design import Analyser, LineDesign
from fluesense_trainer.simulator.follower import Follower
from fluesense_trainer.simulator.instruments import Row
from fluesense_trainer.simulator.signals import BLOCK_STEPS, Columns, Signals
from fluesense_trainer.simulator.upsets import Upsets, added, factor

RECOVERY_S = 60.0
TEST_EVERY_S = 4 * 3600.0
TEST_S = 900.0
DROPOUT_S = 1800.0  # of a slip analyser, on average
SHUT_READING = -2.9  # what a real export showed for a shut ammonia line

RECORDED = {
    "nox_out{}": Record.OUTLET_READ,
    "nox_out{}_unpurged": Record.OUTLET_UNPURGED,
    "nox_out{}_true": Record.OUTLET_TRUE,
    "reagent{}_true": Record.REAGENT,
    "slip{}_true": Record.SLIP,
}
SUPPLY_TAGS = {"demand{}": Record.DEMAND, "valve{}": Record.VALVE}


def purges(signals: Signals, name: str, analyser: Analyser) -> tuple[np.ndarray, np.ndarray]:
    """The flag, and the share by which purge air still dilutes the sample afterwards."""
    since_s = signals.cycle(name, analyser.purge_every_s) - analyser.purge_s
    dip = 0.6 * (1 - since_s / RECOVERY_S) ** 3 * ((since_s >= 0) & (since_s < RECOVERY_S))
    return (since_s < 0).astype(float), dip


class ReagentLine:
    """Its tags are named as those of a single SCR, between `prefix` and `suffix`."""

    def __init__(
        self,
        reagent: str,
        line: LineDesign,
        reactor: Reactor,
        signals: Signals,
        prefix: str = "",
        suffix: str = "",
    ) -> None:
        self.reagent, self.line, self.signals, self.prefix, self.suffix = (
            reagent,
            line,
            signals,
            prefix,
            suffix,
        )
        if line.mixing:
            reactor = Streaks(reactor, copy.copy(reactor), line.mixing.probe_place)
        self.loop = DosingLoop(reactor, line, line.tuning, signals.step_s)
        self.follower = Follower(line.authority * line.max_flow)
        self.inlet, self.outlet = self.tag("nox_in"), self.tag("nox_out")
        recorded = RECORDED | (SUPPLY_TAGS if line.supply.tagged else {})
        recorded |= {"slip{}": Record.SLIP_READ} if line.slip else {}
        self.recorded = {prefix + name.format(suffix): int(record) for name, record in recorded.items()}

    def tag(self, name: str) -> str:
        return self.prefix + name + self.suffix

    def drive(self, drives: np.ndarray, step_tests: bool, upsets: Upsets) -> Columns:
        """Completes drives that have the gas, the permit and the set point, and gives the analysers' tags."""
        signals, line, nox = self.signals, self.line, drives[Drive.NOX_IN].copy()
        supply, upsets = line.supply, [each for each in upsets if each.tag in ("", self.reagent)]
        unpurged = signals.lag("inlet", nox, line.inlet.lag_s, line.inlet.dead_s)
        unpurged *= signals.factor("inlet_probe", line.inlet.wander, 3600)
        unpurged += signals.noise(line.inlet.noise)
        purge_in, dip = purges(signals, "purge_in", line.inlet)
        drives[Drive.INLET_HELD] = purge_in + dip
        drives[Drive.NOX_IN_READ] = signals.hold("controller_input", unpurged, purge_in + dip == 0)
        drives[Drive.OUTLET_PURGE], drives[Drive.OUTLET_DIP] = purges(signals, "purge_out", line.outlet)
        drives[Drive.OUTLET_NOISE] = signals.noise(line.outlet.noise)
        drives[Drive.DELIVERY] = line.delivery * signals.factor("delivery", supply.strength_wander, 3 * 3600)
        drives[Drive.DELIVERY] *= factor(upsets, "strength", signals.time_s)
        drives[Drive.ACTIVITY] *= factor(upsets, "catalyst", signals.time_s)
        drives[Drive.STICTION] = line.max_flow * (supply.stiction + added(upsets, "sticking", signals.time_s))
        drives[Drive.PRESSURE] = signals.factor("pressure", supply.pressure_wander, 900)
        cap = factor(upsets, "cap", signals.time_s)
        drives[Drive.MOST_SUPPLY] = np.where(cap < 1, cap * line.max_flow, np.inf)
        if line.mixing:
            drives[Drive.UNEVENNESS] = line.mixing.unevenness * signals.factor("mixing", 0.15, 3 * 3600)
        if line.slip:
            seeing = signals.jumps("dust", 0, 1, DROPOUT_S) >= line.slip.dropped_share
            drives[Drive.SLIP_GAIN] = seeing * signals.factor("slip_zone", 0.05, 6 * 3600)
            drives[Drive.SLIP_OFFSET] = seeing * signals.wander("slip_zero", line.slip.wander, 3 * 3600)
            drives[Drive.SLIP_OFFSET] += signals.noise(line.slip.noise) * np.where(seeing, 1, 0.1)
        since_s = signals.cycle("tests", TEST_EVERY_S + 420)
        size = signals.random.uniform(0.03, 0.06, BLOCK_STEPS) * signals.random.choice([-1, 1], BLOCK_STEPS)
        size = signals.hold("test_size", size, since_s < signals.step_s)
        drives[Drive.TEST_STEP] = step_tests * size * (since_s < TEST_S)
        return {
            self.inlet: signals.hold("inlet_output", unpurged * (1 - dip), purge_in == 0),
            self.tag("purge_in"): purge_in,
            self.tag("purge_out"): drives[Drive.OUTLET_PURGE].copy(),
            f"{self.prefix}setpoint": drives[Drive.SETPOINT].copy(),
            f"{self.inlet}_unpurged": unpurged,
            f"{self.inlet}_true": nox,
        }

    def drive_meter(self, drives: np.ndarray) -> None:
        drives[Drive.METER_GAIN] = 1 + self.signals.noise(0.003)
        drives[Drive.METER_OFFSET] = SHUT_READING * (1 - drives[Drive.PERMIT])

    def demand(self, advice: float | None, period_s: float, suspects: Collection[str]) -> float:
        """The flow that the PLC sets for a period, or NaN while it is under its own control."""
        signal = self.follower.signal(self.loop.own, self.loop.base, advice, period_s, self.inlet in suspects)
        if not self.follower.share:
            return math.nan
        self.loop.track(signal, -math.expm1(-period_s / self.line.tracking_s))
        return signal

    def control(self, drive: np.ndarray, row: Row, gas_flow: float) -> None:
        self.loop.react_to(drive, gas_flow, row[self.inlet], row[self.outlet], row[self.reagent])
