"""One device, as the gateway reads and writes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fluesense.messages import Message

Patience = Callable[[], float]  # how long the next request may take, in seconds


class Parcel(NamedTuple):
    """A sensor's blocks, one after another, on their way to its `write`."""

    sensor: str
    registers: bytes
    send_by: float | None = None  # what cannot leave by this uptime does not leave at all


class Slip(NamedTuple):
    """A usual mistake in a tag's keys."""

    remedy: str
    reading: float  # with that remedy
    same_place: bool  # the same data, understood otherwise; a neighbour's may look right by chance


class DeviceChannel(ABC):
    """For one thread. It connects when needed, and again after any failure, but repeats no request.

    A tag is known by its place in the site file. `read` and `write` raise LinkError, and nothing else, when
    the device gives no usable reply. What it refuses for one tag or one sensor stops no other.
    """

    def __init__(self, tag_count: int) -> None:
        self.readings = np.full(tag_count, np.nan)  # NaN if missing, infinite if invalid
        self.refusals: dict[int, Message] = {}
        self.request_s = 0.0  # how long the last answered request took

    def forget(self) -> None:
        """Between polls, so that a reading is never used twice."""
        self.readings.fill(np.nan)
        self.refusals.clear()

    @abstractmethod
    def read(self, places: frozenset[int], patience_s: Patience) -> None:
        """Fills `readings` and `refusals`, only from replies to requests that this very call has made."""

    @abstractmethod
    def write(self, parcels: Iterable[Parcel], patience_s: Patience) -> Iterator[tuple[str, Message | None]]:
        """Gives each sensor that the device has answered for, with the cause if it refused."""

    @abstractmethod
    def close(self, abandon: bool = False) -> None:
        """With `abandon`, what has not left yet never will: it could be a block that is stale by then."""

    def learnt(self) -> dict[str, str]:
        """What the next run must know to tell that an address has changed its meaning. For any thread."""
        return {}

    def recall(self, learnt: Mapping[str, str]) -> None:  # noqa: B027 - most protocols have nothing
        """Before the first read."""

    def slips(self, place: int) -> Iterator[Slip]:
        return iter(())
