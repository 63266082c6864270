"""Which of a site's tags are a sensor's reagents, inlets and load."""

from dataclasses import dataclass

from fluesense.errors import InputError, nearest
from fluesense.messages import _
from fluesense.model.manifest import Manifest
from fluesense.site.fit import recipe_tags, unit_of
from fluesense.site.schema import Site


@dataclass(frozen=True)
class Asked:
    """What the user says in place of the recipe."""

    limit: float | None = None
    inlet: str | None = None
    load: str | None = None


@dataclass(frozen=True)
class Roles:
    """Tags go by the site's names."""

    target: str
    reagents: list[str]
    inlets: list[str | None]  # one for each reagent
    loads: list[str]  # the gas flow where the recipe names it, or else every input that may be
    limit: float | None
    units: dict[str, str]


def roles_of(site: Site, name: str, manifest: Manifest, asked: Asked) -> Roles:
    site_tag, advice = site.sensors[name].site_tag, manifest.advice
    for option, tag in (("--inlet", asked.inlet), ("--load", asked.load)):
        if tag and site_tag(tag) not in site.tags:
            raise InputError(
                _(
                    "{option} {tag}: {path} has no such tag; {remedy}",
                    option=option,
                    tag=tag,
                    path=site.path,
                    remedy=nearest(tag, site.tags),
                )
            )
    reagents = advice.reagents if advice else ()
    flags = {flag for tag in manifest.tags for flag in tag.hold_when}
    analysers = [tag.name for tag in manifest.tags if tag.max_hold_scans and tag.name != manifest.target]
    sole = analysers[0] if len(analysers) == len(reagents) == 1 else None
    inlets = [asked.inlet or each.inlet or sole for each in reagents]
    taken = {manifest.target, *flags, *analysers, *inlets, *(each.input for each in reagents)}
    load = asked.load or (advice and advice.gas_flow)
    loads = (
        [load]
        if load and site_tag(load) in site.tags
        else [tag for tag in recipe_tags(manifest) if tag not in taken]
    )
    return Roles(
        target=site_tag(manifest.target),
        reagents=[site_tag(each.input) for each in reagents],
        inlets=[tag and site_tag(tag) for tag in inlets],
        loads=list(dict.fromkeys(map(site_tag, loads))) if reagents else [],
        limit=asked.limit if asked.limit is not None else advice.limit if advice else None,
        units={
            site_tag(tag): unit_of(site, name, manifest, tag)
            for tag in (manifest.target, *loads, *(each.input for each in reagents))
        },
    )
