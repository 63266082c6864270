"""The absorber with separate pumps: its physics, its motors' limits and its operators."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from fluesense.cli import main
from fluesense.errors import InputError
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.pumped import AbsorberPlant, absorber_design

HOUR = 120  # rows
PUMPS = [f"pump_{letter}" for letter in "abcd"]


def held(plant, hours, running="", ph=5.5):
    advice = {name: float(name[-1] in running) for name in plant.motors}
    return [plant.step(ph, **advice) for _ in range(round(hours * HOUR))]


@pytest.fixture
def plant():
    """Three pumps of four have run for long enough to be stopped."""
    plant = AbsorberPlant(1, 1)
    held(plant, 5, "abc")
    return plant


def test_the_what_if_is_what_then_happens(plant):
    now, expected = plant.settled_outlet({}), plant.settled_outlet({"pump_c": 0})
    assert expected > 2 * now > 2 * plant.settled_outlet({"ph": 5.8})
    assert held(plant, 0.05, "ab")[-1]["so2_out_true"] == pytest.approx(expected, rel=0.15)


def test_ph_follows_its_set_point_slowly(plant):
    rows = held(plant, 3, "abc", ph=5.25)
    assert rows[2]["ph_true"] > rows[0]["ph_true"] - 0.03
    assert np.mean([row["ph"] for row in rows[-HOUR:]]) == pytest.approx(5.25, abs=0.08)


def test_a_high_ph_blinds_the_limestone_so_that_more_feed_does_not_hold_it(plant):
    usual, last = plant.step(), held(plant, 30, "abc", ph=6.3)[-1]
    assert last["blinding_true"] > 0.5 and last["ph"] < 6.1
    assert last["slurry_flow"] > 1.5 * usual["slurry_flow"]


def test_a_motor_refuses_what_its_limits_forbid(plant):
    before = plant.refused
    assert held(plant, 0.1, "a")[-1]["pump_c"] == 1  # two must run
    assert plant.refused == before + 12
    assert held(plant, 0.3, "abc")[-1]["pump_b"] == 0  # it still rests
    assert held(plant, 0.2, "abc")[-1]["pump_b"] == 1
    assert held(plant, 1.5, "ac")[-1]["pump_b"] == 1  # it has not run for long enough
    for _ in range(3):
        held(plant, 2.1, "ac")
        last = held(plant, 2.1, "abc")[-1]
    assert last["pump_b"] == 0  # it has had its starts


def test_the_operators_replace_a_pump_that_trips():
    rows = AbsorberPlant(5, 1, faults=["pump-trip:pump_a"]).history(0.5)
    running = rows.select(PUMPS).sum(axis=1)
    assert rows["pump_a"][2 * HOUR - 1] and not rows["pump_a"][2 * HOUR : 8 * HOUR].any()
    assert not rows["pump_a_available"][2 * HOUR : 8 * HOUR].any()
    assert running[3 * HOUR] > running[2 * HOUR]


@pytest.mark.parametrize("fixed_order", [False, True])
def test_operators_start_a_pump_because_the_outlet_rose(fixed_order):
    design = absorber_design(1)
    rows = AbsorberPlant(replace(design, habits=replace(design.habits, fixed_order=fixed_order))).history(4)
    moves, outlet = np.diff(rows.select(PUMPS), axis=0), rows["so2_out"][:-1]
    assert outlet[moves.sum(axis=1) > 0].min() > 1.5 * outlet[moves.sum(axis=1) < 0].max()
    assert moves[:, 0].any() != fixed_order


def test_no_advice_changes_the_weather():
    own, advised = AbsorberPlant(0, 2).history(0.1), held(AbsorberPlant(0, 2), 2.4, "abcde")
    assert np.array_equal(own["so2_in"], np.float32([row["so2_in"] for row in advised]))


@pytest.mark.parametrize(
    ("make", "fault", "message"),
    [
        (AbsorberPlant, "pump-trip:pump_x", "no such pump"),
        (AbsorberPlant, "strength", "no part that it could happen to"),
        (Plant, "blinding", "no part that it could happen to"),
        (Plant, "gas-split", "no part that it could happen to"),
    ],
)
def test_a_fault_that_cannot_happen_is_refused(make, fault, message):
    with pytest.raises(InputError, match=message):
        make(faults=[fault])


def test_the_command_writes_its_history(tmp_path):
    arguments = ["--part", "absorber", "--days", "0.2", "--period", "1min", "--fault", "frozen:so2_out"]
    assert CliRunner().invoke(main, ["simulate", *arguments, "--out", str(tmp_path / "h.csv")]).exit_code == 0
    rows = pl.read_csv(tmp_path / "h.csv")
    assert len(rows) == 288 and rows["so2_out"][120:].n_unique() == 1 and "pump_e" in rows.columns
