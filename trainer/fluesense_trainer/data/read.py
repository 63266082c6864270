"""The one reader: files in, one row for each period out."""

import gzip
import io
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fluesense.errors import InputError, nearest
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.table import Table


def _frame(path: Path, reading: Reading) -> pl.DataFrame:
    content = path.read_bytes()
    if content[:2] == b"\x1f\x8b":
        content = gzip.decompress(content)
    lines = [line.strip() for line in content.decode("utf-8-sig").splitlines() if line.strip()]
    if "," not in lines[0]:
        lines = [",".join(line.split()) for line in lines]
    first = lines[0].split(",")
    numeric = all(re.fullmatch(r"[-+.\deE]+", cell) for cell in first)
    counted = numeric and [float(cell) for cell in first] == list(range(1, len(first) + 1))
    frame = pl.read_csv(
        io.StringIO("\n".join(lines)), has_header=counted or not numeric, infer_schema_length=None
    )
    if numeric and reading.columns:
        frame.columns = reading.columns
    return frame


def read_table(
    paths: Sequence[Path],
    reading: Reading,
    columns: Mapping[str, str] | None,
    optional: Collection[str] = (),
) -> Table:
    frame = pl.concat([_frame(path, reading) for path in paths], how="diagonal_relaxed")
    if columns is None:
        columns = {name: name for name, kind in frame.schema.items() if kind.is_numeric()}
    time = None
    if reading.time and reading.period:
        stamps = frame[reading.time].str.to_datetime(time_unit="ms").to_numpy()
        step = np.timedelta64(round(reading.period * 1000), "ms")
        time = np.arange(stamps.min(), stamps.max() + step, step)
        places = (stamps - stamps.min()) // step
    values = np.full((len(frame) if time is None else len(time), len(columns)), np.nan, np.float32)
    for index, (tag, column) in enumerate(columns.items()):
        if column in frame.columns:
            cells = frame[column].cast(pl.Float32, strict=False).to_numpy()
            values[slice(None) if time is None else places, index] = cells
        elif tag not in optional:
            raise InputError(f"{paths[0]}: no column {column!r}; {nearest(column, frame.columns)}")
    return Table(tuple(columns), values, time)
