"""What each column is for: time, a tag's values, their quality, or the tag's name in a long table."""

from collections.abc import Collection
from dataclasses import dataclass, field

from fluesense.errors import InputError, nearest
from fluesense_trainer.data import words
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.time_source import TimeSource, find_time_sources
from fluesense_trainer.data.words import fold, says


@dataclass(eq=False)
class Group:
    """Columns of values that share their times."""

    time: TimeSource | None
    values: list[Column]
    quality: dict[int, Column] = field(default_factory=dict)  # by the index of the column of values
    tag: Column | None = None  # in a long table
    labels: list[Column] = field(default_factory=list)  # text that may tell apart the rows of one time


def find_groups(place: str, columns: list[Column], time: str | None, tags: Collection[int]) -> list[Group]:
    """`tags` are the columns that the recipe reads as values, whatever they look like."""
    found = Names((column.name, column.aliases) for column in columns).find(time) if time else []
    named = next((columns[index] for index in found if index not in tags), None)
    sources = find_time_sources([column for column in columns if column.index not in tags], named)
    timing = {column.index for source in sources for column in source.columns}
    rest = [c for c in columns if c.index not in timing and (c.kind != "time" or c.index in tags)]
    rest = [column for column in rest if column.header or column.kind != "empty"]
    if not sources:
        return [Group(None, rest)]
    chosen = next((source for source in sources if named in source.columns), None)
    main = chosen or max(sources, key=lambda source: (says(words.TIME, source.column.header), source.ticks))
    if long := _long_group(main, rest, tags):
        return [long]
    groups = _side_by_side([source for source in sources if source is main or source.ticks], rest, main)
    source = groups[0].time
    assert source
    if time and not chosen and len(groups) == 1 and source.column.header:
        joined = fold("".join(column.header for column in source.columns))
        if not (says(words.TIME, time) or fold(time) == joined or fold(source.name) == "time"):
            raise InputError(
                f"{place}: no time column {time!r}; {nearest(time, [source.name for source in sources])}"
            )
    for group in groups:
        _attach_quality(group, tags)
    if len(groups) == 1:
        groups[0].labels = _labels(groups[0].values)
    return groups


def _labels(columns: list[Column]) -> list[Column]:
    def is_identifier(column: Column) -> bool:
        repeats = len(set(column.sample)) < len(column.sample)
        return repeats and bool(words.IDENTIFIER.fullmatch(column.header))

    return [c for c in columns if c.sample[0] and (c.kind == "text" or is_identifier(c))]


def _is_verdicts(column: Column) -> bool:
    cells = [cell for cell in column.sample if cell]
    known = sum(bool(words.GOOD_QUALITY.fullmatch(c) or words.BAD_QUALITY.fullmatch(c)) for c in cells)
    return 2 * known > len(cells) > 0


def _long_group(time: TimeSource, columns: list[Column], tags: Collection[int]) -> Group | None:
    flags = [c for c in columns if says(words.QUALITY, c.header) or says(words.STATUS, c.header)]
    flags = flags or [c for c in columns if c.kind == "text" and _is_verdicts(c)]
    rest = [column for column in columns if column not in flags]
    labels = [column for column in _labels(rest) if column.kind == "text"]
    readings = [c for c in rest if c.kind == "number" and not says(words.COUNTER, c.header)]
    labels.sort(key=lambda column: "tag" not in fold(column.header))
    called_tag = [c for c in labels + readings if says(words.TAG, c.header)]
    readings = [column for column in readings if column not in called_tag]
    values = [column for column in rest if says(words.VALUE, column.header)]
    if labels and len(readings) == 1 and not values:
        values = readings if called_tag or not readings[0].header else []
    elif labels and not any(column.header for column in columns) and len(readings) == 2:
        values, flags = readings[:1], readings[1:]
    names = called_tag or (labels if len(readings) <= 2 else [])
    if not names or len(values) != 1 or values[0].index in tags or names[0] is values[0]:
        return None
    flags.sort(key=lambda column: ("opc" not in fold(column.header), not says(words.QUALITY, column.header)))
    others = [column for column in _labels(rest) if column not in (names[0], values[0])]
    return Group(time, values, {values[0].index: flags[0]} if flags else {}, names[0], others)


def _side_by_side(sources: list[TimeSource], columns: list[Column], main: TimeSource) -> list[Group]:
    """Values go with the times on their left; or on their right, if the table is written that way round."""
    numbers = [c.index for c in columns if c.kind == "number" and not says(words.COUNTER, c.header)]
    mirrored = (
        bool(numbers) and numbers[0] < sources[0].column.index and numbers[-1] < sources[-1].column.index
    )
    groups = [Group(source, []) for source in sources]
    for column in columns:
        before = sum(source.column.index < column.index for source in sources)
        groups[min(before, len(groups) - 1) if mirrored else max(before - 1, 0)].values.append(column)
    groups = [
        group
        for group in groups
        if any(c.kind != "text" and not says(words.COUNTER, c.header) for c in group.values)
    ]
    return groups if len(groups) > 1 else [Group(main, columns)]


def _attach_quality(group: Group, tags: Collection[int]) -> None:
    """A column of quality belongs to the tag that it names, else to the one before it, else to the row."""
    columns = [column for column in group.values if column.index not in tags]
    if any(column.header == "reasons" for column in columns):
        return  # our own output, where `quality` grades the estimate and not the readings

    def holds_quality(column: Column, word: str) -> bool:
        if column.kind != "number":
            return column.kind == "empty" or _is_verdicts(column) or bool(words.QUALITY.fullmatch(word))
        codes = set(column.numbers())
        whole = all(code.is_integer() for code in codes) and len(codes) <= 4
        return whole and (bool(words.QUALITY.fullmatch(word)) or 192 in codes)

    by_name = {fold(words.split_unit(column.header)[0]): column for column in group.values}
    by_name |= {
        name.removesuffix(end): c for name, c in by_name.items() for end in (".value", ".pv", "value")
    }
    bare, flags = [], []
    for column in columns:
        name = fold(column.header)
        if (
            words.QUALITY.fullmatch(name) and (name != "q" or "192" in column.sample)
        ) or words.STATUS.fullmatch(name):
            bare += [column] * holds_quality(column, name)
        elif (match := words.QUALITY_OF.fullmatch(name)) and (owner := by_name.get(match[1])):
            if holds_quality(column, match[2]) and (match[2] != "q" or not set(column.sample) <= {"0", "1"}):
                group.quality[owner.index] = column
                flags.append(column)
        elif not name and holds_quality(column, name):
            bare.append(column)
    group.values = [column for column in group.values if column not in bare + flags]
    for column in group.values:
        after = [flag for flag in bare if flag.index == column.index + 1 or len(bare) == 1]
        if after:
            group.quality.setdefault(column.index, after[0])
