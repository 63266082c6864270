from pathlib import Path

import click


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option(
    "--csv", "--out", "out", type=click.Path(path_type=Path), help="Write it to this CSV file instead."
)
def registers(site_file: Path, out: Path | None) -> None:
    """Show the register map and the heartbeat timeouts, for the PLC programmer."""
    from fluesense.commissioning.register_map import Register, map_rows, registers_of, rule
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
        click.echo(f"wrote {out}", err=True)
        return
    for name, sensor in sensors.items():
        if found := list(registers_of(site, name, sensor)):
            table = as_table([(*row[1:-2], row[-1]) for row in (Register._fields, *found)])
            click.echo(f"{name}: {rule(sensor.manifest)}\n\n{table}\n")
        else:
            click.echo(f"{name}: neither served nor written\n")
