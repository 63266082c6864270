"""The site file as a whole."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator, PrivateAttr, model_validator

from fluesense._scan import BLOCK_REGISTERS
from fluesense.config import Seconds, Section, load_toml
from fluesense.errors import InputError, nearest
from fluesense.modbus import fields
from fluesense.site.devices import Device
from fluesense.site.tags import Tag, Write
from fluesense.site.words import FilePath, OneOrMore, Order, SizeBytes, Whole, is_loopback, plain_host

MAX_DEVICES, MAX_TAGS, MAX_SENSORS = 256, 20_000, 1_000


def _network(text: Any) -> IPv4Network | IPv6Network:
    host, slash, prefix = str(text).strip().partition("/")
    try:
        return ip_network(plain_host(host) + slash + prefix, strict=False)
    except ValueError:
        raise ValueError('write an IP address or a network, such as "192.0.2.10" or "192.0.2.0/24"') from None


class Listener(Section):
    host: Annotated[str, Field(min_length=1), AfterValidator(plain_host)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)]
    allow: Annotated[list[Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]], OneOrMore] = []

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if not is_loopback(self.host) and not self.allow:
            raise ValueError(
                f'host = "{self.host}" is open to the network; list who may connect, such as '
                'allow = ["192.0.2.10"]'
            )
        return self


class Server(Listener):
    port: Annotated[int, Field(ge=0, le=65535)] = 5020
    order: Order = "ABCD"
    max_connections: Annotated[int, Field(ge=1, le=256)] = 32
    idle_timeout: Annotated[Seconds, Field(gt=0, le=86400)] = 300.0


class Status(Listener):
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    names: Annotated[list[str], OneOrMore] = []


class Storage(Section):
    folder: FilePath = Path()
    history: bool = True
    history_limit: Annotated[SizeBytes, Field(ge=10**6)] = 10**9


class SensorEntry(Section):
    model: FilePath
    serve: Annotated[Whole, Field(ge=0, le=fields.ADDRESSES - BLOCK_REGISTERS)] | None = None
    write: Write | None = None
    tags: dict[str, str] = {}
    shadow: bool = False
    order: Order | None = None
    int_scale: Annotated[float, Field(gt=0)] = 10.0

    def site_tag(self, model_tag: str) -> str:
        return self.tags.get(model_tag, model_tag)


class _Extent(NamedTuple):
    start: int
    end: int
    what: str
    is_block: bool


class Site(Section):
    server: Server | None = None
    status: Status | None = None
    storage: Storage = Storage()
    devices: Annotated[dict[str, Device], Field(max_length=MAX_DEVICES)]
    tags: Annotated[dict[str, Tag], Field(max_length=MAX_TAGS)] = {}
    sensors: Annotated[dict[str, SensorEntry], Field(max_length=MAX_SENSORS)] = {}
    _path: Path = PrivateAttr()

    @property
    def path(self) -> Path:
        return self._path

    @property
    def data_folder(self) -> Path:
        """Named after the site file, so that two gateways may share a folder."""
        return self.path.parent / self.storage.folder / f"{self.path.name}.data"

    def model_path(self, sensor: str) -> Path:
        return self.path.parent / self.sensors[sensor].model

    def sensor_named(self, name: str | None) -> str:
        """For a command's argument, which may be left out where there is only one."""
        if name is None and len(self.sensors) == 1:
            return next(iter(self.sensors))
        if name is None or name not in self.sensors:
            fault = f"has no sensor {name!r}" if name else "name one of its sensors"
            raise InputError(f"{self.path}: {fault}; {nearest(name or '', self.sensors)}")
        return name

    def refuse_own_file(self, out: Path) -> None:
        own = {path.resolve() for path in (self.path, *map(self.model_path, self.sensors))}
        if out.resolve() in own or out.resolve().is_relative_to(self.data_folder.resolve()):
            raise InputError(f"{out}: would overwrite what the gateway needs; write to another file")

    def served_order(self, sensor: str) -> fields.Order:
        return self.sensors[sensor].order or (self.server.order if self.server else "ABCD")

    def written_order(self, sensor: str) -> fields.Order:
        entry = self.sensors[sensor]
        if not entry.write:
            return "ABCD"
        return entry.write.order or entry.order or self.devices[entry.write.device].order

    def fields_of(self, device: str) -> dict[str, fields.Field]:
        """A tag's place among the readings is its place in the file."""
        order = self.devices[device].order
        tags = enumerate(self.tags.items())
        return {name: tag.field(place, order) for place, (name, tag) in tags if tag.device == device}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, tag in self.tags.items():
            _require(f"tags.{name}.device", tag.device, self.devices, "device")
        for name, entry in self.sensors.items():
            if entry.write:
                _require(f"sensors.{name}.write.device", entry.write.device, self.devices, "device")
            for model_tag, site_tag in entry.tags.items():
                _require(f"sensors.{name}.tags.{model_tag}", site_tag, self.tags, "tag")
        for name, device in self.devices.items():
            if device.heartbeat:
                place = f"devices.{name}.heartbeat.tag"
                _require(place, device.heartbeat.tag, self.fields_of(name), "tag of this device")
        return self

    @model_validator(mode="after")
    def _check_lines(self) -> Self:
        first_on_wire: dict[str, str] = {}
        for name, device in self.devices.items():
            first = first_on_wire.setdefault(device.wire, name)
            keys = ("baud", "parity", "stop_bits") if device.serial else ("tcp",)
            for key in keys:
                if getattr(device, key) != getattr(self.devices[first], key):
                    raise ValueError(
                        f"devices.{name} and devices.{first} share {device.endpoint} but differ in `{key}`; "
                        "make them the same"
                    )
        return self

    @model_validator(mode="after")
    def _check_overlaps(self) -> Self:
        spaces: dict[tuple[str, int] | None, list[_Extent]] = {}

        def add(device: str | None, start: int, width: int, what: str) -> None:
            space = (self.devices[device].wire, self.devices[device].unit) if device else None
            extent = _Extent(start, start + width, what, width == BLOCK_REGISTERS)
            spaces.setdefault(space, []).append(extent)

        for name, tag in self.tags.items():
            if tag.where[0] == "holding":
                add(tag.device, tag.where[1], fields.WIDTHS[tag.wire_type], f"tags.{name}")
        for name, entry in self.sensors.items():
            if entry.write:
                add(entry.write.device, entry.write.where[1], BLOCK_REGISTERS, f"sensors.{name}.write")
            if entry.serve is not None:
                add(None, entry.serve, BLOCK_REGISTERS, f"sensors.{name}.serve")
        for extents in spaces.values():
            _refuse_overlaps(extents)
        return self


def _require(place: str, name: str, known: Iterable[str], what: str) -> None:
    if name not in known:
        raise ValueError(f"{place} = {name!r} is no {what}; {nearest(name, known)}")


def _refuse_overlaps(extents: list[_Extent]) -> None:
    """Tags may share registers with each other, as bits of one word do, but nothing may with a block."""
    furthest: _Extent | None = None
    for extent in sorted(extents):
        if furthest and extent.start < furthest.end and (extent.is_block or furthest.is_block):
            both = (f"{one.what} (addresses {one.start} to {one.end - 1})" for one in (extent, furthest))
            raise ValueError(f"{' overlaps '.join(both)}; move the block to {BLOCK_REGISTERS} free registers")
        if not furthest or extent.end > furthest.end:
            furthest = extent


def load_site(path: Path) -> Site:
    site = load_toml(path, Site, "site file")
    site._path = path
    return site
