"""A tag may have another decimal mark than its file, as when a dashboard wrote it and a spreadsheet the rest.

Among decimal commas, 1.010 is first read as 1010. The tag's other cells may then show that it is near one.
"""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from fluesense_trainer.data.cells import Decimal
from fluesense_trainer.data.suffixes import MULTIPLES
from fluesense_trainer.data.units import factor


def mark_by_thousands(samples: Iterable[list[str]]) -> Decimal:
    """Where no fractions settle it: a column that goes from 996 to 1.010 parts its thousands."""
    pairs: list[tuple[str, Decimal]] = [(".", ","), (",", ".")]
    for sample in samples:
        cells = [cell.lstrip("+-") for cell in sample if re.search(r"\d", cell)]
        for mark, other in pairs:
            whole = all(re.fullmatch(rf"\d{{1,3}}|[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell) for cell in cells)
            below = whole and any(cell.isdecimal() and int(cell) >= 500 for cell in cells)
            if below and any(cell.startswith(f"1{mark}") for cell in cells):
                return other
    return "either"


def foreign_marks(cells: pl.Series, decimal: Decimal) -> pl.Series | None:
    """For each number with one mark that is not the file's: whether that may part thousands. Else null."""
    mark = {".": ",", ",": "."}.get(decimal)
    if not mark or not cells.str.contains(mark, literal=True).any():
        return None
    number = r"^\s*[-+−(]?{0}[{1}]{2}(?:$|[^\d.,eE])"
    may_group = cells.str.contains(number.format(r"[1-9]\d{0,2}", mark, r"\d{3}"))
    return may_group.set(~cells.str.contains(number.format(r"\d*", mark, r"\d+")).fill_null(False), None)


def with_own_mark(values: np.ndarray, marks: pl.Series, suffixes: pl.Series | None) -> np.ndarray:
    """One tag's values. Its mark is a decimal one if most of the cells that can tell say so, or if its unit
    changes with the size, since such a display never reaches a thousand of its larger unit."""
    grouped, fractions = (marks.eq_missing(each).to_numpy() & ~np.isnan(values) for each in (True, False))
    others = (np.abs(values) > 0) & ~grouped & ~fractions
    if fractions.sum() <= others.sum():
        grouped &= False if suffixes is None else _in_larger_unit(suffixes, ~np.isnan(values))
    return np.where(grouped, values / 1000, values)


def _in_larger_unit(suffixes: pl.Series, read: np.ndarray) -> np.ndarray:
    units = suffixes.cast(pl.String).fill_null("")
    found = units.filter(read).unique().to_list()
    larger = [
        unit
        for unit in filter(None, found)
        if any((factor(unit, each) or 0) >= 1000 or (unit in MULTIPLES and not each) for each in found)
    ]
    return units.is_in(pl.Series(larger, dtype=pl.String).implode()).to_numpy()
