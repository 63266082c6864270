"""The report's figures, for its page and its JSON."""

from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta
from functools import cache
from math import nan
from typing import Any

import numpy as np

from fluesense.commissioning.recorded import read_history
from fluesense.errors import InputError
from fluesense.figures.hours import Hour, hours_of
from fluesense.figures.timeline import Lost, Timeline, timelines
from fluesense.local_time import HOUR_S, QUARTER_S, clock_time
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense.performance.absorber import AbsorberFacts, absorber_of
from fluesense.performance.catalyst import CatalystFacts, catalyst_of
from fluesense.performance.compliance import Compliance, compliance_of
from fluesense.performance.dosing import DosingFacts, dosing_of
from fluesense.performance.period import Period, period_of
from fluesense.performance.quarters import Quarters, quarters_of
from fluesense.performance.roles import Asked, Roles, roles_of
from fluesense.site.schema import Site
from fluesense.status.words import cause_of, described
from fluesense.storage.models import Change, Journal
from fluesense.storage.reader import Reader

FORMAT_VERSION = 1
_PARTS = ("roles", "compliance", "dosing", "absorber")  # the JSON has their figures beside the rest
_JSON_REASONS = {"no_scans": "no_scans", "shadow": "in_shadow", "write": "unwritten"}  # by the event's kind


@dataclass
class SensorFacts:
    roles: Roles
    hours: float = 0.0  # of the period, from its first scan on
    good_share: float = 0.0  # of `hours`
    shadow_share: float = 0.0
    shutdown_share: float = 0.0
    rmse: float = nan
    mean: float = nan
    swing: float = nan
    share_over_limit: float | None = None  # of the real readings
    retraining_due: bool = False  # at the period's end
    days: dict[str, float] = field(default_factory=dict)  # the share of each in service, or else good
    losses: list[Lost] = field(default_factory=list)
    strains: list[Lost] = field(default_factory=list)
    compliance: Compliance | None = None
    dosing: DosingFacts | None = None
    absorber: AbsorberFacts | None = None
    catalyst: CatalystFacts | None = None

    @property
    def unit(self) -> str:
        return self.roles.units[self.roles.target]

    @property
    def service_factor(self) -> float | None:
        return advice.service_factor if (advice := self.dosing or self.absorber) else None

    def named(self, tag: str) -> str:
        return described(tag, self.roles.descriptions)

    def cause(self, lost: Lost) -> str:
        words, reagent = cause_of(lost.event, self.roles.descriptions), lost.event.reagent
        if lost.event.kind == "write":
            words = _("the block did not reach the PLC")
        if lost.event.kind == "not_followed" and self.absorber:
            words = _("the advice was not followed")
        return _("{cause} ({reagent} only)", cause=words, reagent=reagent) if reagent else words

    def as_json(self) -> dict[str, Any]:
        roles, kept = self.roles, self.compliance
        found: dict[str, Any] = {
            "target": roles.target,
            "unit": self.unit,
            "descriptions": roles.descriptions,
        }
        found |= {key: each for key, each in vars(self).items() if key not in _PARTS}
        found |= {key: list(map(self._lost_as_json, getattr(self, key))) for key in ("losses", "strains")}
        found |= {
            "limit": roles.limit,
            "hours_judged": kept and len(kept.judged),
            "hours_over_limit": kept and len(kept.over),
            "hours_unjudged": kept and kept.hours_unjudged,
            "hourly_means": kept and {clock_time(each.start_s): each.mean for each in kept.judged},
            "over": kept and [each.as_json(roles.descriptions) for each in kept.over],
            "unjudged": kept and [each.as_json(roles.descriptions) for each in kept.unjudged],
        }
        if self.absorber:
            found |= asdict(self.absorber)
        if self.dosing:
            found |= (dosing := asdict(self.dosing))
            matched = dosing["comparison"]
            matched |= {name: effect._asdict() for name, effect in matched.pop("effects").items()}
        return found

    def _lost_as_json(self, lost: Lost) -> dict[str, Any]:
        event = lost.event
        return {
            "cause": self.cause(lost),
            "reason": _JSON_REASONS.get(event.kind) or event.reason or event.kind,
            "tag": event.tag,
            "device": event.device,
            "hours": lost.seconds / HOUR_S,
            "count": lost.times,
        }


