"""Which of a site's tags are a sensor's reagents, inlets and load."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fluesense.errors import InputError, nearest
from fluesense.messages import _, joined
from fluesense.model.advice import Advice
from fluesense.model.manifest import Manifest
from fluesense.site.details import limit_of, other_limit_span_s, pumps_of
from fluesense.site.fit import descriptions_of, recipe_tags, unit_of
from fluesense.site.schema import Site

INLET_TIMES_LIMIT = 2  # a target whose mean is this far over a limit has not been treated yet


@dataclass(frozen=True)
class Asked:
    """What the user says in place of the recipe."""

    sensors: tuple[str, ...] = ()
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
    limit_span_s: float | None  # where the recipe's is not on an hour's mean
    units: dict[str, str]
    descriptions: dict[str, str]
    period_s: float
    pumps: dict[str, float] = field(default_factory=dict)  # an absorber's, in kW; they lead `reagents`
    usual_kw: tuple[tuple[float, float], ...] = ()
    advice: Advice | None = None


def roles_of(site: Site, manifests: Mapping[str, Manifest], asked: Asked) -> dict[str, Roles]:
    roles = {name: _roles(site, name, manifest, asked) for name, manifest in manifests.items()}
    if asked.limit is None:
        return roles
    judged = list(roles) if asked.sensors or len(roles) == 1 else _outlets(roles, manifests, asked.limit)
    return roles | {name: replace(roles[name], limit=asked.limit, limit_span_s=None) for name in judged}


def _outlets(roles: Mapping[str, Roles], manifests: Mapping[str, Manifest], limit: float) -> list[str]:
    """For which --limit is meant: the sensors that dose, or else those that trained near or under it."""
    outlets = [name for name, each in roles.items() if each.reagents] or [
        name for name in roles if manifests[name].provenance.get("target_mean", 0) < INLET_TIMES_LIMIT * limit
    ]
    if not outlets or len({roles[name].limit for name in outlets} - {None}) > 1:
        raise InputError(
            _(
                "--limit {limit:g}: it is unclear which of {names} it is for; name them with --sensor",
                limit=limit,
                names=joined(outlets or roles),
            )
        )
    return outlets


def _roles(site: Site, name: str, manifest: Manifest, asked: Asked) -> Roles:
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
    roles = Roles(
        target=site_tag(manifest.target),
        reagents=[site_tag(each.input) for each in reagents],
        inlets=[tag and site_tag(tag) for tag in inlets],
        loads=list(dict.fromkeys(map(site_tag, loads))) if reagents else [],
        limit=limit_of(manifest),
        limit_span_s=other_limit_span_s(manifest),
        units={
            site_tag(tag): unit_of(site, name, manifest, tag)
            for tag in (manifest.target, *loads, *(each.input for each in reagents))
        },
        descriptions=descriptions_of(site, name, manifest),
        period_s=manifest.period_s or 0.0,
        advice=advice,
    )
    if not (absorber := manifest.absorber):
        return roles
    return replace(
        roles,
        reagents=list(map(site_tag, absorber.advised)),
        inlets=[site_tag(absorber.inlet)],
        loads=[site_tag(absorber.gas_flow)],
        pumps={site_tag(tag): kw for tag, kw in pumps_of(manifest).items()},
        usual_kw=absorber.usual_kw,
    )
