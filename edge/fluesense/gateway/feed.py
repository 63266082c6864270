"""The gateway as the status page sees it. Nothing here takes a lock."""

from math import isfinite, nan

from fluesense._scan import Output
from fluesense.gateway.engine import Engine
from fluesense.gateway.keeper import Keeper
from fluesense.gateway.station import Station
from fluesense.status.feed import LinkState, SensorState


class GatewayFeed:
    def __init__(self, engine: Engine, keeper: Keeper) -> None:
        self._engine, self._keeper = engine, keeper

    def sensor_states(self) -> list[SensorState]:
        return [self._state_of(station) for station in self._engine.stations.values()]

    def link_states(self) -> list[LinkState]:
        return [
            LinkState(name, link.device.endpoint, link.problem or "", link.polls, link.failures, link.visit_s)
            for name, link in self._engine.links.items()
        ]

    def problems(self) -> list[str]:
        return self._keeper.problems()

    def _state_of(self, station: Station) -> SensorState:
        output = station.block.output
        if withdrawal := station.withdrawal():
            output = Output(bits=output.bits | withdrawal)
        counts, analyser = tuple(station.counts), self._analyser(station)
        return SensorState(
            station.name, station.sensor, output, counts, station.overruns, station.scan_s, analyser
        )

    def _analyser(self, station: Station) -> float:
        cycle = self._engine.cycles.get(station.period_s)
        if not cycle or not (recent := cycle.recent) or station.withdrawal():
            return nan
        scan = recent[-1]
        column = scan.layout.columns.get(station.entry.site_tag(station.sensor.manifest.target))
        reading = nan if column is None else memoryview(scan.readings).cast("f")[column]
        return reading if isfinite(reading) else nan
