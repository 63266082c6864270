"""Under `ulimit -v`, a library that finds no room aborts the whole process. So a parent stays, to say why."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from fluesense.errors import EXIT_BAD_INPUT, EXIT_NOT_ACCEPTED, InputError
from fluesense.messages import _

LEAST_BYTES = 1_000_000_000  # with less the trainer's libraries do not load, and some wait for ever
_WATCHED = "FLUESENSE_WATCHED"


def address_limit() -> int | None:
    """In bytes, unless there is none or a parent is watching already."""
    if sys.platform != "linux" or _WATCHED in os.environ:
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def run_watched(words: Sequence[str], limit_bytes: int) -> int:
    """The exit status of the command `fluesense` with these words."""
    if limit_bytes >= LEAST_BYTES:
        # glibc would reserve 64 MB of addresses for each thread.
        environment = {"MALLOC_ARENA_MAX": "1"} | os.environ | {_WATCHED: "1"}
        with subprocess.Popen([sys.executable, "-m", "fluesense", *words], env=environment) as child:
            signal.signal(signal.SIGTERM, lambda *__: child.terminate())
            status = child.wait()
        if status in (0, EXIT_BAD_INPUT, EXIT_NOT_ACCEPTED):
            return status
        if status == -signal.SIGTERM:
            return 128 + signal.SIGTERM
    raise InputError(
        _(
            "not enough memory, it seems: `ulimit -v` allows {limit:,} MB of addresses, and the libraries "
            "reserve far more than they use; raise or remove that limit",
            limit=limit_bytes // 10**6,
        )
    )
