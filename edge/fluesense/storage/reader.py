"""The history as its users ask for it: a sensor's series, the trend of any span, and the events."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from math import inf
from typing import NamedTuple

import numpy as np

from fluesense.storage.events import NEWS, TOLD, Event, events_in, joined
from fluesense.storage.frames import SAME_TIME_S, Columns, Frame, frame_of, memory_s
from fluesense.storage.history import BATCH_ROWS, History, Summarised
from fluesense.storage.layout import Details, Layout, Scan
from fluesense.storage.summaries import SUMS, StepSummary, merged, step_ladders_s, stored_steps_s, summary_of

FRAME_BYTES = 2_000_000  # small enough for the processor's cache, and never to hold up a scan
LEAST_DOUBTED_GAP_S = 60.0
_PER_REAGENT = ("advice", "flow")


@dataclass(frozen=True)
class Series(Columns):
    """One sensor, a row for each scan. `advice` and `flow` are scans x reagents; the rest are flat."""

    time_s: np.ndarray
    period_s: np.ndarray
    reagents: list[str]  # the site's tags, as last recorded
    tags: np.ndarray  # scans x the tags that were asked for
    redefined: dict[str, float]  # those of them that were moved or rescaled, with the time of the last change


class Trend(NamedTuple):
    """A sensor's summary while one layout held."""

    details: Details
    period_s: float
    step_s: float
    summary: StepSummary


