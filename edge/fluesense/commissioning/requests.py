"""How a command records a change in the journal, and has a running gateway carry it out."""

import getpass
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.site.schema import Site
from fluesense.storage.locks import DEPLOY_LOCK, is_running, lock
from fluesense.storage.models import Change, Journal, Running

ANSWER_WAIT_S = 120.0
LOGGED_CHANGES = 1000


@contextmanager
def open_journal(site: Site) -> Iterator[Journal]:
    folder = site.data_folder
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(_("{folder}: cannot be written; run this as the gateway's user", folder=folder))
    with lock(site.path, folder / DEPLOY_LOCK, wait_s=2.0) as free:
        if not free:
            raise InputError(
                _("{path}: another deploy is under way; try again when it has ended", path=site.path)
            )
        yield Journal.load(folder)


def new_change(**facts: Any) -> Change:
    now = datetime.fromtimestamp(time.time()).astimezone().isoformat(timespec="milliseconds")
    return Change(id=uuid.uuid4().hex, time=now, who=_user(), **facts)


def _user() -> str:
    with suppress(OSError, LookupError, ImportError):  # a container's user may have no name
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return ""


def with_change(journal: Journal, change: Change, requested: bool) -> Journal:
    changes = [*journal.changes, change][-LOGGED_CHANGES:]
    return Journal(changes=changes, requested=change.id if requested else journal.requested)


def await_answer(site: Site, change: Change) -> Running | None:
    """None if no gateway is running."""
    give_up = time.monotonic() + ANSWER_WAIT_S
    while time.monotonic() < give_up:
        with suppress(InputError):
            if (running := Running.load(site.data_folder)).answered == change.id:
                return running
        if not is_running(site.path, site.data_folder):
            return None
        time.sleep(0.05)
    raise InputError(
        _(
            "{path}: the gateway does not answer; see its log. The {action} is recorded, and takes effect "
            "at its next start",
            path=site.path,
            action=change.action,
        )
    )
