from pathlib import Path

import click

from fluesense.errors import about
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("model", type=Path)
@click.argument("files", metavar="DATA...", type=Path, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@good_flags_option
def audit(model: Path, files: tuple[Path, ...], as_json: bool, good_flags: list[str] | None) -> None:
    """List the periods in which the reported values are not believable."""
    from pydantic_core import to_json

    from fluesense.durations import format_duration
    from fluesense.model.sensor import Sensor
    from fluesense_trainer.replay import read_for
    from fluesense_trainer.tools.audit import audit, check_independent, listed

    sensor = Sensor.load(model)
    check_independent(sensor, str(model))
    table, manifest = read_for(sensor, files, with_target=True, good_flags=good_flags), sensor.manifest
    for note in table.notes:
        click.echo(note, err=True)
    if not manifest.accepted:
        click.echo(f"{model} was not accepted in training, so what it expects is weak evidence.", err=True)
    with about(*files):
        found = audit(sensor, table)
    periods = listed(found.periods, table)
    if as_json:
        figures = {
            key: getattr(found, key) for key in ("reported_rows", "judged_rows", "offset", "half_width")
        }
        click.echo(to_json({"target": manifest.target, "periods": periods} | figures, indent=2))
        return
    unit, row = f" {manifest.unit}".rstrip(), "row " if table.time is None else ""
    click.echo(
        f"{manifest.target}: {len(periods) or 'no'} period{'s' * (len(periods) != 1)} in which the reported "
        "value is not believable"
    )
    for period, each in zip(found.periods, periods, strict=True):
        length = manifest.period_s and format_duration((period.last - period.first + 1) * manifest.period_s)
        click.echo(
            f"  {row}{each['start']} to {each['end']}{f' ({length})' if length else ''}: reported "
            f"{period.reported:.5g}, expected {period.expected:.5g} ({each['difference']:+.3g}{unit})"
        )
    click.echo(
        f"Judged {found.judged_rows:,} of {found.reported_rows:,} reported rows: those with a good estimate. "
        f"The median difference is {found.offset:+.2g}{unit}; the model is good to ±{found.half_width:.2g}."
    )
