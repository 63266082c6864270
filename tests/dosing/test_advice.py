"""Advice in closed loop, on simulated plants."""

from dataclasses import replace

import numpy as np
import pytest

from fluesense import Sensor
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from tests.dosing import fallbacks, kiln

MAX_STEP = 10


def test_it_beats_a_tuned_pid_with_no_offset_and_through_purges(case):
    advised = case.advised()
    assert advised.deviation < 0.65 * case.baseline.deviation
    assert advised.nox.mean() == pytest.approx(advised.setpoint, abs=0.3)
    assert advised.advised.mean() > 0.99


def test_it_follows_the_set_points_tag(case):
    assert case.advised(setpoint=45).nox.mean() == pytest.approx(45, abs=0.3)


def test_the_gain_is_the_plants(case):
    found = summarise(case.trained).as_json()["effects"]["nh3"]["gains"]
    assert found["middle"]["gain"] == pytest.approx(case.plant().true_gain(case.history), rel=0.25)
    assert found["low"]["gain"] < found["middle"]["gain"] < found["high"]["gain"]


def ignored(case, spoil=lambda row, scan: row, scans=2000):
    """The advice and the measured flow, while the plant stays under its own control."""
    plant, sensor = case.plant(), Sensor.from_bytes(case.trained.content)
    rows = [spoil(plant.step(), scan) for scan in range(scans)]
    outputs = [sensor.step(row) for row in rows]
    assert all(each.quality == "good" for each in outputs if each.advice is not None)
    return np.array([each.advice for each in outputs], float), np.array([row["nh3"] for row in rows])


def test_ignored_advice_does_not_wind_up(case):
    advice, flow = ignored(case, lambda row, scan: row | {"setpoint": 25})
    assert np.isnan(advice[0]) and np.isfinite(advice).mean() > 0.9
    assert np.nanmedian(advice - flow) > 0
    assert np.nanmean((advice / flow)[-500:]) < 1.1 * np.nanmean((advice / flow)[300:800])
    assert np.nanmax(advice) <= 1.2 * case.history["nh3"].max()
    assert np.nanmax(np.abs(np.diff(advice))) < MAX_STEP + 1e-3


@pytest.mark.parametrize("name", ["nh3", "setpoint", "nox_out"])
def test_a_lost_reading_withholds_it_in_that_scan(case, name):
    advice, _ = ignored(case, lambda row, scan: row | {name: np.nan} if scan == 300 else row, 301)
    assert np.isfinite(advice[299]) and np.isnan(advice[300])


def test_an_analyser_that_fails_high_cannot_flood_the_reactor(case):
    advise, creep = case.adviser(), iter(np.minimum(0.02 * np.arange(10_000), 60))
    run = case.advised(lambda row: advise(row | {"nox_out": max(row["nox_out"], 40) + next(creep)}))
    assert run.flow[run.advised].max() <= 1.2 * case.history["nh3"].max()
    assert run.flow.mean() < 1.25 * case.baseline.flow.mean()


@pytest.mark.parametrize(
    "fault", [fallbacks.cut_link, fallbacks.killed_over_modbus, lambda case: fallbacks.frozen(case, "nox_in")]
)
def test_a_fault_in_mid_ramp_ends_in_a_smooth_fallback(case, fault):
    fallback = fault(case)
    assert fallback.was_following
    assert fallback.noticed_s <= 90
    assert fallback.largest_step < MAX_STEP
    assert fallback.worst[0] < 1.3 * fallback.worst[1]


@pytest.fixture(scope="module")
def kiln_model():
    return train(kiln.recipe(method="linear"), kiln.Kiln(step_tests=True).run(48)).content


@pytest.mark.parametrize(("strength", "dead"), [(1, 1), (0.5, 1), (2, 1), (1, 0.5), (1, 1.5), (2, 1.5)])
def test_it_is_stable_on_another_kind_of_plant_that_has_changed(kiln_model, strength, dead):
    plant, sensor = kiln.Kiln(seed=1, mixing=2), Sensor.from_bytes(kiln_model)
    plant = replace(plant, strength=strength, dead_s=dead * plant.dead_s)
    run = plant.run(8, lambda row: sensor.step(row).advice)
    assert np.isfinite(run["advice"]).mean() > 0.9
    assert kiln.deviation(run) < kiln.deviation(plant.run(8))
