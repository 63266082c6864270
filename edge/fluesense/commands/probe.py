from pathlib import Path
from typing import Any

import click

from fluesense.console import echo
from fluesense.messages import _

PLACE_OPTIONS = ("address", "ref", "table", "node", "search")


@click.command()
@click.argument("site_file", metavar="[SITE]", type=click.Path(path_type=Path), required=False)
@click.argument("name", metavar="[TAG or DEVICE]", required=False)
@click.option("--address", type=int, help="0-based, as on the wire.")
@click.option("--ref", help="Or 1-based with its table, such as 40001.")
@click.option("--table", help="holding (the default), input, coil or discrete.")
@click.option("--node", help="Show this OPC UA node and its children. Default: the Objects folder.")
@click.option("--search", metavar="WORDS", help="Show all nodes beneath it whose name or id has these words.")
@click.option("--tcp", metavar="HOST:PORT")
@click.option("--rtu-over-tcp", metavar="HOST:PORT")
@click.option("--serial", metavar="PORT")
@click.option("--baud", type=int)
@click.option("--parity", help="N (the default), E or O.")
@click.option("--stop-bits", type=int)
@click.option("--unit", type=int, help="Default 1.")
@click.option("--opcua", metavar="URL")
@click.option("--security", help="none, for --opcua: a pinned certificate needs a site file.")
@click.option("--timeout", help='Such as "1s".')
def probe(site_file: Path | None, name: str | None, **options: Any) -> None:
    """Show a register in every type and byte order, or browse OPC UA nodes. Writes nothing.

    \b
    fluesense probe --tcp 192.0.2.10:502 --ref 40001
    fluesense probe site.toml plc --address 10 --table input
    fluesense probe site.toml dcs --search "nox out"
    fluesense probe site.toml o2
    """
    from pydantic import ValidationError

    from fluesense.config import describe
    from fluesense.console import as_table
    from fluesense.drivers.protocols import DRIVERS, driver_of
    from fluesense.errors import InputError, nearest
    from fluesense.site.schema import load_site

    link = {key: value for key, value in options.items() if value is not None}
    place = {key: link.pop(key) for key in PLACE_OPTIONS if key in link}
    names_link = any(key in link for driver in DRIVERS for key in driver.LINK_KEYS)
    if bool(site_file) == names_link or (site_file and link):
        raise InputError(
            _("name either a site file, or a link with --tcp, --rtu-over-tcp, --serial or --opcua")
        )
    try:
        if site_file:
            site = load_site(site_file)
            name = name or (next(iter(site.devices)) if len(site.devices) == 1 else "")
            if name in site.tags and not place:
                name, place = site.tags[name].device, site.tags[name].place
            if name not in site.devices:
                known = [*site.devices, *(() if place else site.tags)]
                raise InputError(
                    _(
                        "{site_file}: has no device or tag {name!r}; {remedy}",
                        site_file=site_file,
                        name=name,
                        remedy=nearest(name, known),
                    )
                )
            device = site.devices[name]
            heading, rows = driver_of(device).probe(device, place, (name, site_file.parent))
        else:
            driver = driver_of(link)
            heading, rows = driver.probe(driver.DEVICE.model_validate(link), place, None)
    except ValidationError as error:
        raise InputError(describe(error)) from error
    echo(*([heading, "", as_table(rows)] if rows else [heading]))
