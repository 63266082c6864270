"""What can go wrong in a simulated plant, when, and how it is written on the command line."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fluesense.durations import parse_duration
from fluesense.errors import InputError, nearest
from fluesense.messages import _

HOUR_S = 3600.0
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
TIMES = ("at", "for", "every", "over")


@dataclass(frozen=True)
class Upset:
    """It begins `at_s`, grows to its `size` over `over_s`, lasts `for_s`, and comes again after `every_s`."""

    kind: str
    tag: str = ""
    at_s: float = 2 * HOUR_S
    for_s: float = 3 * HOUR_S
    every_s: float = math.inf
    over_s: float = 0.0
    size: float = 1.0

    @property
    def place(self) -> str:
        return KINDS[self.kind].place

    def depth(self, time_s: np.ndarray) -> np.ndarray:
        """From 0 while it is absent to 1 at its full size."""
        age_s = np.maximum(time_s - self.at_s, 0) % self.every_s
        grown = np.minimum(age_s / self.over_s, 1) if self.over_s else 1.0
        return grown * ((time_s >= self.at_s) & (age_s < self.for_s))


Upsets = Sequence[Upset]


@dataclass(frozen=True)
class UpsetKind:
    """An instrument's upset misleads the plant's own control too; the link's, only the PLC's readers."""

    place: Literal["instrument", "link", "boiler", "reagent", "absorber"]
    usual: str = ""  # the settings that differ from an Upset's own
    sizes: tuple[float, float] | None = None


LASTING = "at=0,for=ever"
KINDS = {
    "stuck": UpsetKind("instrument"),
    "frozen": UpsetKind("instrument"),
    "missing": UpsetKind("instrument"),
    "zero": UpsetKind("instrument"),
    "scaled": UpsetKind("instrument", "size=0.487", (0, 100)),
    "drift": UpsetKind("instrument", "size=0.7,over=12h,for=ever", (0, 100)),
    "offset": UpsetKind("instrument", "size=20", (-1e6, 1e6)),
    "leak": UpsetKind("instrument", "size=0.7,over=2h,for=6h", (0, 1)),
    "plugged": UpsetKind("instrument", "size=1500,over=1h,for=6h", (1, 86400)),
    "o2-cell": UpsetKind("instrument", "size=5,over=15min,for=6h", (-6, 14)),
    "range": UpsetKind("instrument", "size=300,for=6h", (0, 1e6)),
    "forced": UpsetKind("instrument", "size=40", (-1e6, 1e6)),
    "calibration": UpsetKind("instrument", "size=2.2,for=15min,every=1d", (0, 100)),
    "flagged-calibration": UpsetKind("instrument", "size=2.2,for=15min,every=1d", (0, 100)),
    "spike": UpsetKind("instrument", "size=0.3,at=0,for=0,every=10min", (0, 100)),
    "coarse": UpsetKind("instrument", LASTING, (1e-6, 1e6)),
    "clipped": UpsetKind("instrument", f"{LASTING},size=327.67", (-1e6, 1e6)),
    "slow": UpsetKind("instrument", f"{LASTING},size=60", (1, 86400)),
    "smoothed": UpsetKind("instrument", f"{LASTING},size=60", (1, 86400)),
    "scanning": UpsetKind("instrument", f"{LASTING},size=0.08", (0, 1)),
    "lost-polls": UpsetKind("link", f"{LASTING},size=0.005", (0, 1)),
    "link-drop": UpsetKind("link", "for=70s,every=2h"),
    "plc-stop": UpsetKind("link"),
    "averaged": UpsetKind("link", f"{LASTING},size=60", (1, 3600)),
    "mill-trip": UpsetKind("boiler", "for=25min,every=3h"),
    "load": UpsetKind("boiler", "size=0.25,for=6h", (0.25, 1)),
    "shutdown": UpsetKind("boiler", "for=12h"),
    "coal": UpsetKind("boiler", "size=1.3,over=1h,for=ever", (0.2, 5)),
    "warm": UpsetKind("boiler", "size=10,over=1h,for=ever", (-100, 100)),
    "damper": UpsetKind("boiler", "size=25,for=6h", (-50, 50)),
    "gas-split": UpsetKind("boiler", "size=0.08,over=2min,for=6h", (-0.5, 0.5)),
    "cap": UpsetKind("reagent", "size=0.25,for=2h", (0, 1)),
    "strength": UpsetKind("reagent", "size=0.85,for=ever", (0, 5)),
    "catalyst": UpsetKind("reagent", "size=0.25,over=6h,for=ever", (0.05, 2)),
    "sticking": UpsetKind("reagent", f"{LASTING},size=0.01", (0, 1)),
    "pump-trip": UpsetKind("absorber", "for=6h"),
    "blinding": UpsetKind("absorber", "size=0.6,over=1h,for=4h", (0, 1)),
}

# An ordinary bad week of an SCR. The periods share no measure, so that every upset meets every other.
DIRT = (
    "spike:o2,every=47min",
    "spike:nox_in{side},every=131min",
    "spike:{target},every=173min",
    "coarse:sofa",
    "slow:o2",
    "lost-polls",
    "link-drop,at=5h,every=431min",
    "mill-trip,at=7h,every=19.3h",
    "calibration:{target},at=10h",
    "calibration:nox_in{side},at=10.5h",
    "sticking,size=0.002",
    "load,at=26h,every=4.3d",
    "stuck:{target},at=40h,every=6.1d",
    "plc-stop,at=55h,for=2h,every=9.7d",
    "shutdown,at=90h,every=23d",
)


def dirt(two_sides: bool = False) -> list[str]:
    side, target = ("_a", "nox_stack") if two_sides else ("", "nox_out")
    return [each.format(side=side, target=target) for each in DIRT]


def depth(upsets: Upsets, kind: str, time_s: np.ndarray) -> np.ndarray:
    return np.max([0 * time_s, *(each.depth(time_s) for each in upsets if each.kind == kind)], axis=0)


def factor(upsets: Upsets, kind: str, time_s: np.ndarray) -> np.ndarray:
    """The product of the sizes of one kind, each as far as it has grown."""
    grown = (1 + (each.size - 1) * each.depth(time_s) for each in upsets if each.kind == kind)
    return np.prod([np.ones(len(time_s)), *grown], axis=0)


def added(upsets: Upsets, kind: str, time_s: np.ndarray) -> np.ndarray:
    """The sum of the sizes of one kind, each as far as it has grown."""
    grown = (each.size * each.depth(time_s) for each in upsets if each.kind == kind)
    return np.sum([0 * time_s, *grown], axis=0)


def parse_upset(text: str) -> Upset:
    """From `KIND[:TAG][,at=2h][,for=3h][,every=1d][,over=1h][,size=0.5]`."""
    head, __, settings = unicodedata.normalize("NFKC", text).partition(",")
    name, __, tag = head.partition(":")
    name = name.strip().lower().replace("_", "-")
    try:
        if name not in KINDS:
            raise ValueError(_("there is no such kind; {remedy}", remedy=nearest(name, KINDS)))
        kind = KINDS[name]
        upset = _with(_with(Upset(name, tag.strip()), kind.usual), settings)
        if kind.place == "instrument" and not upset.tag:
            raise ValueError(_("name its tag, as in {kind}:nox_out", kind=name))
        if kind.place in ("link", "boiler") and upset.tag:
            raise ValueError(_("this kind has no tag"))
        if not upset.every_s:
            raise ValueError(_("every must be longer than 0"))
    except ValueError as error:
        raise InputError(_("fault {text!r}: {error}", text=text, error=error)) from error
    return upset


def _with(upset: Upset, settings: str) -> Upset:
    for setting in filter(str.strip, settings.split(",")):
        key, __, value = (part.strip().lower() for part in setting.partition("="))
        sizes = KINDS[upset.kind].sizes
        if key in TIMES:
            seconds: dict = {
                f"{key}_s": math.inf if (key, value) == ("for", "ever") else parse_duration(value)
            }
            upset = replace(upset, **seconds)
        elif key != "size" or not sizes:
            raise ValueError(
                _(
                    "{name} is no setting of this kind; use {names}",
                    name=key,
                    names=", ".join(TIMES + ("size",) * bool(sizes)),
                )
            )
        elif NUMBER.fullmatch(value) and sizes[0] <= float(value) <= sizes[1]:
            upset = replace(upset, size=float(value))
        else:
            raise ValueError(_("choose a size from {least:g} to {most:g}", least=sizes[0], most=sizes[1]))
    return upset
