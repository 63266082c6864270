"""The page's list of what happened in a span."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fluesense.figures.causes import explained
from fluesense.figures.hours import hours_of
from fluesense.figures.numbers import beside
from fluesense.messages import Language, _, said
from fluesense.model.manifest import Manifest
from fluesense.site.details import limit_of
from fluesense.site.fit import descriptions_of, unit_of
from fluesense.status.episodes import Episode, episodes
from fluesense.status.feed import Feed
from fluesense.status.words import cause_of
from fluesense.storage.events import NEWS, TOLD, Event
from fluesense.storage.reader import Reader

MAX_LINES = 200
EVENTS_READ = (500, 4000, 30_000)  # more only where they make few lines, as those of a flapping sensor do
LISTED = [kind for kind in NEWS if kind != "shadow"]
LINE_KEYS = ("start_s", "end_s", "kind", "reason", "tag", "device", "reagent")


def event_list(
    feed: Feed, reader: Reader, names: Sequence[str], span: tuple[float, float], language: Language
) -> dict[str, Any]:
    """Of those sensors, or with none of all. What still lasts comes first, and then the latest."""
    manifests = {state.name: state.sensor.manifest for state in feed.sensor_states()}
    chosen = {name: manifests[name] for name in names} or manifests
    excesses = list(_excesses(feed, reader, chosen, span))
    for most in (each + 8 * len(chosen) for each in EVENTS_READ):  # with room for lines that name them all
        events = reader.events(*span, most, names or None, LISTED)
        listed = episodes([each for each in explained(events) if each.reason != "off_untrained"] + excesses)
        if len(events) < most or len(listed) > MAX_LINES:
            break
    first_s, last_s = reader.span() or (None, span[1])
    stored_s, descriptions = reader.history.latest_s(last_s), dict[str, str]()
    for name, manifest in manifests.items():
        descriptions |= descriptions_of(feed.site, name, manifest)

    def lasts(event: Event) -> bool:
        """A link's fault is known up to the last scan on the disk, and the rest up to the last."""
        return event.end_s > max(event.start_s, stored_s if event.kind in TOLD else last_s)

    def line(episode: Episode) -> dict[str, Any]:
        return {
            **{key: getattr(episode.event, key) for key in LINE_KEYS},
            "sensors": listed[episode],
            "cause": said(cause_of(episode.event, descriptions, listed=True), language),
            "lasts": lasts(episode.event),
            "times": episode.times,
            "seconds": episode.seconds,
        }

    in_order = sorted(listed, key=lambda each: (not lasts(each.event), -each.event.start_s))
    more = len(listed) > MAX_LINES or len(events) >= most
    return {"first_s": first_s, "events": list(map(line, in_order[:MAX_LINES])), "more": more}


def _excesses(
    feed: Feed, reader: Reader, manifests: Mapping[str, Manifest], span: tuple[float, float]
) -> Iterator[Event]:
    """They follow from the clock hours, and so are not stored."""
    limits = {name: limit for name, each in manifests.items() if (limit := limit_of(each)) is not None}
    for name, hours in hours_of(reader, list(limits), *span).items():
        limit, unit = limits[name], unit_of(feed.site, name, manifests[name], manifests[name].target)
        for hour in hours:
            if hour.is_over(limit):
                mean, end_s = beside(hour.mean, limit, unit), min(hour.end_s, feed.now_s())
                words = _("its mean of {mean} is over the limit of {limit:g}", mean=mean, limit=limit)
                yield Event(hour.start_s, end_s, "over_limit", name, en=words, zh=said(words, "zh"))
