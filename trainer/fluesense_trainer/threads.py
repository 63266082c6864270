"""Spreads work over the cores, for kernels that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

cores = cache(cpu_count)  # joblib's count heeds a container's limit


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in the order of the items. joblib's own pool polls, which would cost more than a kernel."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))
