import json
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from fluesense import Sensor
from fluesense.errors import InputError
from fluesense_trainer.data.table import Table
from fluesense_trainer.formula import parse_formula
from fluesense_trainer.prepare.derived import with_derived
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.plant import Plant
from tests.support import called

NAN = np.nan
RAW = Table(("a", "b", "负荷 A"), np.float32([[2, 8, 5], [NAN, 8, 6], [NAN, NAN, 6], [2, 0, 6e30]]))
RECIPE = """
target = "corrected"
inputs = ["load", "oxygen", "sofa", "top_mill"]
time = "time"
period = "10s"
max_delay = "5min"
exclude = [["2026-01-01 02:00", "2026-01-01 03:00"]]
tags.oxygen.formula = "median(o2, o2_b, o2_c)"

tags.nox_in = { hold_when = "purge_in", recovery = "60s" }
tags.corrected = { formula = "nox_in * 15 / (21 - 4)", hold_when = ["calibrating"] }
"""


def derived(**formulas):
    tags = {name: {"formula": formula} for name, formula in formulas.items()}
    recipe = Recipe.model_validate({"target": "y", "inputs": [[*formulas][-1]], "tags": tags})
    return with_derived(recipe, RAW).values[:, -1]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a + b * 2 - -1", [19, NAN, NAN, 3]),
        ("（a ＋ 1e1）÷ b / 2", [0.75, NAN, NAN, NAN]),
        ("abs(a - b) + max(a, b) - min(a, b)", [12, NAN, NAN, 4]),
        ("median(a, b, '负荷 A')", [5, 7, NAN, 1]),
        ("mean(a, b)", [5, 8, NAN, 1]),
    ],
)
def test_values(formula, expected):
    np.testing.assert_allclose(derived(x=formula), expected)


@pytest.mark.parametrize(
    "text", ["", "a +", "a b", "a ** 2", "sqrt(a)", "__import__('os')", "(" * 99 + "a", "1e999"]
)
def test_what_is_no_formula_is_refused(text):
    with pytest.raises(ValueError, match="formula"):
        parse_formula(text)


def test_any_text_parses_or_is_refused():
    draw, pieces = (
        random.Random(0),
        [*"ab+-*/(),'\" .", "1", "2e3", "0", "1e308", "（", "²", "٣", "median(", "max(", "abs(", "氧", "\0"],
    )
    for _ in range(60 * settings().max_examples):
        with suppress(ValueError):
            assert derived(x="".join(draw.choices(pieces, k=draw.randint(1, 9)))).shape == (4,)


def test_a_chain_of_formulas_is_computed_or_refused():
    def chain(length):
        return {"x0": "a + 1"} | {f"x{n}": f"x{n - 1} + 1" for n in range(1, length)}

    assert derived(**chain(5))[0] == 7
    with pytest.raises(InputError, match="too deep"):
        derived(**chain(300))


@pytest.mark.parametrize(
    ("formula", "flags", "recovery_s"),
    [
        ("mean(a, b, c, d)", ("fa", "fb"), 90),
        ("a + median(b, c, d)", ("fa",), 30),
        ("median(a, b, c, d)", ("fa",), 30),  # which holds half of them
        ("median(a, b) + 0 * (c + d)", ("fa", "fb"), 90),
        ("median(a + c, b, d)", (), 0),
    ],
)
def test_a_derived_tag_is_held_with_its_members_unless_a_median_outvotes_them(formula, flags, recovery_s):
    purged = {"hold_when": "fa", "recovery": "30s"}
    tags = {"twice": {"formula": "2 * x"}, "x": {"formula": formula}, "a": purged, "c": purged}
    tags["b"] = {"hold_when": "fb", "recovery": "90s"}
    recipe = Recipe.model_validate({"target": "y", "inputs": ["twice"], "period": "10s", "tags": tags})
    stored = Recipe.model_validate(recipe.model_dump(mode="json", exclude_unset=True))
    assert stored == recipe
    assert (recipe.tag("twice").flags, recipe.tag("twice").recovery) == (flags, recovery_s)


@pytest.mark.parametrize(
    "typed", ["2026-03-02 08:00", "2026/3/2 8:00", "2026年3月2日 8：00", "2026-3-2T08:00+08:00"]
)
def test_an_excluded_time_is_read_as_the_commands_read_one(typed):
    recipe = Recipe(target="y", inputs=["x"], time="t", period="10s", exclude=[[typed, "2026-03-03"]])
    assert str(recipe.exclude[0][0]) == "2026-03-02 08:00:00" + "+08:00" * ("+" in typed)


def test_a_model_with_derived_tags_runs_on_raw_ones(tmp_path):
    history = Plant(1, 1, parts=["scr"], faults=["flagged-calibration:nox_in,at=5h"]).history(1)
    twins = history["o2"][:, None] + np.random.default_rng(0).normal(0, 0.02, (len(history), 2))
    table = Table(
        (*history.names, "o2_b", "o2_c"), np.float32(np.hstack([history.values, twins])), history.time
    )
    data, recipe, model, out = (tmp_path / name for name in ("a.csv", "r.toml", "m.onnx", "out.csv"))
    write_csv(data, [table])
    recipe.write_text(RECIPE, "utf-8")
    for command in (
        ["train", recipe, "--data", data, "--out", model],
        ["predict", model, data, "--out", out],
    ):
        result = called(*command)
        assert result.exit_code == 0, result.output
    dirt = json.loads(model.with_suffix(".json").read_text("utf-8"))["dirt"]
    assert [(period["kind"], period["start"]) for period in dirt] == [("excluded", 720)]

    sensor = Sensor.load(model)
    assert {"o2", "o2_b", "o2_c"} <= {*sensor.tags} <= {*table.names}
    rows = [dict(zip(table.names, row, strict=True)) for row in table.values[:300].tolist()]
    last = [sensor.step(row | {"o2_b": NAN} if place > 280 else row) for place, row in enumerate(rows)][-1]
    assert last.value == pytest.approx(pl.read_csv(out)["value"][299], abs=2)
    assert last.value == pytest.approx(table["nox_in_unpurged"][299] * 15 / 17, rel=0.1)
