from dataclasses import replace

import numpy as np
import pytest

from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.prepare.compression import compression_of
from fluesense_trainer.prepare.dirt import find_dirt, without_dirt
from fluesense_trainer.report.verdict import verdict_of
from fluesense_trainer.simulator.historian import compressed
from tests.dirt.dirt_kinds import copied, history
from tests.dirt.test_dirt import FEW, held, recipe


def exported(deviation, decimals=3):
    table = compressed(history(1), deviation)
    return replace(table, values=table.values.round(decimals))


@pytest.mark.parametrize("deviation", [0.003, 0.01, 0.03])
@pytest.mark.parametrize("name", ["air", "nox_in", "nh3"])
def test_the_deviation_is_found_from_the_lines(name, deviation):
    readings = history(1)[name]
    assert compression_of(readings) is None
    assert 0.5 < compression_of(exported(deviation)[name]).deviation / (deviation * readings.mean()) < 2


def test_a_dead_band_is_found_from_the_steps():
    readings = history(1)["nox_in"].copy()
    for row in range(1, len(readings)):
        readings[row] = readings[row - (abs(readings[row] - readings[row - 1]) < 4)]
    assert compression_of(readings).deviation == pytest.approx(4, rel=0.05)


def test_rounding_and_one_bridged_gap_are_no_compression():
    readings = history(1)["load"].copy()
    assert compression_of(readings.round()) is None
    readings[5000:12_000] = np.linspace(readings[5000], readings[12_000], 7000)
    assert compression_of(readings) is None


@pytest.mark.parametrize("decimals", [1, 3])
@pytest.mark.parametrize("deviation", [0.002, 0.006, 0.02])
def test_straight_stretches_are_no_purges(deviation, decimals):
    assert not without_dirt(recipe(), exported(deviation, decimals))[1]


def test_purges_with_no_flag_are_told_by_their_timer():
    table = exported(0.006)
    cleaned, found = without_dirt(recipe(tags={}), table)
    assert {(period.kind, period.tag) for period in found} == {("purge", "nox_in"), ("purge", "nox_out")}
    purging = held(table, "purge_in", 10.0)
    assert np.isnan(cleaned["nox_in"][purging]).mean() > 0.8
    assert np.isnan(cleaned["nox_in"][~purging]).mean() < 0.01


def test_a_compressed_tag_may_still_freeze():
    table = exported(0.006)
    table["coal"][5000:9000] = table["coal"][5000]
    (found,) = without_dirt(recipe(), table)[1]
    assert (found.kind, found.tag, found.stop) == ("frozen", "coal", 9000)


@pytest.mark.parametrize("name", ["v", "NOx control valve"])
def test_a_valve_that_rests_and_strokes_is_no_analyser(name):
    table, random = history(1), np.random.default_rng(0)
    position = 40 + table["nh3"] / 10
    for start in random.integers(0, len(table) - 40, 12):
        position[start : start + 30] = position[start]
    position[9000:9030], position[9030:9060] = 0, 100
    found = find_dirt(Table(("load", name), np.column_stack([table["load"], position])), 10.0)
    assert not {period.kind for period in found} & {"purge", "calibration"}


def test_an_outlet_near_zero_and_hours_without_reagent_are_no_shutdown():
    clean, cut = copied(history(1)), copied(history(1))
    clean["nox_out"][9000:20_000] /= 50
    cut["nh3"][9000:10_000], cut["nox_out"][9000:10_000] = 0, cut["nox_in"][9000:10_000]
    for table in clean, cut:
        assert "shutdown" not in {period.kind for period in without_dirt(recipe(inputs=FEW), table)[1]}


def test_a_strands_short_stop_is_part_of_the_job():
    table = copied(history(1))
    for name in ("load", "nox_out"):
        table[name][9000:9090] *= 0.01
    assert not without_dirt(recipe(), table)[1]


@pytest.mark.parametrize(("name", "deviation"), [("nox_in", 0.05), ("nox_out", 0.04), (None, 0)])
def test_the_report_names_the_tag_that_compression_has_cost(name, deviation):
    table = copied(history(1).rows(slice(9000)))
    if name:
        table[name][:] = compressed(table, deviation)[name]
    keys = {"feedback": True, "horizon": "60s", "max_delay": "300s", "method": "linear"}
    summary = summarise(train(recipe(inputs=FEW, **keys), table))
    told = [caution for caution in verdict_of(summary).cautions if "compression" in caution]
    assert list(summary.compression.tags) == [name] * bool(name)
    assert bool(told) == bool(name) and all(f"{name} (" in caution for caution in told)
