"""One tag's readings as the files have them, and the joining of several files' worth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense_trainer.data.clock import HOUR_MS, Ticks, refuse_strays, spell
from fluesense_trainer.data.quality import drop_sentinels
from fluesense_trainer.data.questions import OpenQuestion
from fluesense_trainer.data.units import contradict

_RIVALS = Template(
    "{place}: these give different values of {tag!r} for the same times; if they are of two units or "
    "sides, use one at a time (the key sheet picks a sheet), or rename the columns",
    key="data.rivals",
)
_SUMMER_TIME = Template(
    "{place}: the clock steps back an hour at {time}, and the later rows were kept. If summer time ended "
    "then, set time_zone to keep both.",
    key="data.summer_time",
)
_MOST_REPEATED = Template(
    "{place}: most times are repeated, and only the last row of each was kept. If the rows are of "
    'different tags, call the column that names them "tag".',
    key="data.most_repeated",
)
_SOME_REPEATED = Template(
    "{place}: some times are repeated; the last row of each was kept.", key="data.some_repeated"
)
_STARTS_OVER = Template(
    "{place}: the times start over, with other values of {tag!r}; if tables of several tags stand one "
    'below another, give each its own file or sheet, or name them in a column "tag"'
)


@dataclass(frozen=True, eq=False)
class Channel:
    name: str  # in the file
    place: str
    values: np.ndarray  # float32; NaN where missing
    clock: Ticks | None = None
    empty: np.ndarray | None = None  # cells with nothing in them, as against a failed reading
    file_clock: Ticks | None = None  # when the file has a reading of any tag, if it has several tags
    full_until_ms: int = 0  # until then, nearly every row of the file has every tag
    unit: str = ""
    cell_units: tuple[str, ...] = ()  # those that followed its numbers, before they were turned into `unit`
    sheet: str = ""  # of a workbook that has several
    aliases: Sequence[str] = ()
    description: str = ""
    is_text: bool = False  # the column holds words and no number
    missing: Counter[str] = field(default_factory=Counter)
    overwritten: int = 0  # readings that gave way to a different one of the same time


@dataclass(frozen=True)
class _Merge:
    clock: Ticks  # in order, each time once
    order: np.ndarray | None  # of the pieces' rows laid end to end; None if they are in order already
    last: np.ndarray | None  # in that order, the last row of each time; None if no time repeats


def join(pieces: Mapping[str, Sequence[Channel]], notes: list[str]) -> dict[str, Channel]:
    """Puts each tag's readings in order of time. Tags that share their times still do so afterwards."""
    merges: dict[tuple[Ticks, ...], _Merge] = {}

    def merged(clocks: Sequence[Ticks | None], place: str) -> _Merge | None:
        key = tuple(clock for clock in clocks if clock)
        if key and key not in merges:
            merges[key] = _merge(key, place)
        return merges.get(key)

    joined = {}
    for tag, parts in pieces.items():
        place = ", ".join(dict.fromkeys(part.place for part in parts))
        unit = next((part.unit for part in parts if part.unit), "")
        if other := next((part.unit for part in parts if contradict(unit, part.unit)), None):
            raise InputError(
                _(
                    "{place}: {tag!r} is in {unit} in one and in {other} in another; export them in one unit",
                    place=place,
                    tag=parts[0].name,
                    unit=unit,
                    other=other,
                )
            )
        values = _end_to_end([part.values for part in parts])
        empty, overwritten = None, 0
        if any(part.empty is not None for part in parts):
            empty = _end_to_end(
                [np.zeros(len(p.values), bool) if p.empty is None else p.empty for p in parts]
            )
        merge = merged([part.clock for part in parts], place)
        if merge and merge.order is not None:
            values, empty = values[merge.order], None if empty is None else empty[merge.order]
        if merge and merge.last is not None:
            _refuse_rivals(place, parts, values, merge)
            chosen = _last_filled(merge.last, empty)
            kept = np.repeat(values[chosen], np.diff(merge.last, prepend=-1))
            overwritten = int(np.sum(~np.isclose(values, kept, rtol=1e-3) & ~np.isnan(values)))
            values, empty = values[chosen], None if empty is None else empty[chosen]
            notes.append(_repeats_note(place, parts, merge))
        missing = sum((part.missing for part in parts), Counter[str]())
        file_clock = merged([part.file_clock for part in parts], place)
        joined[tag] = replace(
            parts[0],
            place=place,
            unit=unit,
            description=next((part.description for part in parts if part.description), ""),
            values=drop_sentinels(values, missing),
            clock=merge.clock if merge else None,
            empty=empty,
            file_clock=file_clock.clock if file_clock else None,
            missing=missing,
            overwritten=overwritten,
        )
    clocks = {channel.clock for channel in joined.values() if channel.clock}
    _refuse_mixed_zones(", ".join(dict.fromkeys(channel.place for channel in joined.values())), clocks)
    return joined


