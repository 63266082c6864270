"""The process's side of the gateway: signals, systemd's watchdog, and a log that cannot flood or block."""

import logging
import os
import queue
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener

from fluesense.console import Translating
from fluesense.messages import Message, _

BURST_LINES = 10
LINE_INTERVAL_S = 60.0
CHECK_S = 0.1


log = logging.getLogger(__name__)


class RateLimit(logging.Filter):
    """Lets a burst of each message about each thing through, and then one a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._free_at: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.endswith(("updates", "site_watch")):
            return True  # a person caused it, and it belongs in the record
        key, now = record.msg, time.monotonic()
        if isinstance(key, Message):  # whose first value is the thing
            key = key.template, str(next(iter(key.values.values()), ""))
        earliest = now - (BURST_LINES - 1) * LINE_INTERVAL_S
        free_at = max(self._free_at.get(key, earliest), earliest)
        if free_at > now:
            return False
        self._free_at[key] = free_at + LINE_INTERVAL_S
        return True


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Through a queue, since a console that someone has paused blocks whoever writes to it."""
    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handler, console = QueueHandler(lines), logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.addFilter(Translating())
    console.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger, writer = logging.getLogger("fluesense"), QueueListener(lines, console)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    writer.start()
    try:
        yield
    finally:
        logger.removeHandler(handler)
        writer.stop()


def notify_systemd(message: str) -> None:
    """sd_notify(3)."""
    if sys.platform != "win32" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """The list of those that have come. A handler may not take a lock, so it is no Event."""
    caught: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)  # nohup
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def supervise(find_fault: Callable[[], str | None], stopping: Callable[[], bool]) -> bool:
    """Waits for a stop or a fault, and says whether it was a stop."""
    feed_s = min(int(os.environ.get("WATCHDOG_USEC") or 3_000_000) / 3e6, 1.0)
    feed_at = 0.0
    notify_systemd("READY=1")
    while not stopping():
        if time.monotonic() >= feed_at:
            if fault := find_fault():
                log.critical(_("{fault}; exiting, to be started again", fault=fault))
                return False
            notify_systemd("WATCHDOG=1")
            feed_at = time.monotonic() + feed_s
        time.sleep(CHECK_S)
    notify_systemd("STOPPING=1")
    return True
