"""The recipe as a form. Each field is saved as it is left, right or wrong, and faults come from the file."""

from typing import Any, get_args

from starlette.responses import RedirectResponse, Response

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.drafting.draft import Draft, likely_targets
from fluesense_trainer.recipe import Method, Recipe, TagRecipe
from fluesense_trainer.workbench import recipes
from fluesense_trainer.workbench.fields import FieldFault, as_list, faults_of
from fluesense_trainer.workbench.folder import as_file_name, unused
from fluesense_trainer.workbench.history import OpenExport, sound_tags
from fluesense_trainer.workbench.pages.data import formulas, history_of, opened, target_column
from fluesense_trainer.workbench.pages.editing import edit_of, save_text
from fluesense_trainer.workbench.toml_edit import flattened
from fluesense_trainer.workbench.visit import PageVisit, link, reply

NAMING_KEYS = (
    *("target", "inputs", "hold_when"),
    *("input", "inlet", "outlet", "demand", "slip", "gas_flow", "gas_temp", "setpoint"),
)


def show(visit: PageVisit) -> Response:
    if visit.is_navigation:
        return visit.page("waiting.html")
    facts = opened(visit)
    values, history = facts["values"], facts["history"]
    if not history:
        return RedirectResponse(link("/data", recipe=visit["recipe"]))
    if not (target := values.get("target")) or visit["draft"]:
        reasons = likely_targets(history.profile())
        names = dict.fromkeys([*reasons, *history.table.names])
        return visit.page("target.html", **facts, names=names, reasons=reasons)
    column, derived = target_column(history, facts["document"]), formulas(facts["tags"])
    drafted = history.draft(column) if column else Draft(None, 0, [])
    ranked = {each.name: each for each in drafted.tags}
    inputs = list(map(str, as_list(values.get("inputs"))))
    # In an order that ticking a box does not change. An input that the exports lack must still be seen.
    strangers = [name for name in inputs if name not in history.units]
    names = dict.fromkeys([*derived, *strangers, *ranked, *history.table.names])
    return visit.page(
        "recipe.html",
        **facts,
        candidates=[name for name in names if name != target],
        derived=derived,
        inputs=inputs,
        ranked=ranked,
        reasons={name: each.reason for name, each in ranked.items()},
        draft=drafted,
        targets=likely_targets(history.profile(column)),
        methods=get_args(Method),
        picked=visit["tag"] or str(target),
        faults=_faults(values, facts["tags"], history),
    )


def _faults(values: dict[str, Any], tags: dict[str, dict[str, Any]], history: OpenExport) -> list[FieldFault]:
    """Those that `train` would find in the recipe and its names, and those of formulas not yet in use."""
    faults, sound = faults_of(Recipe, values), sound_tags(tags)
    for name, keys in tags.items():
        faults += [
            each._replace(key=f"tags.{name}.{each.key}".rstrip(".")) for each in faults_of(TagRecipe, keys)
        ]
    named = [(f"tags.{name}.formula", name) for name, tag in sound.tags.items() if tag.formula]
    for place, value in flattened(values).items():
        if place.rpartition(".")[2] in NAMING_KEYS:
            named += [(place, name) for name in as_list(value)]
    for place, name in named:
        try:
            if isinstance(name, str) and (name in sound.tags or name not in tags):
                history.source(sound, name)
        except InputError as error:
            faults.append(FieldFault(place, error.message))
    return list(dict.fromkeys(faults))


def edit(visit: PageVisit) -> Response:
    with visit.folder.lock:
        recipe = visit.recipe().seen_as(visit["version"])
        key, value = edit_of(visit, recipe.values | {"tags": recipes.tags_of(recipe.text)})
        recipe.save(recipes.with_key(recipe.text, key, value))
    return reply()


def add_formula(visit: PageVisit) -> Response:
    """Unlike a field, it is refused until it is whole, so that its form keeps the typing."""
    recipe, name, formula = visit.recipe().seen_as(visit["version"]), visit["name"].strip(), visit["formula"]
    history, tags = history_of(visit, recipe), recipes.tags_of(recipe.text)
    if not name:
        raise InputError(_("Give it a name"))
    if name in tags or history.column_of(name):
        raise InputError(_("There is a tag {name!r} already; give the formula a name of its own", name=name))
    if faults := faults_of(TagRecipe, {"formula": formula}):
        raise InputError(faults[0].text)
    history.source(sound_tags(tags | {name: {"formula": formula}}), name)
    text = recipes.with_key(recipe.text, ["tags", name, "formula"], formula.strip())
    with visit.folder.lock:
        recipe.save(recipes.with_key(text, ["inputs"], [*as_list(recipe.values.get("inputs")), name]))
    return reply(show=link("/recipe", recipe=visit["recipe"], tag=name))


def delete_formula(visit: PageVisit) -> Response:
    with visit.folder.lock:
        recipe = visit.recipe().seen_as(visit["version"])
        if recipe.values and visit["name"] in formulas(recipes.tags_of(recipe.text)):
            recipe.save(recipes.without_formula(recipe.text, visit["name"]))
    return reply(show=link("/recipe", recipe=visit["recipe"]))


def rewrite(visit: PageVisit) -> Response:
    with visit.folder.lock:
        save_text(visit, visit.recipe())
    return reply()


def choose_exports(visit: PageVisit) -> Response:
    names = [visit.folder.name(path) for path in visit.files()]
    with visit.folder.lock:
        recipe = visit.recipe().seen_as(visit["version"])
        recipe.save(recipes.with_asides(recipe.text, exports=names))
    return reply()


def draft(visit: PageVisit) -> Response:
    """Fills a recipe that has no target yet. One that has is left as it is, and the draft goes beside it."""
    recipe = visit.recipe().seen_as(visit["version"])
    history = history_of(visit, recipe)
    drafted = history.recipe_text(history.survey.find(visit["target"]), visit.language)
    with visit.folder.lock:
        if recipe.values.get("target"):
            path = unused(recipe.path.with_name(f"{as_file_name(visit['target'])}.toml"))
            text = recipes.with_draft(recipes.about_the_data(recipe.text), drafted)
            recipes.create(path, recipes.asides(text)["exports"], text)
        else:
            path = recipe.path
            recipe.save(recipes.with_draft(recipe.text, drafted))
    return reply(go=link("/recipe", recipe=visit.folder.name(path)))


def copy(visit: PageVisit) -> Response:
    with visit.folder.lock:
        recipe = visit.recipe()
        path = unused(visit.folder.path(f"{as_file_name(visit['name'] or recipe.path.stem)}.toml"))
        recipes.create(path, recipes.asides(recipe.text)["exports"], recipe.text)
    return reply(go=link("/recipe", recipe=visit.folder.name(path)))
