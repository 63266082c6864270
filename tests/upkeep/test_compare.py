"""`deploy` beside the recorded history."""

import numpy as np
import pytest

from fluesense.local_time import local_times
from fluesense.storage.models import Journal
from tests.models import make_model, model_bytes
from tests.support import invoke
from tests.upkeep.operated import START_S, Operated, site_with

ROWS = 2000


def plant(rows=ROWS):
    """y = a + 2b, read with a noise of 1."""
    draw = np.random.default_rng(0)
    a, b = 10 + 5 * np.sin(np.arange(rows) / 40), draw.normal(5, 1, rows)
    return {"a": a, "b": b, "y": a + 2 * b + draw.normal(0, 1, rows), "purge": np.zeros(rows)}


def recorded(folder, readings=None, tags=("a", "b", "y", "purge"), **model):
    operated = Operated(site_with(folder, model_bytes({"a": 1, "b": 2}, period_s=10, **model), tags))
    operated.record(readings or plant())
    return operated


def deploy(operated, *options, status=0, **model):
    new = make_model(operated.path.with_name("new.onnx"), {"a": 1, "b": 2}, **{"period_s": 10} | model)
    return invoke("deploy", operated.path, "s", new, *options, status=status)


def last_change(operated):
    return Journal.load(operated.site.data_folder).changes[-1]


def test_a_worse_model_needs_force_and_the_journal_says_who_and_why(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "night-shift")
    operated, good = recorded(tmp_path), (tmp_path / "s.onnx").read_bytes()
    assert "clearly worse" in deploy(operated, offset=3, status=3)
    assert (tmp_path / "s.onnx").read_bytes() == good and not Journal.load(operated.site.data_folder).changes
    deploy(operated, "--force", "--reason", "分析仪已更换", offset=3)
    change = last_change(operated)
    assert (change.who, change.reason, change.forced) == ("night-shift", "分析仪已更换", True)
    assert (change.comparison.old.rmse, change.comparison.new.rmse) == pytest.approx((1, 10**0.5), rel=0.05)
    assert change.comparison.ratio[1] < 10**0.5 < change.comparison.ratio[2]
    invoke(
        "deploy",
        operated.path,
        "s",
        make_model(tmp_path / "b.onnx", {"a": 1, "b": 2}, offset=0.1, period_s=10),
    )
    assert last_change(operated).comparison.verdict == "better"
    invoke("rollback", operated.path)  # to the worse one
    assert last_change(operated).after == change.after


@pytest.mark.parametrize(
    "model", [{"offset": 0.2}, {"period_s": 20}, {"horizon_scans": 2}, {"settling_scans": 400}]
)
def test_a_model_that_is_about_as_good_passes(tmp_path, model):
    deploy(operated := recorded(tmp_path), **model)
    assert last_change(operated).comparison.verdict == "alike"


def test_a_model_that_would_seldom_be_good_is_worse(tmp_path):
    assert "good 100.0%" in deploy(recorded(tmp_path), tags={"a": {"range": (0, 10)}}, status=3)


def test_purges_and_failure_codes_hide_no_worse_model(tmp_path):
    readings = plant()
    readings["purge"][::50] = 1
    readings["y"][::50] = readings["y"][1::50] = 900
    readings["y"][25::100] = -9999
    recipe = {"tags": {"y": {"hold_when": "purge", "recovery": "10s", "range": [0, 1000]}}}
    deploy(recorded(tmp_path, readings, recipe=recipe), recipe=recipe, offset=3, status=3)


def test_rows_that_a_model_learnt_from_do_not_count(tmp_path):
    readings = plant()
    readings["y"][:1500] += 3
    span = local_times(START_S + np.array([0, 14_990.0])).astype(str).tolist()
    assert "500 recorded scans" in deploy(
        recorded(tmp_path, readings), offset=3, provenance={"span": span}, status=3
    )


@pytest.mark.parametrize(
    ("history", "model", "why"),
    [
        ({"tags": ("a", "b")}, {}, "no real reading of y; to be recorded, a tag must be in [tags]"),
        ({"readings": plant(20)}, {}, "has 20 scans"),
        ({}, {"period_s": 5}, "at a period of 5 s"),
    ],
)
def test_where_the_history_cannot_tell_it_says_why_and_deploys(tmp_path, history, model, why):
    output = deploy(operated := recorded(tmp_path, **history), offset=3, **model)
    assert "NOT compared" in output and why in output and last_change(operated).comparison is None
