"""Features as expressions over tags, and their translation into a program for the scan core."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fluesense.model.advice import MAX_REAGENTS
from fluesense.model.program import Op, Program, Step

SETTLING_TIME_CONSTANTS = 3
FAR = 1e6
LATER_COLUMNS = 2 + MAX_REAGENTS  # after the network's outputs: `VALUE`, `SETPOINT` and `advised`


@dataclass(frozen=True, eq=False)
class Signal:
    """A value for each scan. Times are in scans. NaN passes through, unless a method says otherwise."""

    op: Op | Literal["delay", "tag"]
    terms: tuple["Signal", ...] = ()
    numbers: tuple[float, ...] = ()
    name: str = ""

    def delayed(self, scans: int) -> "Signal":
        return Signal("delay", (self,), (int(scans),)) if scans else self

    def low_pass(self, time_constant: float) -> "Signal":
        """A first-order filter, which keeps still while this is NaN."""
        return Signal("lag", (self,), (-math.expm1(-1 / time_constant) if time_constant else 1.0,))

    def filtered(self, time_constant: float) -> "Signal":
        """The same for a model's basis. It starts as a running mean, which soon forgets one reading."""
        return replace(self.low_pass(time_constant), op="filter")

    def held(self) -> "Signal":
        """A zero-order hold: the last value that was not NaN."""
        return self.low_pass(0)

    def otherwise(self, fallback: "Signal") -> "Signal":
        return Signal("first", (self, fallback))

    def where(self, gate: "Signal") -> "Signal":
        """NaN while the gate is 0."""
        return self * (gate / gate)

    def change(self) -> "Signal":
        """Since the scan before; 0 where either is NaN."""
        return (self - self.delayed(1)).otherwise(constant(0))

    def age(self) -> "Signal":
        return Signal("age", (self,))

    def through(self, xs: Iterable[float], ys: Iterable[float]) -> "Signal":
        """A broken line, flat beyond its ends."""
        return Signal("curve", (self,), tuple(map(float, (*xs, *ys))))

    def along(self, xs: Sequence[float] | np.ndarray, ys: Sequence[float] | np.ndarray) -> "Signal":
        """A broken line, straight beyond its ends."""
        return self.through(straight_on(xs), straight_on(ys))

    def clipped(self, low: float, high: float) -> "Signal":
        return self.through((low, high), (low, high))

    def within(self, low: float, high: float) -> "Signal":
        """NaN outside these bounds."""
        return Signal("within", (self,), (float(low), float(high)))

    def log(self) -> "Signal":
        return Signal("log", (self,))

    def exp(self) -> "Signal":
        return Signal("exp", (self,))

    def __abs__(self) -> "Signal":
        return Signal("max", (self, self * -1))

    def __add__(self, other: "Signal | float") -> "Signal":
        return weighted([self, other], [1, 1]) if isinstance(other, Signal) else weighted([self], [1], other)

    def __sub__(self, other: "Signal | float") -> "Signal":
        return weighted([self, other], [1, -1]) if isinstance(other, Signal) else self + -other

    def __mul__(self, other: "Signal | float") -> "Signal":
        return Signal("product", (self, other)) if isinstance(other, Signal) else weighted([self], [other])

    def __truediv__(self, other: "Signal") -> "Signal":
        return Signal("ratio", (self, other))


def straight_on(knots: Sequence[float] | np.ndarray) -> tuple[float, ...]:
    """The knots of a broken line, with its first and last piece drawn out."""
    return (knots[0] - FAR * (knots[1] - knots[0]), *knots, knots[-1] + FAR * (knots[-1] - knots[-2]))


def tag(name: str) -> Signal:
    """A tag with its gaps filled: by its last real reading, unless the model has an estimate for it."""
    return Signal("tag", name=name)


def real(name: str) -> Signal:
    """A tag's reading where that is real, and NaN while it is held or failed."""
    return Signal("input", name=name)


def estimate(column: int = 0) -> Signal:
    """An output of the network. Only what comes after the network can use it."""
    return Signal("input", numbers=(column,))


def measured(name: str) -> Signal:
    """As `real`, but also while the instrument is suspect. Only the advice and the validation can use it."""
    return Signal("input", numbers=(1,), name=name)


def advised(reagent: int) -> Signal:
    """The advice of the scan before."""
    return estimate(reagent - MAX_REAGENTS)


