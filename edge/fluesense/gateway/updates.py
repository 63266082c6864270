"""What may change while the gateway runs: what a command requests, and a sensor's going to shadow."""

import logging
import threading
from collections.abc import Callable

from fluesense.errors import InputError
from fluesense.files import stamp
from fluesense.gateway.engine import Engine
from fluesense.gateway.persistence import Persistence
from fluesense.gateway.publisher import Publisher
from fluesense.gateway.site_watch import SiteWatch
from fluesense.gateway.suspicions import suspects_of
from fluesense.gateway.warming import Warming, warm_from_history
from fluesense.messages import Template, _, said
from fluesense.model.sensor import Sensor
from fluesense.site.fit import load_fitting, read_model
from fluesense.storage.documents import TooNew
from fluesense.storage.models import Change, Journal, Running, archive

log = logging.getLogger(__name__)

WATCH_S = 0.25

UNREACHABLE = Template("deploy cannot reach this gateway: {why}")
UNREAD = Template("deploy's requests cannot be read: {why}")
NO_COPY = Template("no copy of the models is kept for rollback: {why}")


class Updates:
    def __init__(self, engine: Engine, persistence: Persistence, answered: str) -> None:
        """`answered` is the request that stood before the models were loaded."""
        self._engine, self._persistence, self._site = engine, persistence, engine.site
        self._folder = engine.site.data_folder
        self._answered = answered
        self._refusal: str | None = None
        self._suspect = ""
        self._journal_stamp: object = None
        self._site_watch = SiteWatch(engine)
        self._told: Running | None = Running()  # None if a newer Fluesense wrote it
        with persistence.tolerating(UNREACHABLE):
            try:
                self._told = Running.load(self._folder)
            except TooNew:
                self._told = None
                raise
            for name in self._told.writing:
                if (publisher := engine.publishers.get(name)) and publisher.entry.write:
                    publisher.may_be_good_in_plc = True

    def run(self, ending: threading.Event) -> None:
        self._tell()
        self._archive_models()
        while not ending.wait(WATCH_S):
            self._site_watch.look()
            self._persistence.report("site file", self._site_watch.problem)
            self._watch_requests(ending)
            self._tell()
        self._tell()

    def _archive_models(self) -> None:
        """So that there is one to go back to even if its file is then overwritten by hand."""
        models = {publisher.sensor.checksum: publisher.name for publisher in self._engine.publishers.values()}
        with self._persistence.tolerating(NO_COPY):
            for checksum, name in models.items():
                if (content := read_model(self._site.model_path(name))).endswith(checksum.encode()):
                    archive(self._folder, checksum, content)

    def _tell(self) -> None:
        publishers = self._engine.publishers.values()
        running = Running(
            checksums={publisher.name: publisher.sensor.checksum for publisher in publishers},
            writing=[publisher.name for publisher in publishers if publisher.may_be_good_in_plc],
            answered=self._answered,
            refusal=self._refusal and str(self._refusal),
            refusal_zh=said(self._refusal or "", "zh"),
            suspect=self._suspect,
        )
        deleted = not stamp(self._folder / Running.FILE)
        if self._told and (deleted or running != self._told):
            with self._persistence.tolerating(UNREACHABLE):
                running.save(self._folder)
                self._told = running
                if deleted:
                    self._archive_models()

    def _watch_requests(self, ending: threading.Event) -> None:
        if (now := stamp(self._folder / Journal.FILE)) == self._journal_stamp:
            return
        with self._persistence.tolerating(UNREAD):
            journal = Journal.load(self._folder)
            self._journal_stamp = now  # a failed read is tried again
            for change in journal.changes:
                if change.id == journal.requested != self._answered:
                    self._refusal = self._carry_out(change, journal, ending)
                    self._answered = change.id

    def _carry_out(self, change: Change, journal: Journal, ending: threading.Event) -> str | None:
        try:
            if unknown := [name for name in change.sensors if name not in self._engine.publishers]:
                raise InputError(
                    _(
                        "the gateway started before sensors.{unknown} was in the site file; restart it",
                        unknown=unknown[0],
                    )
                )
            if change.action == "acknowledge":
                self._acknowledge(self._engine.publishers[change.sensors[0]], change, ending)
                return None
            sensors = {name: self._load(name, change.after) for name in change.sensors}
        except InputError as error:
            log.error(
                _("{action} refused, and the running model stays: {error}", action=change.action, error=error)
            )
            return error.message
        for name, sensor in sensors.items():
            publisher = self._engine.publishers[name]
            if (before := publisher.sensor).checksum != sensor.checksum:
                scans = self._swap(publisher, sensor, journal.acknowledgements(name), ending)
                new, old = sensor.model_id, before.model_id
                log.info(
                    _(
                        "{action}: sensor {name} runs model {new} in place of {old}, warmed up on {scans} "
                        "scans",
                        action=change.action,
                        name=name,
                        new=new,
                        old=old,
                        scans=scans,
                    )
                )
        return None

    def _acknowledge(self, publisher: Publisher, change: Change, ending: threading.Event) -> None:
        def trust() -> None:
            self._suspect = ", ".join(
                publisher.entry.site_tag(each.tag) for each in publisher.sensor.suspects
            )
            publisher.sensor.acknowledge()
            self._persistence.events.acknowledged(change, self._suspect, self._engine.clock.plant_time_s())

        self._between_scans(trust, publisher, ending)
        suspect = self._suspect or _("its instruments")
        log.info(
            _(
                "sensor {name}: {who} acknowledged {suspect}",
                name=publisher.name,
                who=change.who,
                suspect=suspect,
            )
        )

    def _load(self, name: str, checksum: str) -> Sensor:
        sensor = load_fitting(self._site, name)
        if sensor.checksum != checksum:
            raise InputError(
                _(
                    "{model} holds another model; if sensors.{name}.model has changed, restart the gateway",
                    model=self._site.model_path(name),
                    name=name,
                )
            )
        return sensor

    def _swap(
        self, publisher: Publisher, sensor: Sensor, acknowledgements: list[float], ending: threading.Event
    ) -> int:
        engine = self._engine
        cycle = engine.cycles[publisher.period_s]
        site_tags = [publisher.entry.site_tag(name) for name in sensor.tags]
        warming = Warming(
            sensor, engine.sources, site_tags, now_s := engine.clock.plant_time_s(), acknowledgements
        )
        warm_from_history(self._site, {publisher.name: warming}, now_s)
        with engine.lock:
            recent = list(cycle.recent)
        warming.take_all(recent)
        caught_up = recent[-1].time_s if recent else 0.0

        def swap() -> None:
            warming.take_all(scan for scan in cycle.recent if scan.time_s > caught_up)
            warming.finish(engine.clock.plant_time_s())
            warming.inherit(suspects_of(publisher.sensor, publisher.entry), publisher.entry)
            engine.swap(publisher, sensor, warming.time_s)

        self._between_scans(swap, publisher, ending)
        return warming.scans

    def _between_scans(
        self, action: Callable[[], None], publisher: Publisher, ending: threading.Event
    ) -> None:
        done = threading.Event()

        def act() -> None:
            action()
            done.set()

        self._engine.between_scans(act, publisher)
        while not (done.wait(WATCH_S) or ending.is_set()):
            pass
