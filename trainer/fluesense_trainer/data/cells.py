"""What a cell holds, and numbers however they are spelt."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import polars as pl

from fluesense.messages import Template, _
from fluesense_trainer.data import words
from fluesense_trainer.data.questions import OpenQuestion
from fluesense_trainer.data.stamps import is_stamp, tidy
from fluesense_trainer.data.suffixes import MULTIPLES

Kind = Literal["empty", "number", "time", "status", "text"]
Decimal = Literal[".", ",", "either"]

_NUMBER = re.compile(
    r"""['="]{0,2}[-+−(]?(?:\d+|\d{1,3}(?:([,.\s'])\d{3})(?:\1\d{3}){0,5}|(?=[.,]\d))(?:[.,]\d*)?"""
    r"""(?:[eE][-+−]?\d+)?[-)"]?"""
    rf"(?:{words.GOOD_MARK})?"
)
_WITH_UNIT = re.compile(rf"[-+]?\d[\d.,]*\s?(?:{words.UNIT.pattern}|{'|'.join(MULTIPLES)})")
_DIGIT = re.compile(r"\d")
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?$"

_DECIMAL = Template("{cell} has a decimal comma", key="data.decimal_comma")
_THOUSANDS = Template("{cell} has a thousands comma", key="data.thousands_comma")


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    if not cell:
        return "empty"
    if len(cell) > 60:
        return "text"
    if _NUMBER.fullmatch(cell if cell.isascii() else unicodedata.normalize("NFKC", cell)):
        return "number"
    if is_stamp(cell):
        return "time"
    if _WITH_UNIT.fullmatch(cell) or cell.casefold() in words.STATES:
        return "number"
    return "status" if words.NO_READING.fullmatch(cell) else "text"


def decimal_mark(place: str, cells: list[str], separator: str) -> Decimal:
    """Settles whether 1,234 is near one or near a thousand, by the file's other numbers."""
    has_commas = "," in "".join(cells)
    if separator == "," and not has_commas:
        return "."
    marks: set[str] = set()
    doubtful = ""
    for cell in cells:
        if not (match := re.search(r"\d*([.,])(\d+)(?![\d.,])", cell)) or kind_of(cell) != "number":
            continue
        mark, other = match[1], "," if match[1] == "." else "."
        if cell.count(mark) > 1:
            marks.add(other)
        elif other in cell or not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[0]) or "e" in cell.lower():
            marks.add(mark)
        elif mark == ",":
            doubtful = cell
        if marks and not has_commas:
            break
    if marks == {","}:
        return ","
    if marks == {"."} or (not marks and separator == ","):
        return "."
    if doubtful and not marks and separator != ";":
        choices = [(",", _DECIMAL(cell=doubtful)), (".", _THOUSANDS(cell=doubtful))]
        raise OpenQuestion(
            _(
                '{place}: {cell!r} may have a decimal comma or a thousands comma; set decimal = "," or '
                'decimal = "." in the recipe (--decimal for inspect)',
                place=place,
                cell=doubtful,
            ),
            "decimal",
            choices,
        )
    return "either"


@dataclass(frozen=True)
class Numbers:
    values: pl.Series
    unread: pl.Series | None = None  # the text of the cells that are neither numbers nor empty
    suffixes: pl.Series | None = None  # the unit that follows a number


def to_numbers(cells: pl.Series, decimal: Decimal) -> Numbers:
    numbers = _plain_numbers(cells, decimal)
    if numbers.null_count() == cells.null_count():
        return Numbers(numbers)
    odd = (numbers.is_null() & cells.is_not_null()).arg_true()
    text = cells.gather(odd).str.strip_chars()
    found, suffixes = _plain_numbers(text, decimal), text.clear(len(text))
    # Such cells are mostly the same few words, and respelling is slow.
    kinds = text.filter(found.is_null()).unique()
    if any(map(_DIGIT.search, kinds)):
        amounts, units = _split_units(kinds)
        respelt = (
            amounts.to_frame("cell").select(_respelt(decimal).cast(pl.Float32, strict=False)).to_series()
        )
        found = found.fill_null(text.replace_strict(kinds, respelt, default=None))
        suffixes = text.replace_strict(kinds, units, default=None).set(found.is_null(), None)

    def where(chosen: pl.Series, words: pl.Series) -> pl.Series | None:
        if not chosen.any():
            return None
        return cells.clear(len(cells)).scatter(odd.filter(chosen), words.filter(chosen)).cast(pl.Categorical)

    unread = where(found.is_null() & (text != ""), text.str.head(40))
    return Numbers(numbers.scatter(odd, found), unread, where(suffixes.is_not_null(), suffixes))


def _split_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell without its unit, and that unit."""
    amounts, units = cells.str.extract_groups(r"^([-+−]?\d[\d.,]*)\s?([^-\d\s.,/].{0,11})$").struct.unnest()
    known = [unit for unit in units.drop_nulls().unique() if _WITH_UNIT.fullmatch(f"1{unit}")]
    has_unit = units.is_in(pl.Series(known, dtype=pl.String).implode()).fill_null(False)
    return amounts.zip_with(has_unit, cells), units.set(~has_unit, None)


def _plain_numbers(text: pl.Series, decimal: Decimal) -> pl.Series:
    if decimal == "," and text.str.contains(".", literal=True).any():
        text = text.str.replace(r"^([-+]?[1-9]\d{0,2})\.(\d{3})$", "${1}${2}")
    if decimal != ".":
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float32, strict=False)


def _respelt(decimal: Decimal) -> pl.Expr:
    cell = tidy(pl.col("cell")).str.replace_all("[−–]", "-")
    cell = cell.str.replace(f"(?:{words.GOOD_MARK})$", "")
    cell = cell.str.replace(r"^\(([\d., ']+)\)$|^([\d., ']+)-$", "-${1}${2}")
    commas, points = (cell.str.count_matches(mark, literal=True) for mark in ",.")
    return (
        pl.when(cell.str.contains(_GROUPED.format(" '", ".,")))
        .then(cell.str.replace_all("[ ']", ""))
        .when(cell.str.contains(_GROUPED.format(",", ".")) & ((commas + points > 1) | (decimal == ".")))
        .then(cell.str.replace_all(",", "", literal=True))
        .when(cell.str.contains(_GROUPED.format(".", ",")) & ((commas + points > 1) | (decimal == ",")))
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
    )
