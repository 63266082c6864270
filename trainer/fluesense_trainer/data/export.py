"""An export: one or more files, read as far as each tag's own readings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fluesense.errors import InputError, nearest
from fluesense.messages import Template, _, joined
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.channel import Channel, join
from fluesense_trainer.data.files import open_sheets
from fluesense_trainer.data.left_out import left_out_notes, listed
from fluesense_trainer.data.limits import check_size
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.plan import SheetPlan, make_plan
from fluesense_trainer.data.reading import DateOrder, Reading
from fluesense_trainer.data.roles import NO_TIME_COLUMN
from fluesense_trainer.data.source import LoadedSheet
from fluesense_trainer.data.statistics import without_statistics
from fluesense_trainer.data.time_column import settle_date_order
from fluesense_trainer.data.units import contradict, factor
from fluesense_trainer.data.words import TIME, fold, says

NO_ROWS = Template("{place}: holds no rows of readings; export it again", key="data.no_rows")
_NO_NAMES = Template(
    "the file has no names, so list all its columns in the recipe's columns, or {remedy}", key="data.no_names"
)
_GARBLED = Template("{remedy} (if those names look garbled, set the key encoding)", key="data.garbled")
_COUNTING = Template(
    "{place}: the first line counts the columns, and was taken as a header.", key="data.counting_header"
)
_NOT_A_TIME = Template(
    "{place}: {cell!r} in the column {column!r} was not read as a time, so the rows are taken as they "
    "stand. Times are best written as 2026-03-01 08:00:00.",
    key="data.not_a_time",
)
_CONVERTED = Template("{place}: the cells of {column!r} are in {units}, and were all turned into {unit}.")


@dataclass(frozen=True)
class Export:
    channels: dict[str, Channel]  # by tag; an optional tag that no file has is left out
    notes: list[str]
    time_name: str | None  # what a recipe calls its time column
    headerless_columns: list[str] | None
    date_order: DateOrder | None  # where the dates prove it
    needs_times: bool


def read_export(
    paths: Sequence[Path],
    reading: Reading,
    wanted: Mapping[str, str] | None,
    optional: Collection[str] = (),
    *,
    use_times: bool = True,
) -> Export:
    """Times are used wherever the files have them, unless `use_times` is off and the rows can do without."""
    notes: list[str] = []
    files = [
        [
            LoadedSheet(plan, reading, notes)
            for plan in _plans(path, reading, wanted, use_times, len(paths) > 1, notes)
        ]
        for path in paths
    ]
    sources = [source for sheets in files for source in sheets]
    if len({source.plan.is_timed for source in sources}) > 1:
        place = next(source.place for source in sources if not source.plan.is_timed)
        raise InputError(
            _(
                "{place}: no time column, though the other files have one; export it with its times",
                place=place,
            )
        )
    times = [time for source in sources for time in source.times.values()]
    orders = settle_date_order(times, reading.date_order, notes)

    pieces: dict[str, list[Channel]] = {tag: [] for tag in wanted or ()}
    spellings: dict[str, str] = {}
    offered: dict[str, Sequence[str]] = {}
    read: dict[LoadedSheet, list[Channel]] = {}
    for sheets in files:
        read |= without_statistics({source: source.channels(orders) for source in sheets}, notes)
    sources = list(read)
    for source, channels in read.items():
        values = {column.name: column.aliases for group in source.plan.groups for column in group.values}
        names: Mapping[str, Sequence[str]] = (
            {c.name: c.aliases for c in channels} if source.is_long else values
        )
        offered |= names
        if wanted is None:
            found = [(spellings.setdefault(fold(c.name), c.name), c) for c in channels if not c.is_text]
            texts = {channel.name for channel in channels if channel.is_text}
            notes += left_out_notes(
                source.plan, {column for column in source.used if column.name not in texts}
            )
        else:
            found = list(_pick(channels, wanted, reading).items())
            if not source.plan.is_timed:
                _refuse_absent(source, wanted, [*optional, *dict(found)], names)
                blank = np.full(max((len(c.values) for __, c in found), default=0), np.nan, np.float32)
                found += [
                    (tag, Channel(tag, source.place, blank)) for tag in wanted if tag not in dict(found)
                ]
        for tag, channel in found:
            pieces.setdefault(tag, []).append(channel)
            if len(channel.cell_units) > 1:
                notes.append(
                    _CONVERTED(
                        place=channel.place,
                        column=channel.name,
                        units=joined(channel.cell_units),
                        unit=channel.unit,
                    )
                )
        if source.plan.layout.header == "numbers":
            notes.append(_COUNTING(place=source.place))
    pieces = {tag: parts for tag, parts in pieces.items() if parts}
    plan = sources[0].plan
    _refuse_absent(sources[0], wanted or {}, [*optional, *pieces], offered)
    if not pieces:
        raise InputError(_("{place}: no column of numbers; is it the right file?", place=plan.sheet.place))
    if wanted is None and not plan.is_timed and len({len(parts) for parts in pieces.values()}) > 1:
        odd = min(pieces, key=lambda tag: len(pieces[tag]))
        raise InputError(
            _(
                "{place}: has a column {column!r} that other files lack; give files alike",
                place=pieces[odd][0].place,
                column=odd,
            )
        )
    check_size(plan.sheet.place, sum(len(p.values) for parts in pieces.values() for p in parts), 1)

    time = plan.groups[0].time
    if not time and use_times:
        notes += [
            _NOT_A_TIME(place=plan.sheet.place, cell=column.sample[0], column=column.name)
            for column in plan.layout.columns
            if says(TIME, column.header) and column.kind == "text"
        ]
    headers = [time.name if time and column is time.column else column.name for column in plan.layout.columns]
    return Export(
        channels=join(pieces, notes),
        notes=list(dict.fromkeys(notes)),
        time_name=time.name if time else None,
        headerless_columns=None if plan.layout.header else headers,
        date_order=next((order for t, order in orders.items() if len(t.fitting_orders()) == 1), None),
        needs_times=any(source.needs_times for source in sources),
    )


def _plans(
    path: Path,
    reading: Reading,
    wanted: Mapping[str, str] | None,
    use_times: bool,
    among_others: bool,
    notes: list[str],
) -> list[SheetPlan]:
    """Of a workbook, the sheets that hold the export, without its notes and summaries."""
    sheets = open_sheets(path, reading)
    plans, faults = [], []
    for sheet in sheets:
        try:
            plan = make_plan(sheet, reading, wanted, use_times, among_others or len(sheets) > 1)
        except InputError as fault:
            faults.append(fault)
        else:
            plans += [plan] if plan else []
    if not plans:
        raise next(iter(faults), InputError(NO_ROWS(place=path)))
    kept = _of_the_export(plans, reading)
    if wanted is None and (others := [plan.sheet.name for plan in plans if plan not in kept]):
        notes.append(
            _(
                "{place}: left out, as unlike the main sheet: {sheets}. The key sheet picks one.",
                place=path,
                sheets=listed(others),
            )
        )
    return kept


def _of_the_export(plans: list[SheetPlan], reading: Reading) -> list[SheetPlan]:
    main = max(plans, key=lambda plan: (bool(plan.chosen), len(plan.sheet.head) * len(plan.layout.columns)))
    if main.is_timed:
        return [
            p
            for p in plans
            if p is main or (p.is_timed and p.chosen and p.layout.header == main.layout.header)
        ]
    if reading.time:
        names = [column.name for column in main.layout.columns]
        raise InputError(
            NO_TIME_COLUMN(place=main.sheet.place, name=reading.time, remedy=nearest(reading.time, names))
        )
    return [plan for plan in plans if [c.name for c in plan.chosen] == [c.name for c in main.chosen]]


def _pick(channels: list[Channel], wanted: Mapping[str, str], reading: Reading) -> dict[str, Channel]:
    """By the recipe's `column`, and then by the tag's own name, under which our own files have it."""
    names = Names((channel.name, channel.aliases) for channel in channels)
    picked = {}
    for tag, name in wanted.items():
        if not (found := [channels[index] for index in names.find(name, tag)]):
            continue
        channel = found[0]
        if any(not np.array_equal(other.values, channel.values, equal_nan=True) for other in found[1:]):
            choices = " or ".join(repr(other.name) for other in found[:6])
            raise InputError(
                _(
                    "{place}: {name!r} could mean {choices}; write one of them in the recipe",
                    place=channel.place,
                    name=name,
                    choices=choices,
                )
            )
        picked[tag] = channel = _in_unit(channel, tag, unit := reading.unit_of(tag))
        if contradict(channel.unit, unit):
            raise InputError(
                _(
                    "{place}: the column {column!r} is in {found}, but the recipe has {tag!r} in {unit}; "
                    "export it in {unit}, or correct the recipe's unit and convert it with a formula",
                    place=channel.place,
                    column=channel.name,
                    found=channel.unit,
                    tag=tag,
                    unit=unit,
                )
            )
        text = next((cause for cause in channel.missing if kind_of(cause) == "text"), None)
        if text and channel.is_text and len(channel.missing) > 1:
            raise InputError(
                _(
                    "{place}: the column {column!r} holds text, such as {text!r}, and no numbers; leave it "
                    "out, or write its values as numbers",
                    place=channel.place,
                    column=channel.name,
                    text=text,
                )
            )
    return picked


def _in_unit(channel: Channel, tag: str, unit: str) -> Channel:
    """Cells that name their own unit may name another in the next export, so the recipe's must rule."""
    if channel.cell_units and unit and (size := factor(channel.unit, unit)):
        return replace(channel, values=(channel.values.astype(float) * size).astype(np.float32), unit=unit)
    if len(channel.cell_units) > 1 and not unit:
        raise InputError(
            _(
                "{place}: the cells of {column!r} are in {units}; say in the recipe which one {tag!r} is in, "
                'as in unit = "{unit}"',
                place=channel.place,
                column=channel.name,
                units=joined(channel.cell_units),
                tag=tag,
                unit=channel.unit,
            )
        )
    return channel


def _refuse_absent(
    source: LoadedSheet,
    wanted: Mapping[str, str],
    excused: Collection[str],
    offered: Mapping[str, Sequence[str]],
) -> None:
    for tag, name in wanted.items():
        if tag in excused:
            continue
        remedy = Names(offered.items()).remedy(name)
        if source.plan.layout.header != "names" and not source.needs_times:
            remedy = _NO_NAMES(remedy=remedy)
        elif not name.isascii() and not all(map(str.isascii, offered)):
            remedy = _GARBLED(remedy=remedy)
        raise InputError(
            _("{place}: no column {name!r}; {remedy}", place=source.place, name=name, remedy=remedy)
        )
