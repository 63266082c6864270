import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.tools.audit import audit, peaks, suspect_spans
from tests.support import ROOT, called
from tests.training.plants import wandering

RECIPE = load_recipe(ROOT / "recipes" / "fgd-efficiency.toml")
HOUR, DAY, WEEKS = 12, 288, 4


@pytest.fixture(scope="module")
def plant():
    """A model file, and the weeks that followed its training."""
    simulated = Plant(1, 1, 300, parts=["fgd"])
    return train(RECIPE, simulated.history(30)).content, simulated.history(7 * WEEKS)


def falsified(table, rows, points):
    table = replace(table, values=table.values.copy())
    table[RECIPE.target][rows] += points
    return table


def run(folder, content, table, *options):
    (folder / "m.onnx").write_bytes(content)
    write_csv(folder / "data.csv", [table], False)
    return called("audit", folder / "m.onnx", folder / "data.csv", *options)


def test_clean_weeks_raise_under_one_alarm_each(plant):
    content, table = plant
    found = audit(Sensor.from_bytes(content), table)
    assert len(found.periods) < WEEKS
    assert found.judged_rows > 0.95 * len(table)


@pytest.mark.parametrize(("points", "rows"), [(2, HOUR), (-2, HOUR), (2, DAY), (2, 10 * DAY)])
def test_two_points_are_found_with_their_start_and_end(plant, points, rows):
    content, table = plant
    for start in (500, 2111, 4000):
        periods = audit(
            Sensor.from_bytes(content), falsified(table, slice(start, start + rows), points)
        ).periods
        found = [each for each in periods if each.first < start + rows and each.last >= start]
        assert found[0].first == pytest.approx(start, abs=max(rows // 10, 2))
        assert found[-1].last == pytest.approx(start + rows - 1, abs=max(rows // 10, 2))
        assert np.median([each.reported - each.expected for each in found]) == pytest.approx(points, abs=0.6)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("days", [7, 21])
def test_four_days_of_under_reading_are_one_period(seed, days):
    """The interval is a sixth of the value, so that 40% seldom reaches four half-widths."""
    rows, start = days * DAY, DAY + 40 * seed
    level = 60 + 12 * wandering([seed, 0], rows, 0.99)
    errors = 4 * wandering([seed, 1], rows, 0.5) + 4 * wandering([seed, 2], rows, 0.998)
    assert not suspect_spans(errors, np.full(rows, 10.0), 300)
    errors[start : start + 4 * DAY] -= 0.4 * level[start : start + 4 * DAY]
    assert suspect_spans(errors, np.full(rows, 10.0), 300) == [
        pytest.approx((start, start + 4 * DAY), abs=2 * HOUR)
    ]


def test_cases_are_judged_one_by_one():
    assert suspect_spans(np.array([0.5, -9, 1, 7]), np.ones(4), None) == [(1, 1), (3, 3)]


def test_the_command_gives_the_times(plant, tmp_path):
    content, table = plant
    day = falsified(table.rows(slice(DAY)), slice(10 * HOUR, 11 * HOUR), 2)
    (period,) = json.loads(run(tmp_path, content, day, "--json").stdout)["periods"]
    assert (period["start"], period["end"]) == ("2026-01-31 10:00:00", "2026-01-31 10:55:00")
    assert "2026-01-31 10:00:00 to 2026-01-31 10:55:00 (1h)" in run(tmp_path, content, day).stdout


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_few_rows_are_enough(plant, tmp_path, rows):
    content, table = plant
    assert "no periods" in run(tmp_path, content, table.rows(slice(rows))).stdout


def test_finding_no_period_clears_only_what_was_judged(plant, tmp_path):
    content, week = plant[0], plant[1].rows(slice(3 * DAY))

    def reservations(table, *files):
        facts = json.loads(run(tmp_path, content, table, *files, "--json").stdout)
        assert facts["cleared"] == (not facts["periods"] and not facts["reservations"])
        return " ".join(facts["reservations"])

    assert not reservations(week)
    assert "as a whole are off by +2" in reservations(falsified(week, slice(None), 2.5))
    assert "have a reported value" in reservations(falsified(week, slice(DAY), np.nan))
    assert "training period" in reservations(replace(week, time=week.time - np.timedelta64(10, "D")))
    unjudged = falsified(week, 0, 0)
    unjudged["load"][DAY // 4 :] = 0
    assert "Only 8% of the reported rows" in reservations(unjudged)
    write_csv(tmp_path / "mended.csv", [week.rows(slice(DAY, 2 * DAY))], False)
    covered_up = falsified(week, slice(DAY, DAY + 5 * HOUR), 2)
    assert "60 readings of fgd_efficiency were overwritten" in reservations(
        covered_up, tmp_path / "mended.csv"
    )


def test_a_stopped_plant_cannot_be_judged(plant, tmp_path):
    content, table = plant
    stopped = falsified(table.rows(slice(DAY)), 0, 0)
    stopped["load"][:] = 0
    result = run(tmp_path, content, stopped)
    assert result.exit_code == 2
    assert "data.csv: no row has both" in result.stderr


def test_a_model_that_follows_the_reported_value_is_refused(plant, tmp_path):
    week = plant[1].rows(slice(7 * DAY))
    content = train(RECIPE.model_copy(update={"feedback": True, "method": "linear"}), week).content
    result = run(tmp_path, content, week)
    assert result.exit_code == 2
    assert "feedback = false" in result.stderr


@given(st.lists(st.sampled_from([0.0, 1.0, 2.0, 3.0]), min_size=1, max_size=60), st.integers(1, 9))
def test_peaks_are_those_of_scipy(heights, distance):
    assert peaks(np.array(heights), distance) == find_peaks(heights, distance=distance)[0].tolist()
