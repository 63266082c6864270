"""Gathers what the report shows, and fills its template."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import tomlkit
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from fluesense.messages import Template, said
from fluesense.model.manifest import Tag
from fluesense.model.sensor import Sensor
from fluesense_trainer.diagnose.isolation import ERROR_SHARE
from fluesense_trainer.methods.findings import Finding
from fluesense_trainer.pipeline.summary import Summary
from fluesense_trainer.pipeline.train import Trained
from fluesense_trainer.pipeline.trial import Trial
from fluesense_trainer.prepare.dirt import DirtyPeriod, dirt_notes
from fluesense_trainer.prepare.dirt.stretches import edges
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.report import figures
from fluesense_trainer.report.breakdown import StagedPurges, by_load, stage_purges
from fluesense_trainer.report.figures import Figure
from fluesense_trainer.report.numbers import amount, delay, duration, percent
from fluesense_trainer.report.verdict import verdict_of
from fluesense_trainer.wording import LEVELS, for_templates, minute, span

MOST_STEP_CHARTS = 24
STRIP_CELLS = 300
# By whether an input's effect is stated, and whether its gain is identified.
SOURCES = {
    (True, True): "measured",
    (True, False): "unknown",
    (False, True): "model",
    (False, False): "shared",
}
DESCRIBED = Markup('{} <span class="description">{}</span>')
BOTH = Markup('<span class="en">{}</span><span class="zh">{}</span>')
ROWS = Template("rows {first:,} to {last:,}")


@dataclass(frozen=True)
class InputRow:
    tag: Tag
    source: str  # of its gain: one of SOURCES
    chart: str | None  # of its step response


@dataclass(frozen=True)
class DirtRow:
    """The periods of one cause and tag."""

    cause: str
    tag: str | None
    count: int
    rows: int
    longest: str
    places: list[tuple[float, float]]  # start and width, in percent of the record


def render_report(trained: Trained, summary: Summary) -> str:
    trial, sensor = trained.trial, Sensor.from_bytes(trained.content)
    problem, staged = trained.fitted.assembly.problem, stage_purges(sensor, trial)
    charts = _trial_charts(trained, summary, staged)
    inputs = _inputs(trained, summary, charts)
    dropped, told = defaultdict(list), dirt_notes(summary.dirt)
    for name, why in summary.dropped.items():
        dropped[why].append(name)
    return template().render(
        s=summary,
        verdict=verdict_of(summary),
        sensor=sensor,
        named=partial(_named, problem.recipe),
        series=problem.is_series,
        timed=bool(problem.max_delay + problem.horizon),
        unseen_rows=len(trial.truth),
        thinned=figures.rows_per_extreme(len(trial.truth)),
        groups=_groups(trial, summary, staged),
        staged=staged,
        staged_scores=staged.trial.scores() if staged else None,
        inputs=inputs,
        dropped=dropped,
        drifts=_drifts(summary),
        drift_percent=round(100 * ERROR_SHARE),
        findings=[each for each in summary.findings.values() if isinstance(each, Finding)],
        dirt=_dirt(summary, summary.rows + len(trial.truth) * (not summary.refitted)),
        notes=[note for note in summary.notes if note not in told],
        recipe=tomlkit.dumps(problem.recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)),
        charts=charts,
        charts_json=charts_json(charts),
        plotly=plotly_script(),
    )


def _named(recipe: Recipe, *names: str) -> Markup:
    """Each tag's code, and its description beside it."""
    described = ((name, recipe.tag(name).description) for name in names)
    return Markup(", ").join(DESCRIBED.format(name, text) if text else name for name, text in described)


def _groups(trial: Trial, summary: Summary, staged: StagedPurges | None) -> list[dict]:
    """The scores of each kind of row that the trial has."""

    def group(kind: str, rows: Trial, **more: float) -> dict[str, Any]:
        truth = rows.truth[rows.scored]
        mean_rmse = np.sqrt(np.mean((truth - trial.mean) ** 2)) if len(truth) else None
        return {"kind": kind, "mean_rmse": mean_rmse, **rows.scores(), **more}

    groups = [group("all", trial)]
    if summary.load and summary.load in trial.table.names:
        for each in by_load(trial.table[summary.load]):
            groups.append(
                group(each.level, trial.rows(each.members), lowest=each.lowest, highest=each.highest)
            )
    groups.append(group("held", trial.rows(trial.held)))
    if staged:
        groups.append(group("staged", staged.trial))
    return [each for each in groups if each["rows"]]


def _trial_charts(trained: Trained, summary: Summary, staged: StagedPurges | None) -> dict[str, Figure]:
    trial = trained.trial
    if summary.period_s is None:
        return {"parity": figures.parity(trial)} if summary.scores["rows"] else {}
    # The last estimates are for times after the record, which must not look like a purge.
    trial = trial.rows(slice(max(len(trial.truth) - trained.fitted.manifest.horizon_scans, 0)))
    charts = figures.close_ups(trial, summary.horizon_s)
    if len(trial.truth):
        charts["time"] = figures.over_time(trial, summary.horizon_s)
    if staged:
        charts["staged"] = figures.through_purges(staged)
    return charts


