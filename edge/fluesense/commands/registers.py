from pathlib import Path

import click


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option(
    "--csv", "--out", "out", type=click.Path(path_type=Path), help="Write it to this CSV file instead."
)
def registers(site_file: Path, out: Path | None) -> None:
    """Show the register map and the heartbeat timeouts, for the PLC programmer."""
    from fluesense.commissioning.register_map import RULE, Register, registers_of, timeout_s
    from fluesense.commissioning.tables import as_table, csv_bytes
    from fluesense.durations import format_duration
    from fluesense.files import replacing
    from fluesense.site.fit import load_sensors
    from fluesense.site.schema import load_site
    from fluesense.spreadsheet import as_text

    site = load_site(site_file)
    rows: list[list[str]] = [[*Register._fields, "rule"]]
    for name, sensor in load_sensors(site).items():
        found = list(registers_of(site, name, sensor))
        rule = RULE.format(timeout=format_duration(timeout_s(sensor.manifest)))
        rows += [[*(as_text(str(cell)) for cell in row), rule * (row.name == "quality")] for row in found]
        if not out:
            table = as_table([(*row[1:-2], row[-1]) for row in (Register._fields, *found)])
            click.echo(f"{name}: {rule}\n\n{table}\n" if found else f"{name}: neither served nor written\n")
    if out:
        site.refuse_own_file(out)
        with replacing(out) as stream:
            stream.write(csv_bytes(rows))
        click.echo(f"wrote {out}", err=True)
