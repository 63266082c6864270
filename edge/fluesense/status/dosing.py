"""A dosing card's answers to two questions: is this hour safe, and who is dosing."""

from typing import Any

from fluesense.figures.outlook import Outlook
from fluesense.site.details import outlets_of, slip_tags_of
from fluesense.site.fit import unit_of
from fluesense.site.schema import Site
from fluesense.status.feed import SERVING, SensorState
from fluesense.status.pumps import pump_of
from fluesense.storage.events import EXHAUSTED

WARNINGS = ("at_risk", "over")


def outlook_of(state: SensorState) -> Outlook | None:
    """An hour is not called safe on an analyser that is not believed, since the emissions logger reads it."""
    outlook = state.watched.outlook
    if outlook and outlook.verdict == "safe" and state.doubts(state.sensor.manifest.target):
        return outlook._replace(verdict="unknown")
    return outlook


def hour_of(site: Site, state: SensorState) -> dict[str, Any] | None:
    if not (outlook := outlook_of(state)):
        return None
    hour, site_tag = outlook.hour, site.sensors[state.name].site_tag
    return {
        "start_s": hour.start_s,
        "mean": hour.mean,
        "valid_s": hour.valid_s,
        **{key: getattr(outlook, key) for key in ("left_s", "heading", "allowed", "verdict")},
        "sides": list(map(site_tag, highest_sides(state))),
    }


def highest_sides(state: SensorState) -> list[str]:
    """While the hour is in danger: those of several reagents that are behind it."""
    outlook, sides = state.watched.outlook, state.watched.sides
    if not outlook or outlook.verdict not in WARNINGS or len(sides) < 2:
        return []
    outlets, tracked = outlets_of(state.sensor.manifest), state.sensor.tracked
    levels = {
        reagent: side.recent_outlet / tracked.get(f"bias:{outlets[reagent]}", 1.0)
        for reagent, side in sides.items()
        if side.recent_outlet >= 0 and not state.doubts(outlets[reagent])
    }
    # Where the probes that can be believed are under the limit, the excess comes from the other sides.
    over = [reagent for reagent, level in levels.items() if level > outlook.limit]
    unseen = [reagent for reagent in outlets if reagent not in levels]
    return over or unseen or sorted(levels, key=levels.__getitem__)[-1:]


def reagents_of(site: Site, state: SensorState) -> list[dict[str, Any]]:
    manifest, site_tag = state.sensor.manifest, site.sensors[state.name].site_tag
    advices, flows, outlets = state.own.advices, state.own.flows, outlets_of(manifest)
    slips, slip_tags = state.sensor.slips, slip_tags_of(manifest)
    return [
        {
            "input": site_tag(name),
            "unit": unit_of(site, state.name, manifest, name),
            "advice": advices.get(name),
            "flow": flows.get(name),
            "outlet_tag": site_tag(outlets[name]) if name in outlets else None,
            "slip": slips.get(name),  # with the ends of its interval
            "slip_unit": unit_of(site, state.name, manifest, slip_tags[name]) if name in slip_tags else None,
            "pump": pump_of(state, name),
            "outlet_doubted": name in outlets and state.doubts(outlets[name]),
            **{key: getattr(state.side(name), key) for key in ("outlet", "doser", "since_s", "state")},
        }
        for name in state.sensor.reagents
    ]


def unadvised(state: SensorState) -> list[str]:
    """The reagents that lack the advice which their model could give."""
    lacking = [name for name in state.sensor.reagents if state.own.advices.get(name) is None]
    return [name for name in lacking if state.side(name).state != "off_untrained"]


def exhausted(state: SensorState) -> list[str]:
    return [name for name in state.sensor.reagents if state.side(name).state in EXHAUSTED]


def unserved(state: SensorState) -> list[str]:
    return [name for name in state.sensor.reagents if state.side(name).doser not in SERVING]