def _end_to_end(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _refuse_mixed_zones(place: str, clocks: Sequence[Ticks] | set[Ticks]) -> None:
    if len({clock.offset_ms is None for clock in clocks if len(clock.ms)}) > 1:
        raise InputError(
            _(
                "{place}: some times carry an offset from UTC and some do not; name the zone of those "
                'without, as in time_zone = "Asia/Shanghai"',
                place=place,
            )
        )


def _merge(clocks: tuple[Ticks, ...], place: str) -> _Merge:
    _refuse_mixed_zones(place, clocks)
    ms = _end_to_end([clock.ms for clock in clocks])
    offsets = [clock.offset_ms for clock in clocks if clock.offset_ms is not None]
    offset_ms = _end_to_end(offsets) if offsets else None
    order = last = None
    if not (ms[1:] > ms[:-1]).all():
        order = keep = np.argsort(ms, kind="stable")
        if not (is_last := np.diff(ms[order], append=ms.max() + 1) > 0).all():
            last = np.flatnonzero(is_last)
            keep = order[last]
        ms, offset_ms = ms[keep], None if offset_ms is None else offset_ms[keep]
    refuse_strays(place, ms)
    return _Merge(replace(clocks[0], ms=ms, offset_ms=offset_ms), order, last)


def _last_filled(last: np.ndarray, empty: np.ndarray | None) -> np.ndarray:
    """Of the rows of one time the last counts, as a correction would; but an empty cell corrects nothing."""
    if empty is None:
        return last
    filled = np.maximum.accumulate(np.where(empty, -1, np.arange(len(empty))))[last]
    return np.where(filled > np.concatenate([[-1], last[:-1]]), filled, last)


def _refuse_rivals(place: str, parts: Sequence[Channel], values: np.ndarray, merge: _Merge) -> None:
    """Two tables of one span, of which only the last would be kept."""
    assert merge.last is not None and merge.order is not None
    repeated = merge.last[np.diff(merge.last, prepend=-1) > 1]
    repeated = repeated[merge.order[repeated] - merge.order[repeated - 1] > 1]
    differing = np.abs(values[repeated] - values[repeated - 1]) > 0.01 * np.abs(values[repeated])
    shortest = min(len(merge.last), *(len(part.values) for part in parts))
    if differing.sum() <= max(shortest / 2, 5):
        return
    if len(parts) > 1:
        rivals = _RIVALS(place=place, tag=parts[0].name)
        if not all(sheets := [part.sheet for part in parts]):
            raise InputError(rivals)
        raise OpenQuestion(
            rivals,
            "sheet",
            [(sheet, _("Only the sheet {sheet}", sheet=sheet)) for sheet in dict.fromkeys(sheets)],
        )
    if _summer_time_ends(parts) is None:
        raise InputError(_STARTS_OVER(place=place, tag=parts[0].name))


def _summer_time_ends(parts: Sequence[Channel]) -> int | None:
    for clock in (part.clock for part in parts if part.clock and part.clock.offset_ms is None):
        back = np.flatnonzero(np.abs(np.diff(clock.ms) + HOUR_MS * 0.9) < HOUR_MS * 0.11)
        if len(back) in (1, 2):
            return int(clock.ms[back[0]])
    return None


def _repeats_note(place: str, parts: Sequence[Channel], merge: _Merge) -> str:
    if (at_ms := _summer_time_ends(parts)) is not None:
        return _SUMMER_TIME(place=place, time=spell(at_ms))
    is_most = 2 * len(merge.clock.ms) <= sum(len(part.values) for part in parts)
    return (_MOST_REPEATED if is_most else _SOME_REPEATED)(place=place)
