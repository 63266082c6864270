"""Brings a sensor up to date from recorded scans, after a restart or before it replaces another."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from math import inf

import numpy as np

from fluesense._scan import Timer
from fluesense.errors import InputError
from fluesense.gateway.cycle import CLOCK_STEP_S
from fluesense.gateway.suspicions import hand_over
from fluesense.model.sensor import Sensor
from fluesense.site.schema import SensorEntry, Site
from fluesense.storage.events import LOSSES, Event
from fluesense.storage.history import UNREADABLE, History
from fluesense.storage.layout import Layout, Scan
from fluesense.storage.state import SavedSensor, Suspect

FRESH_S, FRESH_PERIODS = 600.0, 3
BIAS_SCANS = 720  # replayed beyond the delay buffers, so that bias and interval settle too
MOST_SCANS = 300_000  # replayed to reach the onset of a fault
CHUNK_ROWS = 256  # a replay holds the GIL for a moment, and scans are running


class Warming:
    def __init__(
        self,
        sensor: Sensor,
        sources: dict[str, str],
        site_tags: list[str],
        now_s: float,
        acknowledgements: Iterable[float] = (),
    ) -> None:
        """`acknowledgements` are the dates at which the operator gave them."""
        self.sensor = sensor
        self.time_s: float | None = None  # of the last scan that the sensor has seen
        self.scans = 0
        self.is_restored = False
        self.period_s = sensor.manifest.period_s or 0.0
        self._now_s = now_s
        settling_scans = max(sensor.manifest.warm_up_scans, sensor.manifest.settling_scans)
        self._window_s = (settling_scans + BIAS_SCANS) * self.period_s
        self._earliest_s = now_s - self._window_s
        self._acknowledgements = sorted(acknowledgements)
        self._tags = site_tags
        self._sources = [sources[name] for name in site_tags]
        self._columns: dict[Layout, np.ndarray | None] = {}
        self._rows: list[np.ndarray] = []
        self._timers: tuple[float, dict[str, Timer]] | None = None  # saved at that time, and not yet given

    @property
    def since_s(self) -> float:
        """The earliest scan that it has a use for."""
        return self._earliest_s if self.time_s is None else self.time_s

    def restore(
        self, saved: SavedSensor, recorded_until_s: float = inf, timers: Mapping[str, Timer] = {}
    ) -> None:
        """However old the state is, the instruments that it suspects stay suspect, and timers run on."""
        self._timers = saved.motors_s, dict(timers)
        try:
            self.sensor.restore(saved.unpack())
        except InputError:
            return  # it is another model's, and history will serve instead
        self.is_restored = True
        self._acknowledgements = [each for each in self._acknowledgements if each > saved.wall_s]
        oldest_s = min(self._now_s, recorded_until_s) - self._window_s
        if saved.sources == self._sources and oldest_s <= saved.time_s <= self._now_s + self.period_s:
            self.time_s, self._timers = saved.time_s, None
        else:
            self.sensor.forget()

    def reach_back(self, events: Sequence[Event], recorded_until_s: float) -> None:
        """To before a fault that may still last. A model that has seen only its readings would trust them."""
        since_s = min(self._earliest_s, recorded_until_s - self._window_s)
        for event in sorted(events, key=lambda event: -event.end_s):
            if event.kind in LOSSES and event.end_s >= since_s:
                since_s = min(since_s, event.start_s - self._window_s)
                if event.reason == "instrument_suspect":
                    self._earliest_s = max(since_s, recorded_until_s - MOST_SCANS * self.period_s)

    def take(self, scan: Scan) -> None:
        """Scans come in order of time. Those off its period or without its tags are passed over."""
        periods = (scan.time_s - self.since_s) / self.period_s
        if periods < 0.5 or (columns := self._columns_in(scan.layout)) is None:
            return
        if abs(scan.time_s - round(scan.time_s / self.period_s) * self.period_s) > 1e-4:
            return
        if self.time_s is not None and round(periods) > 1:
            self.flush()
            self._pause(round(periods) - 1)
        if self._timers and scan.time_s > self._timers[0]:
            self._give_timers(scan.time_s - self.period_s)
        self._acknowledge_until(scan.wall_s)
        self._rows.append(np.frombuffer(scan.readings, np.float32)[columns])
        self.time_s = scan.time_s
        self.scans += 1
        if len(self._rows) >= CHUNK_ROWS:
            self.flush()

    def take_all(self, scans: Iterable[Scan]) -> None:
        for scan in scans:
            self.take(scan)
        self.flush()

    def flush(self) -> None:
        if self._rows:
            self.sensor.replay(np.array(self._rows))
        self._rows.clear()

    def finish(self, now_s: float) -> None:
        self._acknowledge_until(time.time())
        self._give_timers(now_s if self.time_s is None else self.time_s)
        if self.time_s is not None and not self._is_fresh(now_s - self.time_s):
            self.sensor.forget(now_s - self.time_s)
            self.time_s, self.scans = None, 0

    def inherit(self, suspects: Iterable[Suspect], entry: SensorEntry) -> None:
        """After `finish`: what another model suspected, and the recorded scans have not shown to this one."""
        if hand_over(suspects, self.sensor, entry):
            self.time_s, self.scans = None, 0

    def _give_timers(self, time_s: float) -> None:
        """In place of those that a replay of earlier scans has left."""
        if self._timers and (absorber := self.sensor.absorber):
            self.flush()
            saved_s, absorber.motors.timers = self._timers
            absorber.motors.pause(time_s - saved_s, at_least=time_s < saved_s - self.period_s)
        self._timers = None

    def _acknowledge_until(self, wall_s: float) -> None:
        while self._acknowledgements and self._acknowledgements[0] <= wall_s:
            self.flush()
            self.sensor.acknowledge()
            del self._acknowledgements[0]

    def _pause(self, missed: int) -> None:
        if self._is_fresh((missed + 1) * self.period_s):
            self.sensor.skip(missed)
        else:
            self.sensor.forget(missed * self.period_s)

    def _is_fresh(self, age_s: float) -> bool:
        return -self.period_s <= age_s <= max(FRESH_S, FRESH_PERIODS * self.period_s)

    def _columns_in(self, layout: Layout) -> np.ndarray | None:
        if layout not in self._columns:
            fits = [layout.tags.get(name) for name in self._tags] == self._sources
            fits &= layout.period_s <= self.period_s  # a scan's time is true only to half of its period
            self._columns[layout] = np.array([layout.columns[name] for name in self._tags]) if fits else None
        return self._columns[layout]


def warm_from_history(site: Site, warmings: Mapping[str, Warming], until_s: float) -> None:
    """`warmings` go by the sensor's name."""
    slack_s = CLOCK_STEP_S + min(warming.period_s for warming in warmings.values())
    with suppress(*UNREADABLE), closing(History(site.data_folder)) as history:
        if cold := {name: warming for name, warming in warmings.items() if warming.time_s is None}:
            latest_s = min(until_s, history.latest_s(until_s))
            events = history.events(
                latest_s - MOST_SCANS * max(each.period_s for each in cold.values()), until_s
            )
            for name, warming in cold.items():
                warming.reach_back([event for event in events if event.sensor == name], latest_s)
        since_s = min(warming.since_s for warming in warmings.values())
        # Scans from before the date was set back are older than their times say.
        for scan in history.scans(since_s, until_s, history.last_set_back(since_s, slack_s)):
            for warming in warmings.values():
                warming.take(scan)
    for warming in warmings.values():
        warming.flush()


def latest_scan(site: Site) -> tuple[float, float] | None:
    with suppress(*UNREADABLE), closing(History(site.data_folder)) as history:
        return history.latest_times()
    return None
