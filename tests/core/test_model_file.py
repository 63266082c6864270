import json
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluesense import Sensor
from fluesense.errors import InputError
from fluesense.model.file import seal
from tests.models import model_bytes

MODEL = model_bytes({"a": 2, "b": -1}, delays={"b": 3}, feedback=True)


def resealed(change):
    """The model with its manifest changed, under a right checksum."""
    model = onnx.load_from_string(MODEL)
    manifest = json.loads(model.metadata_props[0].value)
    del model.metadata_props[:]
    change(manifest)
    return seal(model.SerializeToString(), json.dumps(manifest))


def test_it_is_one_valid_onnx_file():
    onnx.checker.check_model(onnx.load_from_string(MODEL), full_check=True)
    assert resealed(lambda manifest: None) and Sensor.from_bytes(MODEL).tags == ("a", "b", "y")


@given(st.integers(0, len(MODEL) - 1), st.integers(1, 255))
def test_any_damage_is_refused(place, bits):
    changed = bytearray(MODEL)
    changed[place] ^= bits
    for damaged in (bytes(changed), MODEL[:place], MODEL + bytes([bits])):
        with pytest.raises(InputError, match=r"M\.onnx: .*copy it again"):
            Sensor.from_bytes(damaged, "M.onnx")


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        Sensor.from_bytes(resealed(lambda manifest: manifest.update(format=99, novelty=1)))


def test_a_model_that_computes_otherwise_here_is_refused():
    def change(manifest):
        manifest["vectors"]["values"][-1] += 0.01

    with pytest.raises(InputError, match="test vectors"):
        Sensor.from_bytes(resealed(change))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


ODD = st.sampled_from(
    [None, -1, 0, 1, 2, 0.5, 19_999, 2**31, 2**64, -1e308, "", "a", "lag", [], [0], {}, True]
)


@settings(max_examples=settings().max_examples * 6)
@given(st.lists(st.tuples(st.integers(0, 10**6), ODD), min_size=1, max_size=2))
def test_a_faulty_manifest_is_refused_or_runs(edits):
    def change(manifest):
        spots = list(places(manifest))
        for number, value in edits:
            node, key = spots[number % len(spots)]
            node[key] = value

    with suppress(InputError):
        sensor = Sensor.from_bytes(resealed(change))
        results = sensor.replay(np.arange(20.0 * len(sensor.tags)).reshape(20, -1))
        assert np.array_equal(np.isfinite(results.value), results.grade > 0)
