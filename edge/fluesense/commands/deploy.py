from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from fluesense.console import echo
from fluesense.errors import EXIT_NOT_ACCEPTED
from fluesense.messages import text_of

shared_option = click.option(
    "--shared", is_flag=True, help="Change every sensor that uses the same model file."
)
reason_option = click.option("--reason", default="", metavar="TEXT", help="Why, for the journal.")


@contextmanager
def refusing_a_worse_model() -> Iterator[None]:
    from fluesense.commissioning.deploy import Worse

    try:
        yield
    except Worse as refusal:
        echo(text_of(refusal))
        raise SystemExit(EXIT_NOT_ACCEPTED) from None


@click.command()
@click.argument("site_file", metavar="SITE", type=click.Path(path_type=Path))
@click.argument("sensor")
@click.argument("model", type=click.Path(path_type=Path))
@shared_option
@click.option("--force", is_flag=True, help="Even if it is clearly worse on the recorded history.")
@reason_option
def deploy(site_file: Path, sensor: str, model: Path, shared: bool, force: bool, reason: str) -> None:
    """Verify a model, compare it on the history, and swap it in between two scans, keeping the last."""
    from fluesense.commissioning import deploy as deploying
    from fluesense.site.schema import load_site

    with refusing_a_worse_model():
        echo(deploying.deploy(load_site(site_file), sensor, model, shared, reason, force))
