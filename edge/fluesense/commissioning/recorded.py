"""A site's history, for the commands that read it."""

import logging
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from math import inf
from pathlib import Path
from typing import TypeVar

from fluesense.durations import parse_duration, parse_time
from fluesense.errors import InputError, strerror
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense.site.details import details_of
from fluesense.site.schema import Site
from fluesense.storage.history import FILE, History, is_damage
from fluesense.storage.layout import Details
from fluesense.storage.reader import Reader
from fluesense.storage.salvage import salvage

log = logging.getLogger(__name__)

NO_LIMIT_BYTES = 2**60
T = TypeVar("T")


def read_history(site: Site, work: Callable[[Reader], T]) -> T:
    """What `work` makes of it. If it meets damage, it runs again on a copy of all that can be read."""
    path = site.data_folder / FILE
    if not path.exists():
        raise InputError(
            _("{path}: there is no history yet; it is recorded while `fluesense run` runs", path=path)
        )
    try:
        return _read(site, site.data_folder, work)
    except sqlite3.Error as error:
        damaged = is_damage(error)  # or else SQLite cannot take up its log, as on a read-only disk
    with tempfile.TemporaryDirectory() as name:
        try:
            scans = salvage(site.data_folder, Path(name), NO_LIMIT_BYTES).kept
        except PermissionError as error:
            raise InputError(
                _(
                    "{path}: cannot be read ({cause}); run this as the gateway's user",
                    path=path,
                    cause=strerror(error),
                )
            ) from error
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                _(
                    "{path}: cannot be copied to {name} to be read ({error})",
                    path=path,
                    name=name,
                    error=error,
                )
            ) from error
        if damaged and not scans:
            raise InputError(_("{path}: is damaged, and holds no scan that can be read", path=path))
        if damaged:
            log.warning(
                _(
                    "{path} is damaged, so its {scans} readable scans are used; check the disk",
                    path=path,
                    scans=scans,
                )
            )
        return _read(site, Path(name), work)


def _read(site: Site, folder: Path, work: Callable[[Reader], T]) -> T:
    with closing(History(folder)) as history:
        old = {name for layout in history.layouts().values() if layout.format == 1 for name in layout.sensors}
        return work(Reader(history, _present_details(site, old)))


def _present_details(site: Site, names: set[str]) -> dict[str, Details]:
    details, models = {}, dict[Path, Sensor]()
    for name in names & site.sensors.keys():
        with suppress(InputError):  # its scans can be read without
            if (path := site.model_path(name)) not in models:
                models[path] = Sensor.load(path)
            details[name] = details_of(site.sensors[name], models[path])
    return details


def asked_span(reader: Reader, since: str | None, until: str | None) -> tuple[float, float]:
    """The options --since and --until, as Unix times."""
    latest_s = reader.history.latest_s(0.0)
    return _moment("--since", since, latest_s, -inf), _moment("--until", until, latest_s, inf)


def _moment(option: str, text: str | None, latest_s: float, default: float) -> float:
    if text is None:
        return default
    try:
        return latest_s - parse_duration(text)
    except ValueError:
        try:
            return parse_time(text).timestamp()
        except (ValueError, OSError):
            raise InputError(
                _(
                    '{option} {text}: write a time such as "2027-03-01 08:00", or a span before the latest '
                    "scan, such as 7d",
                    option=option,
                    text=text,
                )
            ) from None
