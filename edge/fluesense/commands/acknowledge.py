from pathlib import Path

import click

from fluesense.commands.deploy import reason_option
from fluesense.console import echo


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor", required=False)
@reason_option
def acknowledge(site_file: Path, sensor: str | None, reason: str) -> None:
    """Trust a suspect instrument again, after its repair or calibration."""
    from fluesense.commissioning import acknowledge as acknowledging
    from fluesense.site.schema import load_site

    site = load_site(site_file)
    echo(acknowledging.acknowledge(site, site.sensor_named(sensor), reason))
