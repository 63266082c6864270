import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.exports import NAN, assert_values, at, read, save


def wide(seconds, values=None):
    values = [2.5 + second for second in seconds] if values is None else values
    return [["time", "x", "y"], *([at(s), value, 7.5 + s] for s, value in zip(seconds, values, strict=True))]


def long(**points):
    rows = sorted((second, tag, value) for tag, each in points.items() for second, value in each.items())
    return [["tag", "time", "value"], *([tag, at(second), value] for second, tag, value in rows)]


def ramp(seconds):
    return {second: 2.5 + second for second in seconds}


def test_a_regular_export_is_never_filled(tmp_path):
    table = read(save(tmp_path, wide([0, 10, 20, 30, 40, 60, 70, 100], [2, "", 3, "Bad", 4, 5, 6, 7])), ["x"])
    assert_values(table["x"], [2, NAN, 3, NAN, 4, NAN, 5, 6, NAN, NAN, 7])
    assert table.missing == {"x": {"empty": 1, "Bad": 1}}


def test_an_outage_in_a_regular_long_table_is_not_filled(tmp_path):
    seconds = [*range(0, 200, 10), *range(220, 300, 10)]
    table = read(save(tmp_path, long(x=ramp(seconds), y=ramp(range(0, 200, 20)))), ["x", "y"])
    assert np.flatnonzero(np.isnan(table["x"])).tolist() == [20, 21]


def test_a_tag_that_dies_in_a_full_long_table_is_soon_missing(tmp_path):
    table = read(save(tmp_path, long(x=ramp(range(0, 200, 10)), y=ramp(range(0, 400, 10)))), ["x", "y"])
    assert np.isnan(table["x"][23:]).all()


def test_irregular_readings_give_their_last_value(tmp_path):
    table = read(save(tmp_path, wide([0, 7, 25, 31, 70], [2, 3, 4, 5, 6])), ["x"])
    assert_values(table["x"], [2, 3, 3, 4, 5, 5, 5, 6])


def test_a_faster_export_gives_the_reading_at_each_period(tmp_path):
    assert_values(read(save(tmp_path, wide(range(35))), ["x"])["x"], [2.5, 12.5, 22.5, 32.5])


def test_a_slower_export_is_held_until_the_next_is_due(tmp_path):
    table = read(save(tmp_path, wide([0, 30, 60, 90, 180], [2, 3, 4, 5, 6])), ["x"])
    assert_values(table["x"], [2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 5, *[NAN] * 5, 6])


def test_changes_only(tmp_path):
    busy = ramp(second for second in range(0, 7200, 10) if not 1000 < second < 1300)  # held during a purge
    path = save(tmp_path, long(x=busy, y=ramp(range(0, 7200, 10)), flag={0: 0, 7000: 1}, dead={0: 5, 20: 6}))
    table = read(path, ["x", "flag", "dead"])
    assert (table["x"][100:130] == 1002.5).all()
    assert_values(table["flag"], [0] * 700 + [1] * 20)
    assert_values(table["dead"][[2, 182, 183]], [6, 6, NAN])
    assert not np.isnan(read(path, ["x", "dead"], max_age={"dead": "2h"}).values).any()


def test_an_outage_of_a_change_only_export_is_not_bridged(tmp_path):
    x, y = ramp([0, 10, 40, 50, 90, 3000]), ramp([0, 20, 30, 70, 3000])
    assert np.isnan(read(save(tmp_path, long(x=x, y=y)), ["x", "y"]).values[40:300]).all()


def test_a_bad_reading_ends_the_hold(tmp_path):
    path = save(tmp_path, wide([0, 10, 20, 30, 40, 50, 60, 70], [2, "", "", "", 3, "I/O Timeout", "", 4]))
    assert_values(read(path, ["x"], max_age="20s")["x"], [2, 2, 2, NAN, 3, NAN, NAN, 4])


def test_an_irregular_wide_export_leaves_unchanged_cells_empty(tmp_path):
    table = read(save(tmp_path, wide([0, 3, 17, 19, 40], [2, "", "", 3, ""])), ["x"])
    assert_values(table["x"], [2, 2, 3, 3, 3])


@pytest.mark.parametrize("step_s", [10, 10.1])
def test_jitter_and_drift_cost_no_row_and_no_delay(tmp_path, step_s):
    seconds = (np.arange(300) * step_s + np.random.default_rng(0).uniform(-0.45, 0.45, 300)).round(3)
    table = read(save(tmp_path, wide(seconds.tolist())), ["x"])
    assert_values(table["x"], seconds + 2.5)
    assert table.time.tolist() == np.array([at(s) for s in seconds], "datetime64[ms]").tolist()


def test_tags_stamped_one_after_another_share_a_row(tmp_path):
    jitter = np.random.default_rng(0).uniform(0, 0.5, (2, 50)).round(3)
    x, y = ({10 * row + late: row + 2 for row, late in enumerate(each)} for each in jitter)
    assert_values(read(save(tmp_path, long(x=x, y=y)), ["x", "y"]).values.T, [range(2, 52)] * 2)


STEPS = st.lists(st.sampled_from([10] * 8 + [9.6, 10.4, 1, 4, 25, 60, 2500]), min_size=4, max_size=40)


@settings(max_examples=30)
@given(STEPS, st.booleans(), st.data())
def test_no_row_rests_on_a_later_reading(tmp_path_factory, steps, is_long, data):
    folder = tmp_path_factory.mktemp("prefix")
    seconds = np.cumsum([0, *steps]).round(1).tolist()

    def table(count):
        rows = long(x=ramp(seconds[:count]), y=ramp(seconds[:count:2])) if is_long else wide(seconds[:count])
        return read(save(folder, rows), ["x", "y"])

    whole, prefix = table(len(seconds)), table(data.draw(st.integers(3, len(seconds))))
    assert_values(whole.values[: len(prefix) - 1], prefix.values[:-1])
    assert (np.diff(whole.time) > np.timedelta64(0)).all()
    row_s = (whole.time - np.datetime64(at(0))) / np.timedelta64(1, "s")
    assert not (whole["x"] - 2.5 > row_s + 0.001).any()
