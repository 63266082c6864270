import sys
from contextlib import ExitStack

import pytest

if sys.platform != "linux":
    collect_ignore_glob = ["test_*.py"]  # the stand-in devices use ptys and Linux's socket options


@pytest.fixture
def device(tmp_path):
    """Makes devices that hold a = 3 and b = 5, for which the simple site's sensor gives 13."""
    from tests.gateway.devices import Device

    with ExitStack() as stack:

        def make(link="tcp", **options):
            made = stack.enter_context(Device(link, tmp_path, **options))
            made.put(0, 3)
            made.put(1000, 5)
            return made

        yield make
