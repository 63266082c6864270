"""The site file as a form, checked after each change."""

from collections.abc import Callable

from starlette.responses import Response

from fluesense.errors import InputError
from fluesense.messages import Template
from fluesense.model.manifest import Manifest
from fluesense.site.fit import recipe_tags
from fluesense_trainer.workbench import handover
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.pages.editing import edit_of, save_text
from fluesense_trainer.workbench.tag_list import read_tag_list, unread_columns
from fluesense_trainer.workbench.toml_edit import changed
from fluesense_trainer.workbench.visit import PageVisit, link, reply

PASTED = Template("Filled in {count} tags.")
STILL_LACKING = Template("Filled in {count} tags. The list lacks {names}.")
UNREAD = Template(
    "{note} The columns {names} were not read: check each tag's scale and offset, and the byte order."
)


def show(visit: PageVisit) -> Response:
    if not visit.folder.path(handover.SITE).exists():
        return visit.page("gateway_empty.html")
    site = TomlFile.read(visit.folder.file(handover.SITE))
    checked = handover.check(visit.folder, site)
    try:
        values, manifests = site.values, handover.manifests(visit.folder, site)
    except InputError:
        values, manifests = None, {}
    register_map = visit.folder.path(handover.REGISTER_MAP)
    return visit.page(
        "gateway.html",
        document=site,
        values=values,
        faults=checked.faults,
        checked=checked,
        is_map_stale=not checked.faults
        and not (register_map.exists() and register_map.read_bytes() == checked.csv),
        **{key: handover.tables(values or {}, key) for key in ("devices", "tags", "sensors")},
        units={tag.name: tag.unit for each in manifests.values() for tag in each.tags},
        needed=_tags(site, manifests, handover.needed_tags),
    )


def _tags(
    site: TomlFile, manifests: dict[str, Manifest], of_model: Callable[[Manifest], list[str]]
) -> list[str]:
    names = (
        name
        for sensor, each in manifests.items()
        for name in handover.site_tags(site, sensor, of_model(each))
    )
    return list(dict.fromkeys(names))


def _site(visit: PageVisit) -> TomlFile:
    return TomlFile.read(visit.folder.file(handover.SITE)).seen_as(visit["version"])


def add_run(visit: PageVisit) -> Response:
    with visit.folder.lock:
        handover.add_run(visit.folder, visit.bench.runs.named(visit["run"]))
    return reply(go=link("/gateway", recipe=visit["recipe"]))


def edit(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        site = _site(visit)
        site.save(handover.with_key(site.text, *edit_of(visit, site.values)))
    return reply()


def rewrite(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        save_text(visit, _site(visit))
    return reply()


def write_map(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        return reply()


def paste(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        site = _site(visit)
        held, manifests = handover.tables(site.values, "tags"), handover.manifests(visit.folder, site)
        # With the inputs that the model dropped, so that the gateway records all that retraining needs.
        wanted = list(dict.fromkeys([*held, *_tags(site, manifests, recipe_tags)]))
        first_address = int(visit.number("first", 0)) if visit["first"] else None
        found, text = read_tag_list(visit["text"], wanted, first_address), site.text
        for name, keys in found.items():
            replaced = {"device", "bit", "table"}.union(*map(handover.displaced, keys))
            kept = {key: value for key, value in held.get(name, {}).items() if key not in replaced}
            text = changed(text, ["tags", name], {"device": visit["device"]} | kept | keys, 1)
        site.save(text)
    lacking = [
        name for name, keys in held.items() if name not in found and not handover.PLACE_KEYS & keys.keys()
    ]
    note = (STILL_LACKING if lacking else PASTED)(count=len(found), names=", ".join(lacking))
    unread = ", ".join(unread_columns(visit["text"]))
    return reply(note=visit.say(UNREAD(note=note, names=unread) if unread else note))


def download(visit: PageVisit) -> Response:
    headers = {"content-disposition": 'attachment; filename="gateway.zip"'}
    return Response(handover.zipped(visit.folder), media_type="application/zip", headers=headers)