class Reader:
    def __init__(
        self, history: History, assumed: Mapping[str, Details] | None = None, recent: Iterable[Scan] = ()
    ) -> None:
        """`assumed` stands in for the details that format 1 lacks. `recent` may not be on the disk yet."""
        self.history, self._assumed = history, assumed or {}
        self._described: dict[Layout, Layout] = {}
        latest_s = history.latest_s(-inf)
        self._recent = sorted(
            (scan for scan in recent if scan.time_s > latest_s), key=lambda scan: scan.time_s
        )

    def span(self) -> tuple[float, float] | None:
        """The times of the earliest scan and of the latest."""
        times_s = [*(self.history.span() or ()), *(scan.time_s for scan in self._recent)]
        return (min(times_s), max(times_s)) if times_s else None

    def frames(self, names: Sequence[str], since_s: float = -inf, until_s: float = inf) -> Iterator[Frame]:
        """Those sensors' scans, a part at a time. Each sensor's come in order of time."""
        scans = self.history.scans(since_s, until_s, of=self._layouts_with(names))
        return self._frames(chain(scans, self._recent_in(since_s, until_s)), names)

    def frames_as_written(self, name: str, since_s: float, until_s: float) -> Iterator[Frame]:
        """Where the date was set back, `frames` has one scan for each time, and this has them all."""
        return self._frames(
            self.history.scans_as_written(since_s, until_s, self._layouts_with([name])), [name]
        )

    def series(
        self, name: str, since_s: float = -inf, until_s: float = inf, tags: Sequence[str] = ()
    ) -> Series | None:
        """With the readings of `tags`, which are the site's. None if there is no scan."""
        parts, sources, redefined = [], dict[str, str](), {}
        for frame in self.frames([name], since_s, until_s):
            parts.append((frame.layout, frame.time_s, frame.tags(tags), frame.columns))
            for tag in tags:
                if (source := frame.layout.tags.get(tag)) and sources.setdefault(tag, source) != source:
                    sources[tag], redefined[tag] = source, float(frame.time_s[0])
        if not parts:
            return None
        reagents = parts[-1][0].details_of(name).reagents
        whole = {
            each.name: np.concatenate(
                [
                    by_reagent(getattr(columns, each.name), layout.details_of(name).reagents, reagents)
                    if each.name in _PER_REAGENT
                    else getattr(columns, each.name)[:, 0]
                    for layout, _, _, columns in parts
                ]
            )
            for each in fields(Columns)
        }
        return Series(
            **whole,
            time_s=np.concatenate([part[1] for part in parts]),
            period_s=np.concatenate([np.full(len(part[1]), part[0].period_s) for part in parts]),
            reagents=reagents,
            tags=np.concatenate([part[2] for part in parts]),
            redefined=redefined,
        )

    def trends(
        self, names: Sequence[str], since_s: float, until_s: float, step_s: float
    ) -> dict[str, list[Trend]]:
        """The steps, of one of STEPS_S or a quarter of an hour, that touch the span."""
        since_s = since_s // step_s * step_s if since_s > -inf else since_s
        parts: dict[Layout, list[StepSummary]] = {}
        with self.history.transaction():
            layouts = {key: self._describe(each) for key, each in self._layouts_with(names).items()}
            stored = {key for key, each in layouts.items() if step_s in stored_steps_s(each)}
            for key in stored:
                places = [place for name in names for place in layouts[key].blocks.get(name, ())]
                if summary := self.history.summary(key, step_s, since_s, until_s, places):
                    parts[layouts[key]] = [summary]
            summed, finer = {self.history.layouts()[key] for key in stored}, layouts.keys() - stored
            scans = chain(
                self.history.scans(since_s, until_s, of=finer) if finer else (),
                (scan for scan in self._unsummarised(since_s, until_s) if scan.layout in summed),
                self._recent_in(since_s, until_s),
            )
            for frame in self._frames(scans, names):
                summary = _coarsened([summary_of(frame)], frame.layout, step_s)
                parts.setdefault(frame.layout, []).append(summary)
        trends: dict[str, list[Trend]] = {name: [] for name in names}
        for layout, summaries in parts.items():
            (start_s, numbers), first = _coarsened(summaries, layout, step_s), 0
            for name in filter(layout.blocks.__contains__, names):
                own = StepSummary(start_s, numbers[:, :, first : (first := first + len(layout.blocks[name]))])
                trends[name].append(
                    Trend(layout.details_of(name), layout.period_s, max(step_s, layout.period_s), own)
                )
        return trends

    def events(
        self,
        since_s: float = -inf,
        until_s: float = inf,
        most: int = -1,
        names: Sequence[str] | None = None,
        kinds: Sequence[str] = NEWS,
    ) -> list[Event]:
        """Those that touch the span, whole and in order of time.

        `most` is for a quick look: it gives about so many of the last, and until an old file is summarised
        it knows only the span's own scans.
        """
        with self.history.transaction():
            events, last, from_s, span = [], self.history.progress().sensors, since_s, (-inf, inf)
            if most > 0 and self._far_behind():
                last, span = {}, (since_s, until_s)
            scans = chain(self._unsummarised(*span), self._recent_in(*span))
            for frame in self._frames(scans, names, look_back=False):
                events += [event for event in events_in(frame, last) if event.kind in kinds]
                from_s = min(from_s, frame.time_s[0])  # where a stored event may go on
            # What an older format had worked out is worked out afresh.
            if stored := [kind for kind in kinds if kind in TOLD or self.history.progress().scan_id]:
                events += self.history.events(from_s, until_s, most, names, stored)
            events = [event for event in events if not self._is_disproved(event)]
        return [event for event in joined(events) if event.end_s >= since_s and event.start_s <= until_s]

    def summarise(self) -> bool:
        """Stores the summaries and losses of the next scans. False when there are no more."""
        history = self.history
        scan_id, last = history.progress()
        scans, last_id = history.written_after(scan_id, BATCH_ROWS)
        if last_id == scan_id:
            return False
        keys = {self._describe(layout): key for key, layout in history.layouts().items()}
        parts: dict[tuple[Layout, tuple[float, ...]], list[StepSummary]] = {}
        events = []
        for frame in self._frames(scans):
            events += events_in(frame, last)
            summary = summary_of(frame)
            for ladder_s in step_ladders_s(frame.layout):
                parts.setdefault((frame.layout, tuple(ladder_s)), []).append(merged([summary], ladder_s[0]))
        with history.transaction():
            for (layout, steps_s), summaries in parts.items():
                history.add_summary(keys[layout], merged(summaries, steps_s[0]), steps_s)
            history.add_events(joined(events))
            history.set_progress(Summarised(last_id, last))
        return True

    def _is_disproved(self, event: Event) -> bool:
        """A gap with scans in it was left by a wrong date, which has since been put right."""
        if event.kind not in ("no_scans", "outage") or event.end_s - event.start_s < LEAST_DOUBTED_GAP_S:
            return False
        return any(
            event.sensor in ("", *layout.blocks)
            and event.start_s + layout.period_s < time_s < event.end_s - layout.period_s
            for layout, time_s in self.history.near_ends(event.start_s, event.end_s)
        )

    def _layouts_with(self, names: Collection[str]) -> dict[int, Layout]:
        return {key: each for key, each in self.history.layouts().items() if each.blocks.keys() & names}

    def _recent_in(self, since_s: float, until_s: float) -> list[Scan]:
        return [scan for scan in self._recent if since_s <= scan.time_s <= until_s]

    def _far_behind(self) -> bool:
        """As a file of format 1 is."""
        return self.history.last_id() - self.history.progress().scan_id > BATCH_ROWS

    def _unsummarised(self, since_s: float, until_s: float) -> Iterable[Scan]:
        scan_id = self.history.progress().scan_id
        if self._far_behind():
            return self.history.scans(since_s, until_s, scan_id)
        scans, _ = self.history.written_after(scan_id, BATCH_ROWS)
        return [scan for scan in scans if since_s <= scan.time_s <= until_s]

    def _describe(self, layout: Layout) -> Layout:
        if layout.format > 1:
            return layout
        if layout not in self._described:
            known = {name: self._assumed[name] for name in layout.sensors if name in self._assumed}
            details = {
                name: replace(each, reagents=each.reagents[:1], states=[]) for name, each in known.items()
            }
            self._described[layout] = replace(layout, details=details)
        return self._described[layout]

    def _frames(
        self, scans: Iterable[Scan], names: Sequence[str] | None = None, look_back: bool = True
    ) -> Iterator[Frame]:
        for run in _runs(scan for scan in scans if scan.whole):
            layout = self._describe(run[0].layout)
            if own := layout.sensors if names is None else [name for name in names if name in layout.blocks]:
                yield frame_of(layout, run, self._before(run[0], memory_s(layout)) if look_back else [], own)

    def _before(self, first: Scan, span_s: float) -> list[Scan]:
        span = first.time_s - span_s - SAME_TIME_S, first.time_s - SAME_TIME_S
        keys = [key for key, layout in self.history.layouts().items() if layout is first.layout]
        recent = [scan for scan in self._recent_in(*span) if scan.layout is first.layout]
        stored = self.history.scans(*span, of=keys) if keys and span_s else ()
        return [scan for scan in chain(stored, recent) if scan.whole]


