"""Trains a challenger to a running sensor, from the gateway's history and the recipe in its model."""

import logging
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fluesense.commissioning.compare import CLEARLY, TargetFormula, compare
from fluesense.commissioning.recorded import asked_span, read_history
from fluesense.commissioning.replayable import Rows, recorded_rows
from fluesense.errors import InputError, about
from fluesense.local_time import clock_time, local_times
from fluesense.messages import _
from fluesense.model.advice import Advice
from fluesense.model.sensor import Sensor
from fluesense.site.fit import load_fitting
from fluesense.site.schema import Site
from fluesense.storage.models import ModelComparison
from fluesense.storage.reader import Reader
from fluesense_trainer.data.table import Table
from fluesense_trainer.job import files_of
from fluesense_trainer.pipeline.summary import Summary
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.replay import recipe_of, reported_target

log = logging.getLogger(__name__)

DEFAULT_SINCE = "30d"
RECENT_DAYS = (7, 3)
SPARED_SHARE = 0.2  # of a record that training would otherwise use to its end


class Challenge(NamedTuple):
    summary: Summary
    files: dict[str, bytes]  # by suffix, as `train` writes them
    comparison: ModelComparison
    objections: list[str]  # why it should not replace the model in place
    formula: TargetFormula | None


def challenge(site: Site, name: str, since: str | None) -> Challenge:
    champion = load_fitting(site, name)
    recipe = recipe_of(champion)
    rows = read_history(site, lambda reader: _rows(reader, site, name, recipe, since))
    recipe = _without_unrecorded(recipe, rows.unrecorded(), champion, site, name)
    earlier = read_history(site, lambda reader: advice_as_it_stands(reader, name, champion))
    with about(_("{path}: the history of {name}", path=site.path, name=name)):
        trained = _train_sparing_the_end(recipe, rows, earlier)
    if not since and not recipe.feedback:
        trained = _or_more_recent(trained, recipe, rows, site, name)
    summary, files = files_of(trained)
    formula = _target_formula(recipe)
    comparison = compare(site, name, champion, challenger := Sensor.from_bytes(trained.content), formula)
    objections = list(summary.objections)
    was, now = champion.manifest.advice, challenger.manifest.advice
    if was and was.advises and not (now and now.advises):
        objections.append(
            _("It gives no dosing advice. Record a step test, or train with probe = true.")
            if not summary.dosing or summary.dosing.step_test
            else summary.dosing.text
        )
    elif comparison.verdict != "better":
        objections.append(
            _("It is worse.") if comparison.verdict == "worse" else _("It is not clearly better.")
        )
    return Challenge(summary, files, comparison, objections, formula)


def challenger_path(site: Site, name: str) -> Path:
    """Where the last one that was deployed is kept, with its report."""
    return site.data_folder / "retrained" / f"{site.model_path(name).stem}.onnx"


def advice_as_it_stands(reader: Reader, name: str, champion: Sensor) -> Advice | None:
    """With each slip at the activity that the gateway last found, in case the challenger must keep it."""
    advice = champion.manifest.advice
    if not advice or not any(each.slip_model for each in advice.reagents):
        return advice
    reagents = list(advice.reagents)
    for frame in reader.frames([name], asked_span(reader, DEFAULT_SINCE, None)[0]):
        own = frame.columns.model_id[:, 0] == champion.model_id
        for place, activities in enumerate(frame.state("activity")[own].T):
            if len(known := activities[activities > 0]) and (slip := advice.reagents[place].slip_model):
                reagents[place] = reagents[place].model_copy(
                    update={"slip_model": slip.at_activity(known[-1])}
                )
    return advice.model_copy(update={"reagents": tuple(reagents)})


def _target_formula(recipe: Recipe) -> TargetFormula | None:
    if recipe.feedback or not recipe.tag(recipe.target).formula:
        return None
    raw = tuple(recipe.columns_of(recipe.with_needs([recipe.target])))
    return TargetFormula(raw, lambda rows: reported_target(recipe, Table(raw, rows.select(raw))))


def _rows(reader: Reader, site: Site, name: str, recipe: Recipe, since: str | None) -> Rows:
    tags = list(dict.fromkeys([recipe.target, *recipe.columns_of(recipe.tag_names())]))
    since_s, __ = asked_span(reader, since or DEFAULT_SINCE, None)
    rows = recorded_rows(reader, site, name, tags, (since_s, inf), recipe.period or 0.0)
    if since or not rows.redefined:
        return rows
    changed = ", ".join(rows.redefined), clock_time(max(rows.redefined.values()))
    log.info(
        _(
            "the site file read {tags} another way before {time}; only --since reaches further back",
            tags=changed[0],
            time=changed[1],
        )
    )
    return rows.since_redefinition()


def _without_unrecorded(
    recipe: Recipe, unrecorded: list[str], champion: Sensor, site: Site, name: str
) -> Recipe:
    """An input that the first training dropped needs no register, so the site may well lack it."""
    absent = {tag for tag in unrecorded if not recipe.tag(tag).formula}
    inputs = [tag for tag in recipe.inputs if not absent & {*recipe.with_needs([tag])} - {*champion.tags}]
    reduced = recipe.model_copy(update={"inputs": inputs})
    needed = reduced.tag_names()
    if lacking := [site.sensors[name].site_tag(tag) for tag in needed if tag in absent]:
        raise InputError(
            _(
                "{path}: the history of {name} has no reading of {names}. Retraining needs the target and "
                "its purge flags under [tags], even where the model does not read them; add or mend them, "
                "restart the gateway, and let it record for some days",
                path=site.path,
                name=name,
                names=", ".join(lacking),
            )
        )
    if inputs == recipe.inputs:
        return recipe
    log.info(
        _(
            "left out, since they are not recorded: {names}",
            names=", ".join(sorted({*recipe.inputs} - {*inputs})),
        )
    )
    return reduced.model_copy(
        update={"tags": {tag: keys for tag, keys in recipe.tags.items() if tag in needed}}
    )


def _or_more_recent(best: Trained, recipe: Recipe, rows: Rows, site: Site, name: str) -> Trained:
    """With no feedback to take up a change of fuel, the days since are worth more than the month."""
    for days in RECENT_DAYS:
        if (since_s := rows.time_s[-1] - days * 86400) > rows.time_s[0]:
            with suppress(InputError):  # the plant may have stood still
                recent = _train_sparing_the_end(recipe, rows.since(since_s))
                old, new = (Sensor.from_bytes(each.content) for each in (best, recent))
                found = compare(site, name, old, new, _target_formula(recipe))
                clearly = found.verdict == "better" and found.ratio and found.ratio[2] < 1 - CLEARLY
                best = recent if clearly and recent.accepted else best
    return best


def _train_sparing_the_end(recipe: Recipe, rows: Rows, earlier: Advice | None = None) -> Trained:
    """The comparison needs rows that the challenger has not learnt from."""
    scanned = np.flatnonzero(np.isfinite(rows.values).any(axis=1))
    log.info(
        _("training {method} on {scans} recorded scans", method=recipe.method, scans=f"{len(scanned):,}")
    )
    raw = tuple(recipe.columns_of(recipe.tag_names()))
    table = Table(raw, rows.select(raw), local_times(rows.time_s))
    if (trained := train(recipe, table, earlier)).refitted:
        trained = train(recipe, table.rows(slice(scanned[int((1 - SPARED_SHARE) * len(scanned))])), earlier)
    return trained
