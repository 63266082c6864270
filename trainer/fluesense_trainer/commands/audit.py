from pathlib import Path

import click

from fluesense.console import echo
from fluesense.errors import InputError, about
from fluesense.messages import _
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("model", type=Path)
@click.argument("files", metavar="DATA...", type=Path, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--out", type=Path, help="Also write a page, for an inspector, to this HTML file.")
@good_flags_option
def audit(
    model: Path, files: tuple[Path, ...], as_json: bool, out: Path | None, good_flags: list[str] | None
) -> None:
    """List the periods in which the reported values are not believable."""
    from pydantic_core import to_json

    from fluesense.durations import format_duration
    from fluesense.files import replacing
    from fluesense.model.sensor import Sensor
    from fluesense_trainer.replay import read_for
    from fluesense_trainer.tools.audit import audit, check_independent, extent, listed, verdict

    if out and out.resolve() in {path.resolve() for path in (model, *files, model.with_suffix(".html"))}:
        raise InputError(_("--out {out}: would overwrite an input; choose another name", out=out))
    sensor = Sensor.load(model)
    check_independent(sensor, str(model))
    table, manifest = read_for(sensor, files, with_target=True, good_flags=good_flags), sensor.manifest
    echo(*table.notes, err=True)
    with about(*files):
        found = audit(sensor, table)
    periods, (heading, reservations) = listed(found.periods, table), verdict(sensor, table, found)
    if out:
        from fluesense_trainer.tools.audit_page import audit_page

        with replacing(out) as stream:
            stream.write(audit_page(sensor, table, found, [model, *files]).encode())
    if as_json:
        figures = {
            key: getattr(found, key) for key in ("reported_rows", "judged_rows", "offset", "half_width")
        }
        judgement = {"cleared": not (periods or reservations), "reservations": reservations}
        click.echo(to_json({"target": manifest.target, "periods": periods} | figures | judgement, indent=2))
        return
    echo(heading)
    for period, each in zip(found.periods, periods, strict=True):
        span = (_("row ") if table.time is None else "") + _(
            "{first} to {last}", first=each["start"], last=each["end"]
        )
        if manifest.period_s:
            span += f" ({format_duration((period.last - period.first + 1) * manifest.period_s)})"
        difference = f"{each['difference']:+.3g} {manifest.unit}".rstrip()
        echo(
            _(
                "  {span}: reported {reported:.5g}, expected {expected:.5g} ({difference})",
                span=span,
                reported=period.reported,
                expected=period.expected,
                difference=difference,
            )
        )
    echo(*reservations, extent(found, manifest.unit))
