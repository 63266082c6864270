"""The gateway's state as plain data, for the page and for the health check."""

from collections.abc import Iterator
from math import isnan
from typing import Any

from fluesense._scan import Bit, Grade
from fluesense.status.feed import Feed, SensorState

ABOUT_INPUTS = int(Bit.INPUT_MISSING | Bit.INPUT_INVALID | Bit.OUTSIDE_ENVELOPE | Bit.INHIBITED)


def state_of(feed: Feed) -> dict[str, Any]:
    return {
        "sensors": [_describe(state) for state in feed.sensor_states()],
        "links": [link._asdict() for link in feed.link_states()],
        "problems": list(feed.problems()),
    }


def health_of(feed: Feed) -> dict[str, Any]:
    """Failing while a PLC lacks a value; degraded while anything else wants attention."""
    published = [state for state in feed.sensor_states() if not state.output.bits & Bit.SHADOW]

    def graded(grade: Grade) -> dict[str, tuple[str, ...]]:
        return {state.name: state.output.reasons for state in published if state.output.grade == grade}

    found = {
        "bad": graded(Grade.BAD),
        "uncertain": graded(Grade.UNCERTAIN),
        "links_down": {link.name: link.fault for link in feed.link_states() if link.fault},
        "retraining_due": [state.name for state in published if state.output.bits & Bit.RETRAINING_DUE],
        "problems": list(feed.problems()),
    }
    return {"status": "failing" if found["bad"] else "degraded" if any(found.values()) else "ok"} | found


def _describe(state: SensorState) -> dict[str, Any]:
    manifest, out = state.sensor.manifest, state.output
    value, lower, upper = state.estimate
    described = {
        "name": state.name,
        "target": manifest.target,
        "unit": manifest.unit,
        "period_s": manifest.period_s,
        "horizon_s": manifest.horizon_scans * (manifest.period_s or 0),
        "model_id": state.sensor.model_id,
        "value": value,
        "lower": lower,
        "upper": upper,
        "analyser": state.reading,
        "quality": out.quality,
        "reasons": out.reasons,
        "suspects": list(_suspects(state)) if out.bits & ABOUT_INPUTS else [],
        "drift": state.sensor.drift,
        "counts": tuple(state.counts),
        "overruns": state.overruns,
        "scan_s": state.scan_s,
    }
    if dosing := manifest.recipe.get("dosing"):
        unit = manifest.recipe.get("tags", {}).get(dosing["input"], {}).get("unit", "")
        described["dosing"] = dosing | {"unit": unit, "advice": out.advice, "flow": out.flow}
    return described


def _suspects(state: SensorState) -> Iterator[dict[str, Any]]:
    """The tags that the last scan lacked, or read outside their bounds. A reason's bit names no tag."""
    for tag, reading in zip(state.sensor.manifest.tags, state.sensor.readings, strict=True):
        limits = filter(None, (tag.range, tag.run_when, tag.envelope))
        broken = next(((low, high) for low, high in limits if reading < low or reading > high), None)
        if broken or isnan(reading):
            yield {"tag": tag.name, "reading": reading, "outside": broken}
