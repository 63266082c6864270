"""The site file as a whole."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, PrivateAttr, model_validator

from fluesense.config import Section, load_toml
from fluesense.drivers.block import Order
from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.driver import Driver, Wiring
from fluesense.drivers.exposure import Exposure
from fluesense.drivers.keys import DeviceKeys, Extent, TagKeys, WriteKeys
from fluesense.drivers.protocols import DRIVERS, ServerKeys, driver_of
from fluesense.drivers.words import AnyOrder, FilePath, OneOrMore, SizeBytes, Whole
from fluesense.errors import InputError, nearest
from fluesense.messages import Template, _
from fluesense.site.layout import Occupancy

MAX_DEVICES, MAX_TAGS, MAX_SENSORS = 256, 20_000, 1_000

NO_DEVICE = Template("{place} = {name!r} is no device; {near}")
NO_TAG = Template("{place} = {name!r} is no tag; {near}")
NO_OWN_TAG = Template("{place} = {name!r} is no tag of this device; {near}")


class _Addressed(NamedTuple):
    """A tag or a `write` as it was typed, with the keys that its device's driver takes."""

    keys: type[Section]
    table: Any


_ByDriver = PlainValidator(lambda entry: entry.keys.model_validate(entry.table))
_Device = Annotated[DeviceKeys, PlainValidator(lambda table: driver_of(table).DEVICE.model_validate(table))]


class Status(Exposure):
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    names: Annotated[list[str], OneOrMore] = []


class Storage(Section):
    folder: FilePath = Path()
    history: bool = True
    history_limit: Annotated[SizeBytes, Field(ge=10**6)] = 10**9


class SensorEntry(Section):
    model: FilePath
    serve: Annotated[Whole, Field(ge=0)] | None = None
    write: Annotated[WriteKeys, _ByDriver] | None = None
    following: str | None = None
    tags: dict[str, str] = {}
    shadow: bool = False
    second_block: bool = False  # one for each reagent, straight after the first blocks
    order: AnyOrder | None = None
    int_scale: Annotated[float, Field(gt=0)] = 10.0

    def site_tag(self, model_tag: str) -> str:
        return self.tags.get(model_tag, model_tag)


