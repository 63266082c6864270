"""What each column is for: time, a tag's values, their quality, or the tag's name in a long table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from fluesense.errors import InputError, nearest
from fluesense_trainer.data import words
from fluesense_trainer.data.layout import Column
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.stamps import is_time_of_day, number_form
from fluesense_trainer.data.words import fold, says


@dataclass(eq=False)
class TimeSource:
    column: Column
    of_day: Column | None = None  # where date and time are in two columns
    milliseconds: Column | None = None

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.column, self.of_day, self.milliseconds) if column]

    @property
    def name(self) -> str:
        return self.column.name if self.column.name == self.column.header else "time"


@dataclass(eq=False)
class Group:
    """Columns of values that share their times."""

    time: TimeSource | None
    values: list[Column]
    quality: dict[int, Column] = field(default_factory=dict)  # by the index of the column of values
    tag: Column | None = None  # in a long table


def sample_numbers(column: Column) -> list[float]:
    cells = (cell.replace(",", ".") for cell in column.sample)
    return [float(cell) for cell in cells if cell.isascii() and cell.replace(".", "", 1).isdigit()]


def find_groups(place: str, columns: list[Column], time: str | None, tags: Collection[int]) -> list[Group]:
    """`tags` are the columns that the recipe reads as values, whatever they look like."""
    found = Names((column.name, column.aliases) for column in columns).find(time) if time else []
    named = next((columns[index] for index in found if index not in tags), None)
    sources = _time_sources([column for column in columns if column.index not in tags], named)
    timing = {column.index for source in sources for column in source.columns}
    rest = [c for c in columns if c.index not in timing and (c.kind != "time" or c.index in tags)]
    rest = [column for column in rest if column.header or column.kind != "empty"]
    if not sources:
        return [Group(None, rest)]
    chosen = next((source for source in sources if named in source.columns), None)
    if long := _long_group(chosen or sources[0], rest, tags):
        return [long]
    groups = _side_by_side(sources, rest, chosen)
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
    return groups


def _counts_time(column: Column) -> bool:
    if column.kind != "number" or not (numbers := sample_numbers(column)):
        return False
    if number_form(numbers[0]) != "elapsed":
        return says(words.TIME, column.header) or bool(words.TIME_WITHIN.search(column.header))
    steps = Counter(round(later - earlier, 6) for earlier, later in pairwise(numbers)).most_common(1)
    return says(words.TIME, column.header) and any(step > 0 and 2 * n > len(numbers) for step, n in steps)


def _time_sources(columns: list[Column], named: Column | None) -> list[TimeSource]:
    times = [column for column in columns if column.kind == "time" or column is named]
    if not any(column.kind == "time" for column in times):
        times = [column for column in columns if column is named or _counts_time(column)]

    def of_day(column: Column) -> bool:
        if column.kind == "number":
            return says(words.TIME, column.header) and 0 < max(sample_numbers(column), default=0) < 1
        return 2 * sum(map(is_time_of_day, column.sample)) > sum(map(bool, column.sample))

    sources = [TimeSource(column) for column in times if not of_day(column)]
    for column in columns:
        near = sorted(sources, key=lambda source: abs(source.column.index + 0.1 - column.index))[:1]
        if column.kind in ("time", "number") and of_day(column) and (near or column in times):
            if near and not near[0].of_day:
                near[0].of_day = column
            elif column in times and not near:
                sources.append(TimeSource(column))
        elif near and column.kind == "number" and says(words.MILLISECONDS, column.header):
            near[0].milliseconds = column
    # Beside a date in text, the date may also be a number: 20260301.
    for source in sources:
        if of_day(source.column) and (dates := [c for c in columns if c not in times and _counts_time(c)]):
            source.column, source.of_day = dates[0], source.column
    return sources


def _is_verdicts(column: Column) -> bool:
    cells = [cell for cell in column.sample if cell]
    known = sum(bool(words.GOOD_QUALITY.fullmatch(c) or words.BAD_QUALITY.fullmatch(c)) for c in cells)
    return 2 * known > len(cells) > 0


def _long_group(time: TimeSource, columns: list[Column], tags: Collection[int]) -> Group | None:
    flags = [c for c in columns if says(words.QUALITY, c.header) or says(words.STATUS, c.header)]
    flags = flags or [c for c in columns if c.kind == "text" and _is_verdicts(c)]
    rest = [column for column in columns if column not in flags]
    labels = [c for c in rest if c.kind == "text" and all(c.sample[: len(c.sample) // 2 + 1])]
    readings = [c for c in rest if c.kind == "number" and not says(words.COUNTER, c.header)]
    called_tag = [c for c in labels + readings if says(words.TAG, c.header)]
    readings = [column for column in readings if column not in called_tag]
    values = [column for column in rest if says(words.VALUE, column.header)]
    moments = list(zip(*(column.sample for column in time.columns), strict=True))
    if labels and len(readings) == 1 and not values:
        repeats = len(set(moments)) < len(moments) and len(set(labels[0].sample)) > 1
        values = readings if repeats or called_tag or not readings[0].header else []
    elif labels and not any(column.header for column in columns) and len(readings) == 2:
        values, flags = readings[:1], readings[1:]
    names = called_tag or (labels if len(readings) <= 2 else [])
    if not names or len(values) != 1 or values[0].index in tags or names[0] is values[0]:
        return None
    flags.sort(key=lambda column: ("opc" not in fold(column.header), not says(words.QUALITY, column.header)))
    return Group(time, values, {values[0].index: flags[0]} if flags else {}, names[0])


def _side_by_side(sources: list[TimeSource], columns: list[Column], chosen: TimeSource | None) -> list[Group]:
    """Values go with the times on their left; or on their right, if the table is written that way round."""
    first = chosen or next((s for s in sources if says(words.TIME, s.column.header)), sources[0])

    def ticks(source: TimeSource) -> bool:
        cells = [cell for cell in (source.of_day or source.column).sample if cell]
        return source is first or 2 * len(set(cells)) > len(cells)

    sources = sorted(filter(ticks, sources), key=lambda source: source.column.index)
    numbers = [column.index for column in columns if column.kind == "number"]
    mirrored = (
        bool(numbers) and numbers[0] < sources[0].column.index and numbers[-1] < sources[-1].column.index
    )
    groups = [Group(source, []) for source in sources]
    for column in columns:
        before = sum(source.column.index < column.index for source in sources)
        groups[min(before, len(groups) - 1) if mirrored else max(before - 1, 0)].values.append(column)
    groups = [group for group in groups if any(column.kind != "text" for column in group.values)]
    return groups if len(groups) > 1 else [Group(first, columns)]


def _attach_quality(group: Group, tags: Collection[int]) -> None:
    """A column of quality belongs to the tag that it names, else to the one before it, else to the row."""
    columns = [column for column in group.values if column.index not in tags]
    if any(column.header == "reasons" for column in columns):
        return  # our own output, where `quality` grades the estimate and not the readings

    def holds_quality(column: Column, word: str) -> bool:
        codes = set(sample_numbers(column))
        if column.kind != "number":
            return _is_verdicts(column) or bool(words.QUALITY.fullmatch(word))
        whole = all(code.is_integer() for code in codes) and len(codes) <= 4
        return whole and (bool(words.QUALITY.fullmatch(word)) or 192 in codes)

    by_name = {fold(words.split_unit(column.header)[0]): column for column in group.values}
    by_name |= {
        name.removesuffix(end): c for name, c in by_name.items() for end in (".value", ".pv", "value")
    }
    bare, flags = [], []
    for column in columns:
        name = fold(column.header)
        if (words.QUALITY.fullmatch(name) and name != "q") or words.STATUS.fullmatch(name):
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
