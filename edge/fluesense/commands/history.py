from pathlib import Path

import click

from fluesense.console import echo
from fluesense.messages import _


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor", required=False)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The CSV file to write.")
@click.option(
    "--since", help='A time such as "2027-03-01 08:00", or a span before the latest scan such as 7d.'
)
@click.option("--until", help="Likewise.")
def history(site_file: Path, sensor: str | None, out: Path, since: str | None, until: str | None) -> None:
    """Export a sensor's recorded inputs and outputs, for `train` and `verify`."""
    from fluesense.commissioning.export import export
    from fluesense.site.schema import load_site

    site = load_site(site_file)
    rows, redefined = export(site, site.sensor_named(sensor), out, since, until)
    echo(_("wrote {rows:,} rows to {out}", rows=rows, out=out), err=True)
    for time in sorted(set(redefined.values())):
        tags = ", ".join(tag for tag in redefined if redefined[tag] == time)
        echo(
            _(
                "note: the site file read {tags} another way before {time}; if those readings were wrong, "
                "add --since {time}",
                tags=tags,
                time=time,
            ),
            err=True,
        )
