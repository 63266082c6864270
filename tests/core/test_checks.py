"""Each row of the quality table, on y = 2a + b two scans ago."""

import math

import numpy as np
import pytest

from tests.models import make_sensor

NAN = math.nan
ANALYSER = {"hold_when": ["purge"], "recovery_scans": 2, "max_hold_scans": 5}


def warmed(feedback=False, **tags):
    sensor = make_sensor({"a": 2, "b": 1}, delays={"b": 2}, tags=tags, feedback=feedback, max_gap_scans=3)
    for scan in range(4):
        sensor.step({"a": 1 + scan / 100, "b": 1, "y": 3 + scan / 100, "purge": 0})
    return sensor


def verdicts(sensor, rows):
    outputs = [sensor.step({"a": 1, "b": 1, "y": 3, "purge": 0} | row) for row in rows]
    for out in outputs:
        assert [math.isnan(x) for x in (out.value, out.lower, out.upper)] == [out.quality == "bad"] * 3
    return [" ".join([out.quality, *out.reasons]) for out in outputs]


def test_no_value_until_the_buffers_are_full():
    sensor = make_sensor({"a": 2, "b": 1}, delays={"b": 2})
    assert verdicts(sensor, [{"b": 5}, {}]) == ["bad warming_up"] * 2
    out = sensor.step({"a": 3, "b": 0, "other": "ignored"})
    assert (out.value, out.lower, out.upper, out.quality, out.advice) == (11, 10, 12, "good", None)


@pytest.mark.parametrize(
    ("reading", "reason"),
    [(NAN, "missing"), (None, "missing"), *((x, "invalid") for x in (math.inf, 6e30, -1e300, 11))],
)
def test_a_failed_reading_is_bad_in_that_very_scan(reading, reason):
    assert verdicts(warmed(a={"range": (0, 10)}), [{"a": reading}, {}]) == [f"bad input_{reason}", "good"]


LIVELY = [1.013, 0.987, 1.021, 0.994]


@pytest.mark.parametrize(
    ("before", "frozen"),
    [
        (LIVELY, True),
        ([*LIVELY, 1.5], True),
        ([*LIVELY, *[3] * 8], True),
        ([*LIVELY, 1, 1, 1.5, 1, 1.5, 1.5], False),
        ([1, 1, 1.5, 1, 1.5, 1.5, *LIVELY], True),
    ],
    ids=["forced", "after a round one", "forced again", "coarse", "coarse no longer"],
)
def test_only_a_reading_that_has_shown_coarse_steps_may_stand_on_a_round_number(before, frozen):
    sensor = warmed(a={"frozen_scans": 6, "noise": 0.1})
    last = verdicts(sensor, [{"a": a} for a in [*before, *[2] * 20]])[-1]
    assert last == ("uncertain input_invalid instrument_suspect" if frozen else "good")


def test_text_is_no_reading():
    with pytest.raises(TypeError, match="a = '3'"):
        warmed().step({"a": "3", "b": 1})


def test_a_short_gap_keeps_delays_true_in_time():
    sensor = warmed()
    sensor.step({"a": 0, "b": 7})
    sensor.skip(1)
    assert sensor.step({"a": 0, "b": 1}).value == 7


def test_a_gap_is_doubted_by_what_it_can_have_done_to_the_value():
    def after_gap(step):
        tags = {"b": {"influence": (1, 1, 0, 2)}}
        sensor = make_sensor({"b": 1}, delays={"b": 2}, tags=tags, max_gap_scans=3, tolerance=2)
        return [sensor.step({"b": b}) for b in (1, 1, 1, NAN, NAN, *[1 + step] * 9)][5:]

    small, large = after_gap(1), after_gap(5)
    assert all(out.quality == "good" for out in small) and small[0].upper - small[0].value > 1.4
    assert (large[0].quality, large[0].reasons, large[0].fault) == (
        "uncertain",
        ("input_substituted",),
        ("b", "spike"),
    )
    assert [out.quality for out in large] == ["uncertain"] * 7 + ["good"] * 2


def test_a_spike_is_withheld_and_a_step_comes_one_scan_late():
    sensor = warmed(a={"spike": 1})
    outputs = [sensor.step({"a": a, "b": 1}) for a in (1, 9, 1, 5, 5)]
    assert [out.value for out in outputs] == [3, 3, 3, 3, 11]
    assert all(out.quality == "good" for out in outputs) and outputs[1].fault == ("a", "spike")


def test_a_long_gap_warms_up_again():
    sensor = warmed()
    sensor.skip(10**9)
    assert verdicts(sensor, [{}] * 3) == ["bad warming_up", "bad warming_up", "good"]


def test_run_when_envelope_and_frozen():
    assert verdicts(warmed(a={"run_when": (0, 2)}), [{"a": 3}, {}]) == ["bad inhibited", "good"]
    assert verdicts(warmed(a={"envelope": (0, 2)}), [{"a": 3}, {}]) == ["uncertain outside_envelope", "good"]
    frozen = verdicts(warmed(a={"frozen_scans": 2}), [{}, {}, {}, {"a": 1.5}])
    assert frozen == ["good", "good", "uncertain input_invalid instrument_suspect", "good"]


def test_a_purge_is_bridged_then_doubted_then_bad():
    seen = verdicts(warmed(True, y=ANALYSER, purge={}), [{"purge": 1, "y": 99}] * 10 + [{}] * 3)
    qualities = ["good"] * 5 + ["uncertain"] * 4 + ["bad"] * 3
    assert seen == [f"{quality} analyser_held" for quality in qualities] + ["good"]


def test_a_held_reading_does_not_reach_the_value():
    values = []
    for held in (0, 99, NAN):
        sensor = warmed(True, y=ANALYSER, purge={})
        values.append(
            [sensor.step({"a": 1, "b": 1, "y": held, "purge": flag}).value for flag in (1, 1, 0, 0)]
        )
    assert np.isfinite(values).all() and values[0] == values[1] == values[2]


def test_a_flat_line_is_a_hold_where_there_is_no_flag():
    seen = verdicts(warmed(True, y={"flat_scans": 2}), [{}, {}, {}, {"y": 3.1}])
    assert seen == ["good", "good", "good analyser_held", "good"]


def test_a_flat_line_with_its_flag_clear_is_a_stuck_analyser():
    seen = verdicts(warmed(True, y=ANALYSER | {"flat_scans": 2}, purge={}), [{}] * 3)
    assert seen[-1] == "uncertain input_invalid analyser_held instrument_suspect feedback_suspect"


def test_the_dip_after_a_purge_whose_flag_has_failed_is_bridged():
    tags = {"y": ANALYSER | {"flat_scans": 2, "max_hold_scans": 20}, "purge": {}}
    sensor = make_sensor({"a": 2, "b": 1}, tags=tags, feedback=True, settling_scans=1)
    readings = [3 + scan / 100 for scan in range(9)] + [3] * 5 + [1, 2, 3.1]
    outputs = [sensor.step({"a": 1, "b": 1, "y": y, "purge": 0}) for y in readings]
    assert [math.isnan(each.reading) for each in outputs[-3:]] == [True, True, False]


def test_one_input_may_be_estimated_but_not_two():
    sensor = warmed(a={"substituted": True}, b={"substituted": True})
    seen = verdicts(sensor, [{"a": NAN}, {"a": NAN, "b": NAN}])
    assert seen == ["uncertain input_missing input_substituted", "bad input_missing"]
