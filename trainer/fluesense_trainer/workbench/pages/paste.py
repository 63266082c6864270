"""A pasted tag list. It is applied only as the user has seen it understood."""

from starlette.responses import Response

from fluesense.errors import InputError, nearest
from fluesense.messages import _, joined
from fluesense.model.manifest import Tag
from fluesense.site.fit import recipe_tags
from fluesense_trainer.workbench import handover
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.pages.gateway import seen_site
from fluesense_trainer.workbench.site_edit import PLACE_KEYS, link_of
from fluesense_trainer.workbench.tag_list.cells import ends, whole
from fluesense_trainer.workbench.tag_list.columns import LABELS
from fluesense_trainer.workbench.tag_list.entries import Assumed
from fluesense_trainer.workbench.tag_list.plan import HEARTBEAT, Plan, applied, plan_of
from fluesense_trainer.workbench.toml_edit import lookup, tables
from fluesense_trainer.workbench.visit import PageVisit, reply

SHOWN_LINES = 300


def preview_or_apply(visit: PageVisit) -> Response:
    if not visit["text"].strip():
        return reply(preview="")
    with visit.folder.lock:
        site = TomlFile.read(visit.folder.file(handover.SITE))
        plan, held = _plan(visit, site), tables(site.values, "tags")
        if plan.obstacle or not plan.entries or visit["seen"] != plan.digest:
            return reply(
                preview=visit.html(
                    "tag_list.html", plan=plan, held=held, labels=LABELS, shown_lines=SHOWN_LINES
                ),
                kept=True,
            )
        with handover.map_in_step(visit.folder):
            seen_site(visit).save(applied(plan, site.text, visit["device"]))
    note = _("Filled in {count} tags.", count=len(plan.entries))
    if refused := [tag for tag, each in plan.outcomes.items() if each.fault]:
        warning = note + _(" These were left as they were: {names}.", names=joined(refused))
        return reply(warning=visit.say(warning), kept=True)
    if lacking := [tag for tag in held if tag not in plan.entries and not PLACE_KEYS & held[tag].keys()]:
        return reply(
            warning=visit.say(note + _(" The list lacks {names}.", names=joined(lacking))), preview=""
        )
    return reply(note=visit.say(note), preview="")


def _plan(visit: PageVisit, site: TomlFile) -> Plan:
    devices, held = tables(site.values, "devices"), tables(site.values, "tags")
    if (device := devices.get(visit["device"])) is None:
        raise InputError(_("Choose a device; {remedy}", remedy=nearest(visit["device"], devices)))
    manifests = handover.manifests(visit.folder, site)
    # With the inputs that the model dropped, so that the gateway records all that retraining needs.
    wanted = list(dict.fromkeys([*held, *handover.tags_read(site, manifests, recipe_tags)]))
    heartbeat = str(lookup(device, ["heartbeat", "tag"]) or HEARTBEAT)
    if heartbeat in held and held[heartbeat].get("device") != visit["device"]:
        heartbeat = f"{visit['device']}_{HEARTBEAT}"
    link, lines = link_of(device), zip(visit.asked.getlist("tag"), visit.asked.getlist("line"), strict=False)
    if visit["raw_range"].strip() and not ends(visit["raw_range"]):
        raise InputError(_("Write the raw range as two numbers, such as 0-27648"))
    plan = plan_of(
        visit["text"],
        wanted,
        Assumed({"0": 0, "1": 1}.get(visit["first"]), ends(visit["raw_range"])),
        roles=visit.asked.getlist("column"),
        lines={tag: whole(line) or 0 for tag, line in lines if line.strip()},
        heartbeat=heartbeat,
        for_nodes=link == "opcua" if link in device else None,
    )
    trained: dict[str, Tag] = {}
    for sensor, manifest in manifests.items():
        trained |= zip(
            handover.site_tags(site, sensor, handover.needed_tags(manifest)), manifest.tags, strict=True
        )
    for tag, entry in plan.entries.items():
        if tag in trained and (doubt := handover.coarseness(tag, entry.keys, trained[tag])):
            entry.doubts.append(doubt)
    return plan
