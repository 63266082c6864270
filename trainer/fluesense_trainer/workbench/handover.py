"""The folder for the gateway: a site file, its models and its register map. No device is contacted."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fluesense.commissioning.register_map import map_rows
from fluesense.drivers.protocols import DRIVERS
from fluesense.errors import InputError
from fluesense.files import replacing
from fluesense.messages import Template
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.fit import advice_on, doubts, load_sensors, read_model, recipe_tags
from fluesense.site.schema import Site, load_site
from fluesense.spreadsheet import csv_bytes
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import FieldFault, faults_of
from fluesense_trainer.workbench.folder import GATEWAY, Folder, unused
from fluesense_trainer.workbench.runs import Run
from fluesense_trainer.workbench.toml_edit import changed, lookup

SITE, REGISTER_MAP = f"{GATEWAY}/site.toml", f"{GATEWAY}/registers.csv"
NEW_SITE = """\
# On the gateway, `fluesense check site.toml --live` reads every tag, and `fluesense run site.toml` starts.

[status]

[devices.plc]

[tags]
"""
# Each set says one thing in different ways.
LINK_KEYS = {key for driver in DRIVERS for key in driver.LINK_KEYS}
PLACE_KEYS = {"ref", "address", "node"}

NO_LINK = Template("Fill in one of the four ways to reach it")
NO_PLACE = Template("needs an address")


@dataclass(frozen=True)
class Checked:
    """What `fluesense check` and `fluesense registers` say."""

    faults: list[FieldFault]
    doubts: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)

    @property
    def csv(self) -> bytes | None:
        return None if self.faults else csv_bytes(self.rows)


def tables(values: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    found = values.get(key)
    return {n: each for n, each in found.items() if isinstance(each, dict)} if isinstance(found, dict) else {}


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


def needed_tags(manifest: Manifest) -> list[str]:
    return [tag.name for tag in manifest.tags]


def check(folder: Folder, document: TomlFile) -> Checked:
    try:
        if faults := faults_of(Site, document.values):
            return Checked([*_blanks(document.values), *faults])
        for entry in tables(document.values, "sensors").values():
            model_path(folder, entry)
        site = load_site(document.path)
        sensors = load_sensors(site)
    except InputError as error:
        return Checked([FieldFault("", error.message, True)])
    return Checked([], doubts(site, sensors) + advice_on(site, sensors), map_rows(site, sensors))


def _blanks(values: dict[str, Any]) -> Iterator[FieldFault]:
    """In the form's words. The schema's name the keys of the file, which its user has not seen."""
    for key, ways, phrase in ("devices", LINK_KEYS, NO_LINK), ("tags", PLACE_KEYS, NO_PLACE):
        for name, keys in tables(values, key).items():
            if not ways & keys.keys():
                yield FieldFault(f"{key}.{name}", phrase())


def with_key(text: str, key: list[str], value: Any) -> str:
    """Also removes the keys that this one makes senseless, for which the form then has no field."""
    if value is None and key[2:] in (["write", "device"], ["heartbeat", "tag"]):
        key = key[:-1]
    text = changed(text, key, value, 1 if key[0] == "tags" else 2)
    for other in displaced(key[-1]) if value is not None and len(key) > 2 else ():
        text = changed(text, [*key[:-1], other], None)
    return text


def displaced(key: str) -> set[str]:
    rivals = LINK_KEYS if key in LINK_KEYS else PLACE_KEYS if key in PLACE_KEYS else set()
    if key == "node":
        return rivals - {key} | {"type", "table", "order"}
    if key == "opcua":
        return rivals - {key} | {"unit", "order", "baud", "parity"}
    return rivals - {key} | ({"security"} if key in LINK_KEYS else set())


def add_run(folder: Folder, run: Run) -> None:
    """As a sensor in shadow, or in place of the model of an earlier run of its recipe."""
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
        if sensor in tables(site.values, "sensors"):
            text = changed(text, ["sensors", sensor, "model"], model.name)
        else:
            text = changed(text, ["sensors", sensor], {"model": model.name, "shadow": True})
        site.save(text)


def register_map(folder: Folder) -> bytes | None:
    """As it should be. None while the site file has a fault."""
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


def zipped(folder: Folder) -> bytes:
    site = TomlFile.read(folder.file(SITE))
    if (checked := check(folder, site)).faults:
        raise InputError(checked.faults[0].text)
    models = {model_path(folder, entry) for entry in tables(site.values, "sensors").values()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(SITE, site.content)
        archive.writestr(REGISTER_MAP, csv_bytes(checked.rows))
        for path in sorted(models):
            archive.write(path, folder.name(path))
    return packed.getvalue()
