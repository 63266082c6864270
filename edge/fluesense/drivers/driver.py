"""What a protocol brings: its keys of the site file, and the channels that they describe."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.keys import DeviceKeys, TagKeys, WriteKeys

D = TypeVar("D", bound=DeviceKeys)
T = TypeVar("T", bound=TagKeys)
W = TypeVar("W", bound=WriteKeys)


@dataclass
class Wiring(Generic[D, T, W]):
    """One device, and all that the site asks of it."""

    device: D
    folder: Path  # of the site file
    tag_count: int  # of the whole site
    tags: dict[str, T] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)
    writes: dict[str, W] = field(default_factory=dict)  # by sensor


class Driver(ABC):
    LINK_KEYS: ClassVar[tuple[str, ...]]  # any of which chooses this driver
    DEVICE: ClassVar[type[DeviceKeys]]
    TAG: ClassVar[type[TagKeys]]
    WRITE: ClassVar[type[WriteKeys]]

    @abstractmethod
    def open(self, wirings: Mapping[str, Wiring]) -> list[dict[str, DeviceChannel]]:
        """The channels of a site's devices of this driver, in groups that must take turns."""

    @abstractmethod
    def probe(
        self, device: Any, place: dict[str, Any], in_site: tuple[str, Path] | None
    ) -> tuple[str, list[list[str]]]:
        """A heading and a table of what is there. `in_site` is its name, and the site file's folder."""

    @abstractmethod
    def doubts(self, wirings: Mapping[str, Wiring]) -> list[str]:
        """What is allowed, but more often a slip than meant."""

    def check_together(self, devices: Mapping[str, Any]) -> None:  # noqa: B027 - most have nothing to check
        """Raises ValueError if they contradict each other."""
