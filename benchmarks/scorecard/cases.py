"""The faults of instruments, and the real events, that each plant meets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.scorecard.reference import OzoneRig, UreaRig
from benchmarks.scorecard.rigs import Rig, SimulatedRig

ONSET_H, LASTING_H, AFTER_H = 3, 6, 2


@dataclass(frozen=True)
class Case:
    name: str
    fault: object  # as the rig takes it
    tag: str = ""  # the instrument that fails; none in a real event
    separable: bool = False  # the recipe's tags can tell it from every other cause
    onset_h: float = ONSET_H
    weather: int = 1

    @property
    def hours(self) -> float:
        return self.onset_h + LASTING_H + AFTER_H


def cases_of(rig: Rig) -> list[Case]:
    if isinstance(rig, UreaRig):
        return list(urea_cases(rig))
    if isinstance(rig, OzoneRig):  # that plant fixes their hours
        return [Case(event, event, onset_h=12) for event in ("summer", "hot", "weak", "trip", "dirty")]
    return list(simulated_cases(rig))


def urea_cases(rig: UreaRig) -> Iterator[Case]:
    """From the morning's ramp on, and with that plant's own sizes."""
    for name, (kind, tag, size, ramp_h) in rig.loop.FAULTS.items():
        if kind == "supply":
            size = 140 / len(rig.sides)  # less than a morning needs
        if kind == "range":
            size = 330
        fault = rig.loop.Fault(
            kind, tag, 5, LASTING_H, size, 0.5 if name == "leak_stack" else min(ramp_h, 0.1)
        )
        separable = name not in ("meter_zero", "supply", "cal_stack", "cal_out", "range_in")
        separable &= name != "leak_in" or len(rig.sides) == 2
        yield Case(name, fault, "" if kind == "supply" else tag, separable, onset_h=5)


def simulated_cases(rig: SimulatedRig) -> Iterator[Case]:
    """Each in other weather.

    A reading that no longer moves, or steps grossly, gives itself away. One that is off by a share needs
    a second analyser, or for an inlet a second side. A flow controller hides its meter's zero. A fault that
    comes and goes within the six hours is not counted as separable, since it cannot be named throughout.
    """
    side, two_sides, ozone = rig.sides[0], len(rig.sides) == 2, rig.drawn.part == "ozone"
    witnessed = side.outlet is not None
    faults = [
        ("stuck", rig.target, "", True),
        ("scaled", rig.target, "", True),
        ("zero", rig.target, "", True),
        ("plugged", rig.target, "over=0", True),
        ("leak", rig.target, "over=30min", witnessed),
        ("o2-cell", rig.target, "over=5min", witnessed),
        ("calibration", rig.target, "for=15min", False),
        ("stuck", side.outlet, "", True),
        ("leak", side.outlet, "over=5min,size=0.65", True),
        ("o2-cell", side.outlet, "over=5min,size=8", True),
        ("plugged", side.outlet, "over=0", True),
        ("stuck", side.inlet, "", True),
        ("leak", side.inlet, "over=5min,size=0.8", two_sides),
        ("range", side.inlet, "size={high_inlet:.0f}", False),
        ("stuck", side.reagent, "", True),
        ("offset", side.reagent, "size={meter_zero:.1f}", ozone),
    ]
    events = {
        "weaker reagent": "strength",
        "other coal": "coal,size=1.25,over=20min",
        "warmer gas": "warm",
        "capped supply": f"cap:{side.reagent},size={{cap:.3f}},for=2h",
        "cut supply": f"cap:{side.reagent},size=0,for=10min",
        "failed lance": f"strength:{side.reagent},size=0.8,for=2h",
        "mill trip": "mill-trip,for=25min,every=1d" * (rig.drawn.layout != "ozone, sinter"),
        "moved damper": "damper" * (rig.drawn.layout != "ozone, sinter"),
        "shifted gas": "gas-split" * two_sides,
    }
    written = [
        (f"{kind}:{tag}", f"{kind}:{tag},{more}", tag, told) for kind, tag, more, told in faults if tag
    ]
    written += [(name, fault, "", False) for name, fault in events.items() if fault]
    for weather, (name, fault, tag, separable) in enumerate(written, 1):
        head, _, settings = fault.partition(",")
        settings = settings.format(**sizes(rig, weather)) if "{" in settings else settings
        yield Case(name, f"{head},at={ONSET_H}h,for={LASTING_H}h,{settings}", tag, separable, weather=weather)


def sizes(rig: SimulatedRig, weather: int) -> dict[str, float]:
    """To suit what the healthy plant does in the hours of the fault."""
    side, table = rig.sides[0], rig.run(None, ONSET_H + 2, weather=weather).after(ONSET_H).table
    flow = np.median(table[side.reagent])
    return {
        "high_inlet": np.median(table[side.inlet]),
        "meter_zero": 0.15 * flow,
        "cap": 0.75 * flow / side.range[1],
    }
