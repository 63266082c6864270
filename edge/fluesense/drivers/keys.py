"""The keys of the site file that every protocol has, and what a driver must be able to say of its own."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from fluesense._scan import MAX_SENTINELS
from fluesense.config import Seconds, Section
from fluesense.drivers.block import BlockMember, Order
from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.words import AnyOrder, OneOrMore, Timeout
from fluesense.messages import _


class Extent(NamedTuple):
    """What a tag or a block takes up. Two can overlap only within one space."""

    space: Hashable
    start: int
    end: int
    text: str


class Heartbeat(Section):
    tag: str
    within: Annotated[Seconds, Field(gt=0)] = 5.0


class TagKeys(Section):
    device: str
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    sentinels: Annotated[list[int | float], Field(max_length=MAX_SENTINELS), OneOrMore] | None = None

    @property
    @abstractmethod
    def place(self) -> dict[str, Any]:
        """Where it is, as the options of `probe`."""

    @abstractmethod
    def source(self, device: Any) -> tuple[object, ...]:
        """All that gives its readings their meaning, besides the device's endpoint."""

    @abstractmethod
    def extent(self, device: Any) -> Extent: ...

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.scale == 0:
            raise ValueError(_("scale = 0 would erase the reading; remove it"))
        return self


class WriteKeys(Section):
    device: str
    order: AnyOrder | None = None

    @property
    @abstractmethod
    def start(self) -> str:
        """Where its first block begins."""

    @abstractmethod
    def float_order(self, device: Any, of_sensor: Order | None) -> Order:
        """The order in which the channel wants the floats of a parcel."""

    @abstractmethod
    def extents(self, device: Any, blocks: int) -> Iterable[Extent]:
        """Raises ValueError if it cannot take that many blocks."""

    @abstractmethod
    def locate(self, block: int, member: BlockMember) -> tuple[int | str, str] | None:
        """A member's address and reference, for the PLC's programmer. None if it is not written."""


D = TypeVar("D", bound="DeviceKeys")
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


class DeviceKeys(Section):
    LINK_KEYS: ClassVar[tuple[str, ...]]  # any of which chooses this driver
    TAG: ClassVar[type[TagKeys]]
    WRITE: ClassVar[type[WriteKeys]]

    timeout: Timeout = 1.0
    heartbeat: Heartbeat | None = None

    @property
    @abstractmethod
    def endpoint(self) -> str: ...

    @property
    @abstractmethod
    def on_this_machine(self) -> bool: ...

    @property
    def label(self) -> str:
        """Tells it from every other device, in a log."""
        return self.endpoint

    @abstractmethod
    def probe(self, place: dict[str, Any], in_site: tuple[str, Path] | None) -> tuple[str, list[list[str]]]:
        """A heading and a table of what is there. `in_site` is its name, and the site file's folder."""

    @classmethod
    @abstractmethod
    def open(cls, wirings: Mapping[str, Wiring]) -> list[dict[str, DeviceChannel]]:
        """The channels of a site's devices of this driver, in groups that must take turns."""

    @classmethod
    def check_together(cls, devices: Mapping[str, Any]) -> None:
        """Raises ValueError if they contradict each other."""

    @classmethod
    def doubts(cls, wirings: Mapping[str, Wiring]) -> list[str]:
        """What is allowed, but more often a slip than meant."""
        return []