@dataclass
class Report:
    site: str
    period: Period
    sensors: dict[str, SensorFacts]
    changes: list[Change]

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "site": self.site,
            "since": clock_time(self.period.since_s),
            "until": clock_time(self.period.until_s),
            "notes": self.period.notes,
            "sensors": {name: facts.as_json() for name, facts in self.sensors.items()},
            "changes": self.changes,
        }


def report_of(site: Site, since: str | None, until: str | None, asked: Asked) -> Report:
    load, names = cache(Sensor.load), [site.sensor_named(name) for name in asked.sensors] or site.sensors
    roles = roles_of(site, {name: load(site.model_path(name)).manifest for name in names}, asked)

    def read(reader: Reader) -> Report:
        period = period_of(reader, since, until, min((each.period_s for each in roles.values()), default=0))
        span = period.since_s, period.until_s
        if not (quarters := quarters_of(reader, roles, span)):
            raise InputError(
                _("{path}: the history holds no scan in that time; widen --since or --until", path=site.path)
            )
        lines = timelines(
            reader, {name: (each.reagents, each.period_s) for name, each in roles.items()}, span
        )
        hours = hours_of(reader, [name for name, each in roles.items() if each.limit is not None], *span)
        sensors = {
            name: _facts(role, quarters.get(name), lines[name], hours.get(name, []))
            for name, role in roles.items()
        }
        for name, role in roles.items():
            if sensors[name].dosing:
                sensors[name].catalyst = catalyst_of(quarters[name], role.reagents, role.advice)
        changes = [
            change
            for change in Journal.load(site.data_folder).changes
            if roles.keys() & change.sensors and period.holds(change.wall_s)
        ]
        return Report(site.path.stem, period, sensors, changes)

    return read_history(site, read)


def _facts(roles: Roles, quarters: Quarters | None, timeline: Timeline, hours: list[Hour]) -> SensorFacts:
    facts = SensorFacts(roles)
    if quarters is None or not timeline.length_s:
        return facts
    total = {name: float(sums[:, 0].sum()) for name, sums in quarters.sums.items()}
    means = {
        name: total[name] / total[f"{name}_s"] if total[f"{name}_s"] else nan
        for name in total
        if f"{name}_s" in total
    }
    shares = timeline.shares()
    facts.hours = timeline.length_s / HOUR_S
    facts.good_share, facts.shadow_share, facts.shutdown_share = shares.good, shares.shadow, shares.shutdown
    facts.rmse, facts.mean = means["squared_error"] ** 0.5, means["reading"]
    facts.swing = float(np.sqrt(np.maximum(means["squared_deviation"] - means["deviation"] ** 2, 0)))
    facts.retraining_due = bool(quarters.seconds("retraining_due")[-1])
    facts.losses, facts.strains = timeline.losses(), timeline.strains()
    facts.days = _days(timeline, timeline.in_service if roles.reagents else timeline.good[:, None])
    if roles.limit is not None:
        facts.compliance = compliance_of(hours, roles.limit, timeline)
        facts.share_over_limit = total["over"] / total["reading_s"] if total["reading_s"] else None
    if roles.pumps:
        facts.absorber = absorber_of(quarters, roles, timeline)
    elif roles.reagents:
        facts.dosing = dosing_of(quarters, roles, timeline)
    return facts


def _days(timeline: Timeline, serving: np.ndarray) -> dict[str, float]:
    """The first and the last count only within the period, and not at all if that leaves mere minutes."""
    first, last = map(date.fromtimestamp, (timeline.since_s, timeline.until_s))
    days = [first + timedelta(count) for count in range((last - first).days + 2)]
    edges_s = np.clip(
        [datetime(*day.timetuple()[:3]).timestamp() for day in days], timeline.since_s, timeline.until_s
    )
    served_s, lengths_s = timeline.seconds(serving.mean(axis=1), edges_s[:-1], edges_s[1:]), np.diff(edges_s)
    return {
        str(day): min(float(served / length_s), 1.0)
        for day, served, length_s in zip(days, served_s, lengths_s, strict=False)
        if length_s >= min(QUARTER_S, lengths_s.max())
    }
