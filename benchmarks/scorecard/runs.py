"""The record of one closed loop: what the plant truly did, and what its adviser said."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fluesense import Sensor
from fluesense._scan import Output
from fluesense_trainer.data.table import Table

PERIOD_S = 10.0
MINUTE, HOUR = 6, 360  # scans
WARM_UP_H = 2
SAID = np.dtype(
    [(name, "f8") for name in ("value", "lower", "upper")]
    + [("grade", "i4"), ("bits", "i4"), ("advices", "O"), ("fault", "O"), ("suspects", "O")]
)


class Recorder:
    """Stands between a plant and its adviser: a `Sensor`, or a rival with the same face."""

    def __init__(self, adviser: Sensor) -> None:
        self.adviser, self.reagents = adviser, adviser.reagents
        self._readings = array("f")
        self._said: list[tuple] = []

    def step(self, row: Mapping[str, float]) -> Output:
        out = self.adviser.step(row)
        self._last = row
        self._readings.fromlist(list(row.values()))
        self._said.append(
            (
                out.value,
                out.lower,
                out.upper,
                out.grade,
                out.bits,
                out.advices,
                out.fault,
                self.adviser.suspects,
            )
        )
        return out

    def table(self) -> Table:
        return Table(
            tuple(self._last), np.frombuffer(self._readings, np.float32).reshape(len(self._said), -1)
        )

    def said(self) -> np.recarray:
        return np.array(self._said, SAID).view(np.recarray)


@dataclass(frozen=True)
class Run:
    """One row for each scan."""

    setpoint: float
    outlet: np.ndarray  # true, in the stack
    healthy: np.ndarray  # what the target's analyser would read with no fault or purge
    demands: np.ndarray  # scans x sides
    slips: np.ndarray  # true, in ppm; scans x sides
    table: Table | None = None  # every tag, as the adviser read it
    said: np.recarray | None = None  # see SAID

    def after(self, hours: float = WARM_UP_H) -> Self:
        rows = slice(round(hours * HOUR), None)
        arrays = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, table=self.table and self.table.rows(rows), **arrays)

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean((self.outlet - self.setpoint) ** 2)))

    @property
    def offset(self) -> float:
        return float(self.outlet.mean() - self.setpoint)

    @property
    def travel(self) -> float:
        """The sum of the demands' changes, in an hour."""
        return float(np.abs(np.diff(self.demands, axis=0)).sum(axis=1).mean() * HOUR)

    @property
    def hours(self) -> np.ndarray:
        """The outlet's mean in each clock hour."""
        return self.outlet[: len(self.outlet) // HOUR * HOUR].reshape(-1, HOUR).mean(axis=1)

    @property
    def served(self) -> np.ndarray:
        """The share of the sides whose advice was usable, in each scan."""
        usable = [sum(each is not None for each in row.values()) for row in self.said.advices]
        return np.array(usable) / self.demands.shape[1]

    @property
    def service(self) -> float:
        return float(self.served.mean())
