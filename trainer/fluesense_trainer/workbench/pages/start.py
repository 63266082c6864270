"""The first page: the folder's exports and recipes."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from starlette.responses import Response

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.simulator import export
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.workbench import recipes
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.folder import Folder, as_file_name, unused
from fluesense_trainer.workbench.visit import PageVisit, link, reply

SIMULATED_DAYS = 4, 2  # to learn from, and later ones to try the model on


def show(visit: PageVisit) -> Response:
    return visit.page("start.html", exports=visit.folder.exports(), recipes=_recipes(visit.folder))


def _recipes(folder: Folder) -> list[dict]:
    """One that cannot be parsed is listed too, so that it can be mended."""
    found = []
    for path in folder.files(".toml"):
        values, exports = {"target": "?"}, []
        with suppress(InputError):
            document = TomlFile.read(path)
            exports = recipes.asides(document.text)["exports"]
            values = document.values
        if exports or "target" in values:
            found.append({"name": folder.name(path), "target": values.get("target"), "exports": exports})
    return found


def open_exports(visit: PageVisit) -> Response:
    """Goes on with the latest recipe for these files, or begins one to keep what is said about them."""
    folder, names = visit.folder, [visit.folder.name(path) for path in visit.files()]
    with folder.lock:
        if begun := [each["name"] for each in _recipes(folder) if {*each["exports"]} == {*names}]:
            name = max(begun, key=lambda name: folder.file(name).stat().st_mtime)
            note = _("You have worked on these files before, so this goes on with {recipe}.", recipe=name)
            return reply(go=link("/data", recipe=name), note=visit.say(note))
        path = unused(folder.path(f"{as_file_name(Path(names[0]).stem)}.toml"))
        recipes.create(path, names)
    return reply(go=link("/data", recipe=path.name))


def simulate(visit: PageVisit) -> Response:
    folder, plant = visit.folder, Plant(parts=("scr",))
    with folder.lock:
        paths = [unused(folder.path(f"simulated-{name}.csv")) for name in ("history", "later")]
        for path, days in zip(paths, SIMULATED_DAYS, strict=True):
            export.write_csv(path, export.in_pieces(plant, days))
        recipe = unused(folder.path("simulated-outlet.toml"))
        text = files("fluesense_trainer.demo").joinpath("outlet.toml").read_text("utf-8")
        recipes.create(recipe, [paths[0].name], text)
    return reply(go=link("/data", recipe=recipe.name))
