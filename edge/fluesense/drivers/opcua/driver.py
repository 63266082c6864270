"""The OPC UA driver. asyncua is imported only when a device is opened."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fluesense.config import Section
from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.driver import Driver, Wiring
from fluesense.drivers.failures import LinkError
from fluesense.drivers.opcua.keys import AnyNode, OpcUaDevice, OpcUaTag, OpcUaWrite
from fluesense.errors import InputError
from fluesense.messages import Template, _

NO_PIN = Template(
    "devices.{name} has no pinned certificate, so it is not read; run `fluesense trust SITE {name}`"
)


class Search(Section):
    node: AnyNode | None = None
    search: str | None = None


@contextmanager
def needing_asyncua() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            _(
                'OPC UA needs {name}, which this install lacks; run pip install ".[opcua]" in the '
                "Fluesense folder",
                name=error.name,
            )
        ) from error


class OpcUaDriver(Driver):
    LINK_KEYS = ("opcua",)
    DEVICE, TAG, WRITE = OpcUaDevice, OpcUaTag, OpcUaWrite

    def probe(
        self, device: OpcUaDevice, place: dict[str, Any], in_site: tuple[str, Path] | None
    ) -> tuple[str, list[list[str]]]:
        wanted = Search.model_validate(place)
        if not in_site and device.security != "none":
            raise InputError(
                _("--opcua needs --security none; for a secure server, use a site file and `trust`")
            )
        with needing_asyncua():
            from fluesense.drivers.opcua import probe, session

        name, folder = in_site or ("", Path())
        try:
            with session.Session(name, device, folder) as opened:
                return probe.probe(opened, wanted.node or probe.OBJECTS, wanted.search, device.timeout)
        except LinkError as error:
            raise InputError(_("{place}: {fault}", place=device.endpoint, fault=error)) from None

    def open(self, wirings: Mapping[str, Wiring]) -> list[dict[str, DeviceChannel]]:
        with needing_asyncua():
            from fluesense.drivers.opcua.channel import NodeChannel

        return [{name: NodeChannel(name, wiring)} for name, wiring in wirings.items()]

    def doubts(self, wirings: Mapping[str, Wiring]) -> list[str]:
        return [
            NO_PIN(name=name)
            for name, wiring in wirings.items()
            if wiring.device.security != "none" and not wiring.device.pin_path(name, wiring.folder).exists()
        ]
