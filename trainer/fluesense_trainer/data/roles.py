"""What each column is for: time, a tag's values, their quality, or the tag's name in a long table."""

from collections.abc import Collection
from dataclasses import dataclass, field

from fluesense.errors import InputError, nearest
from fluesense.messages import Template
from fluesense_trainer.data import words
from fluesense_trainer.data.flags import as_flag, verdicts
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.time_source import TimeSource, find_time_sources
from fluesense_trainer.data.words import fold, says

NO_TIME_COLUMN = Template("{place}: no time column {name!r}; {remedy}", key="data.no_time_column")


@dataclass(eq=False)
class Group:
    """Columns of values that share their times."""

    time: TimeSource | None
    values: list[Column]
    quality: dict[int, Column] = field(default_factory=dict)  # by the index of the column of values
    tag: Column | None = None  # in a long table
    labels: list[Column] = field(default_factory=list)  # text that may tell apart the rows of one time
    unused: list[Column] = field(default_factory=list)  # named like quality flags, and not taken for them


def find_groups(place: str, columns: list[Column], reading: Reading, tags: Collection[int]) -> list[Group]:
    """`tags` are the columns that the recipe reads as values, whatever they look like."""
    time = reading.time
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
                NO_TIME_COLUMN(
                    place=place, name=time, remedy=nearest(time, [source.name for source in sources])
                )
            )
    for group in groups:
        _attach_quality(group, tags, {as_flag(flag) for flag in reading.good_flags or ()})
    if len(groups) == 1:
        groups[0].labels = _labels(groups[0].values)
    return groups


def _labels(columns: list[Column]) -> list[Column]:
    def is_identifier(column: Column) -> bool:
        repeats = len(set(column.sample)) < len(column.sample)
        return repeats and bool(words.IDENTIFIER.fullmatch(column.header))

    return [c for c in columns if c.sample[0] and (c.kind == "text" or is_identifier(c))]


def _known_share(column: Column) -> float:
    """Of its first cells: those that are a known quality flag."""
    cells = [as_flag(cell) for cell in column.sample]
    meanings = verdicts(set(cells), column.header)
    return sum(meanings[cell] is not None for cell in cells if cell) / max(sum(map(bool, cells)), 1)


def _long_group(time: TimeSource, columns: list[Column], tags: Collection[int]) -> Group | None:
    flags = [c for c in columns if says(words.QUALITY, c.header) or says(words.STATUS, c.header)]
    flags = flags or [c for c in columns if c.kind == "text" and _known_share(c) > 0.5]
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


def _attach_quality(group: Group, tags: Collection[int], stated: set[str]) -> None:
    """A column of quality belongs to the tags that it names, else to the one before it, else to the row."""
    if any(column.header == "reasons" for column in group.values if column.index not in tags):
        return  # our own output, where `quality` grades the estimate and not the readings
    owners: dict[str, list[Column]] = {}
    for column in group.values:
        name = fold(words.split_unit(column.header)[0])
        for key in {name, words.FIGURE.sub("", name)}:
            owners.setdefault(key, []).append(column)
    bare, flags = [], []
    for column in (column for column in group.values if column.index not in tags):
        name = fold(column.header)
        if not name or words.QUALITY.fullmatch(name) or words.STATUS.fullmatch(name):
            is_stated = bool(name and stated & set(map(as_flag, column.sample)))
            bare += [column] * (is_stated or _flags_its_row(column, name))
        elif match := words.QUALITY_OF.fullmatch(name):
            named = [other for other in owners.get(match[1], ()) if other is not column]
            if named and _flags_its_tag(column, match[2], match[3]):
                group.quality |= dict.fromkeys((owner.index for owner in named), column)
                flags.append(column)
        elif column.kind == "text" and stated & set(map(as_flag, column.sample)):
            # Whatever its header says, it holds a flag that the user has called good.
            named = [other for key, each in owners.items() if key and name.startswith(key) for other in each]
            group.quality |= {owner.index: column for owner in named if owner is not column}
            (flags if len({*named} - {column}) else bare).append(column)
        else:
            continue
        if name and column.kind in ("text", "status") and column not in bare + flags:
            group.unused.append(column)
    group.values = [column for column in group.values if column not in bare + flags]
    for column in group.values:
        after = [flag for flag in bare if flag.index == column.index + 1 or len(bare) == 1]
        if after:
            group.quality.setdefault(column.index, after[0])


def _codes(column: Column) -> set[float] | None:
    """None if its numbers are not a few whole ones."""
    codes = set(column.numbers())
    return codes if all(code.is_integer() for code in codes) and len(codes) <= 4 else None


def _flags_its_row(column: Column, name: str) -> bool:
    """A bare Quality may be the product's, and a bare Status the machine's: it takes flags that are known."""
    is_quality = bool(words.QUALITY.fullmatch(name)) and name != "q"
    if column.kind != "number":
        return column.kind == "empty" or _known_share(column) > (0 if is_quality else 0.5)
    codes = _codes(column)
    return codes is not None and (192 in codes or (is_quality and (0 in codes or _known_share(column) > 0)))


def _flags_its_tag(column: Column, joint: str, word: str) -> bool:
    """`mill_status` and `purge_flag` may be tags of their own; `nox::status` is a part of `nox`."""
    is_quality = bool(words.QUALITY.fullmatch(word) or words.ONE_IS_BAD.fullmatch(word))
    if column.kind != "number":
        is_letters = all(len(cell) <= 2 for cell in column.sample)
        return column.kind == "empty" or is_quality or is_letters or bool(joint) or _known_share(column) > 0.5
    if (codes := _codes(column)) is None or (word == "q" and codes <= {0, 1}):
        return False
    return is_quality or 192 in codes or bool(codes and joint and joint != "-")
