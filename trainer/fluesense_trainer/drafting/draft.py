"""What an expert would put into a recipe, and why."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from fluesense.messages import Message, Template, _
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.dosing import dosed_on, dosing_keys, find_roles, restatements
from fluesense_trainer.drafting.horizon import dead_time_rows
from fluesense_trainer.drafting.profile import Profile, TagProfile, real_readings
from fluesense_trainer.drafting.relevance import Relevance, relevance
from fluesense_trainer.drafting.survey import Survey
from fluesense_trainer.prepare.dirt import blanked
from fluesense_trainer.prepare.dirt.stretches import quantiles
from fluesense_trainer.prepare.leaks import find_leaks

MAX_DELAY_S = 600  # a boiler and its analysers answer within ten minutes
MOST_DELAY_ROWS = 600
MOST_UNRANKED_INPUTS = 100
FEW_TAGS = 20  # so few are all kept, since training judges better than this ranking
FEW_ROWS = 2000  # too few to show that a tag is idle
LEAST_INPUTS = 3
UPSTREAM_GAIN = 0.02
FEEDBACK_MEMORY = 0.5
FEEDBACK_GAIN = 0.1

Standing = Literal["relevant", "possible", "idle", "follower", "repeat", "leak", "unusable"]

_REPEATS = Template("repeats {tag}")
_FOLLOWS = Template("follows the target, and does not lead it")
_ROLES = {
    "reagent": Template("the reagent's flow"),
    "inlet": Template("the inlet's analyser"),
    "outlet": Template("one side's outlet analyser"),
    "gas_flow": Template("the gas flow"),
}
_NO_FEEDBACK = Template("true if the gateway will be able to read the target's analyser")
_NO_HORIZON = Template("how far ahead to estimate; a multiple of the period")
_BALANCE = Template("{reagent} keeps in step with {gas_flow} x ({inlet} - {target}), as a reagent does")
_NAMED = Template("{reagent} is named as a reagent, and moves the target")


@dataclass(frozen=True)
class RankedTag:
    name: str
    standing: Standing
    reason: Message
    score: float = (
        0.0  # a share of the forecast's squared error: lost without it, or if idle, won by it alone
    )

    @property
    def chosen(self) -> bool:
        return self.standing in ("relevant", "possible")


@dataclass
class Draft:
    target: str | None
    max_delay_s: float
    tags: list[RankedTag]  # all but the target, the most relevant first
    feedback: bool = False
    feedback_reason: Message = field(default_factory=_NO_FEEDBACK)
    horizon_s: float = 0.0
    horizon_reason: Message = field(default_factory=_NO_HORIZON)
    run_when: dict[str, tuple[float, float]] = field(default_factory=dict)
    dosing: dict[str, Any] = field(default_factory=dict)  # the keys of [dosing]; only suggested
    dosing_reason: Message | None = None

    @property
    def inputs(self) -> list[str]:
        return [tag.name for tag in self.tags if tag.chosen]

    @property
    def reagents(self) -> list[str]:
        return [self.dosing["input"]] if "input" in self.dosing else list(self.dosing.get("inputs", ()))


def likely_targets(profile: Profile) -> dict[str, Message]:
    """The analysers, those that are seen to be held first."""
    held = {period.tag for period in profile.dirt if period.kind in ("purge", "calibration")}
    analysers = {name: tag for name, tag in profile.tags.items() if tag.is_analyser and tag.min != tag.max}
    seen = {
        name: _("an analyser that is purged or calibrated")
        for name, tag in analysers.items()
        if tag.hold_when or name in held
    }
    return seen | {name: _("named as an analyser") for name in analysers if name not in seen}


@threadpool_limits.wrap(1)  # BLAS adds in another order on more threads, which could change a choice
def draft_of(export: Survey, profile: Profile, target: str | None) -> Draft:
    period_s = profile.period_s or 0.0
    # Short data cannot afford a long window.
    max_delay = (
        min(max(round(MAX_DELAY_S / period_s), 3), MOST_DELAY_ROWS, profile.rows // 20) if period_s else 0
    )
    out = _unusable(profile, target)
    names = [name for name in profile.tags if name != target and name not in out]
    if target is None:
        return Draft(None, max_delay * period_s, _in_file_order(profile, names, out))

    # Holds stay in for this, as they are in what the control system averages.
    for leak in find_leaks(blanked(export.table, profile.dirt), target, names, profile.period_s):
        out[leak.tag] = RankedTag(leak.tag, "leak", _("a leak of the target: {why}", why=leak.why))
    names = [name for name in names if name not in out]
    table = real_readings(export.table, profile, export.table.names)
    out |= {name: RankedTag(name, "follower", _FOLLOWS()) for name in dosed_on(export, table, target, names)}
    names = [name for name in names if name not in out]
    found = relevance(table, target, names, profile.period_s, max_delay)
    analysers = [name for name in names if profile.tags[name].is_analyser]
    sides = find_roles(export, table, target, analysers, found, max_delay)
    roles = {name: role for side in sides for name, role in side.tags.items()}
    for side in sides:
        twins = (name for name in restatements(table, side.reagent, names) if name not in roles)
        out |= {
            name: RankedTag(name, "repeat", _("only restates the reagent's flow, {tag}", tag=side.reagent))
            for name in twins
        }
    if sides:
        names = [name for name in names if name not in out]
        found = relevance(table, target, names, period_s, max_delay, list(roles))

    tags = _relevant(table, found, roles, period_s, max_delay)
    draft = Draft(target, max_delay * period_s, _ranked(profile, found, tags, out))
    if sides:
        draft.dosing = dosing_keys(export, table, target, sides)
        draft.dosing_reason = (_BALANCE if sides[0].inlet else _NAMED)(target=target, **vars(sides[0]))
    # Where the inputs add nothing to the last reading, feedback would only repeat it.
    is_analyser = bool(sides) or profile.tags[target].is_analyser
    if is_analyser and found.memory >= FEEDBACK_MEMORY and found.gain >= FEEDBACK_GAIN:
        draft.feedback, draft.feedback_reason = (
            True,
            _("the target is read all the time; false if the gateway cannot read it, or is to replace it"),
        )
        strong = [name for name, gain in found.chosen.items() if 2 * gain > max(found.chosen.values())]
        rows, cause = min(
            (
                dead_time_rows(
                    table, target, name, [n for n in found.chosen if n != name][:12], max_delay, bool(sides)
                ),
                name,
            )
            for name in [side.reagent for side in sides] or strong[:3]
        )
        if rows:
            draft.horizon_s, draft.horizon_reason = (
                rows * period_s,
                _("{tag} takes about this long to show in the target", tag=cause),
            )
    flows = [name for name in draft.inputs if name not in analysers and name not in draft.reagents]
    draft.run_when = _run_when(export.table, table, profile, flows)
    return draft


def _unusable(profile: Profile, target: str | None) -> dict[str, RankedTag]:
    least_missing = min(tag.missing_share for tag in profile.tags.values())

    def objection(tag: TagProfile) -> Message | None:
        if tag.is_purge_flag:
            return _("a purge flag")
        if tag.min == tag.max:
            return _("never changes") if tag.valid else _("has no readings")
        if tag.is_counter:
            return _("counts the rows")
        is_sparse = tag.missing_share > least_missing + 0.5 * (1 - least_missing)
        return _("missing in {share:.0%} of the rows", share=tag.missing_share) if is_sparse else None

    others = {name: tag for name, tag in profile.tags.items() if name != target}
    out = {name: RankedTag(name, "unusable", why) for name, tag in others.items() if (why := objection(tag))}
    if len(others) - len(out) < (1 if target else 2):  # better a doubtful input than none
        return {name: tag for name, tag in out.items() if others[name].min == others[name].max}
    return out


def _in_file_order(profile: Profile, names: list[str], out: dict[str, RankedTag]) -> list[RankedTag]:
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


def _relevant(
    table: Table, found: Relevance, roles: dict[str, str], period_s: float, max_delay: int
) -> list[RankedTag]:
    tags = [
        RankedTag(
            name,
            "relevant",
            _ROLES[roles[name]]()
            if name in roles
            else _("cuts the forecast's squared error by {gain:.0%}", gain=gain),
            gain,
        )
        for name, gain in found.chosen.items()
    ]
    for inlet in [name for name, role in roles.items() if role == "inlet"][:1]:
        upstream = [
            n for n in found.alone if roles.get(n, "gas_flow") == "gas_flow" and n not in found.followers
        ]
        for name, gain in relevance(table, inlet, upstream, period_s, max_delay).chosen.items():
            if name not in found.chosen and gain >= UPSTREAM_GAIN:
                tags.append(
                    RankedTag(
                        name,
                        "relevant",
                        _("moves {inlet} before its analyser shows it, and while that is held", inlet=inlet),
                        found.alone[name],
                    )
                )
    return tags


def _ranked(
    profile: Profile, found: Relevance, tags: list[RankedTag], out: dict[str, RankedTag]
) -> list[RankedTag]:
    """The relevant `tags`, and then all the others."""
    others = sorted(found.alone, key=lambda name: -round(found.alone[name], 3))
    others = [name for name in others if name not in {tag.name for tag in tags}]
    kept = {profile.tags[tag.name].duplicate_of or tag.name: tag.name for tag in tags}
    for name in others:
        score, family = found.alone[name], profile.tags[name].duplicate_of or name
        if name in found.followers and kept:
            tags.append(RankedTag(name, "follower", _FOLLOWS(), score))
        elif family in kept:
            tags.append(RankedTag(name, "repeat", _REPEATS(tag=kept[family]), score))
        elif len(found.alone) <= FEW_TAGS or len(kept) < (
            FEW_TAGS if profile.rows < FEW_ROWS else LEAST_INPUTS
        ):
            tags.append(RankedTag(name, "possible", _("no effect seen; training decides"), score))
            kept[family] = name
        else:
            tags.append(RankedTag(name, "idle", _("adds nothing to the inputs above"), score))
    order = ("relevant", "possible", "leak", "follower", "repeat", "idle", "unusable")
    return sorted([*tags, *out.values()], key=lambda tag: order.index(tag.standing))


def _run_when(raw: Table, real: Table, profile: Profile, flows: list[str]) -> dict[str, tuple[float, float]]:
    """After a shutdown in the history: the input that tells it best from the running plant."""
    stops = [period for period in profile.dirt if period.kind == "shutdown"]
    if not stops or not flows:
        return {}
    stopped = quantiles(np.vstack([raw.rows(period.rows).select(flows) for period in stops]), 0.25)[0]
    low, high = quantiles(real.select(flows), 0.001, 0.999)
    margins = np.divide(low, high, out=np.zeros(len(flows)), where=np.abs(stopped) < low / 10, dtype=float)
    if not margins.max() > 0:
        return {}
    best = margins.argmax()
    return {flows[best]: (float(f"{low[best] / 3:.2g}"), float(f"{2 * high[best]:.2g}"))}
