from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fluesense.drivers.modbus.fields import Field
from fluesense.model import absorber as parts
from fluesense.model.advice import Advice, Control
from fluesense.model.manifest import Manifest, Tag
from fluesense.model.network import Network
from fluesense.model.program import Program
from fluesense.model.slip import Slip
from fluesense.model.validation import Validation

REASONS: tuple[str, ...]
QUALITIES: tuple[str, ...]
FAULT_KINDS: tuple[str, ...]
ADVICE_STATES: tuple[str, ...]
ALARM_DEVIATIONS: float
MAX_INSTRUMENTS: int
MEAN_TICKS: Sequence[float]
SCALES: int
TICK_S: float
MOST_MODEL_ERROR: float
NOISE_BEND: float

FAST_DRIFT_S: float
SLOW_DRIFT_S: float
MOST_STARTS: int
TOWER_TERMS: int
MAX_FLAGS: int
MAX_REAGENTS: int
MAX_SPANS: int
SENTINEL: float
SHORTEST_ROUND: int
RECURS: float
MARGIN: float

class Fault(NamedTuple):
    tag: str
    kind: str

class Grade(IntEnum):
    BAD = 0
    UNCERTAIN = 1
    GOOD = 2

class Bit(IntEnum):
    WARMING_UP = 1
    INPUT_MISSING = 2
    INPUT_INVALID = 4
    ANALYSER_HELD = 8
    OUTSIDE_ENVELOPE = 16
    INPUT_SUBSTITUTED = 32
    BIAS_AT_LIMIT = 64
    INHIBITED = 128
    OVERRUN = 256
    SHADOW = 512
    ADVICE_LIMITED = 1024
    STOPPED = 2048
    RETRAINING_DUE = 4096
    INSTRUMENT_SUSPECT = 8192
    REAGENT_SATURATED = 16384
    FEEDBACK_SUSPECT = 32768

def reason_names(bits: int) -> tuple[str, ...]: ...
def result_type(reagents: int) -> np.dtype[np.void]: ...

class Output:
    value: float
    lower: float
    upper: float
    quality: str
    reasons: tuple[str, ...]
    advice: float | None
    advices: dict[str, float | None]
    flow: float
    flows: dict[str, float]
    fault: Fault | None
    reading: float
    grade: int
    bits: int
    def __init__(
        self,
        value: float = ...,
        lower: float = ...,
        upper: float = ...,
        grade: int = ...,
        bits: int = ...,
        advice: float = ...,
        flow: float = ...,
        reading: float = ...,
        fault: tuple[str, str] | None = ...,
    ) -> None: ...

class Evaluator:
    memory: bytearray
    def __init__(self, program: Program) -> None: ...
    def run(self, rows: np.ndarray, restarts: np.ndarray) -> np.ndarray: ...

