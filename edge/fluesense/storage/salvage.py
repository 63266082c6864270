"""Saves every readable row of a damaged history.

SQLite finds rows through its trees, so one lost page can hide thousands. This reads the leaves directly,
as https://www.sqlite.org/fileformat2.html describes them.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fluesense.storage.events import TOLD, Event
from fluesense.storage.history import BATCH_ROWS, BLANK_END, FILE, PAGE_BYTES, History
from fluesense.storage.layout import LAST_TIME_S, Layout, Scan

TABLE_LEAF, INDEX_LEAF, INDEX_BRANCH = 13, 10, 2
LOG_HEADER_BYTES, FRAME_HEADER_BYTES = 32, 24
MAP_SPAN, MAPPED_FREE = PAGE_BYTES // 5 + 1, 2  # a pointer map is followed by the pages that it describes
_UNREADABLE = (LookupError, ValueError, TypeError, struct.error)


class Salvaged(NamedTuple):
    readable: int
    kept: int  # the latest of those scans, as far as the limit has room


def salvage(damaged: Path, folder: Path, limit_bytes: int) -> Salvaged:
    """Writes a new history in `folder`."""
    with (
        closing(Pages(damaged / FILE)) as pages,
        closing(History(folder, limit_bytes, spares_disk=False)) as history,
    ):
        leaves, layouts, events = _survey(pages)
        scans, count = _scans(pages, leaves, layouts), 0
        while batch := list(islice(scans, BATCH_ROWS)):
            history.append(batch)
            count += len(batch)
        history.append([], sorted(events))
    return Salvaged(count, count - history.dropped)


def _survey(pages: "Pages") -> tuple[list[int], dict[int, Layout], list[Event]]:
    """The leaves that hold scans, in their order; and the small tables whole."""
    leaves, layouts, events = [], {}, []
    for number in pages.in_use():
        for key, row in pages.rows(number):
            match row:
                case [None, int(), _, _, bytes(), bytes()]:
                    leaves.append((key, number))
                    break
                case [None, str(text)] | [str(text), int()]:  # the table of layouts, or its index
                    with suppress(*_UNREADABLE):
                        layouts[key or row[1]] = Layout.parse(text)
                case [_, _, str(kind), *_] if kind in TOLD and len(row) == len(Event._fields):
                    events.append(Event(*row))  # the others are worked out from the scans again
                case [_, _, str(), *_] | [str(), *_] | [None, *_]:
                    pass
                case _:
                    break  # summaries, or an index
    return [number for _, number in sorted(leaves)], layouts, events


def _scans(pages: "Pages", leaves: list[int], layouts: dict[int, Layout]) -> Iterator[Scan]:
    for number in leaves:
        for _, row in pages.rows(number):
            match row:
                case [None, key, int() | float(), int() | float(), bytes(), bytes()] if key in layouts:
                    is_dated = all(0 <= time_s <= LAST_TIME_S for time_s in row[2:4])
                    if (
                        (scan := Scan(layouts[key], *row[2:])).whole
                        and is_dated
                        and not row[-1].endswith(BLANK_END)
                    ):
                        yield scan


class Pages:
    """A database's pages, with those that its write-ahead log has replaced."""

    def __init__(self, path: Path) -> None:
        self._files = [_mapped(path), _mapped(Path(f"{path}-wal"))]
        self._logged: dict[int, int] = {}
        self._count = len(self._files[0]) // PAGE_BYTES
        log, pending = self._files[1], {}
        for at in range(LOG_HEADER_BYTES, len(log) - PAGE_BYTES, FRAME_HEADER_BYTES + PAGE_BYTES):
            number, count, salt = struct.unpack_from(">II8s", log, at)
            if salt != log[16:24]:
                break  # left from an earlier round
            pending[number] = at + FRAME_HEADER_BYTES
            if count:  # a commit
                self._logged.update(pending)
                self._count, pending = count, {}

    def close(self) -> None:
        for each in self._files:
            if isinstance(each, mmap.mmap):
                each.close()

    def page(self, number: int) -> bytes:
        file = self._files[number in self._logged]
        at = self._logged.get(number, (number - 1) * PAGE_BYTES)
        return file[at : at + PAGE_BYTES].ljust(PAGE_BYTES, b"\0")

    def in_use(self) -> list[int]:
        """A free page keeps its deleted rows, whose ends now belong to others. Two lists name them."""
        free: set[int] = set()
        (trunk,) = struct.unpack_from(">I", self.page(1), 32)
        while 1 < trunk <= self._count and trunk not in free:
            following, count, *leaves = struct.unpack(f">{PAGE_BYTES // 4}I", self.page(trunk))
            free.update([trunk, *leaves[:count]])
            trunk = following
        for first in range(2, self._count, MAP_SPAN):
            kinds = enumerate(self.page(first)[:-1:5], first + 1)
            free.update([first], (number for number, kind in kinds if kind == MAPPED_FREE))
        return [number for number in range(2, self._count + 1) if number not in free]

    def rows(self, number: int) -> Iterator[tuple[int, list[Any]]]:
        """The rowid (0 in an index) and the columns of each cell that can be read."""
        page = self.page(number)
        kind, count = struct.unpack_from(">B2xH", page)
        if kind not in (TABLE_LEAF, INDEX_LEAF, INDEX_BRANCH) or count > PAGE_BYTES // 4:
            return
        branch = 4 * (kind == INDEX_BRANCH)  # the pointers to its children
        for at in struct.unpack_from(f">{count}H", page, 8 + branch):
            with suppress(*_UNREADABLE):
                size, at = _varint(page, at + branch)
                key, at = _varint(page, at) if kind == TABLE_LEAF else (0, at)
                yield key, _columns(self._payload(page, at, size, kind))

    def _payload(self, page: bytes, at: int, size: int, kind: int) -> bytes:
        most = PAGE_BYTES - 35 if kind == TABLE_LEAF else (PAGE_BYTES - 12) * 64 // 255 - 23
        if size <= most:
            return page[at : at + size]
        least = (PAGE_BYTES - 12) * 32 // 255 - 23
        local = least + (size - least) % (PAGE_BYTES - 4)
        local = local if local <= most else least
        parts, link = [page[at : at + local]], page[at + local : at + local + 4]
        for _ in range(local, min(size, self._count * PAGE_BYTES), PAGE_BYTES - 4):
            if not 1 < (number := int.from_bytes(link)) <= self._count:
                raise ValueError("its chain of pages is broken")
            page = self.page(number)
            link = page[:4]
            parts.append(page[4:])
        if any(link):
            raise ValueError("its chain of pages does not end")
        return b"".join(parts)[:size]


def _mapped(path: Path) -> mmap.mmap | bytes:
    if not path.exists() or not path.stat().st_size:
        return b""
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for end in range(at + 1, at + 9):
        number = number << 7 | data[end - 1] & 0x7F
        if data[end - 1] < 0x80:
            return number, end
    raise ValueError("no number of a history is so large")


def _columns(payload: bytes) -> list[Any]:
    body, at = _varint(payload, 0)
    header_end = body
    columns: list[Any] = []
    while at < header_end:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[kind]
        data = payload[body : (body := body + size)]
        if kind >= 12:
            columns.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            columns.append(struct.unpack(">d", data)[0])
        else:
            columns.append(int.from_bytes(data, signed=True) if size else {0: None, 8: 0, 9: 1}[kind])
    if body != len(payload):
        raise ValueError("its columns do not fill it")
    return columns
