"""Finds the table in a sheet: where its data start, and what its columns are called and hold."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise

from fluesense_trainer.data import words
from fluesense_trainer.data.cells import Kind, kind_of
from fluesense_trainer.data.words import fold, says, split_unit

SAMPLE_ROWS = 16
HEADER_ROWS = 12
Row = list[str]
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9].*")


@dataclass(eq=False)
class Column:
    index: int
    kind: Kind
    sample: list[str]
    header: str = ""  # as it stands in the row of names
    name: str = ""  # unique in the sheet
    aliases: list[str] = field(default_factory=list)  # what other rows of the header call it
    description: str = ""
    unit: str = ""
    above: str = ""  # the title of its group

    def numbers(self) -> list[float]:
        """Those of the sample that are plain and not negative."""
        cells = (cell.replace(",", ".") for cell in self.sample)
        return [float(cell) for cell in cells if cell.isascii() and cell.replace(".", "", 1).isdigit()]


@dataclass(eq=False)
class SheetLayout:
    first_row: int
    columns: list[Column]
    header: str  # "names", "numbers" (1, 2, 3, ...) or "" for none
    header_rows: list[Row]


def find_layout(head: list[Row]) -> SheetLayout | None:
    """None if the sheet holds no table."""
    places = [index for index, row in enumerate(head) if any(map(str.strip, row))]

    def row(at: int, width: int = 0) -> Row:
        cells = [cell.strip() for cell in head[places[at]]]
        return cells + [""] * (width - len(cells))

    # The end of the head shows what data look like; from that, the first row like it is found.
    last = (row(at) for at in reversed(range(len(places))))
    tail = list(islice((cells for cells in last if _readings(cells)), SAMPLE_ROWS))
    if not tail:
        return None
    most = max(map(_readings, tail))
    tail = [cells for cells in tail if 2 * _readings(cells) > most]
    width = max(map(len, tail))
    kinds = [_kind([cells[index] for cells in tail if index < len(cells)]) for index in range(width)]

    def is_data(at: int) -> bool:
        return _is_data(row(at, width), kinds)

    def starts(at: int) -> bool:
        run = range(at, min(at + 3, len(places)))
        return all(map(is_data, run)) and any("number" in map(kind_of, row(later)) for later in run)

    first = next(filter(starts, range(len(places))), None)
    if first is None:
        first = next(filter(is_data, range(len(places))), None)
    if first is None:
        return None
    # One odd row among the first few must not hide those above it.
    skipped = [row(at, width) for at in range(first)]
    first = _above_odd_rows(first, skipped, kinds)
    if first and _header_rows([skipped[first - 1]], kinds):
        first = skipped.index(skipped[first - 1]) + 1  # nor must a header that is repeated

    above = [row(at) for at in range(max(first - HEADER_ROWS, 0), first)]
    above = [cells for cells in above if not words.VALUE_COUNT.fullmatch(next(filter(None, cells)))]
    above = _with_merged_titles([_over_its_columns(cells, row(first)) for cells in above], kinds)
    header_rows = _header_rows(above, kinds)
    header = "names" if header_rows else ""
    may_be_header = not header and first + 1 < len(places) and "time" not in kinds
    if may_be_header and (header := _header_among_numbers(row(first, width), tail[:-1] or tail, kinds)):
        header_rows, first = [row(first)], first + 1

    sample = [row(at) for at in range(first, min(first + SAMPLE_ROWS, len(places)))]
    if len(places) - first > 2 * SAMPLE_ROWS:
        sample += tail[::-1]
    width = _width(header_rows, sample)
    columns = []
    for index in range(width):
        cells = [cells[index] if index < len(cells) else "" for cells in sample]
        columns.append(Column(index, _kind(cells), cells))
    header_rows = [(cells + [""] * width)[:width] for cells in header_rows]
    _name(columns, header_rows, above)
    return SheetLayout(places[first - 1] + 1 if header else places[first], columns, header, header_rows)


def _readings(cells: Row) -> int:
    return sum(kind_of(cell) in ("number", "time") for cell in cells)


def _kind(cells: list[str]) -> Kind:
    counts = Counter(map(kind_of, cells))
    kinds: tuple[Kind, ...] = ("number", "time", "text")
    best = max(kinds, key=counts.__getitem__)
    if best != "number" and counts["number"] and _are_numbers_made_dates(cells):
        return "number"
    return best if counts[best] else "status" if counts["status"] else "empty"


def _are_numbers_made_dates(cells: list[str]) -> bool:
    """A spreadsheet spoils those that could be a day and a month, and leaves the others."""
    return all(
        re.fullmatch(r"\d\d?(?:[.,]\d+)?", cell) or re.search(words.NUMBER_MADE_DATE, cell)
        for cell in filter(None, cells)
    )


def _is_data(cells: Row, kinds: list[Kind]) -> bool:
    if "time" in kinds:
        return any(kind == kind_of(cell) == "time" for cell, kind in zip(cells, kinds, strict=False))
    wanted = [cell for cell, kind in zip(cells, kinds, strict=False) if kind == "number"]
    found = Counter(kind_of(cell) for cell in wanted if cell.strip("-/"))  # dashes may stand for units
    fits = found["number"] + found["status"]
    return fits > 0 and (2 * fits > len(wanted) or fits == found.total())


def _above_odd_rows(first: int, above: list[Row], kinds: list[Kind]) -> int:
    def has_numbers(cells: Row) -> bool:
        return any(kind == kind_of(cell) == "number" for cell, kind in zip(cells, kinds, strict=False))

    for at in reversed(range(first)):
        if _is_data(above[at], kinds):
            if at == first - 1 or has_numbers(above[at]):
                first = at
        elif (_header_rows([above[at]], kinds) and not has_numbers(above[at])) or first - at > 2:
            break
    return first


def _over_its_columns(names: Row, first: Row) -> Row:
    """R and some scripts leave out the name of the first column, and its separator."""
    is_short = len(names) == len(first) - 1 > 1 and names[0] and first[-1] and kind_of(first[0]) == "time"
    has_time = any(says(words.TIME, cell) or words.TIME_WITHIN.search(cell) for cell in names)
    return ["", *names] if is_short and not has_time else names


def _with_merged_titles(above: list[Row], kinds: list[Kind]) -> list[Row]:
    """Makes one row of two with merged cells: NOx over Measured and Corrected, beside a tall Load."""
    numbers = [index for index, kind in enumerate(kinds) if kind == "number"]
    for at, rows in enumerate(pairwise(above)):
        upper, lower = (cells + [""] * (len(kinds) - len(cells)) for cells in rows)
        if (
            all(upper[index] or lower[index] for index in numbers)
            and not any(all(cells[index] for index in numbers) for cells in (upper, lower))
            and sum(map(bool, upper)) > 1
            and not any(map(_is_units, rows))
        ):
            titles: Iterable[str] = accumulate(upper, lambda left, cell: cell or left)
            whole = [
                f"{title} {low}".strip() if low else up
                for title, up, low in zip(titles, upper, lower, strict=False)
            ]
            return [*above[:at], whole, *above[at + 2 :]]
    return above


def _header_rows(above: list[Row], kinds: list[Kind]) -> list[Row]:
    """The rows above the data that have words over most of the readings."""
    readings = [index for index, kind in enumerate(kinds) if kind in ("number", "time")]
    rows: list[Row] = []
    for cells in reversed(above):
        filled = [cells[index] for index in readings if index < len(cells) and cells[index]]
        spans = 2 * len(filled) > len(readings) or (len(cells) == len(kinds) == 2 and bool(cells[1]))
        if spans and "time" not in map(kind_of, filled):
            rows.insert(0, cells)
    return rows


def _header_among_numbers(top: Row, others: list[Row], kinds: list[Kind]) -> str:
    over_numbers = [cell for cell, kind in zip(top, kinds, strict=False) if kind == "number"]
    # One word among fractions is a spoilt reading.
    if sum(kind_of(cell) == "text" for cell in over_numbers) > any(map(_FRACTION.fullmatch, over_numbers)):
        return "names"
    counted = [cell.removesuffix(".0") for cell in top if cell]
    if len(counted) > 1 and any(counted == [str(n + start) for n in range(len(counted))] for start in (0, 1)):
        whole = all(cell.removesuffix(".0").isdigit() for cells in others for cell in cells if cell)
        return "" if whole else "numbers"
    return ""


def _width(header_rows: list[Row], sample: list[Row]) -> int:
    """By the header where there is one, so that a row with a cell too many shows."""
    usual = Counter(map(len, sample)).most_common(1)[0][0]
    return max(map(len, header_rows), default=usual)


def _is_units(cells: Row) -> bool:
    filled = [cell.strip("()[]（）") for cell in cells if cell]
    return says(words.UNITS, filled[0]) or 2 * sum(map(bool, map(words.UNIT.fullmatch, filled))) > len(filled)


def _name(columns: list[Column], header_rows: list[Row], above: list[Row]) -> None:
    def merit(cells: Row) -> tuple[bool, ...]:
        filled = [cell for cell in cells if cell]
        return (
            not _is_units(cells),
            2 * sum(kind_of(cell) == "text" for cell in filled) > len(filled) or says(words.TIME, filled[0]),
            not says(words.DESCRIPTION, filled[0]),
            all(cells[column.index] for column in columns if column.kind == "number"),
            all(cells[column.index] for column in columns if column.kind == "text"),
            any(says(words.TAG, cell) or says(words.VALUE, cell) for cell in filled),
            len(set(filled)) == len(filled),
            any(says(words.TIME, cell) for cell in filled),
        )

    header_rows = [cells for cells in header_rows if any(cells)]
    names = max(header_rows, key=merit, default=[""] * len(columns))
    others = [cells for cells in header_rows if cells is not names]
    others.sort(key=lambda cells: not says(words.DESCRIPTION, next(filter(None, cells))))
    units = next(filter(_is_units, others), None)
    at = next((i for i, cells in enumerate(above) if cells[: len(names)] == names[: len(cells)]), len(above))
    groups = [cells for cells in above[:at] if not _is_units(cells)][-1:]
    group = ""
    for column in columns:
        index = column.index
        name = " ".join(names[index].split())
        name = name.lstrip("#; ") or name if index == 0 and not name[1:2].isdigit() else name
        column.header = name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name
        column.aliases = [cells[index] for cells in others if cells is not units and cells[index]]
        told = (alias for alias in column.aliases if kind_of(alias) == "text" and alias not in name)
        column.description = next(told, "") if name else ""
        column.unit = units[index].strip("()[]（）-") if units else ""
        if not column.unit and words.UNIT.fullmatch(unit := split_unit(name)[1]):
            column.unit = unit
        column.above = group = next((cells[index] for cells in groups if index < len(cells)), "") or group
    name_uniquely(columns)


def name_uniquely(columns: list[Column]) -> None:
    """Columns of one name, such as each side's NOx or each tag's Value, take their group's title."""
    counts = Counter(fold(column.header) for column in columns)
    for column in columns:
        column.name = column.header or next(iter(column.aliases), f"column_{column.index + 1}")
        if column.header and column.above:
            column.aliases.append(f"{column.above} {column.header}")
            if counts[fold(column.header)] > 1:
                column.name = column.above if says(words.VALUE, column.header) else column.aliases[-1]
    counts, seen = Counter(fold(column.name) for column in columns), Counter[str]()
    for column in columns:
        column.aliases.append(column.header)
        if counts[key := fold(column.name)] > 1:
            seen[key] += 1
            column.name = f"{column.name} #{seen[key]}"
