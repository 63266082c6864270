"""Drawn plants have what real ones have, and the numbered ones stay as they were released."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from fluesense.cli import main
from fluesense_trainer._kernels import swinging_door
from fluesense_trainer.simulator import Plant, drawn
from fluesense_trainer.simulator.historian import compressed
from fluesense_trainer.simulator.tuning import with_lines

draw = cache(drawn.draw)
ONE_SIDE, OZONE, SINTER = 1, 2, 7
DURING = slice(900, 1440)  # from 2.5 h to 4 h


def changed(number, change):
    return replace(draw(number), design=with_lines(draw(number).design, change))


def swings(plant, target):
    running = plant.plant(3)
    return np.std(running.history(2)[f"{target}_true"][720:])


@pytest.mark.parametrize(
    ("part", "tag", "mean"),
    [("scr", "nh3", 92.3721), ("unit", "nh3_b", 89.1261), ("ozone", "ozone", 53.7659)],
)
def test_a_numbered_plant_gives_what_it_gave_when_released(part, tag, mean):
    assert Plant(3, 2, parts=[part]).history(0.5)[tag].mean(dtype=float) == pytest.approx(mean, abs=1e-3)


def test_twenty_four_numbers_pair_every_layout_with_every_reagent(monkeypatch):
    monkeypatch.setattr(drawn, "commissioned", lambda design, *sizes: design)
    plants = [drawn.draw(number) for number in range(24)]
    assert len({(each.layout, each.reagent) for each in plants}) == 3 * 3 + 2
    assert {each.aged for each in plants} == {False, True}


@pytest.mark.parametrize(("number", "target"), [(ONE_SIDE, "nox_stack"), (OZONE, "oz_nox_out")])
def test_its_own_control_is_tuned_also_for_other_weather(number, target):
    def retuned(factor):
        def change(line):
            own = line.tuning
            return replace(
                line, tuning=replace(own, gain=own.gain * factor, inlet_lead_s=own.inlet_lead_s * factor)
            )

        return swings(changed(number, change), target)

    assert swings(draw(number), target) < min(retuned(1 / 3), retuned(3))


@pytest.mark.parametrize("number", [ONE_SIDE, SINTER])
def test_stepping_gives_the_rows_of_a_history(number):
    plant = draw(number).plant()
    rows = [list(plant.step().values()) for _ in range(360)]
    assert np.allclose(rows, draw(number).plant().history(1 / 24).values, rtol=1e-5)


@pytest.mark.parametrize("lag", ["valve_lag_s", "after_meter_s"])
def test_the_meter_sees_a_lag_ahead_of_it_and_not_one_after_it(lag):
    def line_with(line):
        supply = replace(line.supply, after_meter_s=240 * (lag == "after_meter_s"), flow_gain=0, stiction=0)
        return replace(line, supply=supply, valve_lag_s=240 if lag == "valve_lag_s" else 5, authority=1)

    plant = changed(ONE_SIDE, line_with).plant()
    before = [plant.step(nh3_a=80) for _ in range(360)][-1]
    after = [plant.step(nh3_a=100) for _ in range(6)][-1]
    assert after["demand_a"] == 100
    assert (after["nh3_a"] - before["nh3_a"] > 15) == (lag == "after_meter_s")


def test_uneven_mixing_costs_slip():
    even, uneven = (
        changed(
            ONE_SIDE,
            lambda line, share=share: replace(
                line, mixing=line.mixing and replace(line.mixing, unevenness=share)
            ),
        )
        for share in (0, 0.1)
    )
    assert (
        uneven.plant().history(0.5)["slip_true"].mean() > 1.5 * even.plant().history(0.5)["slip_true"].mean()
    )


def test_the_slip_analyser_follows_the_slip_and_drops_out():
    rows = changed(
        ONE_SIDE, lambda line: replace(line, slip=line.slip and replace(line.slip, dropped_share=0.2))
    )
    rows = rows.plant(faults=["catalyst,at=0,over=0,size=0.6"]).history(2)
    read, true = rows["slip_a"], rows["slip_a_true"]
    dropped = (read < 0.1) & (true > 1.5)
    assert 0.05 < dropped.mean() < 0.4
    assert np.corrcoef(read[read > 0.1], true[read > 0.1])[0, 1] > 0.9


def test_a_cap_holds_the_flow_whatever_is_demanded():
    rows = draw(OZONE).plant(faults=["cap,size=0.2"]).history(0.25).rows(DURING)
    assert rows["oz_reagent_true"] == pytest.approx(0.2 * draw(OZONE).design.ozone.max_flow, abs=0.01)
    assert rows["oz_demand"].min() > 2 * rows["ozone"].max()


def test_a_generator_gives_no_less_than_its_least_output():
    plant = changed(OZONE, lambda line: replace(line, authority=1)).plant()
    row = [plant.step(ozone=0) for _ in range(360)][-1]
    assert row["oz_reagent_true"] == pytest.approx(draw(OZONE).design.ozone.supply.least_flow)


def test_hot_gas_takes_more_ozone():
    usual, hot = (
        draw(OZONE).plant(faults=faults).history(0.5)["ozone"][-720:] for faults in ([], ["warm,size=35"])
    )
    assert hot.mean() > 1.1 * usual.mean()


def test_a_flow_controller_hides_its_meters_zero():
    rows = draw(ONE_SIDE).plant(faults=["offset:nh3_a,size=12"]).history(0.25).rows(DURING)
    assert np.mean(rows["nh3_a"] - rows["demand_a"]) == pytest.approx(0, abs=1)
    assert np.mean(rows["reagent_true"] - rows["demand_a"]) == pytest.approx(-12, abs=1)


def test_a_strand_stops_about_twice_a_day_for_minutes():
    speed = draw(SINTER).plant().history(10)["oz_load"]
    stopped = speed < 0.5 * np.median(speed)
    assert 10 <= np.sum(np.diff(stopped.astype(int)) > 0) <= 30
    assert stopped.mean() < 0.04


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=60), st.floats(0.01, 30))
def test_the_stored_values_give_back_the_rest_within_the_deviation(values, deviation):
    values, rows = np.array(values), np.arange(len(values))
    stored = swinging_door(values, deviation, 20)
    assert np.abs(np.interp(rows, rows[stored], values[stored]) - values).max() <= deviation + 1e-9
    assert np.diff(rows[stored]).max(initial=0) <= 20


def test_the_historian_drops_noise_and_keeps_flags_gaps_and_truths():
    raw = Plant(1, 1, parts=["scr"], faults=["missing:o2,for=10min"]).history(0.25)
    stored = compressed(raw, 0.01)
    assert np.std(np.diff(stored["air"], 2)) < 0.4 * np.std(np.diff(raw["air"], 2))
    assert np.array_equal(np.isnan(stored.values), np.isnan(raw.values))
    for name in ("purge_out", "top_mill", "nox_out_true"):
        assert np.array_equal(stored[name], raw[name])


def test_the_command_draws_a_plant_and_says_what_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(drawn, "draw", draw)
    arguments = ["simulate", "--draw", "--plant", "1", "--days", "0.1", "--out", str(tmp_path / "h.csv")]
    result = CliRunner().invoke(main, arguments)
    assert "one reactor and a stack; urea by pyrolysis" in result.output
    rows = pl.read_csv(tmp_path / "h.csv")
    assert {"demand_a", "slip_a", "nox_stack"} <= set(rows.columns) and "nh3_b" not in rows.columns
    assert np.median(np.abs(np.diff(rows["air"], 2))) < 0.01
    assert "leave out --part" in CliRunner().invoke(main, [*arguments, "--part", "scr"]).output
