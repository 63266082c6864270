from pathlib import Path

import click

from fluesense.commands.deploy import reason_option, shared_option
from fluesense.console import echo


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor", required=False)
@shared_option
@reason_option
def rollback(site_file: Path, sensor: str | None, shared: bool, reason: str) -> None:
    """Go back to the model that a sensor had before its last deploy."""
    from fluesense.commissioning import deploy as deploying
    from fluesense.site.schema import load_site

    site = load_site(site_file)
    echo(deploying.rollback(site, site.sensor_named(sensor), shared, reason))
