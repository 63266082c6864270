from pathlib import Path

import click

from fluesense.console import echo, language
from fluesense.errors import about
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("model", type=Path)
@click.argument("files", metavar="DATA...", type=Path, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@good_flags_option
def verify(model: Path, files: tuple[Path, ...], as_json: bool, good_flags: list[str] | None) -> None:
    """Compare a model with its analyser over a shadow period."""
    from pydantic_core import to_json

    from fluesense.model.sensor import Sensor
    from fluesense_trainer.replay import read_for
    from fluesense_trainer.tools.verify.review import review
    from fluesense_trainer.tools.verify.text import describe

    sensor = Sensor.load(model)
    table = read_for(sensor, files, with_target=True, good_flags=good_flags)
    for note in table.notes:
        echo(note, err=True)
    with about(*files):
        facts = review(sensor, table)
    click.echo(to_json(facts, indent=2, inf_nan_mode="null") if as_json else describe(facts, language()))
