"""Every scan's readings and outputs, in SQLite, within a size limit."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from typing import NamedTuple

from fluesense.storage.documents import TooNew

FILE = "history.sqlite"
FORMAT_VERSION = 1
PAGE_BYTES = 4096
ROWS_SHARE = 0.8  # of the limit; the rest is for the write-ahead log
DISK_RESERVE_BYTES = 50_000_000  # with less free, history stops growing, so that state and deploys have room
LEAST_PAGES = 200
BATCH_ROWS = 500

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE layouts (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
    CREATE TABLE scans (
        id INTEGER PRIMARY KEY, layout INTEGER NOT NULL, time_s REAL NOT NULL, wall_s REAL NOT NULL,
        readings BLOB NOT NULL, outputs BLOB NOT NULL
    );
    CREATE INDEX scans_by_time ON scans (time_s);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


@dataclass(frozen=True, eq=False)
class Layout:
    """What the numbers of a scan are."""

    period_s: float
    tags: dict[str, str]  # each with a digest of its source, which changes if it is moved or rescaled
    sensors: list[str]

    @cached_property
    def json(self) -> str:
        return json.dumps(asdict(self))

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.tags)}


class Scan(NamedTuple):
    layout: Layout
    time_s: float  # Unix time, on a multiple of the period; it runs ahead of `wall_s` under --speed
    wall_s: float
    readings: bytes  # float32 for each tag, which is what a sensor takes
    outputs: bytes  # `Block.record()` of each sensor


class History:
    """One connection, for one thread. Its methods raise sqlite3.Error or OSError."""

    def __init__(self, folder: Path, limit_bytes: int | None = None) -> None:
        """Only with a limit is it for writing, and made if absent."""
        self._folder, self._limit_bytes = folder, limit_bytes or 0
        self._layouts: dict[int, Layout] = {}
        path = (folder / FILE).absolute()
        self._db = sqlite3.connect(f"{path.as_uri()}?mode={'rwc' if limit_bytes else 'ro'}", 2.0, uri=True)
        try:
            self._version = self._number("PRAGMA user_version")
            if self._version > FORMAT_VERSION:
                raise TooNew(path, self._version)
            if limit_bytes:
                self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def _number(self, query: str, *values: object) -> int:
        return int(self._db.execute(query, values).fetchone()[0])

    def _prepare(self) -> None:
        log_pages = min(1000, self._limit_bytes // PAGE_BYTES // 20)
        self._db.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {log_pages};
            PRAGMA journal_size_limit = {log_pages * PAGE_BYTES};
        """)
        if not self._version:
            self._db.executescript(_SCHEMA)
            self._version = FORMAT_VERSION

    def append(self, scans: Iterable[Scan]) -> None:
        ids: dict[Layout, int] = {}
        most_pages = int(self._limit_bytes * ROWS_SHARE) // PAGE_BYTES
        if shutil.disk_usage(self._folder).free < DISK_RESERVE_BYTES:
            most_pages = min(most_pages, max(self._number("PRAGMA page_count"), LEAST_PAGES))
        with self._db:
            for scan in scans:
                layout = scan.layout
                if layout not in ids:
                    self._db.execute("INSERT OR IGNORE INTO layouts (json) VALUES (?)", [layout.json])
                    ids[layout] = self._number("SELECT id FROM layouts WHERE json = ?", layout.json)
                self._db.execute("INSERT INTO scans VALUES (NULL, ?, ?, ?, ?, ?)", [ids[layout], *scan[1:]])
            self._trim(most_pages)

    def _trim(self, most_pages: int) -> None:
        """Drops the oldest scans. Their pages are used again, so the file stops growing."""
        pages = self._number("PRAGMA page_count")
        while (used := pages - self._number("PRAGMA freelist_count")) > most_pages:
            rows = self._number("SELECT IFNULL((SELECT MAX(id) FROM scans) - MIN(id) + 1, 0) FROM scans")
            if not rows:
                break
            surplus = 1 + rows * (used - most_pages) // used
            self._db.execute("DELETE FROM scans WHERE id < (SELECT MIN(id) FROM scans) + ?", [surplus])
        for _ in range(pages - most_pages):
            self._db.execute("PRAGMA incremental_vacuum(1)").fetchall()

    def layouts(self) -> dict[int, Layout]:
        for key, text in self._db.execute("SELECT id, json FROM layouts").fetchall() if self._version else ():
            if key not in self._layouts:
                self._layouts[key] = Layout(**json.loads(text))
        return self._layouts

    def latest_times(self) -> tuple[float, float] | None:
        """The `time_s` and `wall_s` of the scan that was written last."""
        query = "SELECT time_s, wall_s FROM scans ORDER BY id DESC LIMIT 1"
        return self._db.execute(query).fetchone() if self._version else None

    def last_set_back(self, since_s: float, slack_s: float) -> int:
        """The id of the last scan, from `since_s` on, after which the date went back; or 0."""
        query = """
            SELECT IFNULL(MAX(id), 0) FROM (
                SELECT id, wall_s - LEAD(wall_s, 1, ?) OVER (ORDER BY id) AS back_s
                FROM scans INDEXED BY scans_by_time WHERE time_s >= ?
            ) WHERE back_s > ?
        """
        return self._number(query, time.time(), since_s, slack_s) if self._version else 0

    def scans(self, since_s: float = -inf, until_s: float = inf, after_id: int = 0) -> Iterator[Scan]:
        """In order of time. Read in batches, since one long query would keep the log from being emptied."""
        query = """
            SELECT id, layout, time_s, wall_s, readings, outputs FROM scans
            WHERE time_s BETWEEN ?1 AND ?2 AND (time_s > ?1 OR id > ?3) ORDER BY time_s, id LIMIT ?4
        """
        key = 0
        while self._version and (
            rows := self._db.execute(query, [since_s, until_s, key, BATCH_ROWS]).fetchall()
        ):
            layouts = self.layouts()
            yield from (Scan(layouts[row[1]], *row[2:]) for row in rows if row[0] > after_id)
            key, since_s = rows[-1][0], rows[-1][2]
