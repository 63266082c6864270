"""Faulty instruments and links, as a layer over any plant's readings."""

import math
import random
from collections import deque
from collections.abc import Mapping

import numpy as np

from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense_trainer.simulator.upsets import Upset

CALIBRATING = "calibrating"
FLUSH_S = 20.0  # how fast a test gas displaces the sample
SCAN_POINTS = (1.0, -0.4, 0.4, -1.0)
SCAN_POINT_S = 90.0
O2_BELOW_AIR = 21.0 - 6.0  # points, in gas at the O2 that NOx is corrected to

Row = dict[str, float]


def is_truth(name: str) -> bool:
    """Whether a column is one that no real plant could record."""
    return name.endswith(("_true", "_unpurged"))


def usual_noise(readings: np.ndarray) -> float:
    """White noise's deviation from the median second difference, which a smooth signal hardly touches."""
    steps = np.abs(np.diff(readings, 2))
    return float(1.4826 * np.median(steps[steps > 0]) / math.sqrt(6)) if np.count_nonzero(steps) > 10 else 0.0


class Misreading:
    """One upset of one instrument. The method named as its kind spoils a healthy reading."""

    def __init__(self, upset: Upset, noise: float, hold_flag: str, step_s: float, seed: str) -> None:
        self.upset, self.noise, self.hold_flag, self.step_s = upset, noise, hold_flag, step_s
        self.random = random.Random(seed)
        self.before = self.shown = self.sample = math.nan
        self.age_s = 0.0
        self.spoil = getattr(type(self), upset.kind.removeprefix("flagged-").replace("-", "_"))

    def apply(self, row: Row, age_s: float | None) -> None:
        tag = self.upset.tag
        if age_s is None or math.isnan(self.before):
            self.before = self.shown = self.sample = row[tag]
        if age_s is not None:
            self.age_s = age_s
            # The PLC holds the last reading through a purge, so a fault that begins in one shows after it.
            if not row.get(self.hold_flag):
                self.shown = self.spoil(self, row[tag])
            row[tag] = self.shown

    def stuck(self, value: float) -> float:
        return self.random.gauss(self.before, self.noise)

    def frozen(self, value: float) -> float:
        return self.before

    def missing(self, value: float) -> float:
        return math.nan

    def zero(self, value: float) -> float:
        return self._flushed(0.03 * self.before, self.before, self.age_s)

    def scaled(self, value: float) -> float:
        return value * (1 + (self.upset.size - 1) * self._grown)

    drift = leak = scaled

    def plugged(self, value: float) -> float:
        """The sample creeps through a blocked probe, with a lag that grows to `size` seconds."""
        self.sample += (value - self.sample) * self.step_s / (self.step_s + self.upset.size * self._grown)
        return self.random.gauss(self.sample, self.noise)

    def o2_cell(self, value: float) -> float:
        """The O2 cell reads `size` points high, which spoils the correction to 6% O2."""
        return value * O2_BELOW_AIR / (O2_BELOW_AIR - self.upset.size * self._grown)

    def range(self, value: float) -> float:
        """Above `size` the analyser doubles its range, and the PLC does not know."""
        return value / 2 if value > self.upset.size else value

    def forced(self, value: float) -> float:
        return self.upset.size

    def offset(self, value: float) -> float:
        return value + self.upset.size * self._grown

    def calibration(self, value: float) -> float:
        """Zero gas, then span gas."""
        span_s = self.age_s - self.upset.for_s / 2
        if span_s < 0:
            return self._flushed(0, self.before, self.age_s)
        return self._flushed(self.upset.size * self.before, 0, span_s)

    def spike(self, value: float) -> float:
        return value * (1 + self.upset.size * self.random.choice((-1, 1)) * self.random.uniform(0.5, 1.5))

    def coarse(self, value: float) -> float:
        return value - math.remainder(value, self.upset.size)

    def clipped(self, value: float) -> float:
        return min(value, self.upset.size)

    def slow(self, value: float) -> float:
        return value if self.age_s % self.upset.size < self.step_s else self.shown

    def smoothed(self, value: float) -> float:
        """A first-order filter with the delay of a mean over `size` seconds."""
        level = value + (self.shown - value) * math.exp(-2 * self.step_s / self.upset.size)
        return value if math.isnan(level) else level

    def scanning(self, value: float) -> float:
        """One analyser visits several points of the duct in turn, and shows each result until the next."""
        point, since_s = divmod(self.age_s, SCAN_POINT_S)
        fresh = value * (1 + self.upset.size * SCAN_POINTS[int(point) % len(SCAN_POINTS)])
        return fresh if since_s < self.step_s else self.shown

    @property
    def _grown(self) -> float:
        return min(self.age_s / self.upset.over_s, 1) if self.upset.over_s else 1

    def _flushed(self, gas: float, before: float, since_s: float) -> float:
        return self.random.gauss(
            gas + (before - gas) * math.exp(-(since_s + self.step_s) / FLUSH_S), self.noise
        )


