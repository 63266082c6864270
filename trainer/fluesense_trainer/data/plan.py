"""Decides, from its first rows alone, how a sheet is to be read and which columns are needed."""

from collections.abc import Mapping
from dataclasses import dataclass

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data import words
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.files.sheet import Sheet
from fluesense_trainer.data.layout import Column, SheetLayout, find_layout, name_uniquely
from fluesense_trainer.data.limits import check_size
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.roles import Group, find_groups
from fluesense_trainer.data.words import fold, says


@dataclass(frozen=True)
class SheetPlan:
    sheet: Sheet
    layout: SheetLayout
    groups: list[Group]
    chosen: list[Column]  # the columns of values to load

    @property
    def is_timed(self) -> bool:
        return self.groups[0].time is not None


def make_plan(
    sheet: Sheet, reading: Reading, wanted: Mapping[str, str] | None, timed: bool, among_others: bool
) -> SheetPlan | None:
    """`wanted` maps tags to column names; None takes every column of numbers. None if there is no table."""
    if sheet.head:
        check_size(sheet.place, 0, len(sheet.head[-1]))
    if (layout := find_layout(sheet.head)) is None:
        return None
    _refuse_transposed(sheet, layout)
    _apply_names(sheet.place, layout, reading.columns, wanted)
    columns = layout.columns

    def asked_for() -> set[int]:
        names = Names((column.name, column.aliases) for column in columns)
        return {index for tag, name in (wanted or {}).items() for index in names.find(name, tag)}

    tags = {index for index in asked_for() if columns[index].kind != "time"}
    groups = find_groups(sheet.place, columns, reading, tags)
    if not timed and len(groups) == 1 and not groups[0].tag and groups[0].time:
        timing = groups[0].time.columns
        groups = [
            Group(None, [column for column in columns if column.kind != "time" or column not in timing])
        ]
    for group in groups:
        lone = [column for column in group.values if column.kind != "text"]
        if group.time and not group.tag and len(lone) == 1:
            title = sheet.title if len(groups) == 1 else _tag_left_of(group.time.column, columns)
            _name_lone_value(lone[0], title, among_others or len(groups) > 1)
    values = [column for group in groups for column in group.values]
    if groups[0].tag:
        chosen = values
    elif wanted is None:
        # The same few words at the start may be an instrument that was out of service.
        chosen = [c for c in values if c.kind != "text" or len(set(c.sample)) <= 3 or c.numbers()]
    else:
        names = Names((column.name, column.aliases) for column in columns)
        may_be_long = groups[0].labels and not all(names.find(name, tag) for tag, name in wanted.items())
        tags = asked_for()
        chosen = [c for c in values if c.index in tags or (may_be_long and c.kind != "text")]
    return SheetPlan(sheet, layout, groups, chosen)


def _refuse_transposed(sheet: Sheet, layout: SheetLayout) -> None:
    width = len(layout.columns)
    if width > 10 and not any(column.kind == "time" for column in layout.columns):
        for cells in sheet.head[: layout.first_row + 1]:
            if 2 * sum(kind_of(cell.strip()) == "time" for cell in cells) > width:
                raise InputError(
                    _(
                        "{place}: its times run across the columns; transpose it, so that a row holds one "
                        "time",
                        place=sheet.place,
                    )
                )


def _tag_left_of(time: Column, columns: list[Column]) -> str:
    left = columns[max(time.index - 1, 0)]
    return left.sample[0] if left.kind == "text" and says(words.TAG, left.header) else ""


def _name_lone_value(column: Column, title: str, among_others: bool) -> None:
    """A column that is only called Value is known by the title above it, or by its tag, file or sheet."""
    if says(words.VALUE, column.header) or not column.header:
        names = [name for name in (column.above, title) if name]
        column.aliases += names
        if names and among_others:
            column.name = names[0]


def _apply_names(
    place: str, layout: SheetLayout, names: list[str] | None, wanted: Mapping[str, str] | None
) -> None:
    """The recipe's `columns`, unless the file has a header of its own that knows those names."""
    columns = layout.columns
    if layout.header != "names":
        for column in columns:
            column.aliases += [f"column_{column.index + 1}", column.header.removesuffix(".0")]
    if not names:
        return
    if layout.header == "names":
        header = Names((column.name, column.aliases) for column in columns)
        moved = any((found := header.find(name)) and index not in found for index, name in enumerate(names))
        has_all = wanted is not None and all(header.find(name, tag) for tag, name in wanted.items())
        if moved or has_all or (len(names) != len(columns) and any(map(header.find, names))):
            return
    if len(names) != len(columns):
        columns = [column for column in columns if column.header or column.kind != "empty"]
    if len(names) != len(columns):
        raise InputError(
            _(
                "{place}: the table has {found} columns, but the recipe's columns names {named}; list a "
                "name for each, in order",
                place=place,
                found=len(columns),
                named=len(names),
            )
        )
    if len(set(map(fold, names))) < len(names):
        raise InputError(
            _("{place}: the recipe's columns has a name twice; give each column its own", place=place)
        )
    for column, name in zip(columns, names, strict=True):
        column.header, column.aliases, column.above = name, [], ""
    name_uniquely(layout.columns)
