from pathlib import Path

import click


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option("--live", is_flag=True, help="Also read every tag, and show it beside its training range.")
def check(site_file: Path, live: bool) -> None:
    """Check a site file against its models. Writes nothing."""
    from fluesense.commissioning.register_map import destinations
    from fluesense.console import as_table
    from fluesense.durations import format_duration
    from fluesense.errors import InputError
    from fluesense.site.fit import advice_on, doubts, load_sensors
    from fluesense.site.schema import load_site

    site = load_site(site_file)
    sensors = load_sensors(site)
    site.open()  # connects to nothing, but fails where `run` would
    rows = [["sensor", "model id", "target", "period", "tags", "block"]]
    for name, sensor in sensors.items():
        manifest = sensor.manifest
        places = ", ".join(f"{where.device} at {where.start}" for where in destinations(site, name)) or "none"
        places += f" (one each for {', '.join(sensor.reagents)})" * (len(sensor.reagents) > 1)
        places += " (shadow: never written)" * site.sensors[name].shadow
        period = format_duration(manifest.period_s or 0.0)
        rows.append([name, str(sensor.model_id), manifest.target, period, str(len(sensor.tags)), places])
    click.echo(as_table(rows))
    for doubt in doubts(site, sensors) + advice_on(site, sensors):
        click.echo(f"note: {doubt}")
    if live:
        from fluesense.commissioning.live import survey

        findings = survey(site, sensors)
        header = ("tag", "value", "unit", "in training", "")
        click.echo("\n" + as_table([header, *(finding[:-1] for finding in findings)]))
        if faulty := [finding for finding in findings if finding.faulty]:
            first = faulty[0]
            raise InputError(
                f"{site_file}: {len(faulty)} of {len(findings)} tags are unusable, first tags.{first.tag}: "
                f"{first.verdict}; `fluesense probe` shows what is there"
            )
        if unusual := [finding.tag for finding in findings if finding.verdict != "ok"]:
            names = ", ".join(unusual)
            click.echo(f"\nnote: unless the plant is at rest, check the address and scale of {names}")
    click.echo(f"\n{site_file} fits its models.")
