"""The PLC's side of advice: firmware_config/plc/fluesense_follower.st, as the simulated PLC runs it."""

import math
import struct
from dataclasses import dataclass
from typing import NamedTuple, Self

from fluesense._scan import Bit, Grade

SILENT_PERIODS = 3
NO_INTEGER = -32768
USUAL_S = 600.0
LAST_STRIDE = 1.02
LEAST_SPAN = 0.01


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


def _up_to(wanted: float, bound: float) -> float:
    return min(max(wanted, 0.0), bound) if bound > 0 else max(min(wanted, 0.0), bound)


@dataclass
class Follower:
    """Hands over between the PLC's own signal and the advice, without a bump.

    Its authority counts from `base`, which unlike `own` must not track the result. The function block
    gives the reason for each step, under the same names; this leaves out what it does about absurd inputs.
    """

    authority: float
    ramp_s: float = 60.0
    lowest: float = 0.0
    highest: float = math.inf
    share: float = 0.0
    limited: bool = False
    _signal: float = math.nan
    _goal: float = math.nan
    _origin: float = math.nan
    _offset: float = 0.0
    _span: float = 0.0
    _base: float = math.nan
    _usual: float = math.nan
    _distrust: float = 0.0
    _following: bool = False
    _followed: tuple[float, float] | None = None  # the advice and the goal, until a break

    def signal(
        self,
        own: float,
        base: float,
        advice: float | None,
        cycle_s: float,
        input_suspect: bool = False,
        torn: bool = False,
    ) -> float:
        """`torn` says that there is no advice only because a living gateway's block was copied piecemeal."""
        if math.isnan(self._signal):
            self._signal = self._goal = self._origin = own
            self._usual = self._base = base
        elif not input_suspect:
            self._usual += (base - self._usual) * cycle_s / max(USUAL_S, cycle_s)
        base_move, self._base = base - self._base, base
        stride = cycle_s / max(self.ramp_s, cycle_s)
        was_following = self._following
        self._following = self.limited = False
        goal, passed, forward = own, 0.0, 0.0
        if advice is not None and self.authority > 0:
            self._following = True
            goal, passed = self._follow(advice, own, base_move, self._usual if input_suspect else base)
        else:
            self._followed = self._followed if torn else None
            if not was_following:
                passed = own - self._goal
                forward = _up_to(passed, base_move)
            if self._distrust > stride / 2 and not input_suspect:
                passed, forward = passed - forward, 0.0
        if self._following != was_following:
            self._origin = self._signal
        self._distrust = 1.0 if self._following and input_suspect else max(self._distrust - stride, 0.0)
        self._transfer(goal, passed, forward)
        self._ramp(stride)
        return self._signal

    def _follow(self, advice: float, own: float, base_move: float, usual: float) -> tuple[float, float]:
        """The goal, and how much of its move passes at once."""
        base, passed = self._base, 0.0
        goal = min(max(advice, min(base, usual) - self.authority), max(base, usual) + self.authority)
        self.limited = goal != advice
        goal = min(max(goal, min(self.lowest, max(own, base))), max(self.highest, min(own, base)))
        if self._followed:
            moves = (advice - self._followed[0], base_move, 0.0)
            passed = min(max(goal - self._followed[1], min(moves)), max(moves))
        self._followed = advice, goal
        return goal, passed

    def _transfer(self, goal: float, passed: float, forward: float) -> None:
        """Puts the rest of the goal's move into the offset."""
        if offset := self._offset + (passed - (goal - self._goal)):
            last = self._signal
            origin = (min if goal > last + forward else max)(self._origin, last) + forward
            self._origin = min(max(origin, min(self.lowest, last)), max(self.highest, last))
            offset = _up_to(offset, self._origin - goal)
        self._goal, self._offset = goal, offset

    def _ramp(self, stride: float) -> None:
        if self._offset:
            least = 0.0 if self._following else LEAST_SPAN * abs(self._goal)
            self._span = max(self._span, abs(self._offset), least)
            is_last = abs(self._offset) <= LAST_STRIDE * self._span * stride
            self._offset -= self._offset if is_last else math.copysign(self._span * stride, self._offset)
        self._signal = self._goal + self._offset
        if self._following:
            self.share = min(self.share + stride, 1.0)
        else:
            self.share = max(self.share - stride, self._offset and abs(self._offset) / self._span)
        if not self._offset:
            self._span, self._origin = 0.0, self._signal
