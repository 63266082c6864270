"""The status page's listener, and the thread that samples its trends."""

import socket
import threading
from time import perf_counter
from typing import Self

from fluesense.listening import Listener
from fluesense.site.schema import Status
from fluesense.status.feed import Feed
from fluesense.status.trends import Trends

MAX_CONNECTIONS = 32
IDLE_S = 15.0
SAMPLE_S = 1.0
FASTEST_SAMPLE_S = 0.1


class StatusServer(Listener):
    """Binds at once, and answers inside its `with` block. Trends run on the plant's time, at `speed`."""

    SECTION = "status"

    def __init__(self, section: Status, feed: Feed, title: str = "", speed: float = 1.0) -> None:
        super().__init__(section.host, section.port, section.allow, MAX_CONNECTIONS, IDLE_S)
        self.feed, self.title, self.speed = feed, title, speed
        own_names = ("localhost", socket.gethostname(), section.host, *section.names)
        self.names = {name.lower().removesuffix(".") for name in own_names}
        host = socket.gethostname() if section.host in ("0.0.0.0", "::") else section.host
        self.url = f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"
        self._started = perf_counter()
        self._sampler = threading.Thread(target=self._sample, name="status trends", daemon=True)

    def __enter__(self) -> Self:
        self.trends = Trends(len(self.feed.sensor_states()))
        self._sampler.start()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._sampler.join()

    def clock_s(self) -> float:
        return (perf_counter() - self._started) * self.speed

    def _sample(self) -> None:
        while not self._closing.wait(max(SAMPLE_S / max(self.speed, 1), FASTEST_SAMPLE_S)):
            self.trends.add(self.clock_s(), self.feed.sensor_states())

    def _converse(self, connection: socket.socket) -> None:
        from fluesense.status.web import Visit

        Visit(connection, self, self._note_activity)
