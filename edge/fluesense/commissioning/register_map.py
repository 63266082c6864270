"""A site's output registers, for whoever programs the PLC."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from fluesense._scan import ADVICE_STATES, REASONS
from fluesense.drivers.block import BLOCK, SECOND_BLOCK, BlockMember
from fluesense.durations import format_duration
from fluesense.messages import Template, _
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.details import slip_tags_of
from fluesense.site.fit import unit_of
from fluesense.site.schema import Site
from fluesense.spreadsheet import as_text

HEARTBEAT_PERIODS = 3
RULE = Template(
    "A block is good only while quality is 2 and its two heartbeats are equal and have changed within "
    "{timeout}."
)
PUMP_ADVICE = Template("1 if {reagent} should run, else 0; while unusable, whether it runs")
PH_ADVICE = Template("advised set point of {reagent}; while unusable, its last valid reading")


class Register(NamedTuple):
    sensor: str
    device: str
    address: int | str
    ref: str
    name: str
    type: str
    order: str
    unit: str
    heartbeat_timeout_s: str
    meaning: str


HEADINGS = Register(
    _("sensor"),
    _("device"),
    _("address"),
    _("ref"),
    _("name"),
    _("type"),
    _("order"),
    _("unit"),
    _("timeout, s"),
    _("meaning"),
)


def timeout_s(manifest: Manifest) -> float:
    return HEARTBEAT_PERIODS * (manifest.period_s or 0.0)


def rule(manifest: Manifest) -> str:
    return RULE(timeout=format_duration(timeout_s(manifest)))


class Destination(NamedTuple):
    """Where a sensor's blocks appear."""

    device: str
    start: str
    order: str  # of the floats
    locate: Callable[[int, BlockMember], tuple[int | str, str] | None]


def destinations(site: Site, name: str) -> Iterator[Destination]:
    entry, server = site.sensors[name], site.server
    if server and entry.serve is not None:
        yield Destination(
            _("gateway (port {port})", port=server.port),
            str(entry.serve),
            site.served_order(name),
            partial(server.locate, entry.serve),
        )
    if entry.write:
        yield Destination(entry.write.device, entry.write.start, site.written_order(name), entry.write.locate)


def _meaning(manifest: Manifest, reagent: str, member: BlockMember) -> Template:
    if member.name != "advice" or not manifest.absorber:
        return member.meaning
    return PH_ADVICE if reagent == manifest.absorber.ph else PUMP_ADVICE


def registers_of(site: Site, name: str, sensor: Sensor) -> Iterator[Register]:
    manifest, entry, reagents = sensor.manifest, site.sensors[name], sensor.reagents
    facts = {
        "reasons": ", ".join(REASONS),
        "states": ", ".join(ADVICE_STATES),
        "period": format_duration(manifest.period_s or 0.0),
        "timeout": format_duration(timeout_s(manifest)),
        "model_id": sensor.model_id,
        "int_scale": entry.int_scale,
    }
    blocks = product([BLOCK, *[SECOND_BLOCK] * entry.second_block], reagents or [""])
    members = [
        (block, reagent, member) for block, (layout, reagent) in enumerate(blocks) for member in layout
    ]
    for where, (block, reagent, member) in product(destinations(site, name), members):
        if place := where.locate(block, member):
            tag = dict.fromkeys(("value", "lower", "upper", "hour_mean"), manifest.target) | {
                "advice": reagent
            }
            tag |= dict.fromkeys(
                ("slip", "slip_lower", "slip_upper"), slip_tags_of(manifest).get(reagent, "")
            )
            flow = entry.site_tag(reagent) if len(reagents) > 1 else _("reagent")
            yield Register(
                sensor=name,
                device=where.device,
                address=place[0],
                ref=place[1],
                name=member.name,
                type=member.type,
                order=where.order if member.type == "float32" else "",
                unit=unit_of(site, name, manifest, tag.get(member.name, "")),
                heartbeat_timeout_s=f"{timeout_s(manifest):g}",
                meaning=_meaning(manifest, reagent, member)(**facts, reagent=flow),
            )


def map_rows(site: Site, sensors: dict[str, Sensor]) -> list[list[str]]:
    """The whole map under its header, safe for a spreadsheet."""
    rows = [[*Register._fields, "rule"]]
    for name, sensor in sensors.items():
        for row in registers_of(site, name, sensor):
            rows.append(
                [*(as_text(str(cell)) for cell in row), rule(sensor.manifest) * (row.name == "quality")]
            )
    return rows
