from pathlib import Path

import click

from fluesense.console import echo
from fluesense.messages import _


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option(
    "--csv", "--out", "out", type=click.Path(path_type=Path), help="Write it to this CSV file instead."
)
def registers(site_file: Path, out: Path | None) -> None:
    """Show the register map and the heartbeat timeouts, for the PLC programmer."""
    from fluesense.commissioning.register_map import HEADINGS, destinations, map_rows, registers_of, rule
    from fluesense.console import as_table
    from fluesense.files import replacing
    from fluesense.site.fit import load_sensors
    from fluesense.site.schema import load_site
    from fluesense.spreadsheet import csv_bytes

    site = load_site(site_file)
    sensors = load_sensors(site)
    if out:
        site.refuse_own_file(out)
        with replacing(out) as stream:
            stream.write(csv_bytes(map_rows(site, sensors)))
        echo(_("wrote {out}", out=out), err=True)
        for name in (name for name in sensors if not any(destinations(site, name))):
            echo(_("{name}: neither served nor written", name=name), err=True)
        return
    for name, sensor in sensors.items():
        if found := list(registers_of(site, name, sensor)):
            table = as_table([(*row[1:-2], row[-1]) for row in (HEADINGS, *found)])
            echo(_("{place}: {fault}", place=name, fault=rule(sensor.manifest)), "", table, "")
        else:
            echo(_("{name}: neither served nor written", name=name), "")
