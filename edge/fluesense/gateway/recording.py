"""What the history is told: each scan, and the events that no scan's numbers show."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from math import inf

from fluesense.gateway.cycle import Cycle
from fluesense.gateway.engine import Engine
from fluesense.messages import Message, said
from fluesense.storage.events import Event
from fluesense.storage.history import UNREADABLE, History
from fluesense.storage.layout import Details, Scan
from fluesense.storage.models import Change, Journal
from fluesense.storage.recorder import Recorder

MAX_TAGS = 20  # of a device; one that refuses thousands must not slow the scan
FIRST_FORMAT_WITH_STOPS = 3


def running_details(engine: Engine) -> dict[str, Details]:
    return {name: each for cycle in engine.cycles.values() for name, each in cycle.layout.details.items()}


def recording_of(engine: Engine) -> tuple[Recorder, "EventSource"]:
    storage = engine.site.storage
    recorder = Recorder(engine.site.data_folder, storage.history_limit, running_details(engine))
    events = EventSource(engine, recorder.events.append if storage.history else lambda event: None)
    if storage.history:
        engine.listeners += [events, lambda _, scan: recorder.waiting.append(scan)]
    return recorder, events


class EventSource:
    """Tells of starts, stops, acknowledgements and the links' faults. The history joins a fault's pieces."""

    def __init__(self, engine: Engine, tell: Callable[[Event], None]) -> None:
        self._engine, self._tell = engine, tell
        self._writers = [publisher for publisher in engine.publishers.values() if publisher.entry.write]
        self._told_s: float | None = None  # the end of the last piece
        self._number = 0  # of its scan
        self._outage = Event(inf, inf, "outage")  # before this run
        self._acknowledged_meanwhile: list[Change] = []

    def look_back(self, journal: Journal) -> None:
        """Before the first scan: how the last run ended, and what was acknowledged since."""
        with suppress(*UNREADABLE), closing(History(self._engine.site.data_folder)) as history:
            time_s, wall_s = history.latest_times() or (inf, inf)
            if not (last := next(history.scans(time_s, time_s), None)):
                return
            self._acknowledged_meanwhile = [
                each for each in journal.changes if each.action == "acknowledge" and each.wall_s > wall_s
            ]
            if last.layout.format >= FIRST_FORMAT_WITH_STOPS:
                ending = "stopped" if history.events(time_s, inf, kinds=["stop"]) else "killed"
                self._outage = Event(round(time_s + last.layout.period_s, 6), inf, "outage", reason=ending)

    def __call__(self, cycle: Cycle, scan: Scan) -> None:
        if cycle.period_s > min(self._engine.cycles):
            return
        if self._told_s is None:
            self._started(scan.time_s)
        # A piece reaches back over the scans that were missed, but not over a change of the date.
        missed = 0 if self._told_s is None else max(cycle.number - self._number - 1, 0)
        start_s, end_s = (round(scan.time_s + scans * cycle.period_s, 6) for scans in (-missed, 1))
        now, self._told_s, self._number = Event(start_s, end_s, ""), end_s, cycle.number
        for kind, sensor, device, tag, cause in self._faults():
            words = str(cause), said(cause, "zh")
            self._tell(
                now._replace(kind=kind, sensor=sensor, device=device, tag=tag, en=words[0], zh=words[1])
            )

    def acknowledged(self, change: Change, tags: str, time_s: float) -> None:
        note = ": ".join(filter(None, [change.who, change.reason]))
        self._tell(Event(time_s, time_s, "acknowledge", change.sensors[0], tag=tags, en=note, zh=note))

    def stopped(self) -> None:
        """On request, and after the last scan."""
        if self._told_s is not None:
            self._tell(Event(self._told_s, self._told_s, "stop"))

    def _started(self, time_s: float) -> None:
        if self._outage.start_s < time_s:
            self._tell(self._outage._replace(end_s=time_s))
        self._tell(Event(time_s, time_s, "start", reason=self._outage.reason))
        for change in self._acknowledged_meanwhile:
            self.acknowledged(change, "", time_s)

    def _faults(self) -> Iterator[tuple[str, str, str, str, Message]]:
        for name, link in self._engine.links.items():
            if problem := link.problem:
                yield "link", "", name, "", problem
            else:
                for tag, cause in islice(link.refusals.items(), MAX_TAGS):
                    yield "tag", "", name, tag, cause
        for publisher in self._writers:
            if (fault := publisher.write_fault) and (write := publisher.entry.write):
                yield "write", publisher.name, write.device, "", fault
