"""The gateway's state as plain data, for the page and for the health check."""

from collections.abc import Callable
from math import isnan
from typing import Any

from fluesense._scan import Bit, Fault, Grade
from fluesense.messages import Language, said
from fluesense.site.details import advises, limit_of, other_limit_span_s
from fluesense.site.schema import Site
from fluesense.status.card import Card
from fluesense.status.dosing import WARNINGS, exhausted, hour_of, outlook_of, reagents_of, unadvised
from fluesense.status.feed import Feed, LinkState, SensorState, located
from fluesense.status.instruments import wrong_readings
from fluesense.status.tasks import tasks_of
from fluesense.status.words import blame


def state_of(feed: Feed, language: Language) -> dict[str, Any]:
    links = feed.link_states()
    dead_links = {link.name: link.fault for link in links if link.fault}
    return {
        "now_s": feed.now_s(),
        "sensors": [_sensor(Card(feed, state, dead_links), language) for state in feed.sensor_states()],
        "links": [_link(link, language) for link in links],
        "problems": [said(problem, language) for problem in feed.problems()],
    }


def health_of(feed: Feed) -> dict[str, Any]:
    """Failing while a PLC lacks a value; degraded while anything else wants attention."""
    published, links = [state for state in feed.sensor_states() if not state.shadow], feed.link_states()

    def graded(grade: Grade) -> dict[str, tuple[str, ...]]:
        return {state.name: state.output.reasons for state in published if state.output.grade == grade}

    def by_sensor(reagents: Callable[[SensorState], list[str]]) -> dict[str, list[str]]:
        named = {
            state.name: map(feed.site.sensors[state.name].site_tag, reagents(state)) for state in published
        }
        return {name: tags for name, each in named.items() if (tags := list(each))}

    verdicts = {state.name: outlook.verdict for state in published if (outlook := outlook_of(state))}
    found = {
        "hour": {name: verdict for name, verdict in verdicts.items() if verdict in WARNINGS},
        "no_advice": by_sensor(unadvised),
        "saturated": by_sensor(exhausted),
        "bad": graded(Grade.BAD),
        "uncertain": graded(Grade.UNCERTAIN),
        "not_written": {state.name: str(state.write_fault) for state in published if state.write_fault},
        "links_down": {link.name: str(link.fault) for link in links if link.fault},
        "tags_refused": {tag: str(cause) for link in links for tag, cause in link.refusals.items()},
        "suspect": {
            state.name: [located(feed.site, state.name, fault.tag)[0] for fault in suspects]
            for state in published
            if (suspects := state.sensor.suspects)
        },
        "retraining_due": [state.name for state in published if state.output.bits & Bit.RETRAINING_DUE],
        "problems": list(map(str, feed.problems())),
    }
    failing = found["bad"] or found["not_written"]
    return {"status": "failing" if failing else "degraded" if any(found.values()) else "ok"} | found


def tracked(site: Site, state: SensorState) -> dict[str, float]:
    """The slow states, named "kind" or "kind:tag", with the site's tags."""
    named = ((name.partition(":"), number) for name, number in state.sensor.tracked.items())
    return {
        kind + mark + site.sensors[state.name].site_tag(tag): number for (kind, mark, tag), number in named
    }


def _link(link: LinkState, language: Language) -> dict[str, Any]:
    refusals = {tag: said(cause, language) for tag, cause in link.refusals.items()}
    return link._asdict() | {"fault": said(link.fault, language), "refusals": refusals}


def _sensor(card: Card, language: Language) -> dict[str, Any]:
    feed, state = card.feed, card.state
    site, sensor, around = feed.site, state.sensor, state.around
    manifest, entry, own = sensor.manifest, site.sensors[state.name], state.own
    period_s = manifest.period_s or 0
    described = {
        "name": state.name,
        "target": entry.site_tag(manifest.target),
        "unit": card.unit(manifest.target),
        "descriptions": card.descriptions,
        "period_s": period_s,
        "horizon_s": manifest.horizon_scans * period_s,
        "model_id": sensor.model_id,
        **dict(zip(("value", "lower", "upper"), state.estimate, strict=True)),
        "analyser": around.reading,
        "doubted": around.doubted,
        "held": around.held,
        "quality": state.output.quality,
        "shadow": own.quality if state.shadow else None,
        "write_fault": said(state.write_fault, language),
        "reasons": own.reasons,
        "fault": own.fault and _fault(feed, state.name, own.fault, language),
        "distrusted": [_fault(feed, state.name, fault, language) for fault in sensor.suspects],
        "suspects": _wrong_readings(site, state),
        "tasks": [
            {
                "level": task.level,
                "what": said(task.what, language),
                "text": " ".join(said(each, language) for each in task.sentences),
                "command": task.command,
            }
            for task in tasks_of(card)
        ],
        "warm_up_s": sensor.warm_up_left * period_s,
        "drift": sensor.drift,
        "tracked": tracked(site, state),
        "counts": tuple(state.counts),
        "overruns": state.overruns,
        "scan_s": state.scan_s,
    }
    if entry.following:
        described["following"] = None if isnan(around.following) else bool(around.following)
    if sensor.reagents:
        reagents = reagents_of(site, state)
        published = {
            "advice": state.output.advice,
            "advises": advises(manifest),
        }
        described |= {
            "reagents": reagents,
            "dosing": manifest.recipe.get("dosing", {}) | reagents[0] | published,
            "setpoint": around.setpoint,
            "working_setpoint": sensor.working_setpoint,
            "limit": limit_of(manifest),
            "limit_span_s": other_limit_span_s(manifest),
            "hour": hour_of(site, state),
            "exhausted": list(map(entry.site_tag, exhausted(state))),
            "unadvised": list(map(entry.site_tag, unadvised(state))),
        }
    return described


def _fault(feed: Feed, sensor: str, fault: Fault, language: Language) -> dict[str, str]:
    tag, device = located(feed.site, sensor, fault.tag)
    cause = feed.why_unread(tag) if device and fault.kind == "missing" else None
    text = said(blame(tag, device, fault.kind, cause), language)
    return {"tag": tag, "device": device, "kind": fault.kind, "text": text}


def _wrong_readings(site: Site, state: SensorState) -> list[dict[str, Any]]:
    return [
        each._asdict() | dict(zip(("tag", "device"), located(site, state.name, each.tag), strict=True))
        for each in wrong_readings(state)
    ]
