"""An export, read once with all its tags, and the keys that a recipe needs to read it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.data.channel import Channel
from fluesense_trainer.data.clock import Ticks
from fluesense_trainer.data.export import read_export
from fluesense_trainer.data.limits import refusing_shortage
from fluesense_trainer.data.names import Names
from fluesense_trainer.data.read import to_table
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.rhythm import JITTER
from fluesense_trainer.data.table import Table
from fluesense_trainer.data.words import label_of

ROUND_MS = np.array(
    [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500]
    + [1000 * seconds for seconds in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [60_000 * minutes for minutes in (1, 2, 3, 5, 6, 10, 15, 20, 30)]
    + [3_600_000 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 48, 168)]
)


@dataclass(frozen=True)
class Survey:
    table: Table
    reading: Reading  # the stated keys, and those that were found
    channels: dict[str, Channel]  # each tag before resampling
    notes: list[str]  # of the files; the table's own also count each tag's missing readings

    def unit(self, tag: str) -> str:
        return self.channels[tag].unit

    def description(self, tag: str) -> str:
        return self.table.descriptions.get(tag, "")

    def label(self, tag: str) -> str:
        """All that the header says of it, in which to look for words."""
        return label_of(tag, self.description(tag), self.unit(tag))

    def find(self, name: str) -> str:
        """The tag that a user means."""
        tags = list(self.channels)
        names = Names((tag, channel.aliases) for tag, channel in self.channels.items())
        found, place = names.find(name), self.channels[tags[0]].place
        if not found:
            raise InputError(
                _("{place}: no tag {name!r}; {remedy}", place=place, name=name, remedy=names.remedy(name))
            )
        if len(found) > 1:
            raise InputError(
                _(
                    "{place}: {name!r} could mean {choices}; name one of them",
                    place=place,
                    name=name,
                    choices=", ".join(repr(tags[i]) for i in found[:6]),
                )
            )
        return tags[found[0]]


@refusing_shortage()
def survey(paths: Sequence[Path], stated: Reading) -> Survey:
    export = read_export(paths, stated, None)
    channels = export.channels
    clocks = list(dict.fromkeys(channel.clock for channel in channels.values() if channel.clock))
    found: dict[str, object] = {"date_order": export.date_order, "columns": export.headerless_columns}
    if export.needs_times:
        del found["columns"]
    if clocks:
        period_s = stated.period or _usual_step_ms(clocks) / 1000
        of_clock = {clock: _max_age_s(clock.ms, period_s, has_empty=False) for clock in clocks}
        ages = {
            tag: age
            for tag, each in channels.items()
            if each.clock
            and (
                age := of_clock[each.clock]
                if each.empty is None
                else _max_age_s(each.clock.ms[~each.empty], period_s, True)
            )
        }
        found |= {"time": export.time_name, "period": period_s, "max_age": ages or None}
    reading = stated.model_copy(update={key: each for key, each in found.items() if not getattr(stated, key)})
    table = to_table(replace(export, channels=dict(channels)), reading, tuple(channels))
    return Survey(table, reading, channels, export.notes)


def _usual_step_ms(clocks: list[Ticks]) -> int:
    """Of the fastest among the tags with many readings; a round number unless the step is exact."""
    most = max(len(clock.ms) for clock in clocks)
    if most < 2:
        return 1000
    steps = min((np.diff(clock.ms) for clock in clocks if 2 * len(clock.ms) > most), key=np.median)
    sizes, counts = np.unique(steps, return_counts=True)
    common = int(sizes[counts.argmax()])
    # Changes stored from a regular scan come at multiples of it.
    if counts.max() > 0.1 * len(steps) and np.mean(steps % common == 0) > 0.9:
        return common
    usual = float(np.median(steps))
    nearest = int(ROUND_MS[np.abs(np.log(ROUND_MS / usual)).argmin()])
    is_regular = np.mean(np.abs(steps / usual - 1) <= JITTER) > 0.9
    return int(float(f"{usual:.2g}")) if is_regular and abs(nearest / usual - 1) > 0.05 else nearest


def _max_age_s(times_ms: np.ndarray, period_s: float, has_empty: bool) -> float | None:
    """For a tag that is stored slowly or on change, where the reader's own patience would not do."""
    steps_s = np.diff(times_ms) / 1000
    if len(steps_s) < 2 or np.mean(steps_s > (1 + JITTER) * period_s) < 0.2:
        return None
    longest_s = float(np.quantile(steps_s, 0.99, method="higher"))
    is_regular = longest_s <= (1 + JITTER) * np.median(steps_s)
    if not has_empty and (is_regular or longest_s <= 300):
        return None
    return float(ROUND_MS[min(int(np.searchsorted(ROUND_MS, 1200 * longest_s)), len(ROUND_MS) - 1)]) / 1000
