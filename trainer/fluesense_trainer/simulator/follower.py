"""The PLC's side of advice: firmware_config/plc/fluesense_follower.st, as the simulated PLC runs it."""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple, Self

from fluesense._scan import Bit, Grade

SILENT_PERIODS = 3
NO_INTEGER = -32768
USUAL_S = 600.0


class Warnings(NamedTuple):
    """The block's `FeedbackSuspect` and `InputSuspect`."""

    feedback: bool
    input: bool

    @classmethod
    def of(cls, reasons: int) -> Self:
        substituted = bool(reasons & Bit.INSTRUMENT_SUSPECT and reasons & Bit.INPUT_SUBSTITUTED)
        return cls(bool(reasons & Bit.FEEDBACK_SUSPECT), substituted)


@dataclass
class Watchdog:
    """Takes the advice from a register block, while the block is good and alive."""

    period_s: float
    order: str = "ABCD"
    int_scale: float = 10.0
    last_beat: int | None = None
    silent_s: float = math.inf
    reasons: int = 0

    @property
    def alive(self) -> bool:
        return self.silent_s <= SILENT_PERIODS * self.period_s

    @property
    def warnings(self) -> Warnings:
        return Warnings.of(self.reasons if self.alive else 0)

    def advice(self, block: bytes, cycle_s: float) -> float | None:
        quality, reasons, beat, sent, usable, copy, beat_again = struct.unpack(">12x3H2x4sH2xhH", block)
        self.silent_s += cycle_s
        if beat != beat_again or not (beat or quality):  # torn, or cleared
            return None
        # What lies in memory at the start may be days old, so the first heartbeat is no change.
        if self.last_beat not in (None, beat):
            self.silent_s = 0.0
        self.last_beat, self.reasons = beat, reasons
        (advice,) = struct.unpack(">f", bytes(sent[self.order.index(byte)] for byte in "ABCD"))
        agrees = copy != NO_INTEGER and abs(advice * self.int_scale - copy) <= 0.51
        return advice if self.alive and quality == Grade.GOOD and usable == 1 and agrees else None


@dataclass
class Follower:
    """Hands over between the PLC's own signal and the advice, without a bump.

    Its authority counts from `base`, which unlike `own` must not track the result.
    """

    authority: float
    ramp_s: float = 60.0
    share: float = 0.0
    trim: float = 0.0
    usual: float = math.nan  # of `base`, while no input is suspect

    def signal(
        self, own: float, base: float, advice: float | None, cycle_s: float, input_suspect: bool = False
    ) -> float:
        if math.isnan(self.usual):
            self.usual = base
        elif not input_suspect:
            self.usual += (base - self.usual) * cycle_s / max(USUAL_S, cycle_s)
        if advice is None:
            self.share = max(self.share - cycle_s / self.ramp_s, 0.0)
        else:
            self.trim = advice - base
            self.share = min(self.share + cycle_s / self.ramp_s, 1.0)
        gap = self.usual - base if input_suspect else 0.0
        self.trim = min(max(self.trim, min(gap, 0) - self.authority), max(gap, 0) + self.authority)
        return max(own + self.share * (base + self.trim - own), min(own, 0.0))
