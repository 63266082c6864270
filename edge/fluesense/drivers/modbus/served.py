"""The keys of `[server]`, by which the gateway offers its blocks over Modbus TCP."""

from collections.abc import Callable, Mapping
from typing import Annotated, ClassVar

from pydantic import Field

from fluesense._scan import BLOCK_REGISTERS
from fluesense.config import Seconds
from fluesense.drivers.block import BlockMember
from fluesense.drivers.exposure import Exposure
from fluesense.drivers.keys import Extent
from fluesense.drivers.modbus.tags import LIKE_REFERENCES, member_at, ref_of, span
from fluesense.drivers.words import AnyOrder
from fluesense.listening import Listener
from fluesense.messages import Template

SERVED_AT = Template(
    "sensors.{name}.serve = {start} counts from 0, so a PLC finds it at {ref}; 40001 is serve = 0"
)


class ServerKeys(Exposure):
    PROTOCOL: ClassVar[str] = "Modbus"

    port: Annotated[int, Field(ge=0, le=65535)] = 5020
    order: AnyOrder = "ABCD"
    max_connections: Annotated[int, Field(ge=1, le=256)] = 32
    idle_timeout: Annotated[Seconds, Field(gt=0, le=86400)] = 300.0

    def listen(self, blocks: Mapping[int, Callable[[], bytes]]) -> Listener:
        """`blocks` gives each sensor's registers of the moment, by their first address."""
        from fluesense.drivers.modbus.server import ServedBlocks, Server

        limits = {"allow": self.allow, "max_connections": self.max_connections, "idle_s": self.idle_timeout}
        return Server(self.host, self.port, ServedBlocks(blocks).answer, **limits)

    @staticmethod
    def doubts(starts: Mapping[str, int]) -> list[str]:
        like = [name for name, start in starts.items() if start in LIKE_REFERENCES]
        return [
            SERVED_AT(name=name, start=starts[name], ref=ref_of("holding", starts[name])) for name in like[:1]
        ]

    @staticmethod
    def extent(start: int, blocks: int) -> Extent:
        return span("served", start, blocks * BLOCK_REGISTERS)

    @staticmethod
    def locate(start: int, block: int, member: BlockMember) -> tuple[int, str]:
        return member_at(start, block, member)
