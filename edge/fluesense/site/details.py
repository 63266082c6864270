"""What the history must know of a site to make sense of its scans."""

import hashlib

from fluesense.durations import parse_duration
from fluesense.local_time import HOUR_S
from fluesense.model.manifest import Manifest
from fluesense.model.sensor import Sensor
from fluesense.site.schema import SensorEntry, Site
from fluesense.site.sides import SideState
from fluesense.storage.layout import Details


def limit_of(manifest: Manifest) -> float | None:
    adviser = manifest.advice or manifest.absorber
    return adviser.limit if adviser else None


def other_limit_span_s(manifest: Manifest) -> float | None:
    """The time over which the recipe's limit is a mean, unless that is an hour."""
    scans, period_s = manifest.advice.limit_scans if manifest.advice else 0, manifest.period_s or 0.0
    span_s = manifest.absorber.limit_s if manifest.absorber else scans * period_s
    return span_s if limit_of(manifest) and span_s and abs(span_s - HOUR_S) > period_s else None


def advises(manifest: Manifest) -> bool:
    """Not where training refused to."""
    return bool((manifest.absorber and manifest.feedback) or (manifest.advice and manifest.advice.advises))


def outlets_of(manifest: Manifest) -> dict[str, str]:
    """By reagent, the analyser that it has to itself."""
    reagents = manifest.advice.reagents if manifest.advice else ()
    return {each.input: each.outlet for each in reagents if each.outlet}


def slip_tags_of(manifest: Manifest) -> dict[str, str]:
    """By reagent, the tag that has given its slip a scale."""
    reagents = manifest.advice.reagents if manifest.advice else ()
    return {each.input: each.slip for each in reagents if each.slip and each.slip_model}


def pumps_of(manifest: Manifest) -> dict[str, float]:
    """Each one's power in kW."""
    return {pump.tag: pump.kw for pump in manifest.absorber.pumps} if manifest.absorber else {}


def details_of(entry: SensorEntry, sensor: Sensor) -> Details:
    manifest, advice = sensor.manifest, sensor.manifest.advice
    # Without feedback the model does not read its target, so only the recipe knows of its purges.
    target = manifest.recipe.get("tags", {}).get(manifest.target, {})
    flags = target.get("hold_when") or []
    setpoint = advice.setpoint if advice else None
    return Details(
        target=entry.site_tag(manifest.target),
        horizon_s=manifest.horizon_scans * (manifest.period_s or 0.0),
        feedback=manifest.feedback,
        hold_flags=[entry.site_tag(flag) for flag in ([flags] if isinstance(flags, str) else flags)],
        recovery_s=parse_duration(target.get("recovery", 0)),
        checked_tags=list(map(entry.site_tag, sensor.checked_tags)),
        reagents=list(map(entry.site_tag, sensor.reagents)),
        advises=advises(manifest),
        setpoint=entry.site_tag(setpoint) if isinstance(setpoint, str) else setpoint,
        following=entry.following,
        limit=limit_of(manifest),
        states=list(SideState._fields) if sensor.reagents else [],
        ratings={
            entry.site_tag(each.input): each.slip_model.rating
            for each in (advice.reagents if advice else ())
            if each.slip_model
        },
    )


def source_digests(site: Site, speed: float) -> dict[str, str]:
    """For each tag, a text that changes with its meaning, so that old readings never warm up a sensor."""
    digests = {}
    # A simulator's port changes freely.
    where = {name: "" if device.on_this_machine else device.endpoint for name, device in site.devices.items()}
    for name, tag in site.tags.items():
        source = repr((tag.device, where[tag.device], *tag.source(site.devices[tag.device]), speed))
        digests[name] = hashlib.sha256(source.encode()).hexdigest()[:8]
    return digests
