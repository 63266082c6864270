"""Starts the gateway's parts, and stops them in the order that leaves the PLC safe."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from fluesense.drivers.exposure import Exposure
from fluesense.errors import InputError
from fluesense.gateway.clock import Clock
from fluesense.gateway.engine import Engine
from fluesense.gateway.feed import GatewayFeed
from fluesense.gateway.persistence import Persistence
from fluesense.gateway.updates import Updates
from fluesense.gateway.warming import latest_scan
from fluesense.gateway.watching import Watches
from fluesense.messages import _
from fluesense.site.fit import doubts, load_sensors
from fluesense.site.schema import Site
from fluesense.storage.locks import GATEWAY_LOCK, lock
from fluesense.storage.models import Journal
from fluesense.uptime import uptime_s

log = logging.getLogger(__name__)

LEAST_WALL_PERIOD_S = 0.001
STALL_CHECKS = 20  # about a second apart; counted, because a process that was paused has not stalled
STALL_S = 3.0
STOP_WAIT_S = 10.0
LINGER_S = 1.5  # a PLC that polls each second then sees the bad block of a stop, not just silence


class Gateway:
    """Checks the site when it is made, and runs inside its `with` block."""

    def __init__(self, site: Site, speed: float = 1.0) -> None:
        self.site = site
        self.port: int | None = None
        self.status_url: str | None = None
        self._standing_request = ""
        with suppress(InputError):
            self._standing_request = Journal.load(site.data_folder).requested
        sensors = load_sensors(site)
        self.engine = Engine(site, sensors, Clock(speed, latest_scan(site) if speed != 1 else None))
        if speed != 1:
            self._check_speed(speed)
        for doubt in doubts(site, sensors):
            log.warning("%s", doubt)
        self._persistence = Persistence(self.engine)
        self._watches = Watches(self.engine)
        self.feed = GatewayFeed(self.engine, self._persistence, self._watches)
        self._threads = list(self.engine.threads)
        self._stalled_checks = 0
        self._failed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._claim_folder(stack)
            self._listen(stack)
            self._persistence.resume()
            self._watches.resume()
            updates = Updates(self.engine, self._persistence, self._standing_request)
            stack.enter_context(self._beside_scan("persistence", self._persistence.run))
            stack.enter_context(self._beside_scan("updates", updates.run))
            stack.callback(self._tell_stop)
            stack.callback(self.engine.stop, STOP_WAIT_S)
            self.engine.start()
            self._stack = stack.pop_all()
        log.info(
            _(
                "scanning {count} tags for {names}",
                count=len(self.site.tags),
                names=", ".join(self.site.sensors),
            )
        )
        return self

    def __exit__(self, *__: object) -> None:
        self._stack.close()
        if left := [
            name for name, publisher in self.engine.publishers.items() if publisher.may_be_good_in_plc
        ]:
            log.warning(
                _(
                    "no bad block reached the PLC for {names}; it must notice the heartbeat",
                    names=", ".join(left),
                )
            )
        log.info(_("stopped"))

    def fault(self) -> str | None:
        """What only a new process can mend."""
        self._failed = bool(fault := self._fault())
        return fault

    def _fault(self) -> str | None:
        for thread in self._threads:
            if not thread.is_alive():
                return _("the task {name!r} has ended", name=thread.name)
        stalled = uptime_s() - self.engine.alive_at > STALL_S
        self._stalled_checks = self._stalled_checks + 1 if stalled else 0
        return _("a scan is stuck") if self._stalled_checks >= STALL_CHECKS else None

    def _tell_stop(self) -> None:
        if not self._failed:
            self._persistence.events.stopped()

    def _check_speed(self, speed: float) -> None:
        for name, device in self.site.devices.items():
            if not device.on_this_machine:
                raise InputError(
                    _(
                        "{path}: devices.{name} is at {endpoint}, beyond loopback, and --speed is only for "
                        "a simulated plant on this machine; leave it out",
                        path=self.site.path,
                        name=name,
                        endpoint=device.endpoint,
                    )
                )
        if (most := min(self.engine.cycles) / LEAST_WALL_PERIOD_S) < speed:
            raise InputError(
                _(
                    "--speed {speed:g} leaves under 1 ms for a scan; use at most {most:g}",
                    speed=speed,
                    most=most,
                )
            )

    def _claim_folder(self, stack: ExitStack) -> None:
        folder = self.site.data_folder
        with suppress(OSError):  # read-only, which the status page will say
            folder.mkdir(parents=True, exist_ok=True)
        if not stack.enter_context(lock(self.site.path, folder / GATEWAY_LOCK, wait_s=1.0)):
            raise InputError(
                _("{path}: a gateway is running on this site file; stop it first", path=self.site.path)
            )

    def _listen(self, stack: ExitStack) -> None:
        if section := self.site.server:
            with self._binding("server", section):
                publishers = self.engine.publishers.values()
                server = section.listen(
                    {s.entry.serve: s.served for s in publishers if s.entry.serve is not None}
                )
            self.port = stack.enter_context(server).port
            stack.callback(server.linger, LINGER_S)
            self._threads.append(server.thread)
            log.info(
                _(
                    "serving {protocol} on {host}:{port}",
                    protocol=section.PROTOCOL,
                    host=section.host,
                    port=self.port,
                )
            )
        if status := self.site.status:
            from fluesense.status.server import StatusServer

            with self._binding("status", status):
                page = StatusServer(
                    status, self.feed, title=self.site.path.stem, speed=self.engine.clock.speed
                )
            self.status_url = stack.enter_context(page).url
            log.info(_("status page at {status_url}", status_url=self.status_url))

    @contextmanager
    def _binding(self, name: str, section: Exposure) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            raise InputError(
                _(
                    "{path}: [{name}] cannot listen on {host}:{port} ({reason}); use an address of this "
                    "machine and a free port, above 1023 unless the service has the right",
                    path=self.site.path,
                    name=name,
                    host=section.host,
                    port=section.port,
                    reason=reason,
                )
            ) from error

    @contextmanager
    def _beside_scan(self, name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
        ending = threading.Event()
        thread = threading.Thread(target=work, args=[ending], name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        try:
            yield
        finally:
            ending.set()
            thread.join(STOP_WAIT_S)
