"""What the demo has read back from the PLC, beside the truth that only a simulator has."""

import math
import struct
from dataclasses import dataclass, field

import numpy as np

from fluesense._scan import QUALITIES, Grade

LIMIT = 50.0  # mg/Nm3
SLIP_LIMIT = 3.0  # ppm


def rms(values: np.ndarray) -> float:
    return math.sqrt(np.mean(np.square(values))) if len(values) else math.nan


@dataclass
class Track:
    """One sensor. Its lists have an entry for each scan of the PLC."""

    title: str
    unit: str
    address: int
    horizon_scans: int
    reading: str  # the tag that the naive estimate repeats, if the model has feedback
    mean: float | None  # otherwise, the naive estimate
    truth: str
    quality: str = QUALITIES[Grade.BAD]
    values: list[float] = field(default_factory=list)
    naive: list[float] = field(default_factory=list)
    truths: list[float] = field(default_factory=list)
    _beat: int = 0

    def note(self, row: dict[str, float], block: bytes) -> None:
        """`block` is what the gateway wrote into the PLC while the PLC showed `row`."""
        value, grade, beat = struct.unpack(">f8xH2xH14x", block)
        self.quality = QUALITIES[grade]
        self.values.append(value if grade != Grade.BAD and beat != self._beat else math.nan)
        self.naive.append(row[self.reading] if self.mean is None else self.mean)
        self.truths.append(row[self.truth])
        self._beat = beat

    @property
    def foretold(self) -> float:
        """The estimate that was made for this moment."""
        return self.values[-1 - self.horizon_scans] if len(self.values) > self.horizon_scans else math.nan

    def errors(self) -> tuple[float, float]:
        """The RMSE of the estimates, and of the naive ones in the same scans."""
        truths = np.array(self.truths[self.horizon_scans :])
        values, naive = np.array([self.values, self.naive])[:, : len(truths)] - truths
        return rms(values[np.isfinite(values)]), rms(naive[np.isfinite(values)])


@dataclass
class OutletLog:
    """The true outlet NOx under one kind of control."""

    title: str
    setpoint: float
    tag: str
    side_tags: tuple[str, ...]
    slip_tags: tuple[str, ...] = ()
    slips: list[float] = field(default_factory=list)  # on the worse side
    sides: list[list[float]] = field(default_factory=list)
    nox: list[float] = field(default_factory=list)
    ammonia: list[float] = field(default_factory=list)

    def note(self, row: dict[str, float]) -> None:
        self.nox.append(row[self.tag])
        self.sides.append([row[tag] for tag in self.side_tags])
        self.slips.append(max((row[tag] for tag in self.slip_tags), default=math.nan))
        self.ammonia.append(row["reagent_true"])

    @property
    def deviation(self) -> float:
        return rms(np.subtract(self.nox, self.setpoint))

    @property
    def share_above_limit(self) -> float:
        return float(np.mean(np.greater(self.nox, LIMIT)))

    @property
    def share_above_slip_limit(self) -> float:
        return float(np.mean(np.greater(self.slips, SLIP_LIMIT)))
