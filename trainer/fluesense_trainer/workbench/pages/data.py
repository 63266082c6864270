"""The trends of a recipe's exports, and the keys that say how to read them."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
from starlette.responses import Response

from fluesense.errors import InputError
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.data.words import is_named_as_analyser
from fluesense_trainer.workbench import recipes
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import as_list, faults_of
from fluesense_trainer.workbench.history import OpenExport, open_history, reading_keys, sound_tags
from fluesense_trainer.workbench.trends import MOST_TRENDS, Trends
from fluesense_trainer.workbench.visit import PageVisit, reply

FIRST_SHOWN = 3


def history_of(visit: PageVisit, recipe: TomlFile) -> OpenExport:
    paths = visit.files(recipes.asides(recipe.text)["exports"])
    return open_history(visit.bench.histories, paths, recipe.values)


def opened(visit: PageVisit) -> dict[str, Any]:
    """What the pages of a recipe all show. A recipe or an export that cannot be read gives an `obstacle`."""
    recipe = visit.recipe()
    facts: dict[str, Any] = {
        "document": recipe,
        "values": None,
        "tags": {},
        "history": None,
        "obstacle": None,
    }
    try:
        facts |= {"values": recipe.values, "tags": recipes.tags_of(recipe.text)}
        facts["history"] = history_of(visit, recipe)
    except InputError as error:
        facts["obstacle"] = error
    return facts


def show(visit: PageVisit) -> Response:
    if visit.is_navigation:
        return visit.page("waiting.html")
    facts = opened(visit)
    values, history = facts["values"] or {}, facts["history"]
    names = [*formulas(facts["tags"]), *history.table.names] if history else []
    asked = [name for name in visit.asked.getlist("tag") if name in names]
    return visit.page(
        "data.html",
        **facts,
        names=names,
        shown=asked if "tag" in visit.asked or not history else _first_shown(history, values, names),
        notes=_notes(history, facts["document"]) if history else [],
        most_shown=MOST_TRENDS,
        exports=visit.folder.exports(),
        chosen=recipes.asides(facts["document"].text)["exports"],
        faults=faults_of(Reading, reading_keys(values)),
    )


def _notes(history: OpenExport, recipe: TomlFile) -> list[str]:
    """The target's first, then those of the files and the inputs, since each other tag may have one too."""
    inputs = (history.column_of(str(name)) for name in as_list(recipe.values.get("inputs")))
    ranks = {None: 1, **dict.fromkeys(inputs, 1), target_column(history, recipe) or "": 0}
    return sorted(history.table.notes, key=lambda note: ranks.get(getattr(note, "values", {}).get("tag"), 2))


def _first_shown(history: OpenExport, values: dict[str, Any], names: list[str]) -> list[str]:
    analysers = [name for name in history.table.names if is_named_as_analyser(history.survey.label(name))]
    wanted = values.get("target"), *as_list(values.get("inputs")), *analysers, *names
    return list(dict.fromkeys(str(name) for name in wanted if name in names))[:FIRST_SHOWN]


def formulas(tags: dict[str, dict[str, Any]]) -> dict[str, str]:
    return {name: str(keys["formula"]) for name, keys in tags.items() if "formula" in keys}


def target_column(history: OpenExport, recipe: TomlFile) -> str | None:
    """None for a formula, and for a name that the exports lack."""
    target = str(recipe.values.get("target", ""))
    keys = recipes.tags_of(recipe.text).get(target, {})
    return None if "formula" in keys else history.column_of(str(keys.get("column", target)), target)


def trend(visit: PageVisit) -> Response:
    recipe = visit.recipe()
    history, tags = history_of(visit, recipe), recipes.tags_of(recipe.text)
    names, columns, sound = [], [], sound_tags(tags)
    for name in visit.asked.getlist("tag")[:MOST_TRENDS]:
        with suppress(InputError):  # which the page shows beside the formula
            columns.append(history.readings(sound, name))
            names.append(name)
    units = [tags.get(name, {}).get("unit") or history.units.get(name, "") for name in names]
    descriptions = [history.descriptions.get(name, "") for name in names]
    return span_of(visit, history.trends, columns, names=names, units=units, descriptions=descriptions)


def span_of(visit: PageVisit, trends: Trends, columns: list[np.ndarray], **labels: list[str]) -> Response:
    whole = trends.places[[0, -1]].tolist()
    start, end = visit.number("from", whole[0]), visit.number("to", whole[1])
    points = trends.between(columns, start, end, int(visit.number("pixels", 1000)) // 2)  # a point a pixel
    return reply(200, **points, **labels, whole=whole, timed=trends.is_timed)


def dirt(visit: PageVisit) -> Response:
    recipe, groups = visit.recipe(), defaultdict(list)
    history = history_of(visit, recipe)
    for kind, tag, first, last in history.dirt(target_column(history, recipe)):
        groups[kind, tag].append(history.trends.places[[first, last]].tolist())
    # What concerns all tags first, and then the rarer, which is the more surprising.
    order = sorted(groups, key=lambda group: (group[1] is not None, len(groups[group])))
    labels = {tag: history.descriptions.get(tag or "") or tag for _, tag in order}
    return reply(
        periods=[
            {"kind": kind, "tag": tag, "label": labels[tag], "spans": sorted(groups[kind, tag])}
            for kind, tag in order
        ]
    )
