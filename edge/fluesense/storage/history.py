"""Every scan's readings and outputs, with their summaries and events, in SQLite, within a size limit."""

import json
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar

import numpy as np

from fluesense.local_time import QUARTER_S
from fluesense.storage.documents import TooNew
from fluesense.storage.events import TOLD, Event
from fluesense.storage.frames import SAME_TIME_S
from fluesense.storage.layout import LAST_TIME_S, Layout, Scan
from fluesense.storage.summaries import FIELDS, STEPS_S, StepSummary, merged

FILE = "history.sqlite"
FORMAT_VERSION = 3
PAGE_BYTES = 4096
# Of the limit; the rest is for the write-ahead log. Up to 0.2.0 it was 0.8, which leaves room for an upgrade.
ROWS_SHARE = 0.88
DISK_RESERVE_BYTES = 50_000_000  # with less free, history stops growing, so that state and deploys have room
LEAST_PAGES = 200
BATCH_ROWS = 500
WRONG_DATE_S = 86400.0  # a scan so far before the first that was written, or after the last, was misdated
# SQLite cannot tell that the last page of a long row was zeroed. But a scan ends with a model id and a
# summary with a count of scans, and neither is ever 0.
BLANK_END = b"\0\0"
# Nor that a flipped bit has given a column another type, or a time another age.
_DATED = f"time_s BETWEEN 0 AND {LAST_TIME_S} AND wall_s BETWEEN 0 AND {LAST_TIME_S}"
_TYPED = "TYPEOF(readings) = 'blob' AND TYPEOF(outputs) = 'blob'"
_SOUND = f"{_DATED} AND {_TYPED} AND SUBSTR(outputs, -2) IS NOT x'0000'"
_SCAN = f"id, CASE WHEN {_SOUND} THEN layout END, time_s, wall_s, readings, outputs"

UNREADABLE = (sqlite3.Error, TooNew, ValueError, LookupError, TypeError)
T = TypeVar("T")

# Each takes the file from one format to the next. No scan is rewritten: its layout says how to read it.
_MIGRATIONS = (
    """
    CREATE TABLE layouts (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
    CREATE TABLE scans (
        id INTEGER PRIMARY KEY, layout INTEGER NOT NULL, time_s REAL NOT NULL, wall_s REAL NOT NULL,
        readings BLOB NOT NULL, outputs BLOB NOT NULL
    );
    CREATE INDEX scans_by_time ON scans (time_s);
    """,
    """
    CREATE TABLE events (
        start_s REAL, end_s REAL, kind TEXT, sensor TEXT, reason TEXT, tag TEXT, device TEXT, fault TEXT,
        reagent TEXT, en TEXT, zh TEXT
    );
    CREATE INDEX events_by_end ON events (end_s, sensor);
    CREATE TABLE summaries (
        step_s REAL, start_s REAL, layout INTEGER, numbers BLOB, PRIMARY KEY (step_s, start_s, layout)
    );
    CREATE TABLE progress (scan INTEGER, sensors TEXT);
    INSERT INTO progress VALUES (0, '{}');
    """,
    # More follows from the scans in format 3, so all of it is worked out again.
    f"""
    DELETE FROM summaries;
    DELETE FROM events WHERE kind NOT IN {TOLD};
    UPDATE progress SET scan = 0, sensors = '{{}}';
    """,
)


class Summarised(NamedTuple):
    """How far the summaries and the losses have been worked out."""

    scan_id: int
    sensors: dict[str, tuple[float, int]]  # the end and the model of each one's last scan


