"""What the history is told: each scan, and the events that no scan's numbers show."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import inf

from fluesense.gateway.cycle import Cycle
from fluesense.gateway.engine import Engine
from fluesense.messages import Message, said
from fluesense.storage.events import Event
from fluesense.storage.layout import Details, Scan
from fluesense.storage.recorder import Recorder

MAX_TAGS = 20  # of a device; one that refuses thousands must not slow the scan


def running_details(engine: Engine) -> dict[str, Details]:
    return {name: each for cycle in engine.cycles.values() for name, each in cycle.layout.details.items()}


def recorder_of(engine: Engine) -> Recorder:
    recorder = Recorder(engine.site.data_folder, engine.site.storage.history_limit, running_details(engine))
    if engine.site.storage.history:
        engine.listeners += [
            EventSource(engine, recorder.events.append),
            lambda _, scan: recorder.waiting.append(scan),
        ]
    return recorder


class EventSource:
    """Tells of the start and of faults on the links, a piece at each scan. The history joins the pieces."""

    def __init__(self, engine: Engine, tell: Callable[[Event], None]) -> None:
        self._engine, self._tell = engine, tell
        self._writers = [publisher for publisher in engine.publishers.values() if publisher.entry.write]
        self._told_s: float | None = None  # the end of the last piece

    def __call__(self, cycle: Cycle, scan: Scan) -> None:
        if cycle.period_s > min(self._engine.cycles):
            return
        if self._told_s is None:
            self._tell(Event(scan.time_s, scan.time_s, "start"))
        now = Event(min(self._told_s or inf, scan.time_s), round(scan.time_s + cycle.period_s, 6), "")
        self._told_s = now.end_s
        for kind, sensor, device, tag, cause in self._faults():
            words = str(cause), said(cause, "zh")
            self._tell(
                now._replace(kind=kind, sensor=sensor, device=device, tag=tag, en=words[0], zh=words[1])
            )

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
