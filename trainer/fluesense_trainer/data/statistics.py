"""The sheets of a workbook that sum its readings up, and must not be taken for more of them."""

from collections.abc import Mapping

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.data import words
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.plan import SheetPlan
from fluesense_trainer.data.source import LoadedSheet
from fluesense_trainer.data.stamps import DAY_MS
from fluesense_trainer.data.words import fold

COARSER = 5  # times the step of the readings

_LEFT_OUT = Template(
    "{place}: taken for statistics of the readings, and left out. The key sheet picks it.",
    key="data.statistics",
)


def without_statistics(
    sheets: Mapping[LoadedSheet, list[Channel]], notes: list[str]
) -> dict[LoadedSheet, list[Channel]]:
    """Of one file's sheets."""
    if len(sheets) == 1:
        return dict(sheets)
    extents = {source: _extent(channels) for source, channels in sheets.items()}
    names = {source: {fold(channel.name) for channel in channels} for source, channels in sheets.items()}

    def sums_up(source: LoadedSheet, other: LoadedSheet) -> bool:
        (first, last, step), (start, end, finer) = extents[source], extents[other]
        if not source.plan.is_timed:
            return last < end and _says_so(source.plan) and not _says_so(other.plan)
        if np.isnan(step):  # one row
            return last < end + DAY_MS and finer > 0 and _says_so(source.plan)
        # It covers the other's time again with far fewer rows. A laboratory's sheet has tags of its own.
        covers = step >= COARSER * finer > 0 and first < end and last + step > start
        return covers and (bool(names[source] & names[other]) or _says_so(source.plan))

    summaries = [source for source in sheets if any(sums_up(source, other) for other in sheets)]
    notes += [_LEFT_OUT(place=source.place) for source in summaries]
    return {source: channels for source, channels in sheets.items() if source not in summaries}


def _extent(channels: list[Channel]) -> tuple[float, float, float]:
    """The first and the last time, or row, and the usual step."""
    longest = max(channels, key=lambda channel: len(channel.values), default=None)
    if longest is None or not len(longest.values):
        return np.nan, np.nan, np.nan
    ms = longest.clock.ms if longest.clock else np.arange(len(longest.values))
    return ms.min(), ms.max(), float(np.median(np.abs(np.diff(ms)))) if len(ms) > 1 else np.nan


def _says_so(plan: SheetPlan) -> bool:
    """By its title, over each column, or beside each row."""
    columns = plan.layout.columns
    headers = [column.header for column in columns if column.kind == "number"]
    labels = [cell for column in columns[:1] if column.kind == "text" for cell in column.sample]
    return bool(words.STATISTICS_TITLE.search(plan.sheet.title)) or any(
        2 * sum(bool(words.STATISTIC.search(cell)) for cell in cells) > len(cells)
        for cells in (headers, labels)
    )
