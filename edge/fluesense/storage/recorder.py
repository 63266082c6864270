"""Takes scans and events to the disk, off the scan's path, which never hears what the disk does."""

import logging
import shutil
import sqlite3
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from fluesense.messages import Message, Template, _
from fluesense.storage.documents import TooNew
from fluesense.storage.events import Event, joined
from fluesense.storage.history import FILE, History, is_damage
from fluesense.storage.layout import Details, Scan
from fluesense.storage.reader import Reader
from fluesense.storage.salvage import salvage
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

MAX_WAITING_SCANS, MAX_WAITING_EVENTS = 5_000, 20_000
BATCH_SHARE = 0.02  # of the limit, which a backlog written at once could pass
SUMMARY_SCANS, SUMMARY_BYTES = 200, 4_000_000  # readers work out so much themselves, which spares the disk
SUMMARY_S = 2.0  # in one flush, while an upgraded history is caught up with
CHECK_SHARE, LEAST_CHECK_REST_S = 0.001, 5.0  # of the time goes to looking for damage
SALVAGE_SHARE, LEAST_SALVAGE_BYTES = 0.8, 200_000  # of the free space; the rest is for state and deploys

SALVAGED = Template(
    "the history was damaged; its {scans:,} readable scans were saved; check the disk, then remove {path}"
)
PART_SALVAGED = Template(
    "the history was damaged, and there was room for only the latest {kept:,} of its {scans:,} readable "
    "scans; the rest are only in {path}, so move that to another disk"
)


class Recorder:
    def __init__(self, folder: Path, limit_bytes: int, assumed: Mapping[str, Details] | None = None) -> None:
        """`assumed` is as for a `Reader`."""
        self.waiting: deque[Scan] = deque(maxlen=MAX_WAITING_SCANS)
        self.events: deque[Event] = deque(maxlen=MAX_WAITING_EVENTS)
        self._folder, self._limit_bytes, self._assumed = folder, limit_bytes, assumed
        self._history: History | None = None
        self._unwritten: deque[Scan] = deque(maxlen=MAX_WAITING_SCANS)
        self._unwritten_events: list[Event] = []
        self._unsummarised = 1.0  # as a share of what is worth a write; an old file may hold any amount
        self._told_of_limit = False
        self._failure: Message | None = None
        self._salvaged: Message | None = None
        self._damaged, self._closed = threading.Event(), threading.Event()
        self._checker = threading.Thread(target=self._check, name="history check", daemon=True)
        self._checking = threading.Lock()

    def problems(self) -> list[Message]:
        if self._salvaged and not self._salvaged.values["path"].exists():
            self._salvaged = None
        return [problem for problem in (self._failure, self._salvaged) if problem]

    def flush(self) -> None:
        """What cannot be written now is tried again next time, as far as there is room to hold it."""
        self._unwritten.extend(self.waiting.popleft() for __ in range(len(self.waiting)))
        events = [self.events.popleft() for __ in range(len(self.events))]
        self._unwritten_events = joined(self._unwritten_events + events)[-MAX_WAITING_EVENTS:]
        if not (
            self._unwritten or self._unwritten_events or self._unsummarised >= 1 or self._damaged.is_set()
        ):
            return
        try:
            self._write(self._opened())
        except (sqlite3.Error, OSError, TooNew, ValueError, LookupError) as error:
            self._fail(error)
        else:
            if self._failure:
                log.info(_("history is recorded again"))
            self._failure = None

    def close(self) -> None:
        self._closed.set()
        with self._checking:
            self._disconnect()

    def _opened(self) -> History:
        if not (self._folder / FILE).exists():
            self._disconnect()  # somebody has deleted it to make room
            self._folder.mkdir(parents=True, exist_ok=True)
            self._damaged.clear()
        elif self._damaged.is_set():
            with self._checking:
                self._replace_damaged()
                self._damaged.clear()
        self._history = self._history or History(self._folder, self._limit_bytes)
        if not self._checker.ident:
            self._checker.start()
        return self._history

    def _write(self, history: History) -> None:
        while self._unwritten:
            size = len(self._unwritten[0].readings) + len(self._unwritten[0].outputs)
            batch = list(islice(self._unwritten, 1 + int(self._limit_bytes * BATCH_SHARE) // size))
            history.append(batch, self._unwritten_events)
            self._unwritten_events = []
            self._unsummarised += len(batch) * max(1 / SUMMARY_SCANS, size / SUMMARY_BYTES)
            for __ in batch:
                self._unwritten.popleft()
        if self._unwritten_events:
            history.append([], self._unwritten_events)
            self._unwritten_events = []
        if history.dropped and not self._told_of_limit:
            self._told_of_limit = True
            log.warning(
                _("the history has reached `history_limit` or the disk's end, so its oldest scans go")
            )
        reader, give_up = Reader(history, self._assumed), uptime_s() + SUMMARY_S
        while self._unsummarised >= 1 and uptime_s() < give_up:
            if not reader.summarise():
                self._unsummarised = 0

    def _disconnect(self) -> None:
        if self._history:
            self._history.close()
        self._history = None

    def _fail(self, error: Exception) -> None:
        self._disconnect()
        full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
        failure = _(
            "history is not recorded in {path}: {cause}",
            path=self._folder / FILE,
            cause=_("the disk is full") if full else str(error),
        )
        if self._failure is None:
            log.error(_("{problem}; scanning goes on", problem=failure))
        self._failure = failure
        if is_damage(error):
            self._damaged.set()

    def _check(self) -> None:
        """Writing touches only the newest pages, so damage elsewhere would wait for the day of need."""
        rest_s = 0.0
        while not self._closed.wait(rest_s):
            with self._checking:
                started = uptime_s()
                try:
                    with closing(History(self._folder)) as history:
                        sound = history.is_sound(self._closed.is_set)
                except (sqlite3.Error, OSError, TooNew) as error:
                    sound = not is_damage(error)
                if not sound:
                    self._damaged.set()
            rest_s = max((uptime_s() - started) / CHECK_SHARE, LEAST_CHECK_REST_S)

    def _replace_damaged(self) -> None:
        """The new file is whole before the old one moves, so a power cut here loses nothing."""
        self._disconnect()
        rebuilt = self._folder / "salvage"
        shutil.rmtree(rebuilt, ignore_errors=True)
        rebuilt.mkdir()
        room_bytes = max(int(shutil.disk_usage(rebuilt).free * SALVAGE_SHARE), LEAST_SALVAGE_BYTES)
        readable, kept = salvage(self._folder, rebuilt, min(self._limit_bytes, room_bytes))
        prefixes = (f"damaged-{number}-" if number > 1 else "damaged-" for number in count(1))
        prefix = next(each for each in prefixes if not any(self._folder.glob(f"{each}{FILE}*")))
        for part in sorted(self._folder.glob(f"{FILE}*")):
            part.rename(part.with_name(prefix + part.name))
        (rebuilt / FILE).rename(self._folder / FILE)
        shutil.rmtree(rebuilt)
        facts = {"scans": readable, "path": self._folder / (prefix + FILE)}
        self._salvaged = SALVAGED(**facts) if kept == readable else PART_SALVAGED(**facts, kept=kept)
        self._unsummarised = 1.0
        log.error("%s", self._salvaged)
