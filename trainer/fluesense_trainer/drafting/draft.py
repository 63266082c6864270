"""What an expert would put into a recipe, and why."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fluesense.messages import Message, _
from fluesense_trainer.data import words
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting import ranking
from fluesense_trainer.drafting.absorber import AbsorberDraft, draft_absorber
from fluesense_trainer.drafting.horizon import Forecast, dosing_forecast, plain_forecast
from fluesense_trainer.drafting.profile import Profile, real_readings
from fluesense_trainer.drafting.ranking import RankedTag
from fluesense_trainer.drafting.relevance import relevance
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.evidence import Tags
from fluesense_trainer.drafting.roles.keys import dosing_keys, dosing_reason, open_roles
from fluesense_trainer.drafting.roles.search import Roles, dosed_on, find_roles
from fluesense_trainer.drafting.survey import Survey
from fluesense_trainer.prepare.dirt import blanked
from fluesense_trainer.prepare.dirt.stretches import quantiles
from fluesense_trainer.prepare.leaks import find_leaks

MAX_DELAY_S = 600  # a boiler and its analysers answer within ten minutes
LEAST_DELAY_ROWS, MOST_DELAY_ROWS = 3, 600


@dataclass
class Draft:
    target: str | None
    max_delay_s: float
    tags: list[RankedTag]  # all but the target, the most relevant first
    feedback: bool = False
    feedback_reason: Message = Forecast().feedback_reason
    horizon_s: float = 0.0
    horizon_reason: Message = Forecast().horizon_reason
    run_when: dict[str, tuple[float, float]] = field(default_factory=dict)
    dosing: dict[str, Any] = field(default_factory=dict)  # the keys of [dosing]; only suggested
    dosing_reason: Message | None = None
    open_roles: list[Message] = field(default_factory=list)  # the keys of [dosing] that the user must choose
    absorber: AbsorberDraft | None = None  # only suggested too

    @property
    def inputs(self) -> list[str]:
        return [tag.name for tag in self.tags if tag.chosen]

    @property
    def reagents(self) -> list[str]:
        return [self.dosing["input"]] if "input" in self.dosing else list(self.dosing.get("inputs", ()))

    @property
    def slips(self) -> list[str]:
        """The analysers that only [dosing] reads."""
        sides = self.dosing.get("inputs", {"": self.dosing}).values()
        return [side["slip"] for side in sides if "slip" in side]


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
    max_delay = _max_delay_rows(profile)
    out = ranking.unusable(profile, target)
    names = [name for name in profile.tags if name != target and name not in out]
    if target is None:
        return Draft(None, max_delay * period_s, ranking.in_file_order(profile, names, out))

    # A controller hands the target's noise on to its reagent, which is a cause all the same.
    undosed = [name for name in names if not naming.is_dosed(export.label(name))]
    # Holds stay in for this, as they are in what the control system averages.
    for leak in find_leaks(blanked(export.table, profile.dirt), target, undosed, profile.period_s):
        out[leak.tag] = RankedTag(leak.tag, "leak", _("a leak of the target: {why}", why=leak.why))
    table = real_readings(export.table, profile, export.table.names)
    analysers = frozenset(name for name, tag in profile.tags.items() if tag.is_analyser)

    def candidates() -> Tags:
        labels = {name: export.label(name) for name in (*names, target) if name not in out}
        return Tags(table, labels, target, analysers, period_s, max_delay)

    out |= {name: RankedTag(name, "follower", ranking.FOLLOWS()) for name in dosed_on(candidates())}
    usable = [
        name for name in profile.tags if name not in out or profile.tags[name].min == profile.tags[name].max
    ]
    absorber = draft_absorber(replace(candidates(), labels={name: export.label(name) for name in usable}))
    roles = Roles() if absorber else find_roles(candidates())
    out |= ranking.consequences(roles)
    out |= ranking.computed_from_inlets(candidates(), roles)
    tags = candidates()
    found = relevance(table, target, tags.names, profile.period_s, max_delay, roles.inputs)
    upstream = ranking.upstream_of(tags, found, roles)
    relevant = ranking.relevant(found, roles, upstream)
    ranked = ranking.ranked(profile, found, relevant, out | ranking.echoes(tags, found, relevant, roles))
    draft = Draft(target, max_delay * period_s, ranked, open_roles=open_roles(roles), absorber=absorber)
    if roles.sides:
        set_points = [name for name in table.names if words.SET_POINT.search(export.label(name))]
        draft.dosing = dosing_keys(tags, [name for name in set_points if name != target], roles)
        draft.dosing_reason = dosing_reason(roles, target)
    if roles.reagents:
        # Only what lies ahead of the reagent: an outlet or the slip would hide when it acted.
        ahead = [*roles.inlets, *upstream] or [name for name in draft.inputs if name not in analysers]
        forecast = dosing_forecast(tags, roles, ahead)
    else:
        forecast = plain_forecast(tags, draft.inputs, found)
    if absorber and not forecast.feedback:
        forecast = replace(
            forecast, feedback=True, feedback_reason=_("advice for the pumps needs the outlet")
        )
    flows = [name for name in draft.inputs if name not in analysers and name not in draft.reagents]
    return replace(
        draft,
        feedback=forecast.feedback,
        feedback_reason=forecast.feedback_reason,
        horizon_s=forecast.rows * period_s,
        horizon_reason=forecast.horizon_reason,
        run_when=_run_when(export.table, table, profile, flows),
    )


def _max_delay_rows(profile: Profile) -> int:
    if not profile.period_s:
        return 0
    # Short data cannot afford a long window.
    return min(
        max(round(MAX_DELAY_S / profile.period_s), LEAST_DELAY_ROWS), MOST_DELAY_ROWS, profile.rows // 20
    )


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
