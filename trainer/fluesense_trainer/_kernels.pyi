from collections.abc import Sequence
from enum import IntEnum

import numpy as np

class Lag:
    def __init__(self, step_s: float, dead_s: float = 0, lag_s: float = 0, per_s: float = ...) -> None: ...
    def settle(self, level: float) -> None: ...
    def __call__(self, values: np.ndarray) -> np.ndarray: ...

class Drive(IntEnum):
    GAS_FLOW = 0
    GAS_TEMP = 1
    NOX_IN = 2
    ACTIVITY = 3
    GAS_FLOW_READ = 4
    NOX_IN_READ = 5
    INLET_HELD = 6
    SETPOINT = 7
    TEST_STEP = 8
    PERMIT = 9
    STICTION = 10
    DELIVERY = 11
    PROBE = 12
    OUTLET_NOISE = 13
    OUTLET_PURGE = 14
    OUTLET_DIP = 15
    PRESSURE = 16
    MOST_SUPPLY = 17
    METER_GAIN = 18
    METER_OFFSET = 19
    UNEVENNESS = 20
    SLIP_GAIN = 21
    SLIP_OFFSET = 22

class Record(IntEnum):
    REAGENT = 0
    OUTLET_TRUE = 1
    SLIP = 2
    OUTLET_UNPURGED = 3
    OUTLET_READ = 4
    REAGENT_READ = 5
    DEMAND = 6
    VALVE = 7
    SLIP_READ = 8

class Reactor:
    def settled(self, drive: np.ndarray, dose: float) -> float: ...

class Catalyst(Reactor):
    def __init__(self, storage: float, reactivity: float) -> None: ...

class OzoneDuct(Reactor):
    def __init__(self, volume_m3: float, mixing_s: float) -> None: ...

class Streaks(Reactor):
    def __init__(self, rich: Reactor, lean: Reactor, probe_place: float) -> None: ...

class DosingLoop:
    own: float
    base: float
    def __init__(self, reactor: Reactor, line: object, tuning: object, step_s: float) -> None: ...
    def run(self, drives: np.ndarray, records: np.ndarray) -> None: ...
    def dose(self, drive: np.ndarray, record: np.ndarray, demand: float) -> None: ...
    def react_to(
        self, drive: np.ndarray, gas_flow: float, inlet: float, outlet: float, flow: float
    ) -> None: ...
    def track(self, flow: float, share: float) -> None: ...

class StackCascade:
    def __init__(self, sides: list[DosingLoop], stack: object, step_s: float) -> None: ...
    def run(self, drives: np.ndarray, records: np.ndarray) -> None: ...
    def mix(self, drive: np.ndarray, record: np.ndarray) -> None: ...
    def react_to(self, drive: np.ndarray, reading: float) -> None: ...

def swinging_door(values: np.ndarray, deviation: float, longest: int) -> np.ndarray: ...
def first_order_lag(values: np.ndarray, rate: float, start: np.ndarray | float) -> np.ndarray: ...
def delayed_samples(
    signals: np.ndarray,
    columns: np.ndarray,
    delays: np.ndarray,
    rows: np.ndarray,
    earlier: np.ndarray | None,
    out: np.ndarray,
) -> None: ...
def choose_forward(
    moments: np.ndarray, allowed: np.ndarray, start: Sequence[int], least_new_share: float, rows: np.ndarray
) -> list[int]: ...
def net_jacobian(
    x: np.ndarray,
    slopes: np.ndarray,
    earlier_x: np.ndarray | None,
    earlier_slopes: np.ndarray | None,
    out: np.ndarray,
) -> None: ...
def lagged_digammas(
    x: np.ndarray,
    x_order: np.ndarray,
    y: np.ndarray,
    y_order: np.ndarray,
    lag: int,
    digamma: np.ndarray,
    part: int,
    parts: int,
) -> tuple[float, int]: ...
def block_digammas(
    block: np.ndarray,
    candidates: np.ndarray,
    y: np.ndarray,
    barred: np.ndarray,
    digamma: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray: ...
def settle_modes(
    rest: np.ndarray,
    modes: np.ndarray,
    centres: np.ndarray,
    alpha: float,
    pinned: bool,
    tolerance: float,
    most_rounds: int,
) -> None: ...
def adam_epoch(
    x: np.ndarray,
    y: np.ndarray,
    batches: np.ndarray,
    sizes: np.ndarray,
    state: np.ndarray,
    steps_done: int,
    rate: float,
) -> None: ...
