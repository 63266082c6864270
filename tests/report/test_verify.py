import json
import re

import numpy as np
import pytest
from scipy import signal, stats

from fluesense import Sensor
from fluesense_trainer.data.write import write_csv
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.replay import read_for
from fluesense_trainer.report.page import render_report
from fluesense_trainer.tools.audit import audit
from fluesense_trainer.tools.verify.review import review
from fluesense_trainer.tools.verify.statistics import compare, mean_of, run_averages
from fluesense_trainer.tools.verify.text import describe
from tests.models import make_model
from tests.support import called
from tests.training.plants import planted, recipe, table_of, trained, wandering

ROWS = 60 * 72


def test_nine_runs_against_printed_tables():
    analyser = np.array([101.0, 98, 105, 110, 95, 99, 104, 97, 100])
    differences = np.array([2.0, 0, 2, 0, 1, 2, 0, 2, 0])  # mean 1, deviation 1
    found = compare(analyser, analyser - differences)
    assert found.difference.confidence == pytest.approx(2.306 / 3, abs=1e-4)
    assert found.relative_accuracy == pytest.approx((1 + 2.306 / 3) / 101, rel=1e-4)
    assert found.f_critical == pytest.approx(3.438, abs=1e-3)
    assert found.f_value == pytest.approx(stats.tvar(analyser - differences) / stats.tvar(analyser))
    assert found.correlation == pytest.approx(stats.pearsonr(analyser, analyser - differences).statistic)


def test_a_wandering_error_is_not_taken_for_bias():
    wandering = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2000, 168)))
    means = [mean_of(runs) for runs in wandering]
    assert np.mean([abs(mean.value) > mean.confidence for mean in means]) > 0.4
    assert np.mean([abs(mean.value) > mean.widened_confidence for mean in means]) < 0.08


def test_a_run_needs_half_of_its_rows():
    values = np.array([1, 3, np.nan, np.nan, 5, np.nan, np.nan, np.nan, 7])
    np.testing.assert_equal(run_averages(values, 4), [2, np.nan, np.nan])


@pytest.fixture
def verify(tmp_path):
    """Runs the command on y = 2a two minutes later, once `change` has had its way with the columns."""

    def run(change=lambda columns: None, *options, rows=ROWS, **fields):
        minutes, random = np.arange(rows), np.random.default_rng(0)
        a = 25 + 8 * np.sin(minutes / 200) + random.normal(size=rows)
        time = np.datetime64("2027-03-01T00:00", "ms") + minutes * 60_000
        columns = {"time": time, "a": a, "y": 2 * np.roll(a, 2) + random.normal(size=rows)}
        change(columns)
        write_csv(tmp_path / "data.csv", columns)
        recipe = {"target": "y", "inputs": ["a"], "time": "time", "period": "60s", "horizon": "120s"}
        fields = {
            "recipe": recipe | fields.pop("recipe", {}),
            "horizon_scans": 2,
            "expected_error": 0.8,
            **fields,
        }
        model = make_model(tmp_path / "m.onnx", {"a": 2.0}, period_s=60, **fields)
        return called("verify", model, tmp_path / "data.csv", *options)

    run.folder = tmp_path
    return run


def review_of(verify):
    """Of the files of the last run."""
    sensor = Sensor.load(verify.folder / "m.onnx")
    return review(sensor, read_for(sensor, [verify.folder / "data.csv"], with_target=True))


