"""A sensor's history as a file that `train` and `verify` read with the model's own recipe."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from math import inf, isfinite
from pathlib import Path

import numpy as np

from fluesense._scan import QUALITIES, reason_names
from fluesense.commissioning.tables import write_csv
from fluesense.durations import parse_duration
from fluesense.errors import InputError
from fluesense.sensor import Sensor
from fluesense.site.fit import recipe_tags
from fluesense.site.schema import Site
from fluesense.spreadsheet import as_text
from fluesense.storage.history import FILE, RECORD, History, Layout

_MISSING = np.float32("nan").tobytes()  # put after a scan's readings, as column -1
OUTPUT_COLUMNS = [
    f"fluesense_{name}" for name in ("value", "lower", "upper", "advice", "quality", "reasons", "model_id")
]


def export(site: Site, name: str, out: Path, since: str | None, until: str | None) -> int:
    """Returns the number of rows."""
    path = site.data_folder / FILE
    if not path.exists():
        raise InputError(f"{path}: there is no history yet; it is recorded while `fluesense run` runs")
    site.refuse_own_file(out)
    try:
        with closing(History(site.data_folder)) as history:
            layouts = [layout for layout in history.layouts().values() if name in layout.sensors]
            tags = _columns(site, name, layouts)
            latest_s = (history.latest_times() or [0.0])[0]
            span = _moment("--since", since, latest_s, -inf), _moment("--until", until, latest_s, inf)
            rows = _Rows(history, name, tags, span)
            write_csv(out, rows)
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read ({error}); run this as the gateway's user") from error
    return rows.count


def _columns(site: Site, name: str, layouts: list[Layout]) -> dict[str, str]:
    """The site's tag for each heading: the model's names first, then whatever else was recorded."""
    entry = site.sensors[name]
    tags = {tag: entry.site_tag(tag) for tag in recipe_tags(Sensor.load(site.model_path(name)).manifest)}
    taken = {*tags, *tags.values(), "time", *OUTPUT_COLUMNS}
    return tags | {tag: tag for layout in layouts for tag in layout.tags if tag not in taken}


def _moment(option: str, text: str | None, latest_s: float, default: float) -> float:
    if text is None:
        return default
    try:
        return latest_s - parse_duration(text)
    except ValueError:
        try:
            return datetime.fromisoformat(text.replace("/", "-")).timestamp()
        except (ValueError, OSError):
            raise InputError(
                f'{option} {text}: write a time such as "2027-03-01 08:00", or a span before the latest '
                "scan, such as 7d"
            ) from None


def _cell(number: float | np.float32) -> str:
    return str(np.float32(number)) if isfinite(number) else ""


class _Rows:
    def __init__(self, history: History, name: str, tags: dict[str, str], span: tuple[float, float]) -> None:
        self.count = 0
        self._history, self._name, self._tags, self._span = history, name, tags, span
        self._places: dict[Layout, tuple[np.ndarray, int]] = {}

    def __iter__(self) -> Iterator[list[str]]:
        yield ["time", *map(as_text, self._tags), *OUTPUT_COLUMNS]
        last_s = -inf
        for scan in self._history.scans(*self._span):
            # A restart within one period scans twice under one time.
            if self._name not in scan.layout.sensors or scan.time_s == last_s:
                continue
            last_s = scan.time_s
            columns, place = self._places_in(scan.layout)
            readings = np.frombuffer(scan.readings + _MISSING, np.float32)[columns]
            *numbers, grade, bits, model_id = RECORD.unpack_from(scan.outputs, place * RECORD.size)
            moment = datetime.fromtimestamp(scan.time_s, UTC).astimezone()
            yield [
                moment.isoformat(timespec="milliseconds" if scan.layout.period_s % 1 else "seconds"),
                *map(_cell, readings),
                *map(_cell, numbers),
                QUALITIES[int(grade)],
                "|".join(reason_names(int(bits))),
                str(int(model_id)),
            ]
            self.count += 1
        if not self.count:
            raise InputError(
                f"the history holds no scan of {self._name} in that time; widen --since or --until"
            )

    def _places_in(self, layout: Layout) -> tuple[np.ndarray, int]:
        if layout not in self._places:
            columns = np.array([layout.columns.get(tag, -1) for tag in self._tags.values()])
            self._places[layout] = columns, layout.sensors.index(self._name)
        return self._places[layout]
