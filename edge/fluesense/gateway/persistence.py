"""The gateway's dealings with its data folder. They run beside the scan, and may all fail."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fluesense._scan import Timer
from fluesense.errors import InputError
from fluesense.files import stamp
from fluesense.gateway.engine import Engine
from fluesense.gateway.link import learnt_by, recall
from fluesense.gateway.recording import recording_of
from fluesense.gateway.suspicions import saved_suspects, suspects_of
from fluesense.gateway.warming import Warming, latest_scan, warm_from_history
from fluesense.messages import Message, Template, _
from fluesense.storage.devices import KnownDevices
from fluesense.storage.documents import TooNew
from fluesense.storage.models import Journal
from fluesense.storage.state import SavedMotor, SavedSensor, State
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

FLUSH_S = 1.0
SAVE_S = 60.0  # history bridges the time since, so a flash card is spared
SAVE_WITHOUT_HISTORY_S = 10.0

NO_STATE = Template("state is not kept: {why}")
NO_DEVICES = Template("the meaning of its devices' addresses is not kept: {why}")


class Persistence:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._folder = engine, engine.site.data_folder
        storage = engine.site.storage
        self._recorder, self.events = recording_of(engine)
        self._save_s = SAVE_S if storage.history else SAVE_WITHOUT_HISTORY_S
        self._keeps_state = True
        self._suspects: set[tuple[str, str]] = set()  # by sensor and tag
        self._devices: KnownDevices | None = None  # as saved; None where the file could not be read
        self._problems: dict[str, Message | None] = {}

    def problems(self) -> list[str]:
        return [
            problem for problem in (*self._recorder.problems(), *self._problems.copy().values()) if problem
        ]

    def report(self, subject: str, problem: Message | None) -> None:
        """Shows a problem on the status page, until it is reported as None."""
        self._problems[subject] = problem

    def resume(self) -> None:
        """Before the first scan: the saved state, then the scans that were recorded after it."""
        engine, state = self._engine, State()
        with self.tolerating(NO_STATE):
            try:
                state = State.load(self._folder)
            except TooNew:
                self._keeps_state = False
                raise
        if state.sped_up and engine.clock.speed == 1:
            state = State()
        with self.tolerating(NO_DEVICES):
            recall(engine.links.values(), KnownDevices.load(self._folder))
            self._devices = KnownDevices()
        journal = Journal()
        with suppress(InputError):  # the watch for requests reports it
            journal = Journal.load(self._folder)
        self.events.look_back(journal)
        now_s, warmings = engine.clock.plant_time_s(), {}
        recorded_until_s = (latest_scan(engine.site) or [now_s])[0]
        for name, publisher in engine.publishers.items():
            warmings[name] = Warming(
                publisher.sensor, engine.sources, publisher.site_tags, now_s, journal.acknowledgements(name)
            )
            if saved := state.sensors.get(name):
                held, flows = saved.held, saved.flows
                for block, flow in zip(publisher.blocks, flows or held[3:], strict=False):
                    block.held = (*held[:3], flow)
                timers = {tag: Timer(**motor.model_dump()) for tag, motor in saved.motors.items()}
                warmings[name].restore(
                    saved, recorded_until_s, publisher.timers_for(publisher.sensor, timers)
                )
        warm_from_history(engine.site, warmings, now_s + max(engine.cycles))
        for name, publisher in engine.publishers.items():
            warmings[name].finish(now_s)
            if not warmings[name].is_restored:
                warmings[name].inherit(saved_suspects(engine.site, name, state, journal), publisher.entry)
            publisher.install(publisher.sensor, warmings[name].time_s)
        if resumed := sum(warming.time_s is not None for warming in warmings.values()):
            log.info(
                _(
                    "resumed buffers and bias of {resumed} of {count} sensors",
                    resumed=resumed,
                    count=len(warmings),
                )
            )

    def run(self, ending: threading.Event) -> None:
        save_at = uptime_s() + self._save_s
        with closing(self._recorder):
            while True:
                last = ending.wait(FLUSH_S)
                self._recorder.flush()
                self._save_devices()
                if self._keeps_state and (last or uptime_s() > save_at or self._has_new_suspect()):
                    save_at = uptime_s() + self._save_s
                    with self.tolerating(NO_STATE):
                        self._save()
                if last:
                    return

    def _has_new_suspect(self) -> bool:
        """Nothing else may remember it through a power cut."""
        suspects = set()
        for name, publisher in self._engine.publishers.items():
            with self._engine.lock:
                suspects |= {(name, fault.tag) for fault in publisher.sensor.suspects}
        before, self._suspects = self._suspects, suspects
        return not suspects <= before

    def _save_devices(self) -> None:
        """As soon as they are known, since a server may restart at the same power cut as the gateway."""
        known = learnt_by(self._engine.links.values())
        is_saved = known == self._devices and stamp(self._folder / known.FILE)
        if self._devices and known.by_endpoint and not is_saved:
            with self.tolerating(NO_DEVICES):
                known.save(self._folder)
                self._devices = known

    def _save(self) -> None:
        engine = self._engine
        state = State(sped_up=engine.clock.speed != 1)
        for publisher in engine.publishers.values():
            with engine.lock:
                time_s, memory, held = publisher.time_s, publisher.sensor.state(), publisher.block.held
                sources = [engine.sources[name] for name in publisher.site_tags]
                suspects = suspects_of(publisher.sensor, publisher.entry)
                motors = {tag: SavedMotor(**timer._asdict()) for tag, timer in publisher.timers.items()}
                wall_s, flows = time.time(), [block.held[3] for block in publisher.blocks]
            # Even before its first scan, a sensor may hold a suspicion from an earlier run.
            state.sensors[publisher.name] = SavedSensor(
                time_s=time_s or 0.0,
                wall_s=wall_s,
                sources=sources,
                held=held,
                flows=flows,
                suspects=suspects,
                motors=motors,
                motors_s=time_s or engine.clock.plant_time_s(),
                packed=SavedSensor.pack(memory),
            )
        state.save(self._folder)

    @contextmanager
    def tolerating(self, what: Template) -> Iterator[None]:
        """Turns a failure of the disk into one line of the log, and a problem on the status page."""
        try:
            yield
        except (OSError, InputError) as error:
            problem = what(why=error)
            if not self._problems.get(what.text):
                log.warning(_("{problem}; scanning goes on", problem=problem))
            self.report(what.text, problem)
        else:
            self.report(what.text, None)
