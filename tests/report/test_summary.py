import json
from dataclasses import replace

import numpy as np
import pytest
from pydantic_core import to_json

from fluesense.errors import InputError
from fluesense.messages import said
from fluesense_trainer.control.benefit import Benefit
from fluesense_trainer.pipeline.dosing_summary import DosingSummary
from fluesense_trainer.pipeline.step_test import step_test
from fluesense_trainer.pipeline.summary import load_summary, summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.prepare.pose import pose
from fluesense_trainer.report.verdict import dosing_figures, verdict_of
from tests.support import ROOT
from tests.training.plants import planted, recipe, table_of

RELEASED = sorted((ROOT / "tests" / "released" / "v1").glob("*.json"))


def test_a_stored_summary_gives_the_same_verdict_in_both_languages(trained, tmp_path):
    summary = summarise(trained)
    (tmp_path / "M.json").write_bytes(to_json(summary.as_json(), inf_nan_mode="null"))
    loaded = load_summary(tmp_path / "M.json")
    assert loaded == summary
    assert said(verdict_of(loaded).lead, "zh") == said(verdict_of(summary).lead, "zh")
    assert [said(why, "zh") for why in loaded.left_out] == [said(why, "zh") for why in summary.left_out]


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_format_1_opens_whole(path):
    def within(stored, loaded):
        if isinstance(stored, dict):
            return all(within(value, loaded[key]) for key, value in stored.items())
        return stored == loaded

    summary = load_summary(path)
    assert within(json.loads(path.read_bytes()), json.loads(to_json(summary.as_json(), inf_nan_mode="null")))
    assert summary.target in verdict_of(summary).lead


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[", "not the summary"), ('{"format": 2}', "not the summary"), ('{"format": 3}', "newer")],
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "M.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_summary(tmp_path / "M.json")


def test_a_summary_with_no_scores_opens(trained, tmp_path):
    empty = summarise(replace(trained, trial=trained.trial.rows(slice(0)), objections=["No value."]))
    (tmp_path / "M.json").write_bytes(to_json(empty.as_json(), inf_nan_mode="null"))
    assert verdict_of(load_summary(tmp_path / "M.json")).objections == ["No value."]


@pytest.mark.parametrize(
    ("readings", "words"),
    [
        (np.full(400, 20.0), "step b by 1, hold it for 5min"),
        (np.zeros(400), "step b by 2.5,"),
        (np.arange(400) // 150 % 2, "switch b between 0 and 1"),
        (100 + np.sin(np.arange(400) / 30), "step b by 5,"),
    ],
)
def test_a_step_test_can_be_run(readings, words):
    dosing = {"input": "b", "setpoint": 40, "range": [0, 50], "max_step": 1}
    problem = pose(recipe(feedback=True, dosing=dosing), table_of(planted(400) | {"b": readings}))
    assert words in step_test(problem, "b")


def test_two_dosing_runs_are_compared_by_benefit_and_travel():
    summary = summarise(train(recipe(method="linear"), table_of(planted(400))))
    benefit = Benefit(6.0, (2.0, 3.0), 0.1, (0.0, 0.0), (0.01, 0.02), 1.15)
    figures = dosing_figures(
        replace(summary, dosing=DosingSummary("nh3", True, "It advises.", benefits={"nh3": benefit}))
    )
    assert figures["Advice"] == "It advises." and figures["Travel, × the history's"] == "nh3 1.15"
    assert figures["RMS from set point"].startswith("2.00 – 3.00, against 6.00")
    assert not dosing_figures(summary)
    assert "must not be used" in verdict_of(replace(summary, accepted=False)).lead
