"""A mean or a median that loses a member: the value is right, or it is not good."""

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import Grade
from fluesense.model.file import seal
from fluesense.model.manifest import Influence, Manifest, Tag, Vectors
from fluesense_trainer.data.table import Table
from fluesense_trainer.estimators.graph import to_onnx
from fluesense_trainer.estimators.linear import Linear
from fluesense_trainer.formula import parse_formula
from fluesense_trainer.prepare.derived import evaluate
from fluesense_trainer.signals import compile_program, constant, estimate, tag

MEMBERS, LEVELS = ["a", "b", "c"], np.array([92.0, 108.0, 97.0])
HOUR = 360
LOST = slice(2 * HOUR, 17 * HOUR)


def sensor_of(formula, period_s=10.0, tolerance=12.0):
    """Its value is twice the formula's, within ±1."""
    names = [*MEMBERS, "m"]
    manifest = Manifest(
        target="y",
        period_s=period_s,
        tolerance=tolerance,
        tags=[
            Tag(name=name, median=x, typical=(50, 150), optional=True)
            for name, x in zip(MEMBERS, LEVELS, strict=True)
        ],
        derived=[Tag(name="m", influence=Influence(2, 2, 2))],
        derivation=compile_program([parse_formula(formula)], MEMBERS),
        features=compile_program([tag("m")], names),
        correction=compile_program([estimate(), constant(1), constant(0), constant(0)], names, 1),
        vectors=Vectors(readings=[], values=[], tolerance=0),
    )
    return Sensor.from_bytes(seal(to_onnx(Linear(np.array([2.0]), 0.0), 1), manifest.model_dump_json()))


def readings(proportional=False):
    """Twenty hours, with a swing of the load that moves the members alike or in proportion."""
    swing = 0.2 * np.sin(np.arange(20 * HOUR) / (1.5 * HOUR))[:, None]
    noise = np.random.default_rng(0).normal(0, 0.2, (20 * HOUR, 3))
    return LEVELS + swing * (LEVELS if proportional else 100) + noise


def without(rows, member, when=LOST):
    rows = rows.copy()
    rows[when, MEMBERS.index(member)] = np.nan
    return rows


@pytest.mark.parametrize("proportional", [False, True])
@pytest.mark.parametrize("when", [LOST, slice(0, 15 * HOUR)], ids=["later", "from the start"])
@pytest.mark.parametrize(
    ("formula", "member"),
    [("mean(a, b)", "b"), ("median(a, b, c)", "c"), ("median(a, b, c)", "a"), ("1.1 * mean(a, b) - c", "a")],
)
def test_it_stays_good_and_right_for_fifteen_hours(formula, member, when, proportional):
    rows = readings(proportional)
    whole, lacking = (sensor_of(formula).replay(each) for each in (rows, without(rows, member, when)))
    assert (lacking.grade == Grade.GOOD).all()
    assert np.mean(((lacking.lower <= whole.value) & (whole.value <= lacking.upper))[when]) > 0.99
    # With no repair, the mean of a and b is 16 off. No repair can know that their distance has changed.
    assert np.abs(lacking.value - whole.value)[when].mean() < (4 if proportional else 0.5)
    assert np.array_equal(lacking[18 * HOUR :].upper, whole[18 * HOUR :].upper)


def test_the_interval_widens_as_the_distance_grows_stale():
    results = sensor_of("mean(a, b)").replay(without(readings(), "b"))
    widths = (results.upper - results.value)[[HOUR, LOST.start + 1, LOST.start + 2 * HOUR]]
    assert widths[0] == pytest.approx(1) and widths[0] < widths[1] < widths[2] / 2


def test_members_that_have_wandered_apart_give_no_good_value():
    rows = readings()
    rows[:, 1] += 20 * np.sin(np.arange(len(rows)) / HOUR)
    results = sensor_of("mean(a, b)").replay(without(rows, "b"))
    assert (results.grade[: LOST.start] == Grade.GOOD).all()
    assert (results.grade[LOST.start + HOUR // 2 : LOST.stop] == Grade.UNCERTAIN).all()


def test_a_saved_state_keeps_the_distance():
    rows, first, second = (
        without(np.add(readings(), [0, 5, 0]), "b"),
        sensor_of("mean(a, b)"),
        sensor_of("mean(a, b)"),
    )
    first.replay(rows[: 3 * HOUR])
    second.restore(first.state())
    assert second.scan(rows[3 * HOUR]).value == pytest.approx(2 * rows[3 * HOUR, 0] + 21, abs=0.5)


def test_a_case_of_a_table_does_not_depend_on_the_one_before():
    values = (
        sensor_of("mean(a, b)", None).replay(np.array([[90, np.nan, 0], [0, 50, 0], [90, np.nan, 0]])).value
    )
    assert values[0] == values[2] == pytest.approx(2 * 98)


def test_training_sees_the_same_repair():
    rows = without(readings(), "b").astype(np.float32)
    derived = evaluate([parse_formula("mean(a, b)")], Table(tuple(MEMBERS), rows), 10.0)[:, 0]
    np.testing.assert_allclose(2 * derived, sensor_of("mean(a, b)").replay(rows).value, rtol=1e-6)