def by_reagent(numbers: np.ndarray, recorded: list[str], wanted: list[str]) -> np.ndarray:
    """The last axis has a place for each of `recorded`, and is given one for each of `wanted`."""
    found = np.full((*numbers.shape[:-1], len(wanted)), np.nan, np.float32)
    for place, name in enumerate(wanted):
        if name in recorded:
            found[..., place] = numbers[..., recorded.index(name)]
    return found


def totals(trends: Iterable[Trend]) -> dict[str, float]:
    """Each of SUMS over all steps, for the sensor's first block."""
    sums = np.zeros(len(SUMS))
    for trend in trends:
        sums += trend.summary.numbers[:, -len(SUMS) :, 0].sum(axis=0, dtype=float)
    return dict(zip(SUMS, sums.tolist(), strict=True))


def _coarsened(parts: list[StepSummary], layout: Layout, step_s: float) -> StepSummary:
    """A step that is finer than the period leaves each scan at its own time."""
    return merged(parts, step_s if step_s > layout.period_s else 0)


def _runs(scans: Iterable[Scan]) -> Iterator[list[Scan]]:
    """Lists of one layout whose times rise. Those of different periods are gathered side by side."""
    runs: dict[Layout, list[Scan]] = {}
    for scan in scans:
        if (run := runs.get(scan.layout)) is None:
            for earlier in [each for each in runs if each.blocks.keys() & scan.layout.blocks.keys()]:
                if (ended := runs.pop(earlier))[-1].time_s == scan.time_s:
                    ended.pop()
                if ended:
                    yield ended
            runs[scan.layout] = [scan]
        elif scan.time_s == run[-1].time_s:
            pass  # a restart within one period scans twice under one time
        elif (
            scan.time_s < run[-1].time_s or len(run) * (len(scan.readings) + len(scan.outputs)) > FRAME_BYTES
        ):
            yield run
            runs[scan.layout] = [scan]
        else:
            run.append(scan)
    yield from runs.values()
