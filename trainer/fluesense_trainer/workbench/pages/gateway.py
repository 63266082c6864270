"""The site file as a form, checked after each change."""

from starlette.responses import Response

from fluesense.errors import InputError
from fluesense_trainer.workbench import handover, site_edit
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.pages.editing import edit_of, save_text
from fluesense_trainer.workbench.toml_edit import lookup, tables
from fluesense_trainer.workbench.visit import PageVisit, link, reply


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
        is_map_stale=checked.csv and not (register_map.exists() and register_map.read_bytes() == checked.csv),
        **{key: tables(values or {}, key) for key in ("devices", "tags", "sensors")},
        units={tag.name: tag.unit for each in manifests.values() for tag in each.tags},
        needed=handover.tags_read(site, manifests, handover.needed_tags),
        heartbeats=[lookup(each, ["heartbeat", "tag"]) for each in tables(values or {}, "devices").values()],
        link_of=site_edit.link_of,
    )


def seen_site(visit: PageVisit) -> TomlFile:
    return TomlFile.read(visit.folder.file(handover.SITE)).seen_as(visit["version"])


def add_run(visit: PageVisit) -> Response:
    with visit.folder.lock:
        note = handover.add_run(visit.folder, visit.bench.runs.named(visit["run"]))
    return reply(go=link("/gateway", recipe=visit["recipe"]), warning=note and visit.say(note))


def edit(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        site = seen_site(visit)
        site.save(site_edit.with_key(site.text, *edit_of(visit, site.values)))
    return reply()


def rewrite(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        save_text(visit, seen_site(visit))
    return reply()


def write_map(visit: PageVisit) -> Response:
    with visit.folder.lock, handover.map_in_step(visit.folder):
        return reply()


def download(visit: PageVisit) -> Response:
    headers = {"content-disposition": 'attachment; filename="gateway.zip"'}
    return Response(
        handover.zipped(visit.folder, seen_site(visit)), media_type="application/zip", headers=headers
    )
