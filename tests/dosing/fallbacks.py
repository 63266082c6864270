"""Faults in the middle of a load ramp, and how smoothly the simulated PLC takes the dosing back."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fluesense import Sensor
from fluesense_trainer.simulator.plc import ADVICE_ADDRESSES, Plc
from tests.dosing.case import PERIOD_S, SETTLING_ROWS, Case, DosedRun, Row

RAMP_ROWS = 30
AFTER_ROWS = 120
HANDOVER_ROWS = 20
SPEED = 100
PATIENCE_S = 60.0


@dataclass(frozen=True)
class Fallback:
    """The periods from the last sound one on, with the fault and under the plant's own control throughout."""

    faulty: DosedRun
    own: DosedRun

    @property
    def was_following(self) -> bool:
        return bool(self.faulty.advised[0])

    @property
    def noticed_s(self) -> float:
        """From the last sound period until the PLC has no usable advice."""
        return float(np.flatnonzero(~self.faulty.advised).astype(float).min(initial=math.inf) * PERIOD_S)

    @property
    def largest_step(self) -> float:
        return float(np.abs(np.diff(self.faulty.flow)).max())

    @property
    def worst(self) -> tuple[float, float]:
        return tuple(float(np.abs(run.nox - run.setpoint).max()) for run in (self.faulty, self.own))


def mid_ramp(case: Case) -> int:
    """The scored period in the middle of the run's largest change of load."""
    load = case.plant().history(case.trial_days)[f"{case.prefix}load"][SETTLING_ROWS:-AFTER_ROWS]
    return int(np.argmax(np.abs(load[RAMP_ROWS:] - load[:-RAMP_ROWS]))) + RAMP_ROWS // 2


def _fallback(case: Case, faulty: DosedRun) -> Fallback:
    start = mid_ramp(case) - 1
    return Fallback(faulty, case.controlled(case.line.tuning, faulty.setpoint).part(start, AFTER_ROWS))


def with_readings(case: Case, spoil: Callable[[Row, Row], Row]) -> Fallback:
    """`spoil` gets each row from the fault on, and the last sound one."""
    advise, periods, moment, sound = case.adviser(), count(-SETTLING_ROWS), mid_ramp(case), {}

    def adviser(row: Row) -> float | None:
        if next(periods) >= moment:
            return advise(spoil(row, sound))
        sound.update(row)
        return advise(row)

    return _fallback(case, case.advised(adviser).part(moment - 1, AFTER_ROWS))


def cut_link(case: Case) -> Fallback:
    return with_readings(case, lambda row, sound: {})


def frozen(case: Case, name: str) -> Fallback:
    return with_readings(case, lambda row, sound: row | {name: sound[name]})


def killed_over_modbus(case: Case) -> Fallback:
    """A gateway in its own process. The plant waits for each block, so a busy machine changes nothing."""
    plant, address = case.plant(), ADVICE_ADDRESSES[case.reagent]
    lead_rows = HANDOVER_ROWS + Sensor.from_bytes(case.trained.content).warm_up_left
    for _ in range(SETTLING_ROWS + mid_ramp(case) - lead_rows - 1):
        plant.step()
    with TemporaryDirectory() as folder, Plc(plant) as plc:
        site = Path(folder, "site.toml")
        site.with_name("m.onnx").write_bytes(case.trained.content)
        sensor = f'[sensors.s]\nmodel = "m.onnx"\nwrite = {{ device = "plc", address = {address} }}\n'
        site.write_text(plc.site_sections() + sensor, "utf-8")
        command = [sys.executable, "-m", "fluesense", "run", str(site), "--speed", str(SPEED)]
        gateway = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            for _ in range(lead_rows):
                _await_block(plc, address)
                plc.scan()
            _await_block(plc, address)
        finally:
            gateway.kill()
            gateway.wait()
        rows = [(plc.scan(), plc.advice[case.reagent]) for _ in range(AFTER_ROWS)]
    return _fallback(case, case.run_of(rows, case.line.setpoint))


def _await_block(plc: Plc, address: int) -> None:
    last, deadline = plc.block(address), time.monotonic() + PATIENCE_S
    while plc.block(address) == last:
        if time.monotonic() > deadline:
            raise TimeoutError("the gateway writes no block")
        time.sleep(0.002)
