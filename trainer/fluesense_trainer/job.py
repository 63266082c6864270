"""One recipe, from its files on disk to its files on disk."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from fluesense.errors import InputError, about
from fluesense.files import replacing
from fluesense.messages import Template, _
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.saturation import saturation_notes
from fluesense_trainer.pipeline.summary import Summary, summarise
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.report.page import render_report, template
from fluesense_trainer.threads import meanwhile

log = logging.getLogger(__name__)

TRAINING = Template("training {method} on {rows:,} rows", key="job.training")


def make_files(recipe: Recipe, data: Sequence[Path]) -> tuple[Summary, dict[str, bytes]]:
    """The summary, and the content of each output by its suffix."""
    table = read_table(data, recipe, recipe.columns_of(recipe.tag_names()))
    table.notes.extend(saturation_notes(table))
    for note in table.notes:
        log.info("%s", note)
    log.info("%s", TRAINING(method=recipe.method, rows=len(table)))
    with about(*data):
        trained = train(recipe, table)
    return files_of(trained)


def files_of(trained: Trained) -> tuple[Summary, dict[str, bytes]]:
    with meanwhile(partial(summarise, trained)) as summarised:
        template()  # it compiles while the summary's replays run
    summary = summarised.result()
    return summary, {
        ".json": to_json(summary.as_json(), indent=2, inf_nan_mode="null"),
        ".html": render_report(trained, summary).encode(),
        ".onnx": trained.content,
    }


def check_destination(out: Path, inputs: Sequence[Path]) -> None:
    """Refuses before training what would fail, or destroy an input, after it."""
    if out.suffix.lower() != ".onnx":
        raise InputError(
            _(
                "--out {out}: a model's name ends in .onnx; write {stem}.onnx",
                out=out,
                stem=out.stem or "model",
            )
        )
    if not out.parent.is_dir():
        raise InputError(
            _("--out {out}: the folder {parent} does not exist; create it", out=out, parent=out.parent)
        )
    for path in (out, out.with_suffix(".json"), out.with_suffix(".html")):
        if path.is_dir() or path.resolve() in {each.resolve() for each in inputs}:
            raise InputError(
                _("--out {out}: would overwrite {path}; choose another name", out=out, path=path)
            )


def write_files(out: Path, files: dict[str, bytes], accepted: bool) -> None:
    """All files appear together or none does. A failed model never costs an accepted one."""
    contents = {out if suffix == ".onnx" else out.with_suffix(suffix): each for suffix, each in files.items()}
    if not accepted and _holds_accepted_model(out):
        earlier = [path for path in contents if path.exists()]
        contents |= {path.with_suffix(f".previous{path.suffix}"): path.read_bytes() for path in earlier}
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(replacing(path)).write(content)


def _holds_accepted_model(path: Path) -> bool:
    with suppress(InputError):
        return Sensor.load(path).manifest.accepted
    return path.exists()  # a file that this version cannot read may still be wanted
