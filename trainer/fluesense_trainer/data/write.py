"""Writing a table as CSV that a spreadsheet opens properly and safely."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from fluesense.files import replacing
from fluesense.spreadsheet import as_text


def time_format(times: pl.Series) -> str:
    return "%Y-%m-%d %H:%M:%S%.3f" if (times.dt.nanosecond() != 0).any() else "%Y-%m-%d %H:%M:%S"


def write_csv(path: Path, columns: Mapping[str, np.ndarray | pl.Series]) -> None:
    """NaN is written as an empty cell. The old file stays whole if the writing fails."""
    series = [pl.Series(as_text(name), cells) for name, cells in columns.items()]
    texts = [column.name for column in series]
    for index, column in enumerate(series):
        if column.dtype.is_float():
            series[index] = column.fill_nan(None)
        elif column.dtype == pl.Datetime:
            series[index] = column.dt.strftime(time_format(column))
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
            found = column.drop_nulls().unique().to_list()
            texts += found
            safe = {text: as_text(text) or None for text in found if as_text(text) != text or not text}
            series[index] = column.replace(safe) if safe else column
    with replacing(path) as stream:
        # Without the mark, Excel reads UTF-8 in the local code page; with it, simple scripts stumble.
        pl.DataFrame(series).write_csv(stream, include_bom=not all(map(str.isascii, texts)))
