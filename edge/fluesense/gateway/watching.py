"""What an operator asks that no single scan tells: how the hour stands, and since when who is dosing."""

from collections.abc import Callable
from contextlib import closing, suppress
from math import isnan, nan

from fluesense._scan import Absorber
from fluesense.figures.hours import Hour, hours_of
from fluesense.figures.outlook import HourWatch, Recent
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.engine import Engine
from fluesense.gateway.publisher import Publisher
from fluesense.gateway.recording import running_details
from fluesense.local_time import hour_start_s
from fluesense.site.details import outlets_of
from fluesense.status.feed import SERVING, Pump, Side, Watched
from fluesense.storage.history import UNREADABLE, History
from fluesense.storage.layout import Details, Scan
from fluesense.storage.reader import Reader


class Watches:
    """Listens to the scans of every sensor that doses. `watched` may be read without a lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._places = {tag: place for place, tag in enumerate(engine.site.tags)}
        self._watches: dict[str, _Watch] = {}
        self.watched: dict[str, Watched] = {}
        engine.listeners.append(self._note)

    def resume(self) -> None:
        """Before the first scan: what the history has of this hour."""
        details, now_s = running_details(self._engine), self._engine.clock.plant_time_s()
        names = [name for name, each in details.items() if each.limit is not None]
        with suppress(*UNREADABLE), closing(History(self._engine.site.data_folder)) as history:
            hours = hours_of(Reader(history, details), names, hour_start_s(now_s), now_s)
            self._watches = {name: _Watch(*so_far[-1:]) for name, so_far in hours.items()}

    def _note(self, cycle: Cycle, scan: Scan) -> None:
        def reading(tag: str | None) -> float:
            return float(cycle.readings[self._places[tag]]) if tag in self._places else nan

        for publisher in cycle.publishers:
            if (details := cycle.layout.details[name := publisher.name]).reagents:
                watch = self._watches.get(name) or self._watches.setdefault(name, _Watch())
                self.watched[name] = watch.note(publisher, details, scan.time_s, reading)
            elif self.watched:
                self.watched.pop(name, None)


class _Watch:
    def __init__(self, so_far: Hour | None = None) -> None:
        self._hour = HourWatch(so_far)
        self._outlets: dict[str, Recent] = {}
        self._sides: dict[str, Side] = {}

    def note(
        self, publisher: Publisher, details: Details, time_s: float, reading: Callable[[str | None], float]
    ) -> Watched:
        output, sensor, outlook = publisher.block.own_output, publisher.sensor, None
        if details.limit is not None:
            estimate = output.value if output.grade else nan
            outlook = self._hour.note(time_s, publisher.period_s, details.limit, output.reading, estimate)
        if publisher.second:
            publisher.second.hour_mean = outlook.hour.mean if outlook else nan
        told, advices, outlets = reading(details.following), output.advices, outlets_of(sensor.manifest)
        sides = {}
        for reagent, (state, shown, *__) in publisher.sides.states.items():
            doser = _doser(publisher, advices.get(reagent), shown if isnan(told) else told)
            before = self._sides.get(reagent)
            changed = before and (before.doser in SERVING) != (doser in SERVING)
            outlet, recent = nan, self._outlets.setdefault(reagent, Recent())
            if tag := outlets.get(reagent):
                recent.note(time_s, outlet := reading(publisher.entry.site_tag(tag)))
            since_s = time_s if changed else before.since_s if before else None
            sides[reagent] = Side(doser, since_s, state, outlet, recent.level)
        self._sides = sides
        watched = Watched(sides, outlook)
        return _with_pumps(watched, sensor.absorber) if sensor.absorber else watched


def _with_pumps(watched: Watched, absorber: Absorber) -> Watched:
    """Here between scans, since the page's threads could meet one half done."""
    pumps = absorber.pumps
    return watched._replace(
        pumps={each.tag: Pump(each, absorber.settled({each.tag: not each.running})) for each in pumps},
        planned=absorber.settled({each.tag: each.wanted for each in pumps if each.wanted is not None}),
    )


def _doser(publisher: Publisher, advice: float | None, followed: float) -> str:
    """In the order in which a `Timeline` books the time."""
    if advice is None:
        return "no_advice"
    if publisher.shadow:
        return "shadow"
    if publisher.write_fault:
        return "unwritten"
    return "offered" if isnan(followed) else "fluesense" if followed else "not_followed"
