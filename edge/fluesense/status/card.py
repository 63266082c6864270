"""One sensor at one moment, with the names and units in which its card speaks."""

from functools import cached_property

from fluesense.figures.numbers import number
from fluesense.site.fit import descriptions_of, unit_of
from fluesense.status.feed import Feed, SensorState
from fluesense.status.words import described


class Card:
    """Its methods take the model's tags."""

    def __init__(self, feed: Feed, state: SensorState, dead_links: dict[str, str]) -> None:
        """`dead_links` has the cause for each device that does not answer."""
        self.feed, self.site, self.state, self.dead_links = feed, feed.site, state, dead_links
        self.manifest, self.entry = state.sensor.manifest, feed.site.sensors[state.name]

    @cached_property
    def descriptions(self) -> dict[str, str]:
        return descriptions_of(self.site, self.state.name, self.manifest)

    def named(self, tag: str) -> str:
        return described(self.entry.site_tag(tag), self.descriptions)

    def unit(self, tag: str) -> str:
        return unit_of(self.site, self.state.name, self.manifest, tag)

    def amount(self, amount: float, tag: str) -> str:
        return number(amount, self.unit(tag))
