import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.accuracy.drafts import with_dosing
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.flags import flags_of
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.pairing import paired
from fluesense_trainer.simulator.drawn import draw
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.instruments import is_truth
from fluesense_trainer.workbench.history import open_history
from fluesense_trainer.workbench.memory import Memory
from tests.data.exports import at, save
from tests.support import called

drawn = cache(draw)


@cache
def history(number):
    table = drawn(number).history(2, 1)
    names = tuple(name for name in table.names if not is_truth(name))
    return Table(names, table.select(names), table.time)


def drafted(folder, table, target, *options):
    write_csv(folder / "history.csv", [table])
    return called("inspect", folder / "history.csv", "--target", target, *options).stdout


def test_a_unit_gets_every_flag_and_role(tmp_path):
    text = drafted(tmp_path, history(0), "nox_stack")
    recipe, design = with_dosing(text), drawn(0).design
    for side in "ab":
        roles = recipe.dosing.inputs[f"nh3_{side}"].model_dump(exclude={"range", "max_step"})
        stems = {"inlet": "nox_in", "outlet": "nox_out", "demand": "demand", "slip": "slip"}
        assert roles == {role: f"{stem}_{side}" for role, stem in stems.items()}
    assert (recipe.dosing.gas_flow, recipe.dosing.gas_temp) == ("flue_flow", "gas_temp")
    analysers = [name for name in history(0).names if name.startswith("nox")]
    flags = {name: tag.hold_when for name, tag in recipe.tags.items() if tag.hold_when}
    assert flags == {name: name.replace("nox", "purge") for name in analysers}
    assert not [name for name in recipe.inputs if name.startswith(("demand", "valve", "slip"))]
    assert recipe.horizon == pytest.approx(design.scr.dead_s + design.stack.analyser.dead_s, rel=0.3)
    assert "o2" in recipe.inputs and "o2_scr" not in recipe.inputs
    assert "purge with no flag" not in text


def test_one_sides_outlet_gets_its_own_reagent_alone(tmp_path):
    dosing = with_dosing(drafted(tmp_path, history(0), "nox_out_b")).dosing
    found = dosing.input, dosing.inlet, dosing.outlet, dosing.demand, dosing.slip
    assert found == ("nh3_b", "nox_in_b", None, "demand_b", "slip_b")


def test_with_no_names_the_gas_flow_is_left_open(tmp_path):
    table = history(1)
    code = {name: f"x{place}" for place, name in enumerate(table.names)}
    text = drafted(tmp_path, replace(table, names=tuple(code.values())), code["nox_stack"])
    dosing = with_dosing(text).dosing
    found = dosing.input, dosing.inlet, dosing.outlet, dosing.demand, dosing.gas_flow
    assert found == (*(code[name] for name in ("nh3_a", "nox_in_a", "nox_out_a", "demand_a")), None)
    (remark,) = (line for line in text.splitlines() if "which tag is gas_flow" in line)
    assert code["flue_flow"] in remark


def test_nothing_is_concluded_from_an_excluded_day(tmp_path):
    table, period = history(1), ["2026-01-01 10:00:00", "2026-01-02 06:00:00"]
    spoilt = replace(table, values=table.values.copy())
    spoilt["nh3_a"][3600:10_800] = np.random.default_rng(0).uniform(0, 900, 7200)
    clean, struck = (
        with_dosing(drafted(tmp_path, each, "nox_stack", "--exclude", *period)) for each in (table, spoilt)
    )
    assert struck == clean and struck.dosing.input == "nh3_a"
    assert [list(map(str, each)) for each in struck.exclude] == [period]
    refused = called("inspect", tmp_path / "history.csv", "--exclude", *period[::-1])
    assert refused.exit_code == 2 and "exclude" in refused.stderr


