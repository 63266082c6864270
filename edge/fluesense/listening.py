"""Accepting connections in a plant network: an allow-list, a cap, and eviction of the idle."""

import logging
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from time import perf_counter, sleep
from typing import Self

from fluesense.messages import _

log = logging.getLogger(__name__)

ACCEPT_WAIT_S = 0.5
REFUSAL_LOG_INTERVAL_S = 600.0


class Listener:
    """Binds at once, and answers inside its `with` block. With no `allow`, it admits loopback only."""

    SECTION = "server"  # of the site file

    def __init__(
        self,
        host: str,
        port: int,
        allow: Sequence[IPv4Network | IPv6Network] = (),
        max_connections: int = 32,
        idle_s: float = 300.0,
    ) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.settimeout(ACCEPT_WAIT_S)
        self.port: int = self._listener.getsockname()[1]
        self._allow = allow
        self._max_connections, self._idle_s = max_connections, idle_s
        self._activity: dict[socket.socket, tuple[bool, float]] = {}  # has it ever asked, and when last
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._next_refusal_log = 0.0
        self.thread = threading.Thread(target=self._accept, name=self.SECTION, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes `accept` where the system allows it
        self.thread.join()
        self._listener.close()
        with self._lock:
            for connection in list(self._activity):
                self._evict(connection)

    def linger(self, wait_s: float) -> None:
        """Returns after `wait_s`, or as soon as nobody is connected."""
        give_up = perf_counter() + wait_s
        while self._activity and perf_counter() < give_up:
            sleep(0.01)

    def _accept(self) -> None:
        while not self._closing.is_set():
            try:
                connection, peer = self._listener.accept()
            except TimeoutError:
                continue
            except OSError:
                self._closing.wait(0.01)  # out of descriptors, or the peer left first
                continue
            if not self._admits(peer[0]):
                connection.close()
                continue
            with self._lock:
                # Refusing the newcomer would lock out a PLC that restarted without closing.
                if len(self._activity) >= self._max_connections:
                    self._evict(min(self._activity, key=self._activity.__getitem__))
                self._activity[connection] = (False, perf_counter())
            threading.Thread(
                target=self._serve, args=[connection], name=f"{self.SECTION} peer", daemon=True
            ).start()

    def _admits(self, host: str) -> bool:
        address = ip_address(host)
        if any(address in network for network in self._allow) if self._allow else address.is_loopback:
            return True
        if perf_counter() >= self._next_refusal_log:
            self._next_refusal_log = perf_counter() + REFUSAL_LOG_INTERVAL_S
            log.warning(
                _(
                    "refused a connection from {host}, which is not in {section}.allow",
                    host=host,
                    section=self.SECTION,
                )
            )
        return False

    def _evict(self, connection: socket.socket) -> None:
        del self._activity[connection]
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            try:
                with suppress(OSError):
                    connection.settimeout(self._idle_s)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._converse(connection)
            finally:
                with self._lock:
                    self._activity.pop(connection, None)

    def _note_activity(self, connection: socket.socket) -> None:
        with self._lock:
            if connection in self._activity:
                self._activity[connection] = (True, perf_counter())

    def _converse(self, connection: socket.socket) -> None:
        """Serves one peer, in a thread of its own."""
        raise NotImplementedError
