import json
import tomllib

import numpy as np
import polars as pl
import pytest

from fluesense_trainer.data.saturation import saturation_notes
from tests.data.exports import at, clean_rows, read, save
from tests.support import called


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    random, row = np.random.default_rng(0), np.arange(900)
    load, oxygen = 500 + random.normal(0, 3, 900).cumsum(), random.normal(3, 0.3, 900)
    purge = row % 200 >= 185
    nox = (0.1 * load + 20 * oxygen + random.normal(0, 0.3, 900))[np.maximum.accumulate(row * ~purge)]
    columns = {
        "No.": row + 1,
        "负荷 (MW)": load,
        "amps": load * 0.2 + 3,
        "o2": oxygen,
        "so2": np.minimum(random.normal(90, 8, 900), 100),
        "spare": 0 * row,
        "k1": purge * 1,
        'NOx "A"': nox,
    }
    rows = [[at(10 * n), *(round(cells[n].item(), 3) for cells in columns.values())] for n in range(900)]
    rows[5][4] = "Bad"
    header = ["Timestamp", *list(columns)[:-1], '"NOx ""A"""']
    return save(tmp_path_factory.mktemp("inspect"), [header, *rows[:300], *rows[330:]])


def test_profile(export):
    profile = json.loads(called("inspect", export, "--json").stdout)
    tags = profile["tags"]
    assert (profile["rows"], profile["period_s"], profile["start"]) == (870, 10, at(0))
    assert profile["gaps"] == [{"start": at(3000), "duration_s": 300}]
    assert (tags["o2"]["valid"], tags["o2"]["missing"]) == (869, {"Bad": 1})
    assert {name: tag["saturated_at"] for name, tag in tags.items() if tag["saturated_at"]} == {"so2": 100}
    assert tags["amps"]["duplicate_of"] == "负荷 (MW)"
    assert (tags['NOx "A"']["hold_when"], tags['NOx "A"']["flat_stretches"]) == ("k1", 4)


def test_what_is_printed_trains_once_the_target_is_named(export, tmp_path):
    printed = called("inspect", export).stdout
    assert "saturated at 100" in printed
    assert tomllib.loads(printed)["inputs"] == ["负荷 (MW)", "o2", "so2", 'NOx "A"']
    named = printed.replace('target = ""', "target = 'NOx \"A\"'").replace('"auto"', '"linear"')
    result = called("train", save(tmp_path, named, "r.toml"), "--data", export, "--out", tmp_path / "m.onnx")
    assert result.exit_code == 0, result.output


def test_out_never_replaces_a_recipe(export, tmp_path):
    arguments = ["inspect", export, "--target", "O2", "--out", tmp_path / "r.toml"]
    assert called(*arguments).exit_code == 0
    assert tomllib.loads((tmp_path / "r.toml").read_text("utf-8"))["target"] == "o2"
    assert called(*arguments).exit_code == 2


def test_a_wrong_target_gets_near_matches(export):
    refused = called("inspect", export, "--target", "a nox")
    assert refused.exit_code == 2
    assert """did you mean 'NOx "A"'?""" in refused.stderr


def test_date_order_is_an_option_and_goes_into_the_recipe(tmp_path):
    path = save(
        tmp_path,
        [
            [cell.replace("14/", "01/").replace("15/", "02/") for cell in row]
            for row in clean_rows("%d/%m/%Y %X")
        ],
    )
    refused = called("inspect", path)
    assert refused.exit_code == 2
    assert "date_order" in refused.stderr
    assert (
        tomllib.loads(called("inspect", path, "--date-order", "day-first").stdout)["date_order"]
        == "day_first"
    )


def test_times_that_cannot_be_read_are_pointed_out(tmp_path):
    printed = called("inspect", save(tmp_path, clean_rows("%m-%d %H:%M:%S"))).stdout
    assert "'03-14 23:58:00' in the column 'time' was not read as a time" in printed


def test_training_points_out_saturation(export):
    (note,) = saturation_notes(read(export, ["o2", "so2", 'NOx "A"']))
    assert note.startswith("so2: ")
    assert "stand at 100," in note


@pytest.mark.parametrize("is_series", [True, False])
def test_rows_that_follow_one_another_are_pointed_out(tmp_path, is_series):
    steps = np.random.default_rng(0).normal(size=(200, 2))
    path = save(tmp_path, [["a", "b"], *(steps.cumsum(0) if is_series else steps).tolist()])
    assert ("--period" in called("inspect", path).stdout) == is_series


def test_unnamed_times_as_numbers_are_found_again_by_the_draft(tmp_path):
    path = save(tmp_path, [[1_773_532_680 + 10 * row, row + 0.5, 1.5 * row] for row in (*range(9), 10)])
    drafted = tomllib.loads(called("inspect", path).stdout)
    assert (drafted["period"], drafted["columns"]) == ("10s", ["time", "column_2", "column_3"])
    assert len(read(path, ["column_2"], columns=drafted["columns"])) == 11


def test_no_estimate_reaches_across_an_outage(tmp_path):
    x = np.random.default_rng(0).normal(10, 1, 705)
    rows = [[at(10 * n), x[n + 5], 2 * x[n]] for n in range(700) if not 300 <= n < 400]
    path = save(tmp_path, [["time", "x", "y"], *rows])
    recipe = save(
        tmp_path, called("inspect", path, "--target", "y").stdout.replace("auto", "linear"), "r.toml"
    )
    assert called("train", recipe, "--data", path, "--out", tmp_path / "m.onnx").exit_code == 0
    assert called("predict", tmp_path / "m.onnx", path, "--out", tmp_path / "out.csv").exit_code == 0
    quality = pl.read_csv(tmp_path / "out.csv")["quality"]
    assert (quality[299], quality[500]) == ("good", "good")
    assert "good" not in quality[300:405]


def test_a_slow_tag_gets_a_max_age(tmp_path):
    rows = [[at(10 * n), n * n, "" if n % 6 else n + 0.5] for n in range(60)]
    drafted = tomllib.loads(called("inspect", save(tmp_path, [["time", "a", "lab"], *rows])).stdout)
    assert drafted["max_age"] == {"lab": "2min"}
