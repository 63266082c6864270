"""Starting and cancelling trainings, their verdicts, and their scores side by side."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.responses import FileResponse, Response

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.pipeline.summary import Summary, load_summary
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.report.verdict import Verdict, dosing_figures, verdict_of
from fluesense_trainer.workbench import recipes
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import faults_of
from fluesense_trainer.workbench.runs import Run, State
from fluesense_trainer.workbench.toml_edit import flattened, inline
from fluesense_trainer.workbench.visit import PageVisit, link, reply

FIRST_COMPARED = 4
# The report is a file in the user's folder, which anyone may have written: it runs as no origin.
REPORT_POLICY = "sandbox allow-scripts allow-modals; default-src 'none'; script-src 'unsafe-inline'; "
REPORT_POLICY += "style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'"


@dataclass(frozen=True)
class ShownRun:
    run: Run
    state: State
    started: str
    summary: Summary | None
    failure: InputError | None

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.summary) if self.summary else None


def show(visit: PageVisit) -> Response:
    runs = {run.name: _shown(visit, run) for run in visit.bench.runs.all()}
    stem = visit.recipe().path.stem if visit["recipe"] else None
    own = [each for each in runs.values() if stem in (None, each.run.recipe_name)]
    current = runs.get(visit["run"]) or next(iter(own), None)
    chosen = [runs[name] for name in visit.asked.getlist("compare") if name in runs] or own[:FIRST_COMPARED]
    compared = [each for each in chosen if each.summary]
    return visit.page(
        "runs.html",
        document=visit.recipe() if stem else None,
        runs=list(runs.values()),
        current=current,
        compared=compared,
        differences=_differences([TomlFile.read(each.run.recipe) for each in compared]),
        dosing=_dosing([each.summary for each in compared if each.summary]),
        elapsed_s=current and round(time.time() - current.run.started_s),
    )


def _shown(visit: PageVisit, run: Run) -> ShownRun:
    state, summary, failure = visit.bench.runs.state(run), None, None
    try:
        summary = load_summary(run.model.with_suffix(".json")) if state == "done" else None
    except InputError as error:
        state, failure = "failed", error
    return ShownRun(
        run, state, time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started_s)), summary, failure
    )


def _dosing(summaries: list[Summary]) -> dict[str, list[str]]:
    """What each run promises of its advice, which matters more than its RMSE."""
    figures = [dosing_figures(each) for each in summaries]
    return {label: [each.get(label, "—") for each in figures] for own in figures for label in own}


def _differences(documents: list[TomlFile]) -> dict[str, list[str]]:
    """The keys in which the recipes differ. Of a list, the members that not all have."""
    flat: list[dict[str, Any]] = [{} for __ in documents]
    for keys, each in zip(flat, documents, strict=True):
        with suppress(InputError):  # of one that was edited after its run
            keys |= flattened(each.values) | {"exports": recipes.asides(each.text)["exports"]}
    rows = {}
    for key in dict.fromkeys(key for each in flat for key in each):
        values = [each.get(key) for each in flat]
        if all(value == values[0] for value in values):
            continue
        if key in ("inputs", "exclude", "exports"):
            lists = [value or [] for value in values]
            values = [[m for m in own if not all(m in other for other in lists)] or None for own in lists]
        rows[key] = ["—" if value is None else inline(value).replace('"', "").strip("[]") for value in values]
    return rows


def start(visit: PageVisit) -> Response:
    recipe = visit.recipe().seen_as(visit["version"])
    return _train(visit, recipe.path.stem, recipe)


def again(visit: PageVisit) -> Response:
    run = visit.bench.runs.named(visit["run"])
    return _train(visit, run.recipe_name, TomlFile.read(run.recipe))


def _train(visit: PageVisit, name: str, recipe: TomlFile) -> Response:
    if faults := faults_of(Recipe, recipe.values):
        fault = faults[0]
        raise InputError(
            _(
                "Mend this first. {field}: {fault}",
                field=fault.title or recipe.path.name,
                fault=visit.say(fault.text, fault.key),
            )
        )
    run = visit.bench.runs.start(name, recipe, visit.files(recipes.asides(recipe.text)["exports"]))
    return reply(go=link("/runs", recipe=visit["recipe"], run=run.name))


def cancel(visit: PageVisit) -> Response:
    visit.bench.runs.cancel(visit.bench.runs.named(visit["run"]))
    return reply()


def report(visit: PageVisit) -> Response:
    page = visit.bench.runs.named(visit["run"]).model.with_suffix(".html")
    return FileResponse(
        visit.folder.file(visit.folder.name(page)), headers={"content-security-policy": REPORT_POLICY}
    )