@pytest.mark.parametrize("early_rows", [0, 4, 12])
def test_of_two_timers_that_run_together_each_analyser_gets_its_own(early_rows):
    rows, random = np.arange(9000), np.random.default_rng(0)
    flags = {"purge_a": rows % 700 > 670, "purge_b": (rows + early_rows) % 700 > 670}
    readings = {
        name.replace("purge", "nox"): random.normal(size=9000).cumsum()[np.maximum.accumulate(rows * ~is_set)]
        for name, is_set in flags.items()
    }
    table = Table((*flags, *readings), np.column_stack([*flags.values(), *readings.values()]))
    found = flags_of(table, dict.fromkeys(flags, True), list(readings), readings, [], 10)
    assert {name: each.flags for name, each in found.items()} == {"nox_a": ["purge_a"], "nox_b": ["purge_b"]}


def test_any_target_that_is_read_all_the_time_gets_feedback_and_its_dead_time(tmp_path):
    random = np.random.default_rng(0)
    heat = lfilter([1], [1, -0.8], random.normal(size=1500))
    level = lfilter([0, 0, 0, 0, 0.3], [1, -0.9], heat) + random.normal(0, 0.05, 1500).cumsum()
    path = save(tmp_path, [["time", "q", "t1"], *([at(60 * n), heat[n], level[n]] for n in range(1500))])
    recipe = tomllib.loads(called("inspect", path, "--target", "t1").stdout)
    assert (recipe["feedback"], recipe["horizon"]) == (True, "4min")


@pytest.mark.parametrize(
    ("costs", "tags", "pairs"),
    [
        ([[0, 5], [5, 0]], "xy", "xy"),
        ([[0, 0.1], [0.1, 0]], "xy", ""),
        ([[0, 0.1], [0.1, 0]], "ba", "ab"),
        ([[0, 5], [5, 0]], "ba", ""),
    ],
)
def test_sides_are_paired_by_names_or_readings_and_not_where_these_disagree(costs, tags, pairs):
    sides, names = ["nh3_a", "nh3_b"], [f"slip_{mark}" for mark in tags]
    found = paired(Table((*sides, *names), np.empty((0, 4))), sides, names, np.array(costs, float))
    assert found == {side: f"slip_{mark}" for side, mark in zip(sides, pairs, strict=False)}


@pytest.mark.parametrize(
    ("label", "role"),
    [
        *(
            (label, "reagent")
            for label in ("A侧喷氨流量 kg/h", "NH3 flow (Nm3/h)", "10HSJ30CF001", "urea_lph")
        ),
        *((label, "slip") for label in ("氨逃逸 ppm", "NH3 outlet ppm", "nh3_slip")),
        *(
            (label, None)
            for label in ("喷氨流量指令", "nh3_demand", "NH3 flow SP", "喷氨调节阀开度 %", "氨氮比")
        ),
    ],
)
def test_a_demand_or_slip_is_never_named_as_the_flow(label, role):
    assert (naming.is_reagent(label), naming.is_slip(label)) == (role == "reagent", role == "slip")


def test_the_workbench_drafts_without_the_recipes_excluded_periods(tmp_path):
    write_csv(path := tmp_path / "history.csv", [history(1).rows(slice(3000))])
    memory, period = Memory(1), ["2026-01-01 01:00:00", "2026-01-01 02:00:00"]
    kinds = [
        [each.kind for each in open_history(memory, [path], keys).profile("nox_stack").dirt].count("excluded")
        for keys in ({}, {"exclude": [period]}, {"exclude": "half typed"})
    ]
    assert kinds == [0, 1, 0]


def test_a_tag_that_is_computed_from_the_inlet_is_no_input(tmp_path):
    recipe = with_dosing(drafted(tmp_path, history(7), "oz_nox_out"))
    assert (recipe.dosing.input, recipe.dosing.inlet, recipe.dosing.outlet) == ("ozone", "oz_nox_in", None)
    assert "oz_removal_wanted" not in recipe.inputs and "oz_load" in recipe.inputs
