"""What the reader gives: one row for each period."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    values: np.ndarray  # rows x names, C order, float32 as the scan core takes readings; NaN where missing
    # datetime64[ms] on the file's own clock: a period apart, but for jitter and clock changes.
    # None where rows are just consecutive.
    time: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)  # what was assumed or set aside, in plain words
    missing: dict[str, dict[str, int]] = field(default_factory=dict)  # readings lost, by tag and cause
    written: np.ndarray | None = None  # the times as the file spelt them, where `time` does not show that
    descriptions: dict[str, str] = field(default_factory=dict)  # what the export says that a tag is
    overwritten: dict[str, int] = field(default_factory=dict)  # by a different reading of the same time
    ahead_of_utc: np.ndarray | None = None  # timedelta64[ms] for each `time`, where its zone is known

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    def select(self, names: list[str] | tuple[str, ...]) -> np.ndarray:
        return self.values.take([self.names.index(name) for name in names], axis=1)

    def written_times(self) -> np.ndarray:
        """The column `time` of an output file: each row's time as the user's file had it."""
        assert self.time is not None
        return self.time if self.written is None else self.written

    def rows(self, which: slice | np.ndarray) -> "Table":
        by_row = (self.time, self.written, self.ahead_of_utc)
        time, written, ahead = (None if cells is None else cells[which] for cells in by_row)
        return replace(self, values=self.values[which], time=time, written=written, ahead_of_utc=ahead)
