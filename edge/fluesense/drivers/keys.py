"""The keys of the site file that every protocol has, and what a driver must be able to say of its own."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from fluesense._scan import MAX_SENTINELS
from fluesense.config import Seconds, Section
from fluesense.drivers.block import BlockMember, Order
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


class DeviceKeys(Section):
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
