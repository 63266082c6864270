"""Which tags the draft lists as inputs, in what order, and why it leaves out the others."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fluesense.commissioning.export import OWN_PREFIX
from fluesense.messages import Message, Template, _
from fluesense_trainer.data import words
from fluesense_trainer.drafting.delays import lead
from fluesense_trainer.drafting.profile import Profile, TagProfile
from fluesense_trainer.drafting.relevance import Relevance, filled, relevance
from fluesense_trainer.drafting.roles.evidence import Tags
from fluesense_trainer.drafting.roles.search import Roles
from fluesense_trainer.prepare.dirt.stretches import sampled
from fluesense_trainer.regression.scaling import standard_scores

MOST_UNRANKED_INPUTS = 100
FEW_TAGS = 20  # so few are all kept, since training judges better than this ranking
FEW_ROWS = 2000  # too few to show that a tag is idle
LEAST_INPUTS = 3
UPSTREAM_GAIN = 0.02
COMPUTED_CORRELATION = 0.97
TWIN_CORRELATION, TWIN_MOVES = 0.97, 0.7  # of their readings, and of their changes

Standing = Literal["relevant", "possible", "idle", "follower", "repeat", "leak", "unusable"]

FOLLOWS = Template("follows the target, and does not lead it")
_REPEATS = Template("repeats {tag}")
_POSSIBLE = Template("no effect seen; training decides")
_ROLES = {
    "reagent": Template("the reagent's flow"),
    "inlet": Template("the inlet's analyser"),
    "outlet": Template("one side's outlet analyser"),
    "gas_flow": Template("the gas flow"),
    "gas_temp": Template("the gas's temperature"),
    "demand": Template("the flow that the PLC asks for; it belongs under [dosing]"),
    "slip": Template("the ammonia slip; it belongs under [dosing]"),
}


@dataclass(frozen=True)
class RankedTag:
    name: str
    standing: Standing
    reason: Message
    # A share of the forecast's squared error: lost without it, or if idle, won by it alone.
    score: float = 0.0

    @property
    def chosen(self) -> bool:
        return self.standing in ("relevant", "possible")


def unusable(profile: Profile, target: str | None) -> dict[str, RankedTag]:
    least_missing = min(tag.missing_share for tag in profile.tags.values())

    def objection(name: str, tag: TagProfile) -> Message | None:
        if name.startswith(OWN_PREFIX):
            return _("an output of Fluesense, and no reading of the plant")
        if tag.is_purge_flag:
            is_used = any(name in each.flags for each in profile.tags.values())
            return (
                _("a purge flag")
                if is_used
                else _("named as a purge flag, but no tag was seen to hold with it")
            )
        if tag.min == tag.max:
            return _("never changes") if tag.valid else _("has no readings")
        if tag.is_counter:
            return _("counts the rows")
        is_sparse = tag.missing_share > least_missing + 0.5 * (1 - least_missing)
        return _("missing in {share:.0%} of the rows", share=tag.missing_share) if is_sparse else None

    others = {name: tag for name, tag in profile.tags.items() if name != target}
    out = {
        name: RankedTag(name, "unusable", why)
        for name, tag in others.items()
        if (why := objection(name, tag))
    }
    if len(others) - len(out) < (1 if target else 2):  # better a doubtful input than none
        return {name: tag for name, tag in out.items() if others[name].min == others[name].max}
    return out


def in_file_order(profile: Profile, names: list[str], out: dict[str, RankedTag]) -> list[RankedTag]:
    originals = [name for name in names if profile.tags[name].duplicate_of not in names]
    kept = (originals if len(originals) > 1 else names)[:MOST_UNRANKED_INPUTS]
    tags = [RankedTag(name, "possible", _("a candidate")) for name in kept]
    for name in (name for name in names if name not in kept):
        twin = profile.tags[name].duplicate_of
        tags.append(
            RankedTag(name, "repeat", _REPEATS(tag=twin))
            if twin
            else RankedTag(name, "idle", _("one of too many; name a target to rank them"))
        )
    return [*tags, *out.values()]


def consequences(roles: Roles) -> dict[str, RankedTag]:
    """Under advice these would follow the advice itself, so no estimate may rest on them."""
    named = {name: role for keys in roles.sides.values() for role, name in keys.items()}
    why = _("follows from the reagent's flow")
    return {
        name: RankedTag(name, "repeat", _ROLES[named[name]]() if name in named else why)
        for name in dict.fromkeys([*roles.consequences, *named])
        if name not in roles.causes
    }


def upstream_of(tags: Tags, found: Relevance, roles: Roles) -> list[str]:
    """The tags that move the inlet, the most telling first."""
    if not roles.inlets:
        return []
    names = [name for name in found.alone if roles.causes.get(name, "gas_flow") == "gas_flow"]
    names = [name for name in names if name not in (*found.followers, *roles.reagents)]
    gains = relevance(tags.table, roles.inlets[0], names, tags.period_s, tags.max_delay).chosen
    return [name for name, gain in gains.items() if gain >= UPSTREAM_GAIN]


def relevant(found: Relevance, roles: Roles, upstream: list[str]) -> list[RankedTag]:
    causes, listed = roles.causes, {}
    for name, gain in found.chosen.items():
        why = _("cuts the forecast's squared error by {gain:.0%}", gain=gain)
        listed[name] = RankedTag(name, "relevant", _ROLES[causes[name]]() if name in causes else why, gain)
    for name in upstream:
        why = _("moves {inlet} before its analyser shows it, and while that is held", inlet=roles.inlets[0])
        listed.setdefault(name, RankedTag(name, "relevant", why, found.alone[name]))
    return list(listed.values())


def echoes(tags: Tags, found: Relevance, listed: list[RankedTag], roles: Roles) -> dict[str, RankedTag]:
    """The tags that only repeat a relevant one later. Of two such twins, training might keep the late one."""
    first = [tag.name for tag in listed]
    others = [name for name in found.alone if name not in (*roles.inputs, *found.followers)]
    others = sorted(others, key=lambda name: name not in first)[:MOST_UNRANKED_INPUTS]
    if not (first and others and tags.max_delay):
        return {}
    scores = standard_scores(filled(sampled(tags.table.select([*first, *others]))))
    alike = scores[:, : len(first)].T @ scores[:, len(first) :] / len(scores)
    late = {}
    for one, other in np.argwhere(alike > TWIN_CORRELATION):
        twin, name = first[one], others[other]
        rows, likeness = lead(tags.table, twin, name, tags.max_delay)
        if rows >= 1 and likeness > TWIN_MOVES and not words.LOAD.search(tags.labels[name]):
            late[name] = RankedTag(name, "repeat", _("repeats {tag}, but later", tag=twin), found.alone[name])
    return late


def computed_from_inlets(tags: Tags, roles: Roles) -> dict[str, RankedTag]:
    """Such as a wanted removal. It adds nothing, fails with its analyser, and may soar as that nears zero."""
    names = [name for name in tags.names if name not in roles.inputs]
    names = [name for name in names if not words.is_named_as_analyser(tags.labels[name])]
    found = {}
    for inlet in roles.inlets if names else ():
        rows = sampled(np.flatnonzero(np.isfinite(tags.table[inlet])))
        readings = filled(tags.table.rows(rows).select([inlet, *names]))
        # By ranks, since the formula may be any curve.
        ranks = standard_scores(readings.argsort(axis=0).argsort(axis=0).astype(float))
        why = _("is computed from {tag}, and would fail with it", tag=inlet)
        for at in np.flatnonzero(np.abs(ranks[:, 0] @ ranks[:, 1:]) > COMPUTED_CORRELATION * len(rows)):
            if abs(lead(tags.table, names[at], inlet, tags.max_delay)[0]) < 1:  # a cause would come sooner
                found[names[at]] = RankedTag(names[at], "repeat", why)
    return found


def ranked(
    profile: Profile, found: Relevance, tags: list[RankedTag], out: dict[str, RankedTag]
) -> list[RankedTag]:
    """The relevant `tags`, and then all the others."""
    tags = [tag for tag in tags if tag.name not in out]
    others = sorted(found.alone, key=lambda name: -round(found.alone[name], 3))
    others = [name for name in others if name not in {*out, *(tag.name for tag in tags)}]
    kept = {profile.tags[tag.name].duplicate_of or tag.name: tag.name for tag in tags}
    for name in others:
        score, family = found.alone[name], profile.tags[name].duplicate_of or name
        if name in found.followers and kept:
            tags.append(RankedTag(name, "follower", FOLLOWS(), score))
        elif len(others) <= FEW_TAGS:
            # Even a near duplicate may move a little sooner, or have less noise.
            tags.append(RankedTag(name, "possible", _POSSIBLE(), score))
            kept[family] = name
        elif family in kept:
            tags.append(RankedTag(name, "repeat", _REPEATS(tag=kept[family]), score))
        elif len(kept) < (FEW_TAGS if profile.rows < FEW_ROWS else LEAST_INPUTS):
            tags.append(RankedTag(name, "possible", _POSSIBLE(), score))
            kept[family] = name
        else:
            tags.append(RankedTag(name, "idle", _("adds nothing to the inputs above"), score))
    order = ("relevant", "possible", "leak", "follower", "repeat", "idle", "unusable")
    return sorted([*tags, *out.values()], key=lambda tag: order.index(tag.standing))
