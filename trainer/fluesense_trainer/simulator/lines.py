"""One reagent line: its reactor, its two analysers, its meter and the PLC's control of it."""

import math
from collections.abc import Collection

import numpy as np

from fluesense_trainer._kernels import DosingLoop, Drive, Reactor, Record
from fluesense_trainer.simulator.design import Analyser, LineDesign
from fluesense_trainer.simulator.follower import Follower
from fluesense_trainer.simulator.instruments import Row
from fluesense_trainer.simulator.signals import BLOCK_STEPS, Columns, Signals
from fluesense_trainer.simulator.upsets import Upsets, factor, stiction

RECOVERY_S = 60.0
TEST_EVERY_S = 4 * 3600.0
TEST_S = 900.0
AUTHORITY = 0.32  # of the line's full flow, either side of the PLC's feed-forward
TRACKING_S = 900.0  # the plant's own integral term follows the advice, to be ready to take over
SHUT_READING = -2.9  # what a real export showed for a shut ammonia line

RECORDED = {
    "nox_out{}": Record.OUTLET_READ,
    "nox_out{}_unpurged": Record.OUTLET_UNPURGED,
    "nox_out{}_true": Record.OUTLET_TRUE,
    "reagent{}_true": Record.REAGENT,
    "slip{}_true": Record.SLIP,
}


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
        self.loop = DosingLoop(reactor, line, line.tuning, signals.step_s)
        self.follower = Follower(AUTHORITY * line.max_flow)
        self.inlet, self.outlet = self.tag("nox_in"), self.tag("nox_out")
        self.recorded = {prefix + name.format(suffix): int(record) for name, record in RECORDED.items()}

    def tag(self, name: str) -> str:
        return self.prefix + name + self.suffix

    def drive(self, drives: np.ndarray, step_tests: bool, upsets: Upsets) -> Columns:
        """Completes drives that have the gas, the permit and the set point, and gives the analysers' tags."""
        signals, line, nox = self.signals, self.line, drives[Drive.NOX_IN].copy()
        upsets = [each for each in upsets if each.tag in ("", self.reagent)]
        unpurged = signals.lag("inlet", nox, line.inlet.lag_s, line.inlet.dead_s)
        unpurged += signals.noise(line.inlet.noise)
        purge_in, dip = purges(signals, "purge_in", line.inlet)
        drives[Drive.INLET_HELD] = purge_in + dip
        drives[Drive.NOX_IN_READ] = signals.hold("controller_input", unpurged, purge_in + dip == 0)
        drives[Drive.OUTLET_PURGE], drives[Drive.OUTLET_DIP] = purges(signals, "purge_out", line.outlet)
        drives[Drive.OUTLET_NOISE] = signals.noise(line.outlet.noise)
        drives[Drive.DELIVERY] = line.delivery * (1 + signals.wander("delivery", 0.006, 3 * 3600))
        drives[Drive.DELIVERY] *= factor(upsets, "strength", signals.time_s)
        drives[Drive.ACTIVITY] *= factor(upsets, "catalyst", signals.time_s)
        drives[Drive.STICTION] = line.max_flow * stiction(upsets, signals.time_s)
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

    def meter(self, drives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gain and the offset of the reagent's flow meter."""
        return 1 + self.signals.noise(0.003), SHUT_READING * (1 - drives[Drive.PERMIT])

    def demand(self, advice: float | None, period_s: float, suspects: Collection[str]) -> float:
        """The flow that the PLC sets for a period, or NaN while it is under its own control."""
        signal = self.follower.signal(self.loop.own, self.loop.base, advice, period_s, self.inlet in suspects)
        if not self.follower.share:
            return math.nan
        self.loop.track(signal, -math.expm1(-period_s / TRACKING_S))
        return signal

    def control(self, drive: np.ndarray, row: Row, gas_flow: float) -> None:
        self.loop.react_to(drive, gas_flow, row[self.inlet], row[self.outlet])
