"""A replay runs the network ahead of the scans, and must not let that show."""

from unittest.mock import Mock

import numpy as np
import pytest

from fluesense import Sensor
from fluesense.model.file import unseal
from tests.service.loops import HOUR, REACTOR, plant


@pytest.mark.parametrize("fault", ["zero:nox_out", "offset:nox_in", "stuck:nh3", "missing:load"])
def test_a_replay_through_a_fault_and_a_gap_leaves_the_state_of_single_scans(fault):
    replayed, single = (Sensor.from_bytes(REACTOR.trained.content) for _ in range(2))
    rows = plant(f"{fault},at=2h,for=90min").history(0.3).select(single.tags)
    rows[6 * HOUR : 6 * HOUR + 4] = np.nan
    results, outputs = replayed.replay(rows), [single.scan(row) for row in rows]
    assert any(each.fault and fault.endswith(each.fault.tag) for each in outputs)
    for field in ("value", "lower", "grade", "bits", "advice"):
        np.testing.assert_array_equal(
            results[field], np.array([getattr(each, field) for each in outputs], float)
        )
    assert replayed.state() == single.state() and repr(replayed.last_output) == repr(outputs[-1])


def test_only_the_scans_after_a_verdict_run_the_network_singly():
    manifest, network, _ = unseal(REACTOR.trained.content, "the model")
    network.run, network.run_on = Mock(wraps=network.run), network._in_one_batch
    sensor = Sensor(manifest, network)
    rows = plant("zero:nox_in,at=150min,for=1h").history(0.5).select(sensor.tags)
    sensor.replay(rows[: 2 * HOUR])
    assert network.run.call_count == 0
    sensor.replay(rows[2 * HOUR : 3 * HOUR])
    assert 0 < network.run.call_count < HOUR
