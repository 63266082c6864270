import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from fluesense._scan import Evaluator
from fluesense.model.program import Program
from fluesense_trainer.signals import compile_program, fir, reach, real, tag
from tests.core.oracle import evaluate

NAMES = ["a", "b", "c"]
numbers = st.floats(-3, 3)
signals = st.recursive(
    st.sampled_from([kind(name) for name in NAMES for kind in (tag, real)]),
    lambda inner: st.one_of(
        st.builds(lambda s, scans: s.delayed(scans), inner, st.integers(0, 20)),
        st.builds(lambda s, scans: s.low_pass(scans), inner, st.sampled_from([0, 0.5, 3, 40])),
        st.builds(lambda s, t, weight: s * weight + t, inner, inner, numbers),
        st.builds(lambda s, t: s * t, inner, inner),
        st.builds(lambda s, t: s / t, inner, inner),
        st.builds(lambda s, t: s.otherwise(t), inner, inner),
        st.builds(lambda s: s.age(), inner),
        st.builds(lambda s: s.clipped(-3, 3).exp() + s.clipped(0.1, 9).log(), inner),
        st.builds(lambda s: s.through((-1, 0, 2), (3, -1, 0.5)), inner),
        st.builds(fir, inner, st.lists(numbers, min_size=1, max_size=5)),
    ),
    max_leaves=6,
)


def history(seed, count=120):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, len(NAMES))).astype(np.float32)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    restarts = (rng.random(count) < 0.02).astype(np.uint8)
    restarts[0] = 1
    return rows, restarts


@settings(max_examples=200)
@given(
    st.lists(signals, min_size=1, max_size=3), st.integers(0, 999), st.lists(st.integers(0, 120), max_size=5)
)
def test_the_kernel_equals_the_oracle_for_any_chunking_with_gaps(outputs, seed, cuts):
    stored, (rows, restarts) = compile_program(outputs, NAMES), history(seed)
    whole = Evaluator(stored).run(rows, restarts)
    np.testing.assert_allclose(whole, evaluate(stored, rows, restarts), rtol=1e-6, atol=1e-12)
    program = Evaluator(stored)
    chunks = map(program.run, np.split(rows, sorted(cuts)), np.split(restarts, sorted(cuts)))
    np.testing.assert_array_equal(np.vstack(list(chunks)), whole)


def test_equal_expressions_are_computed_once():
    twice = [tag("a").low_pass(3).delayed(scans) * 2 for scans in (4, 4, 9)]
    assert [step.op for step in compile_program(twice, NAMES).steps] == ["input", "lag", "lag", "sum", "sum"]


def test_reach_adds_delays_and_three_time_constants():
    assert reach([tag("a").low_pass(2.5).delayed(7), tag("b").delayed(9)]) == 15


READ = {"op": "input", "numbers": [0]}


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        ([{"op": "input", "numbers": [1]}], [0]),
        ([{"op": "input", "numbers": [-0.5]}], [0]),
        ([{"op": "age", "sources": [0], "delays": [0]}], [0]),
        ([READ, {"op": "age", "sources": [0], "delays": [10**9]}], [1]),
        ([READ, {"op": "product", "sources": [0], "delays": [0]}], [1]),
        ([READ], [1]),
        ([READ, *({"op": "age", "sources": [k], "delays": [20_000]} for k in range(300))], [0]),
    ],
)
def test_a_program_that_would_leave_its_buffers_is_refused(steps, outputs):
    with pytest.raises(ValidationError):
        Program(width=1, steps=steps, outputs=outputs)