class LinkUpset:
    """One upset between the PLC and whoever reads it, which touches every tag."""

    def __init__(self, upset: Upset, tags: list[str], flags: set[str], period_s: float, seed: str) -> None:
        self.upset, self.random = upset, random.Random(seed)
        self.tags = [tag for tag in tags if upset.kind != "averaged" or tag not in flags]
        self.recent: deque[Row] = deque(
            maxlen=math.ceil(upset.size / period_s) if upset.kind == "averaged" else 1
        )

    def apply(self, row: Row, age_s: float | None) -> None:
        kind = self.upset.kind
        if kind == "averaged" or (kind == "plc-stop" and (age_s is None or not self.recent)):
            self.recent.append(dict(row))
        if age_s is None:
            return
        if self.recent:
            row.update(
                {tag: sum([each[tag] for each in self.recent]) / len(self.recent) for tag in self.tags}
            )
        elif kind == "link-drop" or self.random.random() < self.upset.size:
            row.update(dict.fromkeys(self.tags, math.nan))


class Instruments:
    """A plant calls `read` before its own control acts on a row, and `poll` before it hands the row out."""

    def __init__(
        self,
        healthy: Mapping[str, np.ndarray],
        holds: Mapping[str, str],
        step_s: float,
        period_s: float,
        seed: int,
    ) -> None:
        """`healthy` is a sample of every column, for its noise; `holds` names each analyser's purge flag."""
        self._healthy = {name: np.array(values) for name, values in healthy.items() if not is_truth(name)}
        self._holds, self._step_s, self._period_s, self._seed = holds, step_s, period_s, seed
        self._misreadings: list[Misreading] = []
        self._links: list[LinkUpset] = []

    def __bool__(self) -> bool:
        return bool(self._misreadings or self._links)

    def add(self, upset: Upset) -> None:
        """At any time, so that copies of one running plant can meet different faults."""
        seed, tags = f"{self._seed} {upset}", list(self._healthy)
        if upset.place == "link":
            self._links.append(
                LinkUpset(upset, tags, {*self._holds.values(), CALIBRATING}, self._period_s, seed)
            )
        elif upset.tag in tags:
            noise, flag = usual_noise(self._healthy[upset.tag]), self._holds.get(upset.tag, "")
            self._misreadings.append(Misreading(upset, noise, flag, self._step_s, seed))
        else:
            raise InputError(
                _(
                    "fault {kind}:{tag}: the plant has no such tag; {remedy}",
                    kind=upset.kind,
                    tag=upset.tag,
                    remedy=nearest(upset.tag, tags),
                )
            )

    def read(self, row: Row, time_s: float) -> list[str]:
        """Spoils the row, and gives the tags that the PLC knows to be on test gas."""
        flagged = []
        for each in self._misreadings:
            age_s = self._age_s(each.upset, time_s)
            each.apply(row, age_s)
            if age_s is not None and each.upset.kind == "flagged-calibration":
                row[CALIBRATING] = 1.0
                flagged.append(each.upset.tag)
        return flagged

    def poll(self, row: Row, time_s: float) -> None:
        for each in self._links:
            each.apply(row, self._age_s(each.upset, time_s))

    def _age_s(self, upset: Upset, time_s: float) -> float | None:
        """None while it is absent. The briefest lasts for one scan."""
        age_s = (time_s - upset.at_s) % upset.every_s
        return age_s if time_s >= upset.at_s and age_s < max(upset.for_s, self._period_s) else None