def facts_of(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_sound_model_agrees(verify):
    facts = facts_of(verify(lambda columns: None, "--json"))
    assert (facts["agrees"], facts["retraining_due"], facts["runs"], facts["run_s"]) == (
        True,
        False,
        72,
        3600,
    )
    assert facts["scores"]["rmse"] == pytest.approx(1, abs=0.05)
    text = verify().stdout
    assert facts["may_go_live"] and "may go live" in text and "agrees with its analyser" in text
    assert text.count("certif") == text.count("not a certification") == 1


@pytest.mark.parametrize("shift", [3, -3])
def test_a_shifted_analyser_fails_the_bias_test_and_calls_for_retraining(verify, shift):
    facts = facts_of(verify(lambda columns: columns.update(y=columns["y"] + shift), "--json"))
    assert [name for name, passed in facts["checks"].items() if not passed] == ["bias"]
    assert facts["difference"]["value"] == pytest.approx(shift, abs=0.05)
    assert facts["retraining_due"]


@pytest.mark.parametrize("seed", range(3))
def test_tests_that_say_nothing_under_tight_control_do_not_decide(verify, seed):
    random = np.random.default_rng(seed)

    def controlled(columns, swing=0.2):
        columns["a"] = 25 + swing * np.sin(np.arange(ROWS) / 200) / 2
        columns["y"] = 50 + random.normal(size=ROWS)

    model = {"provenance": {"target_mean": 50.0}}
    facts = facts_of(verify(controlled, "--json", **model))
    assert facts["agrees"] and "correlation" in facts["undecided"]
    assert re.search("Correlation +not judged", describe(review_of(verify)))
    restless = facts_of(verify(lambda columns: controlled(columns, swing=4), "--json", **model))
    assert not restless["checks"]["f_test"] and not restless["checks"]["baseline"]


@pytest.mark.parametrize(
    ("hindrance", "keys"),
    [
        ("learnt", {"provenance": {"span": ["2027-02-01", "2027-03-02"], "target_mean": 50.0}}),
        ("retraining_due", {"expected_error": 0.4}),
        ("not_accepted", {"accepted": False}),
        ("too_short", {"rows": 300}),
    ],
)
def test_agreeing_is_not_enough_to_go_live(verify, hindrance, keys):
    text, facts = verify(**keys).stdout, review_of(verify)
    assert facts["agrees"] and facts["hindrances"] == [hindrance] and not facts["may_go_live"]
    assert "agrees" not in text and ") may go live" not in text and text.count("Next: ") == 1


def test_the_verdict_on_retraining_fits_its_reason(verify):
    verify()
    facts = review_of(verify)
    cases = {
        "is not due: the recent error is 1.10": (1.1, False, False),
        "may be due: the recent error is 1.75": (1.75, False, False),
        "is due: the recent error is 1.75": (1.75, True, True),
        "is due: the sensor's own": (0.9, False, True),
    }
    for words, (growth, grew, due) in cases.items():
        assert words in describe(facts | {"error_growth": growth, "error_grew": grew, "retraining_due": due})
    assert not re.search("[a-z]+ [a-z]+", describe(facts, "zh"))


def test_a_grown_error_that_wanders_is_judged_over_a_longer_span(verify):
    def wander(columns):
        hours = len(columns["y"]) // 60
        columns["y"] += np.repeat(1.5 + 2 * wandering(0, 400, 0.93)[-hours:], 60)

    assert "may be due" in verify(wander, rows=60 * 48).stdout
    assert facts_of(verify(wander, "--json", rows=60 * 400))["error_grew"]


def test_an_outage_of_the_record_counts_against_availability(verify):
    def lose_rows(columns):
        columns.update({name: np.delete(values, slice(600, 1032)) for name, values in columns.items()})

    facts = facts_of(verify(lose_rows, "--json"))
    assert facts["availability"]["good"] == pytest.approx(0.9, abs=0.002)
    assert not facts["checks"]["availability"]


def test_purges_are_no_reference(verify):
    def purge(columns):
        columns["purge"] = (np.arange(ROWS) % 60 < 5).astype(float)
        columns["y"][columns["purge"] == 1] = 0

    facts = facts_of(verify(purge, "--json", recipe={"tags": {"y": {"hold_when": "purge"}}}))
    assert facts["agrees"]
    assert facts["scores"]["rmse"] == pytest.approx(1, abs=0.05)


def test_a_calibration_with_no_flag_is_no_reference(verify):
    def calibrate(columns):
        for start in range(600, ROWS, 1440):
            columns["y"][start : start + 16] = (
                np.repeat([0, 160], 8) + np.random.default_rng(0).normal(size=16) / 9
            )

    facts = facts_of(verify(calibrate, "--json"))
    assert facts["agrees"] and facts["scores"]["rmse"] == pytest.approx(1, abs=0.05)
    assert "calibration with no flag" in facts["cautions"][-1]


def test_a_model_that_leans_on_its_analyser_fails_in_staged_purges(verify):
    def mislead(columns):
        minutes = np.arange(ROWS)
        columns["purge"] = (minutes % 240 < 12).astype(float)
        columns["a"] = 25 + 8 * np.sin(minutes / 200) + 3 * np.sin(minutes / 20)
        columns["y"] = 50 + 16 * np.sin((minutes - 2) / 200) + np.random.default_rng(1).normal(size=ROWS) / 9

    def flag(columns):
        columns["purge"] = (np.arange(ROWS) % 240 < 12).astype(float)

    tags = {"y": {"hold_when": ["purge"]}, "purge": {}}
    model = {"feedback": True, "tags": tags, "recipe": {"feedback": True, "tags": {"y": tags["y"]}}}
    assert facts_of(verify(flag, "--json", **model))["checks"]["purges"]
    text = verify(mislead, **model).stdout
    assert re.search(r"Correlation +pass.*RMSE in staged purges +FAIL", text, re.DOTALL)


def test_short_data_and_training_data_are_called_so(verify):
    provenance = {"target_mean": 50.0, "span": ["2027-02-01", "2027-04-01"]}
    text = verify(rows=100, provenance=provenance).stdout
    assert "too short" in text
    assert "100% of these rows date from the model's training period" in text


@pytest.mark.parametrize(
    ("change", "rows", "cause"),
    [(lambda columns: columns.pop("y"), 100, "'y'"), (lambda columns: None, 3, "1 of 3 rows")],
)
def test_data_that_cannot_tell_are_refused(verify, change, rows, cause):
    result = verify(change, rows=rows)
    assert result.exit_code == 2
    assert "data.csv" in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("feedback", [False, True])
def test_derived_tags_go_through_the_report_verify_and_audit(feedback):
    def record(seed):
        columns = planted(2500, seed)
        y, a = columns.pop("y"), columns.pop("a")
        purge = np.arange(2500) % 500 >= 480
        return table_of(
            columns | {"ppm": np.where(purge, 0, y / 2), "purge": purge, "a1": a - 4, "a2": a + 4}
        )

    tags = {"y": {"formula": "2 * ppm", "hold_when": "purge"}, "a": {"formula": "mean(a1, a2)"}}
    result = train(recipe(inputs=["a", "b"], tags=tags, feedback=feedback, method="linear"), record(0))
    summary, sensor = summarise(result), Sensor.from_bytes(result.content)
    assert summary.importance[0].inputs == ["a"]
    assert ("Through staged purges" in render_report(result, summary)) == feedback
    facts = review(sensor, record(1))
    assert facts["agrees"] and facts["scores"]["rmse"] < 0.2
    assert feedback or not audit(sensor, record(1)).periods


def test_a_model_that_kept_no_input_can_be_verified():
    walk = planted() | {"y": 100 + np.cumsum(wandering(1, 4000, 0))}
    sensor, _ = trained(recipe(feedback=True), walk)
    assert sensor.tags == ("y",) and review(sensor, table_of({"y": walk["y"]}))["agrees"]