class Damaged(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT

    def __str__(self) -> str:
        return "a row is damaged"


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _parsed(parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except (ValueError, TypeError) as error:
        raise Damaged from error


def uri_of(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a network share goes into the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class History:
    """One connection, for one thread. Its methods raise sqlite3.Error or OSError."""

    def __init__(self, folder: Path | None, limit_bytes: int | None = None, spares_disk: bool = True) -> None:
        """Only with a limit is it for writing, and made if absent. With no folder it is empty."""
        self.dropped = 0  # the scans that this connection has dropped to make room
        self._spares_disk = spares_disk
        self._folder, self._limit_bytes = folder or Path(), limit_bytes or 0
        self._layouts: dict[int, Layout] = {}
        self._ids: dict[str, int] = {}  # by text, since each deploy makes an equal layout anew
        path = (self._folder / FILE).absolute()
        try:
            self._open(f"{uri_of(path)}?mode={'memory' if not folder else 'rwc' if limit_bytes else 'ro'}")
        except sqlite3.OperationalError as error:
            # On a read-only disk SQLite cannot make the log's files. With no log, it needs none.
            unwritable = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
            if limit_bytes or not unwritable or Path(f"{path}-wal").exists():
                raise
            self._open(f"{uri_of(path)}?mode=ro&immutable=1")

    def _open(self, uri: str) -> None:
        self._db = sqlite3.connect(uri, timeout=2.0, uri=True)
        try:
            self._version = self._number("PRAGMA user_version")
            if self._version > FORMAT_VERSION:
                raise TooNew(self._folder / FILE, self._version)
            if self._limit_bytes:
                self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def _number(self, query: str, *values: object) -> int:
        return int(self._db.execute(query, values).fetchone()[0])

    def _rows(self, query: str, *values: object, since_format: int = 1) -> list:
        return self._db.execute(query, values).fetchall() if self._version >= since_format else []

    def _prepare(self) -> None:
        log_pages = min(1000, self._limit_bytes // PAGE_BYTES // 20)
        self._db.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {log_pages};
            PRAGMA journal_size_limit = {log_pages * PAGE_BYTES};
        """)
        if steps := "".join(_MIGRATIONS[self._version :]):
            self._db.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            self._version = FORMAT_VERSION

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is read inside is of one moment, and what is written is all or nothing."""
        if self._db.in_transaction:
            yield
            return
        try:
            with self._db:
                self._db.execute("BEGIN")
                yield
        except BaseException:
            self._ids.clear()
            raise

    def is_sound(self, stopping: Callable[[], bool]) -> bool:
        """Reads the whole file."""
        self._db.set_progress_handler(stopping, 10_000)
        self.layouts(), self.progress()
        blank = "SELECT 1 FROM summaries WHERE SUBSTR(numbers, -2) = ? LIMIT 1"
        return (
            self._rows("PRAGMA quick_check(1)", since_format=0) == [("ok",)]
            and not self._rows(f"SELECT 1 FROM scans WHERE ({_SOUND}) IS NOT 1 LIMIT 1")
            and not self._rows(blank, BLANK_END, since_format=2)
        )

    def append(self, scans: Iterable[Scan], events: Iterable[Event] = ()) -> None:
        most_pages = int(self._limit_bytes * ROWS_SHARE) // PAGE_BYTES
        if self._spares_disk and shutil.disk_usage(self._folder).free < DISK_RESERVE_BYTES:
            most_pages = min(most_pages, max(self._number("PRAGMA page_count"), LEAST_PAGES))
        with self.transaction():
            rows = [(self._id_of(scan.layout), *scan[1:]) for scan in scans]
            self._db.executemany("INSERT INTO scans VALUES (NULL, ?, ?, ?, ?, ?)", rows)
            self.add_events(events)
            self._trim(most_pages)

    def _id_of(self, layout: Layout) -> int:
        if layout.json not in self._ids:
            self._db.execute("INSERT OR IGNORE INTO layouts (json) VALUES (?)", [layout.json])
            self._ids[layout.json] = self._number("SELECT id FROM layouts WHERE json = ?", layout.json)
        return self._ids[layout.json]

    def add_events(self, events: Iterable[Event]) -> None:
        """One that continues a stored event lengthens that."""
        same = " AND ".join(f"{name} = ?{place + 3}" for place, name in enumerate(Event._fields[2:]))
        lengthen = f"UPDATE events SET end_s = ?2 WHERE end_s = ?1 AND {same}"
        for event in events:
            if not self._db.execute(lengthen, event).rowcount:
                self._db.execute(f"INSERT INTO events VALUES ({', '.join('?' * len(event))})", event)

    def add_summary(self, layout_id: int, summary: StepSummary, ladder_s: Sequence[float]) -> None:
        for step_s in ladder_s:
            summary = merged([summary], step_s)
            stored = self.summary(layout_id, step_s, summary.start_s[0], summary.start_s[-1])
            whole = merged([stored, summary], step_s) if stored else summary
            rows = [(step_s, at_s, layout_id, row.tobytes()) for at_s, row in zip(*whole, strict=True)]
            self._db.executemany("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?)", rows)

    def set_progress(self, progress: Summarised) -> None:
        self._db.execute("UPDATE progress SET scan = ?, sensors = ?", [progress[0], json.dumps(progress[1])])

    def _trim(self, most_pages: int) -> None:
        """Drops the oldest scans. Their pages are used again, so the file stops growing."""
        pages = self._number("PRAGMA page_count")
        while (used := pages - self._number("PRAGMA freelist_count")) > most_pages:
            # The last scan stays, so that no id is used twice.
            if not (
                rows := self._number("SELECT IFNULL((SELECT MAX(id) FROM scans) - MIN(id), 0) FROM scans")
            ):
                break
            surplus = 1 + (rows - 1) * (used - most_pages) // used
            self._db.execute("DELETE FROM scans WHERE id < (SELECT MIN(id) FROM scans) + ?", [surplus])
            self.dropped += surplus
            self._forget_before(self._rows("SELECT MIN(time_s) FROM scans")[0][0])
        for _ in range(pages - most_pages):
            self._db.execute("PRAGMA incremental_vacuum(1)").fetchall()

    def _forget_before(self, first_s: float) -> None:
        self._db.execute("DELETE FROM events WHERE end_s < ?", [first_s])
        steps = [(step_s, first_s - step_s) for step_s in (*STEPS_S, QUARTER_S)]
        self._db.executemany("DELETE FROM summaries WHERE step_s = ? AND start_s <= ?", steps)

    def layouts(self) -> dict[int, Layout]:
        for key, text in self._rows(
            "SELECT id, json FROM layouts WHERE id > ?", max(self._layouts, default=0)
        ):
            self._layouts[key] = _parsed(Layout.parse, text)
        return self._layouts

    def span(self) -> tuple[float, float] | None:
        """The times of the earliest scan and of the latest, apart from those that were plainly misdated."""
        if not (latest := self.latest_times()):
            return None
        (first_s,) = self._rows(f"SELECT time_s FROM scans NOT INDEXED WHERE {_DATED} ORDER BY id LIMIT 1")[0]
        until_s = latest[0] + WRONG_DATE_S
        since_s = max(first_s - WRONG_DATE_S, 0) if first_s <= until_s else 0
        dated = "FROM scans WHERE time_s BETWEEN ?1 AND ?2"
        return self._rows(f"SELECT MIN(time_s), (SELECT MAX(time_s) {dated}) {dated}", since_s, until_s)[0]

    def latest_times(self) -> tuple[float, float] | None:
        """The `time_s` and `wall_s` of the scan that was written last."""
        query = f"SELECT time_s, wall_s FROM scans NOT INDEXED WHERE {_DATED} ORDER BY id DESC LIMIT 1"
        return next(iter(self._rows(query)), None)

    def latest_s(self, default: float) -> float:
        return (self.latest_times() or [default])[0]

    def last_id(self) -> int:
        return self._number("SELECT IFNULL(MAX(id), 0) FROM scans") if self._version else 0

    def last_set_back(self, since_s: float, slack_s: float) -> int:
        """The id of the last scan, from `since_s` on, after which the date went back; or 0."""
        query = """
            SELECT IFNULL(MAX(id), 0) FROM (
                SELECT id, wall_s - LEAD(wall_s, 1, ?) OVER (ORDER BY id) AS back_s
                FROM scans INDEXED BY scans_by_time WHERE time_s >= ?
            ) WHERE back_s > ?
        """
        return self._number(query, time.time(), since_s, slack_s) if self._version else 0

    def scans(
        self,
        since_s: float = -inf,
        until_s: float = inf,
        after_id: int = 0,
        of: Collection[int] | None = None,
    ) -> Iterator[Scan]:
        """In order of time. Read in batches, since one long query would keep the log from being emptied."""
        layouts = "" if of is None else f"AND layout IN ({', '.join(map(str, of))})"
        query = f"""
            SELECT {_SCAN} FROM scans INDEXED BY scans_by_time
            WHERE time_s BETWEEN ?1 AND ?2 AND (time_s > ?1 OR id > ?3) AND id > ?4 {layouts}
            ORDER BY time_s, id LIMIT {BATCH_ROWS}
        """
        key = 0
        while rows := self._rows(query, since_s, until_s, key, after_id):
            yield from self._scans_of(rows)
            key, since_s = rows[-1][0], rows[-1][2]

    def scans_as_written(self, since_s: float, until_s: float, of: Collection[int]) -> Iterator[Scan]:
        """Where the date was set back, their times go back too."""
        within = "time_s BETWEEN ?1 AND ?2"
        ids = self._rows(f"SELECT MIN(id), MAX(id) FROM scans WHERE {within}", since_s, until_s)
        query = f"""
            SELECT {_SCAN} FROM scans NOT INDEXED
            WHERE {within} AND id BETWEEN ?3 AND ?4 AND layout IN ({", ".join(map(str, of))})
            ORDER BY id LIMIT {BATCH_ROWS}
        """
        first, last = ids[0] if ids else (None, None)
        while rows := self._rows(query, since_s, until_s, first, last):
            yield from self._scans_of(rows)
            first = rows[-1][0] + 1

    def near_ends(self, since_s: float, until_s: float) -> list[tuple[Layout, float]]:
        """The layouts and the times of the first and the last few scans of a span."""
        query = "SELECT layout, time_s FROM scans WHERE time_s BETWEEN ? AND ? ORDER BY time_s {} LIMIT 50"
        rows = [row for way in ("ASC", "DESC") for row in self._rows(query.format(way), since_s, until_s)]
        return [(self.layouts()[key], time_s) for key, time_s in rows if key in self.layouts()]

    def written_after(self, scan_id: int, count: int) -> tuple[list[Scan], int]:
        """The next scans in the order of their writing, and the id of the last."""
        rows = self._rows(f"SELECT {_SCAN} FROM scans WHERE id > ? ORDER BY id LIMIT ?", scan_id, count)
        return self._scans_of(rows), rows[-1][0] if rows else scan_id

    def _scans_of(self, rows: list) -> list[Scan]:
        layouts = self.layouts()
        if any(row[1] not in layouts for row in rows):
            raise Damaged
        return [Scan(layouts[layout], *rest) for _, layout, *rest in rows]

    def progress(self) -> Summarised:
        rows = self._rows("SELECT scan, sensors FROM progress", since_format=3)
        return Summarised(rows[0][0], _parsed(json.loads, rows[0][1])) if rows else Summarised(0, {})

    def summary(
        self, layout_id: int, step_s: float, first_s: float, last_s: float, places: list[int] | None = None
    ) -> StepSummary | None:
        """The stored steps that begin from `first_s` to `last_s`, for all blocks or those at `places`."""
        query = """
            SELECT start_s, numbers FROM summaries
            WHERE step_s = ? AND start_s BETWEEN ? AND ? AND layout = ? ORDER BY start_s
        """
        if not (rows := self._rows(query, step_s, first_s, last_s, layout_id, since_format=3)):
            return None
        if any(row[1].endswith(BLANK_END) for row in rows):
            raise Damaged
        numbers = np.frombuffer(b"".join([row[1] for row in rows]), "<f4").reshape(len(rows), len(FIELDS), -1)
        return StepSummary(np.array([row[0] for row in rows]), numbers.take(places, 2) if places else numbers)

    def events(
        self,
        since_s: float,
        until_s: float,
        most: int = -1,
        sensors: Sequence[str] | None = None,
        kinds: Sequence[str] | None = None,
    ) -> list[Event]:
        """Those that touch the span, the last to end first. The gateway's own count for every sensor."""
        query = "SELECT * FROM events WHERE end_s >= ? AND start_s <= ?"
        values: list[object] = [since_s - SAME_TIME_S, until_s]
        for column, wanted in ("sensor", sensors and ["", *sensors]), ("kind", kinds):
            if wanted:
                query += f" AND {column} IN ({', '.join('?' * len(wanted))})"
                values += wanted
        rows = self._rows(f"{query} ORDER BY end_s DESC LIMIT ?", *values, most, since_format=2)
        return list(map(Event._make, rows))
