"""The gateway as the status page sees it. Nothing here takes a lock."""

from collections.abc import Iterator

from fluesense._scan import Output
from fluesense.gateway.cycle import Cycle
from fluesense.gateway.engine import Engine
from fluesense.gateway.persistence import Persistence
from fluesense.gateway.publisher import Publisher
from fluesense.gateway.recording import running_details
from fluesense.gateway.watching import Watches
from fluesense.status.feed import LinkState, SensorState, Surroundings, Watched
from fluesense.storage.frames import frame_of
from fluesense.storage.layout import Details, Scan


class GatewayFeed:
    def __init__(self, engine: Engine, persistence: Persistence, watches: Watches) -> None:
        self.site, self.why_unread = engine.site, engine.why_unread
        self._engine, self._persistence, self._watched = engine, persistence, watches.watched

    def now_s(self) -> float:
        return self._engine.clock.plant_time_s()

    def sensor_states(self) -> list[SensorState]:
        around = {name: each for cycle in self._engine.cycles.values() for name, each in _surroundings(cycle)}
        return [
            _state_of(publisher, around.get(name), self._watched.get(name))
            for name, publisher in self._engine.publishers.items()
        ]

    def details(self) -> dict[str, Details]:
        return running_details(self._engine)

    def link_states(self) -> list[LinkState]:
        return [
            LinkState(
                name,
                link.device.endpoint,
                link.problem or "",
                link.polls,
                link.failures,
                link.visit_s,
                {} if link.problems.get("read") else link.refusals,
            )
            for name, link in self._engine.links.items()
        ]

    def recent_scans(self) -> list[Scan]:
        return [scan for cycle in self._engine.cycles.values() for scan in list(cycle.recent)]

    def problems(self) -> list[str]:
        return self._persistence.problems()


def _state_of(publisher: Publisher, around: Surroundings | None, watched: Watched | None) -> SensorState:
    output, own = publisher.block.output, publisher.block.own_output
    if withdrawal := publisher.withdrawal():
        output = own = Output(bits=output.bits | withdrawal)
        around = watched = None
    return SensorState(
        publisher.name,
        publisher.sensor,
        output,
        tuple(publisher.counts),
        publisher.overruns,
        publisher.scan_s,
        around or Surroundings(),
        own if publisher.shadow else None,
        publisher.write_fault,
        watched or Watched(),
    )


def _surroundings(cycle: Cycle) -> Iterator[tuple[str, Surroundings]]:
    """By the history's own rules, so that a card and its trend agree."""
    if not (recent := list(cycle.recent)):
        return
    layout = (last := recent.pop()).layout
    since_s = last.time_s - max(each.recovery_s for each in layout.details.values())
    earlier = [scan for scan in recent if scan.time_s >= since_s and scan.layout is layout]
    frame = frame_of(layout, [last], earlier, layout.sensors)
    blocks = list(
        zip(*(getattr(frame.columns, name)[0].tolist() for name in Surroundings._fields), strict=True)
    )
    for name, places in frame.blocks.items():
        yield name, Surroundings(*blocks[places[0]])
