from contextlib import ExitStack

import pytest

from fluesense.gateway import updates
from tests.gateway.devices import Device
from tests.support import WINDOWS


@pytest.fixture
def device(tmp_path):
    """Makes devices that hold a = 3 and b = 5, for which the simple site's sensor gives 13."""
    with ExitStack() as stack:

        def make(link="tcp", **options):
            if link == "serial" and WINDOWS:
                pytest.skip("Windows has no pty")
            made = stack.enter_context(Device(link, tmp_path, **options))
            made.put(0, 3)
            made.put(1000, 5)
            return made

        yield make


@pytest.fixture
def quick_watch(monkeypatch):
    monkeypatch.setattr(updates, "WATCH_S", 0.02)
