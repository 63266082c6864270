"""Each tag's present value beside what its models saw in training. It writes to no device."""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from math import isinf, isnan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fluesense.drivers.channel import DeviceChannel
from fluesense.drivers.failures import LinkError
from fluesense.errors import InputError
from fluesense.gateway.link import Link, learnt_by, open_links, recall
from fluesense.messages import _, joined
from fluesense.model.manifest import Tag
from fluesense.model.sensor import Sensor
from fluesense.site.schema import Site
from fluesense.storage.devices import KnownDevices

HEARTBEAT_POLL_S = 0.1
SECOND_LOOK_S = 0.3  # for a driver that needs two polls to believe a reading
# Bytes in the wrong order give a float any exponent at all.
FAR = 1e6  # times larger or smaller than anything in training
LEAST_FLOAT32 = float(np.finfo(np.float32).smallest_normal)


class TagFinding(NamedTuple):
    tag: str
    value: str
    unit: str
    training: str
    verdict: str
    faulty: bool


def survey(site: Site, sensors: dict[str, Sensor]) -> list[TagFinding]:
    trained: dict[str, list[Tag]] = {}
    for name, sensor in sensors.items():
        for tag in sensor.manifest.tags:
            trained.setdefault(site.sensors[name].site_tag(tag.name), []).append(tag)

    def survey_line(links: list[Link]) -> list[TagFinding]:
        with ExitStack() as stack:
            for link in links:
                stack.callback(link.channel.close)
            return [finding for link in links for finding in _survey_device(site, link, trained)]

    lines = open_links(site)
    with _remembering(site, [link for line in lines for link in line]), ThreadPoolExecutor(32) as pool:
        found = {each.tag: each for line in pool.map(survey_line, lines) for each in line}
    return [found[name] for name in site.tags]


@contextmanager
def _remembering(site: Site, links: list[Link]) -> Iterator[None]:
    """The addresses are held to what they meant before, and from now on to what this check has seen."""
    folder, known = site.data_folder, None
    with suppress(InputError):  # the gateway's own user may be the only one who can read it
        recall(links, known := KnownDevices.load(folder))
    yield
    if known:
        before = known.by_endpoint.copy()
        for endpoint, learnt in learnt_by(links).by_endpoint.items():
            known.by_endpoint[endpoint] = before.get(endpoint, {}) | learnt
        with suppress(OSError, InputError):
            # A folder that root has made would lock the gateway's own user out.
            if known.by_endpoint != before and (folder.exists() or _is_ours(folder.parent)):
                known.save(folder)


def _is_ours(folder: Path) -> bool:
    return sys.platform == "win32" or folder.stat().st_uid == os.geteuid()


def _survey_device(site: Site, link: Link, trained: dict[str, list[Tag]]) -> list[TagFinding]:
    device, channel = link.device, link.channel
    places = {name: place for place, (name, tag) in enumerate(site.tags.items()) if tag.device == link.name}
    started = time.monotonic()
    problem, beating, has_waited = None, True, False
    try:
        while places:
            channel.forget()
            channel.read(frozenset(places.values()), lambda: device.timeout)
            beating = not link.heartbeat or link.heartbeat.beats(channel.readings)
            wait_s = SECOND_LOOK_S if channel.refusals else 0.0
            if device.heartbeat and not beating:
                wait_s = max(wait_s, device.heartbeat.within)
            if not wait_s or (has_waited and time.monotonic() > started + wait_s):
                break
            has_waited = True
            time.sleep(HEARTBEAT_POLL_S)
    except LinkError as error:
        problem, beating = (
            _(
                "{place}: {fault}",
                place=_("{device} at {start}", device=link.name, start=device.endpoint),
                fault=error,
            ),
            True,
        )

    findings = []
    for name, place in places.items():
        value, tags = float(channel.readings[place]), trained.get(name, [])
        verdict, faulty = _judge(value, tags)
        if isnan(value):
            verdict = _("not read: {cause}", cause=problem or channel.refusals[place])
        elif device.heartbeat and device.heartbeat.tag == name and not beating:
            verdict, faulty = _("does not change; is the PLC running?"), True
        elif verdict != "ok" and tags and tags[0].typical:
            hint, proved = _explain(channel, place, tags[0].typical)
            verdict, faulty = verdict + hint, faulty or proved
        spans = dict.fromkeys(
            _("{low:.6g} to {high:.6g}", low=tag.typical[0], high=tag.typical[1])
            for tag in tags
            if tag.typical
        )
        unit = site.tags[name].unit or next((tag.unit for tag in tags), "")
        shown = f"{value:.7g}" if np.isfinite(value) else "-"
        findings.append(TagFinding(name, shown, unit, joined(spans, "; ") or "-", verdict, faulty))
    return findings


def _judge(value: float, tags: list[Tag]) -> tuple[str, bool]:
    """A plant at rest is outside its training range too, so that alone is no fault."""
    if isnan(value) or isinf(value):
        return _("invalid: a sentinel or not a number"), True
    if any(tag.range and not tag.range[0] <= value <= tag.range[1] for tag in tags):
        return _("invalid: outside the recipe's range"), True
    ranges = [tag.typical for tag in tags if tag.typical]
    if ranges and (0 < abs(value) < LEAST_FLOAT32 or abs(value) > FAR * (_size(ranges[0]) or 1)):
        return _("no plant reads this"), True
    if any(not low <= value <= high or 0 < abs(value) < _size((low, high)) / FAR for low, high in ranges):
        return _("outside the training range"), False
    return _("ok"), False


def _size(typical: tuple[float, float]) -> float:
    return max(map(abs, typical))


def _is_likely(value: float, typical: tuple[float, float]) -> bool:
    """Near the training range, and not so near zero that any scrambled float would pass."""
    margin = (typical[1] - typical[0]) / 2
    return typical[0] - margin <= value <= typical[1] + margin and abs(value) > _size(typical) / FAR**0.5


def _explain(channel: DeviceChannel, place: int, typical: tuple[float, float]) -> tuple[str, bool]:
    """The first usual slip that gives a likely value, and whether that shows the keys to be wrong."""
    if not _is_likely(channel.readings[place], typical):
        for slip in channel.slips(place):
            if _is_likely(slip.reading, typical):
                return _(
                    "; with {remedy} it would be {reading:.7g}", remedy=slip.remedy, reading=slip.reading
                ), slip.same_place
    return "", False
