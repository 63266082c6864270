from pathlib import Path

import click

from fluesense.console import echo
from fluesense.messages import _, joined


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.option("--live", is_flag=True, help="Also read every tag, and show it beside its training range.")
def check(site_file: Path, live: bool) -> None:
    """Check a site file against its models. Writes to no device."""
    from fluesense.commissioning.register_map import destinations
    from fluesense.console import as_table
    from fluesense.durations import format_duration
    from fluesense.errors import InputError
    from fluesense.site.fit import advice_on, doubts, load_sensors
    from fluesense.site.schema import load_site

    site = load_site(site_file)
    sensors = load_sensors(site)
    site.open()  # connects to nothing, but fails where `run` would
    rows: list[list[str]] = [[_("sensor"), _("model id"), _("target"), _("period"), _("tags"), _("block")]]
    for name, sensor in sensors.items():
        manifest = sensor.manifest
        places = joined(
            _("{device} at {start}", device=where.device, start=where.start)
            for where in destinations(site, name)
        ) or _("none")
        if len(sensor.reagents) > 1:
            places += _(" (one each for {names})", names=", ".join(sensor.reagents))
        if site.sensors[name].shadow:
            places += _(" (shadow: never written)")
        period = format_duration(manifest.period_s or 0.0)
        rows.append([name, str(sensor.model_id), manifest.target, period, str(len(sensor.tags)), places])
    echo(as_table(rows))
    for doubt in doubts(site, sensors) + advice_on(site, sensors):
        echo(_("note: {note}", note=doubt))
    if live:
        from fluesense.commissioning.live import survey

        findings = survey(site, sensors)
        header = (_("tag"), _("value"), _("unit"), _("in training"), "")
        echo("\n" + as_table([header, *(finding[:-1] for finding in findings)]))
        if faulty := [finding for finding in findings if finding.faulty]:
            first = faulty[0]
            raise InputError(
                _(
                    "{site_file}: {count} of {total} tags are unusable, first tags.{tag}: {verdict}; "
                    "`fluesense probe` shows what is there",
                    site_file=site_file,
                    count=len(faulty),
                    total=len(findings),
                    tag=first.tag,
                    verdict=first.verdict,
                )
            )
        if unusual := [finding.tag for finding in findings if finding.verdict != "ok"]:
            names = ", ".join(unusual)
            echo(
                "",
                _("note: unless the plant is at rest, check the address and scale of {names}", names=names),
            )
    echo("", _("{site_file} fits its models.", site_file=site_file))