VALUE = estimate(-LATER_COLUMNS)  # as published
SETPOINT = estimate(1 - LATER_COLUMNS)  # the working one


def weighted(signals: Iterable[Signal], weights: Iterable[float], offset: float = 0.0) -> Signal:
    return Signal("sum", tuple(signals), (*map(float, weights), float(offset)))


def constant(number: float) -> Signal:
    return weighted([], [], number)


NOTHING = constant(0) / constant(0)


def started(scans: int) -> Signal:
    """0 for that many scans after a start, and then 1. No slow filter may learn the start's misses."""
    return NOTHING.age().through((scans, scans + 1), (0, 1))


def fir(signal: Signal, taps: Sequence[float]) -> Signal:
    """The sum of `taps[k]` times the signal k scans ago."""
    return weighted([signal.delayed(k) for k in range(len(taps))], taps)


def _in_order(signals: Iterable[Signal]) -> Iterator[Signal]:
    """Each signal once, after its terms."""
    seen: set[Signal] = set()

    def visit(signal: Signal) -> Iterator[Signal]:
        if signal not in seen:
            seen.add(signal)
            for term in signal.terms:
                yield from visit(term)
            yield signal

    for signal in signals:
        yield from visit(signal)


def tags_of(signals: Iterable[Signal]) -> set[str]:
    return {signal.name for signal in _in_order(signals) if signal.name}


def rises_with(signal: Signal) -> str | None:
    """The one tag of which the signal is a delayed, filtered or bent copy."""
    while signal.op in ("delay", "lag", "filter", "curve"):
        signal = signal.terms[0]
    return signal.name or None


def reach(signals: Iterable[Signal]) -> int:
    """How many scans pass until the signals have forgotten how they started."""
    scans: dict[Signal, float] = {}
    for signal in _in_order(signals):
        own = signal.numbers[0] if signal.op == "delay" else 0
        if signal.op in ("lag", "filter") and signal.numbers[0] < 1:
            own = -SETTLING_TIME_CONSTANTS / math.log1p(-signal.numbers[0])
        scans[signal] = own + max((scans[term] for term in signal.terms), default=0)
    return math.ceil(max(scans.values(), default=0))


def compile_program(
    outputs: Sequence[Signal],
    names: Sequence[str],
    estimates: int = 0,
    fills: Mapping[str, Signal] = {},
    measures: bool = False,
    instead: Mapping[Signal, Signal] = {},
) -> Program:
    """The program's input is the tags `names`, then `estimates` outputs of the network, and with
    `measures` the tags again.

    `fills` gives the signal that stands for `tag(name)`, and `instead` for any other. Equal expressions are
    computed once.
    """
    steps: dict[tuple, int] = {}
    places: dict[Signal, tuple[int, int]] = {}

    def add(op: str, terms: Sequence[tuple[int, int]], numbers: tuple[float, ...]) -> tuple[int, int]:
        return steps.setdefault((op, tuple(terms), numbers), len(steps)), 0

    def place(signal: Signal) -> tuple[int, int]:
        """The step that holds the signal, and the delay at which to read it."""
        if signal not in places:
            if signal in instead:
                places[signal] = place(instead[signal])
            elif signal.op == "tag":
                places[signal] = place(fills.get(signal.name) or real(signal.name).held())
            elif signal.op == "delay":
                step, delay = place(signal.terms[0])
                places[signal] = step, delay + int(signal.numbers[0])
            elif signal.op == "input":
                if signal.name:
                    column = names.index(signal.name) + (len(names) + estimates) * (
                        measures and bool(signal.numbers)
                    )
                else:
                    column = len(names) + int(signal.numbers[0]) % estimates
                places[signal] = add("input", (), (column,))
            else:
                places[signal] = add(signal.op, [place(term) for term in signal.terms], signal.numbers)
        return places[signal]

    taps = [place(signal) for signal in outputs]
    output_steps = tuple(add("sum", [tap], (1.0, 0.0))[0] if tap[1] else tap[0] for tap in taps)
    return Program(
        width=len(names) * (1 + measures) + estimates,
        steps=tuple(
            Step(
                op=op, sources=tuple(t[0] for t in terms), delays=tuple(t[1] for t in terms), numbers=numbers
            )
            for op, terms, numbers in steps
        ),
        outputs=output_steps,
    )
