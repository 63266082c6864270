"""What the reader gives: one row for each period."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    values: np.ndarray  # rows x names, C order, float32 as the scan core takes readings; NaN where missing
    time: np.ndarray | None = None  # datetime64[ms], one period apart; None where rows are just consecutive
    notes: list[str] = field(default_factory=list)  # what was assumed or set aside, in plain words

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    def select(self, names: list[str] | tuple[str, ...]) -> np.ndarray:
        return self.values.take([self.names.index(name) for name in names], axis=1)

    def written_times(self) -> np.ndarray:
        """The column `time` of an output file: each row's time as the user's file had it."""
        assert self.time is not None
        return self.time

    def rows(self, which: slice | np.ndarray) -> "Table":
        return Table(
            self.names, self.values[which], None if self.time is None else self.time[which], self.notes
        )
