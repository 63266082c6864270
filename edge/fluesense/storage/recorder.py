"""Takes scans to the disk, off the scan's path. Whatever the disk does, the scan never hears of it."""

import logging
import sqlite3
from collections import deque
from itertools import islice
from pathlib import Path

from fluesense.storage.documents import TooNew
from fluesense.storage.history import FILE, History, Scan

log = logging.getLogger(__name__)

MAX_WAITING_SCANS = 5_000
BATCH_SHARE = 0.02  # of the limit, which a backlog written at once could pass
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Recorder:
    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.waiting: deque[Scan] = deque(maxlen=MAX_WAITING_SCANS)
        self.problem: str | None = None
        self._folder, self._limit_bytes = folder, limit_bytes
        self._history: History | None = None
        self._unwritten: deque[Scan] = deque(maxlen=MAX_WAITING_SCANS)

    def flush(self) -> None:
        """What cannot be written now is tried again next time, as far as there is room to hold it."""
        self._unwritten.extend(self.waiting.popleft() for _ in range(len(self.waiting)))
        if not self._unwritten:
            return
        try:
            if not (self._folder / FILE).exists():
                self.close()  # somebody has deleted it to make room
                self._folder.mkdir(parents=True, exist_ok=True)
            self._history = self._history or History(self._folder, self._limit_bytes)
            while self._unwritten:
                self._write_batch(self._history)
        except (sqlite3.Error, OSError, TooNew) as error:
            self._fail(error)
        else:
            if self.problem:
                log.info("history is recorded again")
            self.problem = None

    def _write_batch(self, history: History) -> None:
        first = self._unwritten[0]
        count = 1 + int(self._limit_bytes * BATCH_SHARE) // (len(first.readings) + len(first.outputs))
        history.append(batch := list(islice(self._unwritten, count)))
        for _ in batch:
            self._unwritten.popleft()

    def close(self) -> None:
        if self._history:
            self._history.close()
        self._history = None

    def _fail(self, error: Exception) -> None:
        self.close()
        if self.problem is None:
            log.error("history is not recorded in %s (%s); scanning goes on", self._folder, error)
        self.problem = str(error)
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
            for part in self._folder.glob(f"{FILE}*"):
                part.replace(part.with_name(f"damaged-{part.name}"))
            log.error("the damaged history is kept as damaged-%s, and a new one begins", FILE)
