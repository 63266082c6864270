"""A sensor's optional second blocks: for each reagent, what does not fit into the first."""

import struct
from math import isfinite, nan

from fluesense._scan import ADVICE_STATES, Grade
from fluesense.drivers.block import Order
from fluesense.model.sensor import Sensor
from fluesense.site.sides import SideState

NO_NUMBER = -32768
ACTIVITY_SCALE, SLIP_SCALE = 1000, 100
_UNDOSED = SideState("off_untrained", nan)


class SecondBlocks:
    """SECOND_BLOCK in drivers/block.py has the layout. Other threads may call `registers` at any time."""

    def __init__(self) -> None:
        self.hour_mean = nan  # as of the scan before
        self._scan: tuple[int, int, float, int, list[tuple[tuple[float, ...], SideState]]] = 0, 0, nan, 0, []

    def note(self, sensor: Sensor, states: dict[str, SideState], grade: int) -> None:
        """`grade` is the first block's, which the slip's never exceeds."""
        slips = sensor.slips
        sides = [(tuple(slips.get(name, ())), state) for name, state in states.items()]
        self._scan = (self._scan[0] + 1) % 2**16, sensor.model_id, self.hour_mean, grade, sides

    def registers(self, count: int, order: Order, withdrawn: bool) -> bytes:
        heartbeat, model_id, hour_mean, grade, sides = self._scan
        has_mean, blocks = isfinite(hour_mean) and not withdrawn, []
        for slip, state in [*sides, *[((), _UNDOSED)] * count][:count]:
            quality = Grade.BAD if withdrawn or not slip else grade
            numbers = slip if quality else (0.0, 0.0, 0.0)
            advice = state.advice if grade == Grade.GOOD and not withdrawn else _without_advice(state.advice)
            blocks += [
                *(_float(each, order) for each in numbers),
                struct.pack(">4H", quality, ADVICE_STATES.index(advice), heartbeat, model_id),
                _float(hour_mean if has_mean else 0.0, order),
                struct.pack(
                    ">H2hH",
                    has_mean,
                    _whole(nan if withdrawn else state.activity * ACTIVITY_SCALE),
                    _whole(numbers[0] * SLIP_SCALE if quality else nan),
                    heartbeat,
                ),
            ]
        return b"".join(blocks)


def _without_advice(state: str) -> str:
    return state if state.startswith("off_") else "off_quality"


def _float(number: float, order: Order) -> bytes:
    packed = struct.pack(">f", min(number, 1e38))
    return bytes(packed["ABCD".index(letter)] for letter in order)


def _whole(number: float) -> int:
    return round(number) if abs(number) <= -NO_NUMBER - 1 else NO_NUMBER
