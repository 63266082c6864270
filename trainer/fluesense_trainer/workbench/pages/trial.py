"""A model on other files: `fluesense verify`, `what-if` and `audit`, each with its trend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from starlette.responses import Response

from fluesense.errors import InputError
from fluesense.messages import Template, text_of
from fluesense.model.sensor import Sensor
from fluesense.model.what_if import changeable
from fluesense_trainer.prepare.derived import with_derived
from fluesense_trainer.prepare.problem import shifted
from fluesense_trainer.replay import read_for, recipe_of
from fluesense_trainer.tools.audit import audit, check_independent, extent, listed, verdict
from fluesense_trainer.tools.audit_absorber import uncorrected
from fluesense_trainer.tools.verify import text
from fluesense_trainer.tools.verify.review import review
from fluesense_trainer.tools.what_if import answer_at_end, changes_of
from fluesense_trainer.workbench.memory import stamps
from fluesense_trainer.workbench.pages.data import span_of
from fluesense_trainer.workbench.trends import Trends
from fluesense_trainer.workbench.visit import PageVisit

COLOURS = ["#1b2430", "#1e7fe0"]  # as in the report

ANALYSER = Template("Analyser")
ESTIMATE = Template("Estimate")


@dataclass(frozen=True)
class Replay:
    sensor: Sensor
    trends: Trends
    lines: list[np.ndarray]  # the analyser, and the estimate at the time that it is for

    @cached_property
    def uncorrected(self) -> np.ndarray:
        return shifted(uncorrected(self.sensor, self.trends.table).value, self.sensor.manifest.horizon_scans)


def _replay(visit: PageVisit) -> Replay:
    model, files = visit.bench.runs.named(visit["run"]).model, visit.files()

    def replay() -> Replay:
        sensor = Sensor.load(model)
        table, manifest = read_for(sensor, files, with_target=True), sensor.manifest
        estimate = shifted(sensor.replay(table.select(sensor.tags)).value, manifest.horizon_scans)
        return Replay(
            sensor, Trends(table), [with_derived(recipe_of(sensor), table)[manifest.target].copy(), estimate]
        )

    return visit.bench.replays.get(stamps([model, *files]), replay)


def _page(visit: PageVisit, template: str, judge: Callable[[Sensor, Replay], dict[str, Any]]) -> Response:
    facts: dict[str, Any] = {"result": None, "obstacle": None}
    try:
        if visit["run"] and visit["file"]:
            # A sensor of its own, as it has state and two tabs may ask at once.
            facts["result"] = judge(Sensor.load(visit.bench.runs.named(visit["run"]).model), _replay(visit))
    except InputError as error:
        facts["obstacle"] = error
    return visit.page(template, **facts, runs=visit.bench.runs.finished(), exports=visit.folder.exports())


def show_verify(visit: PageVisit) -> Response:
    def judge(sensor: Sensor, replay: Replay) -> dict[str, Any]:
        facts = review(sensor, replay.trends.table)
        return {
            "mood": text.mood(facts),
            "verdict": text.verdict(facts),
            "checks": text.check_rows(facts),
            "remarks": [text.extent(facts), *text.remarks(facts), *replay.trends.table.notes],
        }

    return _page(visit, "verify.html", judge)


def show_audit(visit: PageVisit) -> Response:
    def judge(sensor: Sensor, replay: Replay) -> dict[str, Any]:
        check_independent(sensor, visit["run"])
        found, places = audit(sensor, replay.trends.table), replay.trends.places
        spans = [{"from": places[each.first], "to": places[each.last]} for each in found.periods]
        periods = [a | b for a, b in zip(listed(found.periods, replay.trends.table), spans, strict=True)]
        heading, reservations = verdict(sensor, replay.trends.table, found)
        return {
            "heading": heading,
            "reservations": reservations,
            "periods": periods,
            "remarks": [extent(found, sensor.manifest.unit), *replay.trends.table.notes],
        }

    return _page(visit, "audit.html", judge)


def show_what_if(visit: PageVisit) -> Response:
    def judge(sensor: Sensor, replay: Replay) -> dict[str, Any]:
        names, changes, sentences = changeable(sensor.manifest), {}, []
        try:
            changes = changes_of(
                sensor, [(name, text) for name in names if (text := visit[f"set:{name}"].strip())]
            )
        except InputError as error:
            sentences = [text_of(error)]
        answer = answer_at_end(sensor, replay.trends.table, changes)
        readings = {name: f"{each:.4g}" for name, each in answer.readings.items() if np.isfinite(each)}
        return {
            "sentences": list(answer.sentences()) if changes else sentences,
            "mood": "accepted" if changes and answer.is_reassuring else "doubtful",
            "place": answer.place,
            "inputs": [
                {
                    "name": name,
                    "reading": readings.get(name, ""),
                    "description": sensor.manifest.descriptions.get(name),
                }
                for name in names
            ],
        }

    return _page(visit, "what_if.html", judge)


def trend(visit: PageVisit) -> Response:
    replay = _replay(visit)
    names = [visit.say(ANALYSER()), visit.say(ESTIMATE())]
    units = [replay.sensor.manifest.unit] * 2
    lines = replay.lines
    if replay.sensor.absorber and visit["page"] == "/audit":  # the corrected estimate follows a false reading
        lines = [lines[0], replay.uncorrected]
    return span_of(visit, replay.trends, lines, names=names, units=units, colours=COLOURS)
