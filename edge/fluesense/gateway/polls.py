"""Which tags each cycle reads: those of its sensors, and no more often than they need."""

import numpy as np

from fluesense._scan import ADVICE_STATES, FAULT_KINDS
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.link import Link
from fluesense.gateway.publisher import Publisher
from fluesense.site.details import details_of
from fluesense.site.fit import recipe_tags
from fluesense.site.schema import Site
from fluesense.storage.history import FORMAT_VERSION
from fluesense.storage.layout import Layout


def assign_tags(
    site: Site,
    sources: dict[str, str],
    publishers: list[Publisher],
    cycles: dict[float, Cycle],
    links: dict[str, Link],
) -> None:
    """Tags that no sensor needs are read with the slowest, for the history."""
    place_of = {name: place for place, name in enumerate(site.tags)}
    names: dict[float, set[str]] = {period_s: set() for period_s in cycles}
    for publisher in publishers:
        names[publisher.period_s].update(
            map(publisher.entry.site_tag, recipe_tags(publisher.sensor.manifest))
        )
        if publisher.entry.following:
            names[publisher.period_s].add(publisher.entry.following)
        publisher.devices = frozenset(site.tags[name].device for name in publisher.site_tags)
        publisher.sensor.bind(
            cycles[publisher.period_s].readings, [place_of[name] for name in publisher.site_tags]
        )
    names[max(cycles)].update(set(site.tags).difference(*names.values()))

    reads: dict[str, dict[Cycle, frozenset[int]]] = {name: {} for name in links}
    for period_s, cycle in cycles.items():
        tags = [name for name in site.tags if name in names[period_s]]
        cycle.publishers = [publisher for publisher in publishers if publisher.period_s == period_s]
        cycle.layout = Layout(
            period_s,
            tags={name: sources[name] for name in tags},
            sensors=[publisher.name for publisher in cycle.publishers],
            format=FORMAT_VERSION,
            details={
                publisher.name: details_of(publisher.entry, publisher.sensor)
                for publisher in cycle.publishers
            },
            devices={name: site.tags[name].device for name in tags},
            fault_kinds=list(FAULT_KINDS),
            advice_states=list(ADVICE_STATES),
        )
        cycle.recorded = np.array([place_of[name] for name in tags], np.intp)
        by_device: dict[str, list[int]] = {}
        for name in tags:
            by_device.setdefault(site.tags[name].device, []).append(place_of[name])
        cycle.places = {device: np.array(places, np.intp) for device, places in by_device.items()}
        for device, places in by_device.items():
            heartbeat = links[device].heartbeat
            reads[device][cycle] = frozenset([*places, heartbeat.place] if heartbeat else places)
    for name, link in links.items():
        link.cycles = reads[name]
