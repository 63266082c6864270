"""What training says of each instrument's drift, and whether the gateway then does so."""

import json

import numpy as np
import pytest

from fluesense import Sensor
from fluesense_trainer.diagnose.isolation import ERROR_SHARE
from fluesense_trainer.pipeline.drift_summary import drift_summaries
from fluesense_trainer.pipeline.summary import load_summary, summarise
from fluesense_trainer.replay import recipe_of
from fluesense_trainer.report.page import render_report
from tests.service.loops import HOUR, REACTOR, plant
from tests.service.test_unit import model as unit_model


def drifts_of(content, change=lambda validation: validation):
    sensor = Sensor.from_bytes(content)
    return drift_summaries(recipe_of(sensor), change(sensor.manifest.validation))


def with_witness(validation, tag, **changes):
    witnesses = [
        each.model_copy(update=changes) if each.tag == tag else each for each in validation.witnesses
    ]
    return validation.model_copy(update={"witnesses": tuple(witnesses)})


def test_a_lone_outlet_analyser_needs_a_second_and_a_unit_does_not():
    lone = drifts_of(REACTOR.trained.content)["nox_out"]
    assert (lone.verdict, lone.like_plant, lone.would_help) == ("ambiguous", True, "outlet")
    stack = drifts_of(unit_model())["nox_stack"]
    assert (stack.verdict, stack.would_help) == ("named", None)


def test_a_meter_whose_error_the_outlet_does_not_show_is_like_its_supply():
    def seen_only_by_itself(validation):
        own = tuple(float(each.tag == "nh3") for each in validation.witnesses)
        return with_witness(validation, "nh3", signature=own)

    meter = drifts_of(REACTOR.trained.content, seen_only_by_itself)["nh3"]
    assert (
        meter.text == "It cannot be told from a change in the supply of nh3." and meter.would_help == "demand"
    )


def test_an_analyser_with_no_witness_goes_unnoticed():
    drifts = drifts_of(REACTOR.trained.content, lambda each: with_witness(each, "nox_out", residual_noise=0))
    assert drifts["nox_out"].verdict == "unnoticed"


@pytest.mark.parametrize("part", ["scr", "unit"])
def test_the_gateway_names_just_the_drifts_that_training_says(part):
    content = unit_model() if part == "unit" else REACTOR.trained.content
    sensor = Sensor.from_bytes(content)
    before, healthy = np.split(plant(part=part).history(1).select(sensor.tags), [20 * HOUR])
    sensor.replay(before)
    state, gains = sensor.state(), 1 - ERROR_SHARE * np.minimum(np.arange(4 * HOUR) / (2 * HOUR), 1)
    said, named = set(), set()
    for tag, drift in drifts_of(content).items():
        if tag.startswith(("nox", "nh3")):
            sensor.restore(state)
            sensor.replay(np.where(np.array(sensor.tags) == tag, healthy * gains[:, None], healthy))
            said |= {tag} if drift.verdict == "named" else set()
            named |= {tag} & {each.tag for each in sensor.suspects}
    assert said == named and len(named) > (part == "unit")


def test_the_report_and_the_summary_say_it_in_both_languages(tmp_path):
    summary = summarise(REACTOR.trained)
    page = render_report(REACTOR.trained, summary).split('<section id="drifts">')[1].split("</section>")[0]
    assert "It cannot be told from a weaker or stronger reagent" in page and "第二台分析仪" in page
    (tmp_path / "M.json").write_text(json.dumps(summary.as_json()))
    assert summary.as_json()["drifts"]["nox_out"]["would_help"] == "outlet"
    assert load_summary(tmp_path / "M.json").drifts == summary.drifts
