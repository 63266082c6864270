"""The folder for the gateway: a site file, its models and its register map. No device is contacted."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fluesense.commissioning.register_map import Register, map_rows, registers_of
from fluesense.errors import InputError
from fluesense.files import replacing
from fluesense.messages import _
from fluesense.model.manifest import Manifest, Tag
from fluesense.model.sensor import Sensor
from fluesense.site.fit import advice_on, doubts, load_sensors, read_model, recipe_tags
from fluesense.site.schema import Site, load_site
from fluesense.spreadsheet import csv_bytes
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import FieldFault, faults_of
from fluesense_trainer.workbench.folder import GATEWAY, Folder, unused
from fluesense_trainer.workbench.runs import Run
from fluesense_trainer.workbench.site_edit import PLACE_KEYS, link_of
from fluesense_trainer.workbench.toml_edit import changed, lookup, tables

SITE, REGISTER_MAP = f"{GATEWAY}/site.toml", f"{GATEWAY}/registers.csv"
NEW_SITE = """\
# On the gateway, `fluesense check site.toml --live` reads every tag, and `fluesense run site.toml` starts.

[status]

[devices.plc]

[tags]
"""
MOST_STEPS_OF_A_COARSE_TAG = 10


@dataclass(frozen=True)
class Checked:
    """What `fluesense check` and `fluesense registers` say."""

    faults: list[FieldFault]
    doubts: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)

    @property
    def csv(self) -> bytes | None:
        return csv_bytes(self.rows) if self.registers else None


def model_path(folder: Folder, entry: dict[str, Any]) -> Path:
    return folder.file(f"{GATEWAY}/{str(entry.get('model')).replace(chr(92), '/').removeprefix('./')}")


def manifests(folder: Folder, site: TomlFile) -> dict[str, Manifest]:
    """By sensor, for those whose model opens."""
    found = {}
    for name, entry in tables(site.values, "sensors").items():
        with suppress(InputError):
            found[name] = Sensor.load(model_path(folder, entry)).manifest
    return found


def site_tags(site: TomlFile, sensor: str, names: list[str]) -> list[str]:
    return [lookup(site.values, ["sensors", sensor, "tags", name]) or name for name in names]


def tags_read(
    site: TomlFile, manifests: dict[str, Manifest], of_model: Callable[[Manifest], list[str]]
) -> list[str]:
    names = (name for sensor, each in manifests.items() for name in site_tags(site, sensor, of_model(each)))
    return list(dict.fromkeys(names))


def needed_tags(manifest: Manifest) -> list[str]:
    return [tag.name for tag in manifest.tags]


def check(folder: Folder, document: TomlFile) -> Checked:
    try:
        if faults := _form_faults(document.values):
            return Checked(faults)
        for entry in tables(document.values, "sensors").values():
            model_path(folder, entry)
        site = load_site(document.path)
        sensors = load_sensors(site)
    except InputError as error:
        return Checked([FieldFault("", error.message, True)])
    found = list(dict.fromkeys([*doubts(site, sensors), *_own_doubts(site, sensors)]))
    registers = [each for name, sensor in sensors.items() for each in registers_of(site, name, sensor)]
    return Checked([], found, advice_on(site, sensors), map_rows(site, sensors), registers)


def _form_faults(values: dict[str, Any]) -> list[FieldFault]:
    """An entry that is still blank gets one plain fault, not those that follow from it."""
    blanks = {}
    for name, keys in tables(values, "devices").items():
        if not keys.get(link := link_of(keys)):
            blanks[f"devices.{name}"] = FieldFault(f"devices.{name}.{link}", _("Fill this in"))
    for name, keys in tables(values, "tags").items():
        if not PLACE_KEYS & keys.keys():
            blanks[f"tags.{name}"] = FieldFault(f"tags.{name}", _("needs an address"))
    faults = faults_of(Site, values)
    return [*blanks.values(), *(each for each in faults if each.key not in blanks)]


def coarseness(name: str, keys: dict[str, Any], trained: Tag) -> str | None:
    """A register of whole numbers whose scale was forgotten, or is really a divisor."""
    step = keys.get("scale", 1)
    if "bit" in keys or "int" not in str(keys.get("type")) or not trained.typical:
        return None
    counts = (np.array(trained.typical) - keys.get("offset", 0)) / step
    if np.ptp(counts) > MOST_STEPS_OF_A_COARSE_TAG or np.allclose(counts, counts.round(), atol=1e-3):
        return None
    return _(
        "{tag} would be read in steps of {step:g}, but in training it lay between {low:.4g} and "
        "{high:.4g}. Check its scale.",
        tag=name,
        step=step,
        low=trained.typical[0],
        high=trained.typical[1],
    )


def _own_doubts(site: Site, sensors: dict[str, Sensor]) -> Iterator[str]:
    for name, entry in site.sensors.items():
        if entry.shadow and not entry.write and entry.serve is None:
            yield _(
                "{name} has no registers yet, so no PLC will see it, and the register map does not list "
                "it. Choose where its block goes.",
                name=name,
            )
        for tag in sensors[name].manifest.tags:
            keys = site.tags[site_tag := entry.site_tag(tag.name)].model_dump(exclude_none=True)
            if doubt := coarseness(site_tag, keys, tag):
                yield doubt


def add_run(folder: Folder, run: Run) -> str | None:
    """As a sensor in shadow, in place of any earlier run of its recipe. Gives what the user must know."""
    manifest, content = Sensor.load(run.model).manifest, read_model(run.model)
    folder.path(GATEWAY).mkdir(exist_ok=True)
    if not (model := folder.path(f"{GATEWAY}/{run.name}.onnx")).exists() or model.read_bytes() != content:
        with replacing(model := unused(model)) as stream:
            stream.write(content)
    if not folder.path(SITE).exists():
        folder.path(SITE).write_text(NEW_SITE, "utf-8")
    with map_in_step(folder):
        site, sensor = TomlFile.read(folder.file(SITE)), run.recipe_name
        text, device = site.text, next(iter(tables(site.values, "devices")), "plc")
        names = list(dict.fromkeys([*needed_tags(manifest), *{manifest.target} & {*recipe_tags(manifest)}]))
        for name in site_tags(site, sensor, names):
            if name not in tables(site.values, "tags"):
                text = changed(text, ["tags", name], {"device": device}, 1)
        before = tables(site.values, "sensors").get(sensor, {})
        if before.get("model") != model.name:
            text = changed(text, ["sensors", sensor, "model"], model.name)
            text = changed(text, ["sensors", sensor, "shadow"], True)
        site.save(text)
    if before.get("model") in (None, model.name):
        return None
    models = {"new": model.name, "old": before["model"]}
    if before.get("shadow"):
        return _("{new} takes the place of {old}, in shadow.", **models)
    return _(
        "{new} takes the place of {old}, which was live. The new model is untried, so the sensor is back "
        "in shadow: with this folder, the PLC gets no value from it until you untick that.",
        **models,
    )


def register_map(folder: Folder) -> bytes | None:
    """As it should be. None while the site file has a fault, or no block has a place."""
    return check(folder, TomlFile.read(folder.file(SITE))).csv


@contextmanager
def map_in_step(folder: Folder) -> Iterator[None]:
    """Around a change of the site file, so that no stale map lies beside it."""
    before, path = register_map(folder), folder.path(REGISTER_MAP)
    yield
    after, held = register_map(folder), path.read_bytes() if path.exists() else None
    if held not in (None, before, after):  # not ours: it may hold someone's notes
        path.rename(unused(path.with_stem("registers-earlier")))
    if after is None:
        path.unlink(missing_ok=True)
    elif after != held:
        with replacing(path) as stream:
            stream.write(after)


def zipped(folder: Folder, site: TomlFile) -> bytes:
    if (checked := check(folder, site)).faults:
        raise InputError(checked.faults[0].text)
    models = {model_path(folder, entry) for entry in tables(site.values, "sensors").values()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(SITE, site.content)
        if checked.csv:
            archive.writestr(REGISTER_MAP, checked.csv)
        for path in sorted(models):
            archive.write(path, folder.name(path))
    return packed.getvalue()
