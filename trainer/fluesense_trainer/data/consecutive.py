"""Which rows of a table without times are readings."""

import numpy as np
import polars as pl

from fluesense.messages import Template
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.words import SUMMARY

_SET_ASIDE = Template("{place}: rows set aside as totals, headers or footers: {count:,}.", key="data.totals")


def consecutive_rows(
    place: str, cells: pl.DataFrame, columns: list[Column], notes: list[str]
) -> np.ndarray | slice:
    """All but repeated headers, totals and footers. A row of failed readings keeps its place."""
    has_reading = (
        cells.select(pl.any_horizontal(pl.col(pl.Float32).is_not_null())).to_series().to_numpy().copy()
    )
    keep = np.ones(len(cells), bool)
    for column in columns:
        if (unread := cells.get_column(f"{column.index} unread", default=None)) is None:
            continue
        found = unread.drop_nulls().unique(maintain_order=True).cast(pl.String).to_list()
        labels = _among(
            unread, [word for word in found if word == column.header[:40] or SUMMARY.fullmatch(word)]
        )
        if column.kind != "text":
            keep &= ~labels
            has_reading |= _among(unread, [word for word in found if kind_of(word) != "text"])
        elif labels.sum() <= 0.1 * len(cells) + 1:  # if more, "max" is what these cases are called
            keep &= ~labels
    keep[len(keep) - int((has_reading & keep)[::-1].argmax()) :] = False
    if keep.all():
        return slice(None)
    notes.append(_SET_ASIDE(place=place, count=np.count_nonzero(~keep)))
    return np.flatnonzero(keep)


def _among(unread: pl.Series, words: list[str]) -> np.ndarray:
    return (
        unread.cast(pl.String).is_in(pl.Series(words, dtype=pl.String).implode()).fill_null(False).to_numpy()
    )
