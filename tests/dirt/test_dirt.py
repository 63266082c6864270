import numpy as np
import pytest

from fluesense.messages import said
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt import dirt_notes, find_dirt, without_dirt
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import Plant
from tests.dirt.dirt_kinds import calibrate, copied, history, shut_down

PLANTS = [(1, 10.0), (2, 30.0), (3, 60.0), (6, 10.0)]
MANY = ["load", "coal", "air", "o2", "sofa", "top_mill", "gas_temp", "ambient", "furnace_pa", "nox_in", "nh3"]
FEW = ["load", "nox_in", "nh3"]


def recipe(period_s=10.0, inputs=MANY, **keys):
    tags = {f"nox_{side}": {"hold_when": f"purge_{side}", "recovery": "60s"} for side in ("in", "out")}
    keys = {"target": "nox_out", "inputs": inputs, "period": f"{period_s}s", "tags": tags} | keys
    return Recipe.model_validate(keys)


def held(table, flag, period_s):
    return np.convolve(table[flag], np.ones(int(60 / period_s) + 1))[: len(table)] > 0


@pytest.mark.parametrize(("seed", "period_s"), PLANTS)
def test_a_healthy_history_has_none(seed, period_s):
    table = history(seed, period_s)
    assert without_dirt(recipe(period_s), table) == (table, [])


@pytest.mark.parametrize("seed", range(4))
def test_rare_and_still_high_readings_do_not_make_a_shutdown_of_the_rest(seed):
    random, rows = np.random.default_rng(seed), np.arange(9000)
    bypassed = (rows < 1400) & (rows % 700 > 400)
    running = random.normal(size=(len(rows), 6)) * [1, 1, 1, 1, 0, 0]
    resting = random.normal(size=running.shape) * [0.01, 0.01, 0.01, 0.01, 0, 0] + [-3, -3, -3, -3, 8, 8]
    table = Table(tuple("abcdef"), np.where(bypassed[:, None], resting, running).astype(np.float32))
    left_out = [each.stop - each.start for each in find_dirt(table, 60, "a") if each.kind == "shutdown"]
    assert sum(left_out) < len(rows) / 4


def test_a_feed_that_stops_every_hour_is_no_shutdown():
    random, is_fed = np.random.default_rng(0), np.arange(3000) % 60 < 35
    values = is_fed[:, None] * [2, 7, 0] + [0, 4, 10] + random.normal(0, 0.05, (3000, 3))
    found = find_dirt(Table(("feed", "ph", "flow"), values.astype(np.float32)), 60, "ph")
    assert not [each for each in found if each.kind == "shutdown"]


def test_low_load_stopped_mills_and_coarse_tags_are_no_dirt():
    table, random = copied(history(1)), np.random.default_rng(0)
    low = 1 - 0.45 * np.clip(3 - np.abs(np.arange(len(table)) - 9000) / 500, 0, 1)
    for name in ("load", "coal", "air", "nh3"):
        table[name][:] *= low
    running = np.where(np.arange(len(table)) % 1080 < 120, 0, table["top_mill"])
    mill = [running * (size + random.normal(0, 0.3, len(table))) for size in (40, 60, 80)]
    coarse = [table["sofa"].round(), table["gas_temp"].round(), table["ambient"].round(1)]
    names = ("feeder_e", "mill_e_amps", "mill_e_air", "damper", "duct", "yard")
    wide = Table((*table.names, *names), np.column_stack([table.values, *mill, *coarse]).astype(np.float32))
    assert not without_dirt(recipe(inputs=[*FEW, *names]), wide)[1]
    assert {period.kind for period in find_dirt(wide, 10.0)} == {"purge"}


@pytest.mark.parametrize("hours", [1, 12, 40])
@pytest.mark.parametrize("inputs", [MANY, FEW])
@pytest.mark.parametrize(("seed", "period_s"), PLANTS)
def test_a_shutdown_is_one_period_with_its_run_down_and_restart(seed, period_s, inputs, hours):
    table = copied(history(seed, period_s))
    rows, _ = shut_down(table, period_s, np.random.default_rng(seed), hours)
    cleaned, (found,) = without_dirt(recipe(period_s, inputs), table)
    assert (found.kind, found.tag) == ("shutdown", None)
    assert -4 * 3600 < (found.start - rows.start) * period_s < 300
    assert -300 < (found.stop - rows.stop) * period_s < 7200
    assert np.isnan(cleaned.values[found.rows]).all() and np.isfinite(table.values).all()
    assert [period.kind for period in find_dirt(table, period_s) if not period.tag] == ["shutdown"]