class Checks:
    def __init__(self, tags: Sequence[Tag], warm_up_scans: int, max_gap_scans: int) -> None: ...
    def run(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...

class Survey(NamedTuple):
    residuals: np.ndarray
    departures: np.ndarray
    allowed: np.ndarray
    moves: np.ndarray
    swings: np.ndarray
    noise_swings: np.ndarray
    stills: np.ndarray
    scores: np.ndarray

class Scanner:
    def __init__(self, period_s: float, stray: float) -> None: ...
    def survey(self, readings: np.ndarray) -> np.ndarray: ...

class Bank:
    def __init__(self, validation: Validation, names: Sequence[str], period_s: float) -> None: ...
    def survey(
        self, readings: np.ndarray, expected: np.ndarray, running: np.ndarray, every: int
    ) -> Survey: ...

def prediction_errors(
    reactor_fields: Mapping[str, float], history: np.ndarray, horizons: np.ndarray, every: int, settling: int
) -> tuple[np.ndarray, np.ndarray]: ...
def response_at(
    reactor_fields: Mapping[str, float], inlet: float, gas: float, heat: float, outlet: float
) -> tuple[float, float, float]: ...

class Rehearsal:
    def __init__(self, control: Control, history: np.ndarray, period_s: float) -> None: ...

def rehearse(
    advice: Advice,
    controls: Sequence[Control],
    plants: Sequence[Rehearsal],
    target: np.ndarray,
    restarts: np.ndarray,
    period_s: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def tower_units(terms: np.ndarray, running: np.ndarray, ph: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class Timer(NamedTuple):
    running: int
    since_s: float
    unseen_s: float
    run_s: float
    shunned_s: float
    starts_ago_s: Sequence[float]

class PumpState(NamedTuple):
    tag: str
    running: bool | None
    available: bool
    wanted: bool | None
    wait_s: float
    starts_left: int
    run_h: float

class Motors:
    timers: dict[str, Timer]
    def pause(self, seconds: float, at_least: bool = ...) -> None: ...

class Absorber:
    lasting: list[bytearray]
    motors: Motors
    program: Evaluator
    blinded: bool
    pumps: tuple[PumpState, ...]
    def __init__(
        self, absorber: parts.Absorber, tags: Sequence[str], period_s: float, advises: bool
    ) -> None: ...
    def rehearse(self, reading: float, inlet: float, conditions: float, ph: float, running: int) -> int: ...
    def settled(
        self,
        switched: Mapping[str, bool],
        more_inlet: float = ...,
        more_conditions: float = ...,
        ph: float = ...,
    ) -> Output: ...

class SlipFilter:
    estimate: tuple[float, float, float]
    activity: float
    fault: str | None
    def __init__(self, slip: Slip, period_s: float) -> None: ...
    def step(self, modelled: float, reading: float, witnessed: bool = True) -> None: ...
    def trust(self) -> None: ...

def shared_duty(shares: Sequence[Mapping[str, float]], setpoint: float, highest: float) -> list[float]: ...
def duties_in(
    advice: Advice,
    controls: Sequence[Control],
    terms: Sequence[np.ndarray],
    target: np.ndarray,
    restarts: np.ndarray,
    period_s: float,
) -> np.ndarray: ...

class Core:
    absorber: Absorber | None
    derivation: Evaluator
    features: Evaluator
    correction: Evaluator
    known: Sequence[float]
    last_output: Output
    tags: tuple[str, ...]
    memories: list[bytearray]
    inherited: dict[str, list[bytearray]]
    lasting: list[bytearray]
    suspects: tuple[Fault, ...]
    doubts: tuple[Fault, ...]
    bridge_scans: dict[str, int]
    readings: Sequence[float]
    checked_tags: tuple[str, ...]
    reagents: tuple[str, ...]
    drift: float
    warm_up_left: int
    tracked: dict[str, float]
    slips: dict[str, tuple[float, float, float]]
    catalysts: list[bytearray]
    advice_states: dict[str, str]
    following: dict[str, bool]
    working_setpoint: float
    retry_scans: int
    def __init__(self, manifest: Manifest, network: Network) -> None: ...
    def step(self, readings: Mapping[str, float | None]) -> Output: ...
    def bind(self, shared: np.ndarray, places: Sequence[int]) -> None: ...
    def scan(self, readings: Sequence[float] | np.ndarray | None = None) -> Output: ...
    def suspect(self, fault: Fault) -> bool: ...
    def acknowledge(self) -> None: ...
    def skip(self, scans: int) -> None: ...
    def _replay_into(self, readings: np.ndarray, out: np.ndarray) -> None: ...

MAX_SENTINELS: int
ORDERS: dict[str, int]
BLOCK_REGISTERS: int

class Decoder:
    def __init__(self, fields: Sequence[Field], address: int, readings: np.ndarray) -> None: ...
    def decode(self, data: bytes) -> None: ...

class Block:
    heartbeat: int
    held: tuple[float, float, float, float]
    output: Output
    own_output: Output
    def __init__(self, int_scale: float = ..., model_id: int = ..., reagent: int = ...) -> None: ...
    def encode(self, output: Output, model_id: int, demotion: int = ...) -> int: ...
    def registers(self, order: int = ..., withdrawn: int = ...) -> bytes: ...
    def record(self) -> bytes: ...
