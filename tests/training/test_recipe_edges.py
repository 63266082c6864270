"""Keys of a recipe at their edges, and the limits of the machine."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fluesense.errors import InputError
from fluesense_trainer.data.read import read_table
from fluesense_trainer.prepare.dirt import excluded
from tests.support import COMMAND
from tests.training.plants import planted, recipe, table_of, trained


def excluded_rows(folder, zone, period, **keys):
    """Of the hours of 1 March."""
    lines = [f"2026-03-01 {hour:02}:00:00{zone},{hour},{hour % 5}" for hour in range(24)]
    (path := folder / "export.csv").write_text("\n".join(["time,y,a", *lines]))
    asked = recipe(time="time", period="1h", inputs=["a"], max_delay="1h", exclude=[period], **keys)
    table = read_table([path], asked, asked.columns_of(["y", "a"])).rows(slice(2, None))
    return [(each.start + 2, each.stop + 2) for each in excluded(table, asked.exclude)]


@pytest.mark.parametrize(("zone", "keys"), [("+08:00", {}), ("", {"time_zone": "Asia/Shanghai"})])
def test_exclude_honours_an_offset_from_utc(tmp_path, zone, keys):
    for period in (
        ["2026-03-01 02:00Z", "2026-03-01 12:00+08:00"],
        ["2026-03-01 02:00Z", "2026-03-01 12:00"],
    ):
        assert excluded_rows(tmp_path, zone, period, **keys) == [(10, 13)]


def test_an_offset_that_cannot_be_honoured_is_refused(tmp_path):
    with pytest.raises(InputError, match="time_zone"):
        excluded_rows(tmp_path, "", ["2026-03-01 02:00Z", "2026-03-01 04:00Z"])


def test_the_summary_lists_every_tag_to_map_and_notes_a_period_outside_the_data():
    columns = planted()
    columns |= {"a1": columns["a"] / 2, "a2": columns.pop("a") / 2, "purge": 0 * columns["b"]}
    columns["purge"][1000:1010] = 1
    table = replace(table_of(columns), time=np.datetime64("2026-03-01", "ms") + 10_000 * np.arange(4000))
    tags = {"a": {"formula": "a1 + a2"}, "y": {"hold_when": "purge"}}
    outside = [["2062-03-01 08:00", "2062-03-01 09:00"]]
    keys = {"inputs": ["a", "b"], "feedback": True, "method": "linear", "time": "time"}
    sensor, summary = trained(recipe(**keys, tags=tags, exclude=outside), table)
    assert sorted(summary["inputs"]) == sorted(sensor.tags) == ["a1", "a2", "b", "purge", "y"]
    assert any("2062-03-01 08:00:00 to 2062-03-01 09:00:00 holds no row" in note for note in summary["notes"])


def test_a_limit_may_be_on_the_mean_of_a_day():
    dosing = {"input": "a", "setpoint": 1, "range": [0, 9], "max_step": 1, "limit": 2, "limit_over": "24h"}
    assert recipe(feedback=True, dosing=dosing).dosing.limit_over == 86400


@pytest.mark.parametrize("horizon", ["3h", "10h"])
def test_a_horizon_that_the_data_cannot_judge_is_refused(horizon):
    with pytest.raises(InputError, match=f'horizon = "{horizon}" is too long'):
        trained(recipe(feedback=True, horizon=horizon), planted())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer cannot start under such a limit")
@pytest.mark.parametrize("kilobytes", [500_000, 4_000_000])
def test_a_library_that_aborts_under_a_limit_of_addresses_leaves_a_message(tmp_path, kilobytes):
    (tmp_path / "polars.py").write_text("import os; os.abort()")
    command = [
        "sh",
        "-c",
        f'ulimit -c 0; ulimit -v {kilobytes}; "$@"',
        "sh",
        *COMMAND,
        "inspect",
        "export.csv",
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "`ulimit -v` allows" in done.stderr
