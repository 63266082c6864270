from pathlib import Path

import click

from fluesense.console import echo
from fluesense.errors import about
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("model", type=Path)
@click.argument("files", metavar="DATA...", type=Path, nargs=-1, required=True)
@click.option(
    "--set",
    "settings",
    metavar="TAG=VALUE",
    multiple=True,
    required=True,
    help="An input's supposed value; repeat for more.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@good_flags_option
def what_if(
    model: Path,
    files: tuple[Path, ...],
    settings: tuple[str, ...],
    as_json: bool,
    good_flags: list[str] | None,
) -> None:
    """Say where the target would settle, were some inputs changed at the end of an export."""
    from pydantic_core import to_json

    from fluesense.model.sensor import Sensor
    from fluesense_trainer.replay import read_for
    from fluesense_trainer.tools.what_if import answer_at_end, changes_of

    sensor = Sensor.load(model)
    changes = changes_of(sensor, (setting.rpartition("=")[::2] for setting in settings))
    table = read_for(sensor, files, good_flags=good_flags)
    echo(*table.notes, err=True)
    with about(*files):
        answer = answer_at_end(sensor, table, changes)
    if as_json:
        click.echo(to_json(answer.as_json(), indent=2, inf_nan_mode="null"))
    else:
        echo(*answer.sentences())
