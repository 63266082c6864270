"""Spreads work over the cores, for kernels that release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Semaphore
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return os.cpu_count() or 1


_spare_cores = Semaphore(max(cores() - 1, 1))


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in the order of the items."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Future[Result]]:
    """Does the work on a spare core while the block runs. The work must not call this in turn."""

    def when_spare() -> Result:
        with _spare_cores:  # so that the block, for which all else waits, keeps a core to itself
            return work()

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(when_spare)
