"""An absorber in `inspect`, `audit` and `demo`."""

import json
import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.pumped import absorber_design
from fluesense_trainer.tools.audit import audit
from tests.absorber.plants import FIXED_ORDER, HOUR, PUMPS, history, plant, sensor, trained
from tests.browser import chromium, visit
from tests.support import invoke

FALSIFIED = [  # the first hour, how many, and how
    (30, 6, lambda outlet: 0.5 * outlet),
    (70, 24, lambda outlet: 0.7 * outlet),
    (128, 12, lambda outlet: np.minimum(outlet, 15)),
    (170, 6, lambda outlet: 12),
    (210, 3, lambda outlet: 0.2 * outlet),
]


@pytest.fixture(scope="module")
def clean():
    return plant(seed=3).history(10)


@pytest.fixture(scope="module")
def falsified(clean):
    table = replace(clean, values=clean.values.copy())
    for first, hours, change in FALSIFIED:
        rows = slice(first * HOUR, (first + hours) * HOUR)
        table["so2_out"][rows] = change(table["so2_out"][rows])
    return table


def test_the_audit_finds_each_falsified_stretch_and_nothing_else(clean, falsified):
    assert not audit(sensor(), clean).periods
    listed = np.zeros(len(clean), bool)
    for period in audit(sensor(), falsified).periods:
        listed[period.first : period.last + 1] = True
    for first, hours, _ in FALSIFIED:
        rows = slice(first * HOUR, (first + hours) * HOUR)
        assert listed[rows][clean["so2_out"][rows] != falsified["so2_out"][rows]].mean() > 0.7
        listed[rows.start - HOUR : rows.stop + HOUR] = False
    assert not listed.any()


def test_the_audits_page_stands_alone(tmp_path, falsified):
    (model := tmp_path / "m.onnx").write_bytes(trained().content)
    write_csv(data := tmp_path / "a&b.csv", [falsified])
    periods = json.loads(invoke("audit", model, data, "--json", "--out", out := tmp_path / "audit.html"))[
        "periods"
    ]
    assert "would overwrite" in invoke("audit", model, data, "--out", data, status=2)
    with chromium() as browser, visit(browser, out.as_uri()) as page:
        page.locator(".js-plotly-plot").nth(len(periods)).wait_for()
        assert page.locator("#periods tr").count() == 1 + len(periods)
        assert re.search(r"a&b.csv\s+SHA-256 [0-9a-f]{64}", page.inner_text("#method"))


def test_inspect_drafts_the_section_with_the_pumps_that_never_switched(tmp_path):
    write_csv(data := tmp_path / "h.csv", [history(FIXED_ORDER)])
    invoke("inspect", data, "--target", "so2_out", "--out", out := tmp_path / "r.toml")
    recipe, section = out.read_text("utf-8").split("# [absorber]")
    drafted = Recipe.model_validate(tomllib.loads(recipe + "[absorber]" + section.replace("\n# ", "\n")))
    found = drafted.absorber
    assert drafted.feedback and (found.inlet, found.gas_flow, found.ph) == ("so2_in", "gas_flow", "ph")
    assert [(name, pump.available) for name, pump in found.pumps.items()] == [
        (n, f"{n}_available") for n in PUMPS
    ]
    true_kw = [pump.kw for pump in absorber_design(FIXED_ORDER).pumps.values()]
    assert [pump.kw for pump in found.pumps.values()] == pytest.approx(true_kw, rel=0.1)


def test_the_demo(tmp_path):
    printed = invoke("demo", "--absorber", "--seconds", 1, "--picture", picture := tmp_path / "p.svg")
    assert (
        "A stop of pump_a multiplies" in printed and "pump_b trips" in printed and "Under advice" in printed
    )
    assert "Pumps, kW" in picture.read_text("utf-8")
