"""The report's figures, for its page and its JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from math import nan
from typing import Any

import numpy as np

from fluesense.commissioning.recorded import asked_span, read_history
from fluesense.errors import InputError
from fluesense.local_time import QUARTER_S, clock_time, local_times
from fluesense.messages import Template, _
from fluesense.model.sensor import Sensor
from fluesense.performance.dosing import DosingFacts, dosing_of
from fluesense.performance.quarters import Quarters, divided, quarters_of
from fluesense.performance.roles import Asked, Roles, roles_of
from fluesense.site.schema import Site
from fluesense.status.words import cause_of
from fluesense.storage.events import LOSSES, Event
from fluesense.storage.models import Change, Journal
from fluesense.storage.reader import Reader

FORMAT_VERSION = 1
HOUR_S = 3600.0
LEAST_OF_AN_HOUR_S = 1800.0  # of real readings, for its mean to be judged

IN_SHADOW = Template("in shadow", key="in_shadow")
UNWRITTEN = Template("the block did not reach the PLC", key="unwritten")
NOT_FOLLOWED = Template("the PLC did not follow", key="not_followed")


@dataclass
class Loss:
    cause: str
    reason: str
    tag: str
    hours: float
    count: int | None  # None where only the time is recorded


@dataclass
class SensorFacts:
    target: str
    unit: str
    hours: float = 0.0  # from its first scan in the span to its last
    good_share: float = 0.0  # of `hours`
    shadow_share: float = 0.0
    shutdown_share: float = 0.0
    rmse: float = nan
    mean: float = nan
    swing: float = nan
    limit: float | None = None
    hours_over_limit: int | None = None  # clock hours, by their mean
    hours_judged: int | None = None
    share_over_limit: float | None = None  # of the real readings
    losses: list[Loss] = field(default_factory=list)
    days: dict[str, float] = field(default_factory=dict)  # the share of each in service, or else good
    dosing: DosingFacts | None = None

    @property
    def service_factor(self) -> float | None:
        return self.dosing.service_factor if self.dosing else None


@dataclass
class Report:
    site: str
    since: str
    until: str
    sensors: dict[str, SensorFacts]
    changes: list[Change]

    def as_json(self) -> dict[str, Any]:
        sensors = {name: asdict(facts) for name, facts in self.sensors.items()}
        for facts in sensors.values():
            facts |= facts.pop("dosing") or {}
            if matched := facts.get("comparison"):
                matched |= {name: effect._asdict() for name, effect in matched.pop("effects").items()}
        return {"format": FORMAT_VERSION} | vars(self) | {"sensors": sensors}


def report_of(site: Site, names: Sequence[str], since: str | None, until: str | None, asked: Asked) -> Report:
    load = cache(Sensor.load)
    roles = {name: roles_of(site, name, load(site.model_path(name)).manifest, asked) for name in names}

    def read(reader: Reader) -> Report:
        (since_s, until_s), recorded = asked_span(reader, since, until), reader.span()
        events = reader.events(since_s, until_s)
        quarters = quarters_of(reader, roles, (since_s, until_s), events)
        if not quarters or not recorded:
            raise InputError(
                _("{path}: the history holds no scan in that time; widen --since or --until", path=site.path)
            )
        losses: dict[str, list[Event]] = {name: [] for name in roles}
        for event in events:
            if event.kind in LOSSES and event.sensor in losses:
                clipped = event._replace(start_s=max(event.start_s, since_s), end_s=min(event.end_s, until_s))
                losses[event.sensor] += [clipped] * (clipped.end_s > clipped.start_s)
        changes = Journal.load(site.data_folder).changes
        return Report(
            site=site.path.stem,
            since=clock_time(max(since_s, recorded[0])),
            until=clock_time(min(until_s, recorded[1])),
            sensors={name: _facts(quarters.get(name), role, losses[name]) for name, role in roles.items()},
            changes=[c for c in changes if since_s <= c.wall_s <= until_s and roles.keys() & c.sensors],
        )

    return read_history(site, read)


def _facts(quarters: Quarters | None, roles: Roles, losses: list[Event]) -> SensorFacts:
    facts = SensorFacts(roles.target, roles.units[roles.target], limit=roles.limit)
    if quarters is None:
        return facts
    total = {name: float(sums[:, 0].sum()) for name, sums in quarters.sums.items()}
    means = {
        name: total[name] / total[f"{name}_s"] if total[f"{name}_s"] else nan
        for name in total
        if f"{name}_s" in total
    }
    unscanned_s = sum(event.end_s - event.start_s for event in losses if event.kind == "no_scans")
    whole_s = total["scanned"] + unscanned_s
    facts.hours = whole_s / HOUR_S
    facts.good_share, facts.shadow_share = total["good"] / whole_s, total["shadow"] / whole_s
    facts.shutdown_share = (total["scanned"] - total["running"]) / whole_s
    facts.rmse, facts.mean = means["squared_error"] ** 0.5, means["reading"]
    facts.swing = float(np.sqrt(np.maximum(means["squared_deviation"] - means["deviation"] ** 2, 0)))
    local = local_times(quarters.start_s)
    if roles.limit is not None:
        # The day on which clocks go back has one hour twice, so hours go by their true start.
        start_s = quarters.start_s - (local - local.astype("datetime64[h]")).astype(float) / 1000
        hours = np.unique(start_s, return_inverse=True)[1]
        sums, known_s = (np.bincount(hours, quarters.seconds(name)) for name in ("reading", "reading_s"))
        judged = known_s >= LEAST_OF_AN_HOUR_S
        facts.hours_judged = int(judged.sum())
        facts.hours_over_limit = int((divided(sums, known_s)[judged] > roles.limit).sum())
        facts.share_over_limit = total["over"] / total["reading_s"] if total["reading_s"] else None
    facts.losses = _ranked(losses, quarters)
    facts.days = _days(local, quarters.sums["on" if roles.reagents else "good"].mean(axis=1))
    if roles.reagents:
        facts.dosing = dosing_of(quarters, roles, unscanned_s)
    return facts


def _ranked(events: list[Event], quarters: Quarters) -> list[Loss]:
    """Advice that only some of the reagents lost counts by their share."""
    sides = quarters.sums["on"].shape[1]
    causes: dict[tuple[str, ...], Event] = {}
    hours, counts = defaultdict[tuple[str, ...], float](float), defaultdict[tuple[str, ...], int](int)
    ends_s: dict[tuple[str, ...], float] = {}
    for event in events:
        key = (event.reason or event.kind, event.tag, event.fault, event.reagent)
        causes.setdefault(key, event)
        hours[key] += (event.end_s - event.start_s) / HOUR_S / (sides if event.reagent else 1)
        counts[key] += ends_s.get(key) != event.start_s  # going from uncertain to bad is no second loss
        ends_s[key] = event.end_s
    losses = [Loss(cause_of(event), key[0], key[1], hours[key], counts[key]) for key, event in causes.items()]
    usable, offered, unwritten, on = (
        float(quarters.sums[name].sum()) / sides / HOUR_S for name in ("usable", "offered", "unwritten", "on")
    )
    unused = {IN_SHADOW: usable - offered, UNWRITTEN: unwritten, NOT_FOLLOWED: offered - unwritten - on}
    for cause, lost in unused.items():
        if lost > 1e-9:
            losses.append(Loss(cause(), cause.key, "", lost, None))
    return sorted(losses, key=lambda loss: -loss.hours)


def _days(local: np.ndarray, seconds: np.ndarray) -> dict[str, float]:
    """The first and the last day count only from the first quarter and to the last."""
    days, which = np.unique(local.astype("datetime64[D]"), return_inverse=True)
    edges = np.clip(
        [days, days + np.timedelta64(1, "D")], local.min(), local.max() + np.timedelta64(int(QUARTER_S), "s")
    )
    length_s = (edges[1] - edges[0]) / np.timedelta64(1, "s")
    return dict(
        zip(map(str, days), np.minimum(np.bincount(which, seconds) / length_s, 1).tolist(), strict=True)
    )
