from pathlib import Path

import click

from fluesense.console import echo
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.commands.options import good_flags_option


@click.command()
@click.argument("model", type=Path)
@click.argument("files", type=Path, nargs=-1, required=True)
@click.option("--out", type=Path, required=True, help="The CSV file to write.")
@good_flags_option
def predict(model: Path, files: tuple[Path, ...], out: Path, good_flags: list[str] | None) -> None:
    """Replay data through a model, as the gateway would."""
    import numpy as np
    import polars as pl

    from fluesense._scan import FAULT_KINDS, QUALITIES, Bit, reason_names
    from fluesense.model.sensor import Sensor
    from fluesense_trainer.data.write import write_csv
    from fluesense_trainer.replay import read_for

    if out.resolve() in {path.resolve() for path in (model, *files)}:
        raise InputError(_("--out {out}: would overwrite an input; choose another name", out=out))
    sensor = Sensor.load(model)
    table = read_for(sensor, files, good_flags=good_flags)
    for note in table.notes:
        echo(note, err=True)
    results = sensor.replay(table.select(sensor.tags))
    patterns, places = np.unique(results.bits, return_inverse=True)
    reasons = pl.Series(["|".join(reason_names(bits)) or None for bits in patterns], dtype=pl.String)
    columns: dict[str, np.ndarray | pl.Series] = (
        {"row": np.arange(len(table))} if table.time is None else {"time": table.written_times()}
    )
    columns |= {name: results[name].astype(np.float32) for name in ("value", "lower", "upper")}
    columns |= {
        "quality": pl.Series(QUALITIES).gather(results.grade.copy()),
        "reasons": reasons.gather(places),
    }
    if sensor.reagents:
        is_named = sensor.absorber or sensor.manifest.recipe.get("dosing", {}).get("inputs")
        names = [f"advice_{name}" for name in sensor.reagents] if is_named else ["advice"]
        columns |= dict(zip(names, results.advices.astype(np.float32).T, strict=True))
    for column, words in (("fault_tag", sensor.checked_tags), ("fault_kind", FAULT_KINDS)):
        columns[column] = pl.Series([None, *words], dtype=pl.String).gather(results[column] + 1)
    write_csv(out, columns)
    counts = np.bincount(results.grade, minlength=len(QUALITIES))
    echo(
        _(
            "{out}: {bad:,} bad, {uncertain:,} uncertain, {good:,} good",
            out=out,
            **dict(zip(QUALITIES, counts, strict=True)),
        ),
        err=True,
    )
    if len(results) and results.bits[-1] & Bit.RETRAINING_DUE:
        echo(
            _(
                "Retraining is due: the error has grown to {drift:.2f} times that at training.",
                drift=sensor.drift,
            ),
            err=True,
        )
