"""A sensor's history as rows that a model can be replayed or trained on: one for each period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.site.schema import Site
from fluesense.storage.reader import Reader

LONGEST_GAP_ROWS = 6000  # beyond any model's memory; a date that was set must not fill this machine's
UNNOTICED_S = 900.0  # an instrument goes wrong some time before it is found out
WRONG_READINGS = ("frozen", "jump", "stuck", "drift", "device_stopped")


@dataclass(frozen=True)
class Rows:
    period_s: float
    time_s: np.ndarray
    names: tuple[str, ...]  # the model's
    values: np.ndarray  # rows x names; NaN where there was no scan, or an instrument was at fault
    truth: np.ndarray  # the target's analyser, where it was real
    redefined: dict[str, float]  # site tags that were moved or rescaled, with the time of the last change

    def since_redefinition(self) -> "Rows":
        """Readings from before may have been wrong, or of another instrument."""
        return self.since(max(self.redefined.values(), default=0))

    def since(self, time_s: float) -> "Rows":
        own = slice(np.searchsorted(self.time_s, time_s - 1e-4), None)
        return replace(self, time_s=self.time_s[own], values=self.values[own], truth=self.truth[own])

    def select(self, names: Sequence[str]) -> np.ndarray:
        return self.values.take([self.names.index(name) for name in names], axis=1)

    def unrecorded(self) -> list[str]:
        return [
            name for name, column in zip(self.names, self.values.T, strict=True) if np.isnan(column).all()
        ]


def recorded_rows(
    reader: Reader, site: Site, name: str, tags: Sequence[str], span: tuple[float, float], period_s: float
) -> Rows:
    """The first of `tags` is the target."""
    site_tags = [site.sensors[name].site_tag(tag) for tag in tags]
    series = reader.series(name, *span, tags=site_tags)
    if series is None:
        raise InputError(_("the history holds no scan of {name} in that time", name=name))
    slots = np.rint(series.time_s / period_s)
    on_grid = (np.abs(slots * period_s - series.time_s) < 1e-4) & (series.period_s <= period_s)
    kept = np.flatnonzero(on_grid)[np.unique(slots[on_grid], return_index=True)[1]]
    if not len(kept):
        raise InputError(
            _(
                "the history holds no scan of {name} at a period of {period_s:g} s",
                name=name,
                period_s=period_s,
            )
        )
    steps = np.minimum(np.diff(slots[kept], append=slots[kept[-1]] + 1), LONGEST_GAP_ROWS).astype(int)
    places = np.cumsum(steps) - steps
    time_s = (np.repeat(slots[kept] - places, steps) + np.arange(steps.sum())) * period_s
    values = np.full((len(time_s), len(tags) + 1), np.nan, np.float32)
    values[places] = np.column_stack([series.tags[kept], series.reading[kept]])
    target = site.sensors[name].site_tag(tags[0])
    for event in reader.events(*span):
        if event.sensor == name and event.fault in WRONG_READINGS:
            during = slice(*np.searchsorted(time_s, [event.start_s - UNNOTICED_S, event.end_s]))
            values[during, [tag == event.tag for tag in [*site_tags, target]]] = np.nan
    return Rows(period_s, time_s, tuple(tags), values[:, :-1], values[:, -1], series.redefined)
