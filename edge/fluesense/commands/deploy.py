from pathlib import Path

import click

shared_option = click.option(
    "--shared", is_flag=True, help="Change every sensor that uses the same model file."
)


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor")
@click.argument("model", type=click.Path(path_type=Path))
@shared_option
def deploy(site_file: Path, sensor: str, model: Path, shared: bool) -> None:
    """Verify a model and swap it in between two scans, keeping the earlier one."""
    from fluesense.commissioning import deploy as deploying
    from fluesense.site.schema import load_site

    click.echo(deploying.deploy(load_site(site_file), sensor, model, shared))