class Site(Section):
    server: ServerKeys | None = None
    status: Status | None = None
    storage: Storage = Storage()
    devices: Annotated[dict[str, _Device], Field(max_length=MAX_DEVICES)]
    tags: Annotated[dict[str, Annotated[TagKeys, _ByDriver]], Field(max_length=MAX_TAGS)] = {}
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
            fault = _("has no sensor {name!r}", name=name) if name else _("name one of its sensors")
            raise InputError(
                _(
                    "{path}: {fault}; {remedy}",
                    path=self.path,
                    fault=fault,
                    remedy=nearest(name or "", self.sensors),
                )
            )
        return name

    def refuse_own_file(self, out: Path) -> None:
        own = {path.resolve() for path in (self.path, *map(self.model_path, self.sensors))}
        if out.resolve() in own or out.resolve().is_relative_to(self.data_folder.resolve()):
            raise InputError(
                _("{out}: would overwrite what the gateway needs; write to another file", out=out)
            )

    def served_order(self, sensor: str) -> Order:
        return self.sensors[sensor].order or (self.server.order if self.server else "ABCD")

    def written_order(self, sensor: str) -> Order:
        entry = self.sensors[sensor]
        if not entry.write:
            return "ABCD"
        return entry.write.float_order(self.devices[entry.write.device], entry.order)

    def wirings(self) -> dict[Driver, dict[str, Wiring]]:
        """By driver and device. A tag's place among the readings is its place in the file."""
        wirings: dict[str, Wiring] = {
            name: Wiring(keys, self.path.parent, len(self.tags)) for name, keys in self.devices.items()
        }
        for place, (name, tag) in enumerate(self.tags.items()):
            wirings[tag.device].tags[name], wirings[tag.device].places[name] = tag, place
        for name, entry in self.sensors.items():
            if entry.write:
                wirings[entry.write.device].writes[name] = entry.write
        return {
            driver: {name: wirings[name] for name in devices} for driver, devices in self._by_driver().items()
        }

    def open(self) -> list[dict[str, DeviceChannel]]:
        """A channel for each device, in groups that must take turns. None of them has connected yet."""
        return [line for driver, wirings in self.wirings().items() for line in driver.open(wirings)]

    def check_room(self, sensor: str, blocks: int) -> None:
        """Raises ValueError unless that many blocks fit, one after another, wherever the sensor puts them."""
        for what, extent in self._extents(sensor, blocks):
            self._occupancy.refuse_overlap(what, extent)

    def _by_driver(self) -> dict[Driver, dict[str, DeviceKeys]]:
        devices = self.devices.items()
        return {
            driver: own for driver in DRIVERS if (own := {n: d for n, d in devices if driver_of(d) is driver})
        }

    def _extents(self, sensor: str, blocks: int) -> Iterable[tuple[str, Extent]]:
        entry, what = self.sensors[sensor], f"sensors.{sensor}.serve"
        try:
            if entry.serve is not None:
                yield what, ServerKeys.extent(entry.serve, blocks)
            what = f"sensors.{sensor}.write"
            if entry.write:
                for extent in entry.write.extents(self.devices[entry.write.device], blocks):
                    yield what, extent
        except ValueError as error:
            raise ValueError(_("{key}: {fault}", key=what, fault=error.args[0])) from None

    @cached_property
    def _occupancy(self) -> Occupancy:
        tags = [(f"tags.{name}", tag.extent(self.devices[tag.device])) for name, tag in self.tags.items()]
        return Occupancy(tags + [taken for name in self.sensors for taken in self._extents(name, 1)])

    @model_validator(mode="before")
    @classmethod
    def _choose_drivers(cls, site: Any) -> Any:
        """The keys of a tag or a `write` are those of its device's driver."""
        if not isinstance(devices := site.get("devices"), dict):
            devices = {}
        drivers = {name: driver_of(table) for name, table in devices.items()}

        def driver_for(place: str, table: Any) -> Driver:
            if not (drivers and isinstance(table, dict) and isinstance(table.get("device"), str)):
                return next(iter(drivers.values()), DRIVERS[0])  # whose keys will say what is amiss
            _require(f"{place}.device", table["device"], drivers, NO_DEVICE)
            return drivers[table["device"]]

        site = dict(site)
        if isinstance(tags := site.get("tags"), dict):
            site["tags"] = {n: _Addressed(driver_for(f"tags.{n}", tag).TAG, tag) for n, tag in tags.items()}
        if isinstance(sensors := site.get("sensors"), dict):
            site["sensors"] = sensors = dict(sensors)
            for name, entry in sensors.items():
                if isinstance(entry, dict) and (write := entry.get("write")) is not None:
                    keys = driver_for(f"sensors.{name}.write", write).WRITE
                    sensors[name] = entry | {"write": _Addressed(keys, write)}
        return site

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, entry in self.sensors.items():
            if entry.following is not None:
                _require(f"sensors.{name}.following", entry.following, self.tags, NO_TAG)
            for model_tag, site_tag in entry.tags.items():
                _require(f"sensors.{name}.tags.{model_tag}", site_tag, self.tags, NO_TAG)
        for name, device in self.devices.items():
            if device.heartbeat:
                place = f"devices.{name}.heartbeat.tag"
                own = [tag for tag, keys in self.tags.items() if keys.device == name]
                _require(place, device.heartbeat.tag, own, NO_OWN_TAG)
        return self

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        for driver, devices in self._by_driver().items():
            driver.check_together(devices)
        for name in self.sensors:
            self.check_room(name, 1)
        return self


def _require(place: str, name: str, known: Iterable[str], fault: Template) -> None:
    if name not in known:
        raise ValueError(fault(place=place, name=name, near=nearest(name, known)))


def load_site(path: Path) -> Site:
    site = load_toml(path, Site, _("site file"))
    site._path = path
    return site
