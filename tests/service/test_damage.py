"""Damaged files and wild readings. `make checked` runs twenty times as many, under AddressSanitizer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fluesense import Sensor
from fluesense._scan import Grade
from fluesense.errors import InputError
from tests.damage import EDITS, assert_refused_or_runs, resealed
from tests.service.loops import REACTOR, plant
from tests.support import ROOT

RELEASED = ROOT / "tests/released/v1"
MODELS = ["today", "dosing", "feedback"]  # the last two have format 1


def content_of(model):
    return REACTOR.trained.content if model == "today" else (RELEASED / f"{model}.onnx").read_bytes()


@pytest.fixture(scope="module", params=MODELS)
def running(request):
    """A sensor, its state after an hour, and the rows that follow."""
    sensor = Sensor.from_bytes(content_of(request.param))
    rows = plant().history(0.125).select(sensor.tags)
    sensor.replay(rows[:360])
    return sensor, sensor.state(), rows[360:]


@pytest.mark.parametrize("model", MODELS)
@given(EDITS)
def test_a_faulty_manifest_is_refused_or_runs(model, edits):
    assert_refused_or_runs(content_of(model), edits)


def test_advice_with_no_period_is_refused():
    with pytest.raises(InputError, match="no period"):
        Sensor.from_bytes(resealed(content_of("today"), lambda manifest: manifest.update(period_s=None)))


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_damaged_state_is_refused_and_changes_nothing(running, share, bits):
    sensor, state, _ = running
    sensor.restore(state)
    changed, place = bytearray(state), int(share * len(state))
    changed[place] ^= bits
    for damaged in (bytes(changed), state[:place], state + bytes([bits])):
        with pytest.raises(InputError, match="this state"):
            sensor.restore(damaged)
    assert sensor.state() == state


@given(
    st.lists(
        st.tuples(st.integers(0, 700), st.integers(1, 200), st.integers(0, 99), st.floats(width=32)),
        max_size=6,
    )
)
def test_any_readings_give_a_number_or_a_bad_scan_and_advice_within_its_range(running, faults):
    sensor, state, rows = running
    sensor.restore(state)
    rows = rows.copy()
    for start, scans, column, reading in faults:
        rows[start : start + scans, column % len(sensor.tags)] = reading
    results = sensor.replay(rows)
    assert np.array_equal(
        np.isfinite(results.value + results.lower + results.upper), results.grade > Grade.BAD
    )
    advice = results.advice[~np.isnan(results.advice)]
    assert ((advice >= 0) & (advice <= 250)).all()
    assert np.isnan(results.advice[results.grade < Grade.GOOD]).all()