def _inputs(trained: Trained, summary: Summary, charts: dict[str, Figure]) -> dict[str, InputRow]:
    """The most important first. Their step responses are added to `charts`."""
    tags, rows = {tag.name: tag for tag in trained.fitted.manifest.checked_tags}, {}
    for place, name in enumerate(name for group in summary.importance for name in group.inputs):
        identified, chart = name not in summary.unidentified, None
        wanted = identified and (place < MOST_STEP_CHARTS or name in summary.effects)
        if wanted and (figure := _step_response(trained, summary, name)):
            charts[chart := f"step-{place}"] = figure
        rows[name] = InputRow(tags[name], SOURCES[name in summary.effects, identified], chart)
    return rows


def _step_response(trained: Trained, summary: Summary, name: str) -> Figure | None:
    """Only a curve that ends at the stated gain: the identified one, or else the model's own."""
    levels = list(LEVELS) if summary.load else ["middle"]
    if effect := summary.effects.get(name):
        if effect.dead_time_s is None or effect.lag_s is None or effect.outlet != summary.target:
            return None
        gains = {level: effect.gains[level].gain for level in levels}
        return figures.first_order_response(gains, effect.dead_time_s, effect.lag_s)
    own = {each.level: each.curve for each in trained.fitted.responses if each.input == name}
    if not summary.period_s or not np.ptp(own["middle"]) or own["middle"][-1] != summary.gains[name]:
        return None
    return figures.step_response({level: own[level] for level in levels}, summary.period_s, summary.horizon_s)


def _drifts(summary: Summary) -> dict[tuple[str, str | None], list[str]]:
    """The instruments of which the same is said; first those whose drift would do harm unnamed."""
    alike = defaultdict(list)
    for verdict in ("ambiguous", "unnoticed", "named", "harmless"):
        for name, each in summary.drifts.items():
            if each.verdict == verdict:
                alike[each.text, each.remedy].append(name)
    return alike


def _dirt(summary: Summary, record_rows: int) -> list[DirtRow]:
    """The most rows first."""

    def share(row: int, time: str | None) -> float:
        """Of the record before it. A long one was thinned, so its rows are told by their times."""
        if not (time and summary.trained_on and summary.tried_on):
            return min(row / record_rows, 1)
        first, at, last = np.array([summary.trained_on[0], time, summary.tried_on[1]], "datetime64[s]")
        return float(np.clip((at - first) / (last - first), 0, 1))

    def row_of(periods: list[DirtyPeriod]) -> DirtRow:
        cells = np.zeros(STRIP_CELLS + 1, bool)
        for each in periods:
            start, end = share(each.start, each.start_time), share(each.stop, each.end_time)
            cells[int(STRIP_CELLS * start) : int(STRIP_CELLS * end) + 1] = True
        starts, ends = (100 * places / len(cells) for places in edges(cells))
        most = max(periods, key=lambda each: each.stop - each.start)
        when = (
            span(most.start_time, most.end_time)
            if most.start_time
            else ROWS(first=most.start + 1, last=most.stop)
        )
        rows = sum(each.stop - each.start for each in periods)
        return DirtRow(
            most.cause, most.tag, len(periods), rows, when, list(zip(starts, ends - starts, strict=True))
        )

    alike = defaultdict(list)
    for period in summary.dirt:
        alike[period.kind, period.tag].append(period)
    return sorted(map(row_of, alike.values()), key=lambda row: -row.rows)


def _say(text: object) -> Markup:
    """A message in both languages, of which the page shows one. Anything else is the same in both."""
    return BOTH.format(text, said(text, "zh"))


def _sentence(text: str) -> Markup:
    """A message that was written to stand inside a sentence, on its own."""
    return BOTH.format(text[:1].upper() + text[1:], said(text, "zh"))


@cache
def template() -> jinja2.Template:
    """With its parts compiled too."""
    environment = Environment(
        loader=PackageLoader("fluesense_trainer.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"levels": LEVELS, **for_templates(_say)}
    environment.filters |= {
        "amount": amount,
        "percent": percent,
        "duration": duration,
        "delay": delay,
        "minute": minute,
        "width": lambda percent: f"{np.nan_to_num(percent):.1f}%",
        "say": _say,
        "sentence": _sentence,
    }
    parts = {name: environment.get_template(name) for name in environment.list_templates(["html"])}
    return parts["report.html"]


def charts_json(charts: dict[str, Figure]) -> Markup:
    return Markup(to_json(charts, inf_nan_mode="null").decode().replace("<", "\\u003c"))


@cache
def plotly_script() -> Markup:
    return Markup(files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8"))
