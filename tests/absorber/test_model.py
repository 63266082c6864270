"""The tower's fit and its filter, against the simulator's truth and against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from fluesense import Sensor
from fluesense._scan import FAST_DRIFT_S, SLOW_DRIFT_S, Absorber, tower_units
from fluesense.errors import InputError
from fluesense_trainer.identify.absorber.drift import Drifts, Wander
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.pumped import absorber_design
from tests.absorber.plants import FIXED_ORDER, PUMPS, Loop, history, keys, sensor, trained


def log_units(terms, flags, ph):
    return terms[0] + terms[1] * np.log(flags @ np.exp(terms[4:])) + terms[2] * ph + terms[3] * ph**2


def slopes_of(function, at):
    return np.array([(function(at + step) - function(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))])


def test_the_transfer_units_and_their_slopes():
    terms, flags = np.array([0.8, 0.65, 0.2, -0.1, -0.2, 0.0, 0.3]), np.array([1, 0, 1])
    (value,), (slopes,) = tower_units(terms, np.array([0b101]), np.array([0.3]))
    assert value == pytest.approx(log_units(terms, flags, 0.3))
    assert slopes == pytest.approx(slopes_of(lambda each: log_units(each, flags, 0.3), terms), abs=1e-7)


def test_the_banded_drifts_are_generalised_least_squares():
    rng, wander, count = np.random.default_rng(0), Wander(0.02, 0.006, 0.0, 0.01), 40
    loadings, weights, columns = (
        -rng.uniform(2, 4, count),
        rng.uniform(0.2, 1, count),
        rng.normal(size=(count, 3)),
    )
    apart_s = 300 * np.abs(np.subtract.outer(range(count), range(count)))
    drift = wander.slow**2 * np.exp(-apart_s / SLOW_DRIFT_S) + wander.fast**2 * np.exp(
        -apart_s / FAST_DRIFT_S
    )
    covariance = np.outer(loadings, loadings) * drift + np.diag(wander.noise**2 / weights)
    drifts = Drifts(wander, 300, np.zeros(count), loadings, weights)
    assert drifts.moments(columns) == pytest.approx(columns.T @ np.linalg.solve(covariance, columns))
    assert drifts.log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1])


def test_the_filter_is_an_extended_kalman_filter():
    part = sensor(FIXED_ORDER).manifest.absorber
    tower = part.tower.model_copy(update={"settling_scans": 0})
    adviser = Absorber(part.model_copy(update={"tower": tower}), part.tags, 60, True)
    drifts, kept = (
        np.array([tower.slow_drift, tower.fast_drift]),
        np.exp(-60 / np.array([SLOW_DRIFT_S, FAST_DRIFT_S])),
    )
    state, covariance = (
        np.r_[0, 0, tower.terms],
        np.pad(tower.covariance, (2, 0)) + np.diag(np.r_[drifts**2, [0] * 9]),
    )
    moves, wander = (
        np.diag(np.r_[kept, [1] * 9]),
        np.r_[drifts**2 * (1 - kept**2), [0] * 4, [0.02**2 / 10080] * 5],
    )

    def outlet(at, flags):
        return tower.offset + 2500 * np.exp(-np.exp(at[0] + at[1] + log_units(at[2:], flags, 0.125)))

    truth, rng = state + np.r_[0.01, [0] * 5, 0.15, [0] * 4], np.random.default_rng(0)
    for scan in range(60):
        flags = np.array([scan < 30, 1, 1, 1, 0])
        reading = float(np.float32(outlet(truth, flags) * rng.normal(1, 0.01)))
        adviser.rehearse(reading, 2500, 0, tower.ph_centre + 0.125, int(flags @ 2 ** np.arange(5)))
        state, covariance = moves @ state, moves @ covariance @ moves + np.diag(wander)
        covariance[0, 0] += tower.misfit**2 * (scan == 30)
        in_drift = slopes_of(lambda at, flags=flags: np.log(outlet(at, flags) + tower.cushion), state)[0]
        in_terms = slopes_of(lambda at, flags=flags: log_units(at, flags, 0.125), np.array(tower.terms))
        slopes = in_drift * np.r_[1, 1, in_terms[:2], 0, 0, in_terms[4:]]
        gain = covariance @ slopes / (slopes @ covariance @ slopes + tower.noise**2)
        state = state + gain * np.log((reading + tower.cushion) / (outlet(state, flags) + tower.cushion))
        covariance -= np.outer(gain, slopes @ covariance)
    restarted = adviser.settled({"pump_a": True}).value
    assert restarted == pytest.approx(outlet(state, np.array([1, 1, 1, 1, 0])), rel=1e-3)
    assert restarted == pytest.approx(outlet(truth, np.array([1, 1, 1, 1, 0])), rel=0.05)


def test_each_pumps_share_is_found_in_a_confounded_history():
    fit, design, summary = trained().fitted.plant.tower.fit, absorber_design(0), summarise(trained())
    sprays = np.array([pump.spray for pump in design.pumps.values()])
    assert fit.shares / fit.shares.sum() == pytest.approx(sprays / sprays.sum(), rel=0.04)
    assert fit.power == pytest.approx(design.spray_exponent, abs=0.04)
    assert summary.accepted and "moves with the pumps" in summary.dropped["pump_power"]
    assert all(summary.gains[name] == summary.effects[name].gains["middle"].gain < 0 for name in PUMPS)


def test_the_saving_that_training_expects_is_about_that_of_a_run():
    advised, operated = Loop().run(96), Loop().run(96, follows=False)
    assert summarise(trained()).absorber.saving.share == pytest.approx(1 - advised.kw / operated.kw, abs=0.06)


def test_a_pump_that_never_switched_stays_in_the_model_with_its_doubt():
    summary = summarise(trained(FIXED_ORDER))
    never, often = (summary.absorber.pumps[name] for name in ("pump_a", "pump_d"))
    assert not never.switches and np.ptp(never.factors) > 3 * np.ptp(often.factors)
    assert "pump_a" in summary.unidentified and "To show the effect of pump_a" in " ".join(
        summary.absorber.remarks
    )


def changed(name, change):
    table = history().rows(slice(7200))
    table = replace(table, values=table.values.copy())
    table[name][:] = change(table[name])
    return table


def test_a_motors_current_serves_as_its_tag_and_ph_may_be_left_out():
    table = changed("pump_c", lambda runs: runs * np.random.default_rng(0).normal(90, 1, len(runs)))
    recipe = Recipe.model_validate(keys(ph=None, ph_range=None) | {"horizon": "2min"})
    model = Sensor.from_bytes(train(recipe, table).content)
    results = model.replay(table.select(model.tags))
    assert model.reagents == tuple(PUMPS) and np.isfinite(results.advices).mean() > 0.95
    assert np.array_equal(results.flows[:, 2], table["pump_c"] > 0)


def test_without_feedback_there_is_an_estimate_and_no_advice():
    table = changed("pump_c", lambda runs: runs)
    model = Sensor.from_bytes(train(Recipe.model_validate(keys() | {"feedback": False}), table).content)
    results = model.replay(table.select(model.tags))
    assert (
        np.nanmedian(np.abs(results.value / table["so2_out"] - 1)) < 0.15 and np.isnan(results.advices).all()
    )
    assert model.what_if({"ph": 5.3}).value > model.what_if({"ph": 5.6}).value


def test_a_tag_that_says_stopped_for_running_gives_no_advice():
    wrong = train(Recipe.model_validate(keys()), changed("pump_c", lambda runs: 1 - runs))
    assert any("is not 0" in each for each in wrong.objections)
    model = Sensor.from_bytes(wrong.content)
    assert np.isnan(model.replay(history().select(model.tags)[:600]).advices).all()


def test_an_inlet_in_another_unit_is_named():
    with pytest.raises(InputError, match="same unit"):
        train(Recipe.model_validate(keys()), changed("so2_in", lambda inlet: inlet / 1000))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (keys(least_running=6), "lists only 5"),
        (keys(ph=None), "ph_range needs ph"),
        (keys(ph_range=[52, 57]), "between 3 and 9"),
        (keys(gas_flow="so2_in"), "two roles"),
        (keys(inlet="so2_out") | {"tags": {}}, "gives the target"),
        (keys() | {"method": "linear"}, "model of its own"),
    ],
)
def test_a_wrong_section_is_explained(wrong, message):
    with pytest.raises(ValidationError, match=message):
        Recipe.model_validate(wrong)