@pytest.mark.parametrize(
    ("name", "gases"),
    [
        ("nox_out", [160, 0]),
        ("nox_out", [0]),
        ("nox_in", [0, 380]),
        ("nox_in", [800, 400, 0]),
        ("o2", [20.9]),
    ],
)
@pytest.mark.parametrize(("seed", "period_s"), PLANTS)
def test_calibrations_are_left_out_with_their_recovery(seed, period_s, name, gases):
    table = copied(history(seed, period_s))
    error = calibrate(table, period_s, np.random.default_rng(seed), name, gases)
    cleaned, found = without_dirt(recipe(period_s), table)
    wrong = np.abs(error) > 0.05 * np.median(table[name])
    if name != "o2":
        wrong &= ~held(table, name.replace("nox", "purge"), period_s)
    assert {(period.kind, period.tag) for period in found} == {("calibration", name)}
    assert np.isfinite(cleaned[name][wrong]).mean() < 0.02
    assert np.isnan(cleaned[name]).mean() < 0.03


def test_purges_with_no_flag_are_left_out_with_their_recovery():
    table = history(1)
    cleaned, found = without_dirt(recipe(tags={}), table)
    assert {(period.kind, period.tag) for period in found} == {("purge", "nox_in"), ("purge", "nox_out")}
    purging = held(table, "purge_in", 10.0)
    assert np.mean(np.isnan(cleaned["nox_in"]) != purging) < 0.01
    assert np.isnan(cleaned["nox_in"][purging]).mean() > 0.99


@pytest.mark.parametrize("straight", [False, True])
def test_a_frozen_or_interpolated_historian(straight):
    table = copied(history(1))
    table.values[5000:7160] = np.linspace(table.values[5000], table.values[7160 if straight else 5000], 2160)
    (found,) = without_dirt(recipe(), table)[1]
    assert (found.kind, found.tag) == ("frozen", None)
    assert abs(found.start - 5000) <= 2 and abs(found.stop - 7160) <= 2


def test_a_link_that_writes_zeros():
    table = copied(history(1))
    table.values[5000:5003] = 0
    assert [(period.tag, period.rows) for period in without_dirt(recipe(), table)[1]] == [
        (None, slice(5000, 5003))
    ]


def test_span_gas_alone_is_told_by_its_return_each_day():
    table = copied(history(1))
    calibrate(table, 10.0, np.random.default_rng(0), "nox_out", [75])
    assert [period.kind for period in without_dirt(recipe(), table)[1]] == ["calibration"] * 4


def test_a_target_that_steps_between_levels_is_no_calibration():
    random = np.random.default_rng(0)
    steps = np.repeat(random.choice([20, 40, 60], 300), 90)
    values = np.column_stack([steps, np.roll(steps, 5)]) + random.normal(0, 0.2, (len(steps), 2))
    assert not find_dirt(Table(("valve", "nox"), values.astype(np.float32)), 10.0, "nox")


def test_one_frozen_tag_costs_the_others_nothing():
    table = copied(history(1))
    table["coal"][5000:20_000] = table["coal"][5000]
    cleaned, found = without_dirt(recipe(), table)
    assert np.isnan(cleaned.values).sum() == 14_999
    (note,) = dirt_notes(found)
    assert note == "Left out of coal: frozen readings, 2026-01-01 13:53:30 to 2026-01-03 07:33:10."
    assert "读数冻结" in said(note, "zh")


@pytest.mark.parametrize("name", ["nox_out", "nox_in", "load"])
def test_an_instrument_that_sticks_with_its_noise(name):
    table = Plant(2, 2, parts=["scr"], faults=[f"stuck:{name},at=1d,for=3h", "mill-trip"]).history(3)
    (found,) = (period for period in without_dirt(recipe(), table)[1] if period.kind != "upset")
    assert (found.kind, found.tag) == ("frozen", name)
    assert 8640 - 150 < found.start <= 8640 and 8640 + 1080 <= found.stop < 8640 + 1230


def test_the_swing_that_test_gas_causes_in_closed_loop_is_left_out():
    table = Plant(1, 1, parts=["scr"], faults=["calibration:nox_in,at=10h"]).history(3)
    cleaned, found = without_dirt(recipe(), table)
    assert [period.kind for period in found].count("upset") == 3
    assert np.nanmax(cleaned["nox_out"]) < 120 < 200 < table["nox_out"].max()
    assert np.isnan(cleaned["nox_out"]).mean() < 0.08


def test_the_recipe_excludes_periods():
    cleaned, (found,) = without_dirt(
        recipe(time="time", exclude=[["2026-01-02", "2026-01-02 08:00"]]), history(1)
    )
    assert (found.kind, found.start_time, found.end_time) == (
        "excluded",
        "2026-01-02 00:00:00",
        "2026-01-02 08:00:00",
    )
    assert np.isnan(cleaned["load"]).sum() == 8 * 360 + 1


@pytest.mark.parametrize("rows", [0, 1, 5, 50])
@pytest.mark.parametrize("value", [np.nan, 0, 7])
def test_empty_and_constant_tables_have_none(rows, value):
    assert not find_dirt(Table(("a", "b"), np.full((rows, 2), value, np.float32)), 10.0, "a")
