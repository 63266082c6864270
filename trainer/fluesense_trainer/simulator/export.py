"""Simulated rows as a CSV file, as a historian would export them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from fluesense.files import replacing
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.instruments import is_truth
from fluesense_trainer.simulator.plant import START, Plant
from fluesense_trainer.simulator.pumped import AbsorberPlant
from fluesense_trainer.simulator.signals import DAY_S

ROWS_AT_ONCE = 100_000


def in_pieces(plant: Plant | AbsorberPlant, days: float) -> Iterator[Table]:
    rows = round(days * DAY_S / plant.period_s)
    for start in range(0, rows, ROWS_AT_ONCE):
        yield plant.history(min(ROWS_AT_ONCE, rows - start) * plant.period_s / DAY_S)


def dated(table: Table, start: datetime | None) -> Table:
    """As if the simulation had begun then, so that one file can follow another."""
    if start is None or table.time is None:
        return table
    return replace(table, time=table.time + (np.datetime64(start, "ms") - START))


def write_csv(path: Path, tables: Iterable[Table], truth: bool = False) -> int:
    """Writes the tables one after another, and gives the number of rows."""
    rows = 0
    with replacing(path) as stream:
        for table in tables:
            frame = pl.DataFrame({name: table[name] for name in table.names if truth or not is_truth(name)})
            frame = frame.fill_nan(None)
            if table.time is not None:
                frame.insert_column(0, pl.Series("time", table.time))
            frame.write_csv(
                stream, include_header=not rows, float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S%.f"
            )
            rows += len(table)
    return rows
