import json

import numpy as np
import pytest

from fluesense_trainer.data.reading import Reading
from fluesense_trainer.pipeline.intervals import covering
from fluesense_trainer.simulator.catalysts import catalyst_designs
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.tools.catalyst.designs import read_designs, read_duty
from fluesense_trainer.tools.catalyst.sizing import fit_sizing
from tests.support import called, data_set

K = 2500


def catalyst(*words):
    return called("catalyst", *words)


def facts(*words):
    result = catalyst(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def lawful(path, header="gas,efficiency,ash,volume", rows=12, full=100, encoding="utf-8"):
    """Designs that follow the law to within 1%, and in which the third column does nothing."""
    rng = np.random.default_rng(0)
    # Each duty twice, once high and once low, so that no column explains the error by chance.
    gas, share, ash = rng.uniform([5e5, 0.6, 20], [2e6, 0.92, 80], (rows, 3)).repeat(2, axis=0)[:rows].T
    volume = -gas * np.log1p(-share) / K * (1 + 0.01 * (-1) ** np.arange(rows))
    table = np.column_stack([gas, full * share, ash, volume])
    np.savetxt(path, table, "%.4f", ",", header=header, comments="", encoding=encoding)
    return path


def test_the_papers_own_bad_sample_is_found():
    found = facts(data_set("catalyst") / "table1.csv")
    errors = found["mean_relative_error"]
    assert [each["row"] for each in found["suspect_rows"]] == [2]
    assert errors["model"] < errors["law"] / 2
    assert set(list(found["influences"])[:2]) == {"flue_gas_m3_h", "design_eff_pct"}
    assert "m2 of surface" in found["notes"][-1]


def test_planted_bad_rows_are_found(tmp_path):
    table = catalyst_designs(60, bad_share=0)
    table["volume"][[3, 40, 41]] *= [0.1, 2.5, 0.4]
    write_csv(tmp_path / "t.csv", [table], False)
    found = facts(tmp_path / "t.csv", "gas=1e6", "efficiency=85")
    assert [each["row"] for each in found["suspect_rows"]] == [4, 41, 42]
    assert found["suspect_rows"][0]["expected"] == pytest.approx(table["volume_true"][3], rel=0.2)
    assert "ash_g_m3" in found["not_given"]
    assert not found["warnings"]


def test_the_correction_beats_the_law_and_its_interval_holds_on_new_designs(tmp_path):
    write_csv(tmp_path / "t.csv", [catalyst_designs(80, bad_share=0)], False)
    designs, new = read_designs(tmp_path / "t.csv", Reading(), {}), catalyst_designs(1000, 1, bad_share=0)
    fit = fit_sizing(designs, np.ones(80, bool), list(designs.columns))
    errors = np.abs(np.log(new["volume"] / fit.sizing.volume({n: new[n] for n in designs.columns})))
    assert errors.mean() < np.abs(fit.law_errors).mean() / 2
    assert 0.83 < np.mean(errors <= covering(fit.errors)) < 0.98
    assert fit.influences["flue_gas_m3_h"].elasticity == pytest.approx(1, abs=0.15)


def test_the_law_carries_on_outside_the_table_with_a_warning(tmp_path):
    found = facts(lawful(tmp_path / "t.csv"), "gas=8e6", "efficiency=80%", "ash=50")
    assert found["hidden_units"] == 0
    assert found["lower"] < 8e6 * np.log(5) / K < found["upper"] < 1.05 * found["lower"]
    assert not found["influences"]["ash"]["used"]
    (warning,) = found["warnings"]
    assert warning.startswith("gas = 8000000 is outside the table's range")


def test_a_chinese_table_with_fractions(tmp_path):
    path = lawful(
        tmp_path / "t.csv", "烟气量/（m3/h）,设计脱硝效率,灰分浓度,总体积/m3", full=1, encoding="gb18030"
    )
    text = catalyst(path, "烟气量＝1000000", "efficiency=80%").stdout
    assert float(text.split()[1]) == pytest.approx(1e6 * np.log(5) / K, rel=0.01)
    assert "in the unit of the table's column '总体积/m3'" in text


def test_efficiency_follows_from_nox_and_spoilt_rows_keep_their_numbers(tmp_path):
    rows = [
        f"{n},Plant {n},{n}00000,500,{0 if n == 3 else 100},{'' if n == 5 else 64 * n}" for n in range(1, 14)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["No.,Name,Q,Inlet NOx,Outlet NOx,V", *rows]))
    designs = read_designs(tmp_path / "t.csv", Reading(), {"gas": "q", "volume": "V"})
    assert list(designs.columns) == ["Q", "Inlet NOx", "Outlet NOx", "efficiency"]
    assert designs.notes[-1].endswith(": 3, 5.")
    assert read_duty(["Q=1e6", "nox_in=400", "nox_out=100"], designs)["efficiency"] == 75
    duty = ["gas=1e6", "efficiency=80", "nox_in=500", "nox_out=50"]
    found = facts(tmp_path / "t.csv", "--gas", "Q", "--volume", "V", *duty)
    assert found["volume"] == pytest.approx(640)
    assert "inlet and outlet NOx give 90" in found["warnings"][-1]


@pytest.mark.parametrize(
    ("table", "words", "message"),
    [
        ({}, "gas=1e6", "the duty lacks efficiency"),
        ({}, "gas=1e6 efficiency=100", "between 1 and 100"),
        ({}, "gas=1e6 efficiency=0.8", "between 1 and 100"),
        ({}, "gas=-5 efficiency=80", "above 0 in every design"),
        ({}, "gas=12,00,0", "no usable number"),
        ({}, "gas=nan", "no usable number"),
        ({}, "gas=1 gas=2", "given twice"),
        ({}, "volume=3", "the answer"),
        ({}, "aash=3", "did you mean 'ash'"),
        ({}, "1200000", "NAME=VALUE"),
        ({}, "--gas ash --volume ash", "a column twice"),
        ({"rows": 9}, "", "10 are the least"),
        ({"rows": 5001}, "", "the limit is 5,000"),
        ({"header": "q,efficiency,ash,volume"}, "", "name it with --gas"),
        ({"header": "gas,efficiency,layer volume,total volume"}, "", "name one with --volume"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(tmp_path, table, words, message):
    result = catalyst(lawful(tmp_path / "t.csv", **table), *words.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("typed", ["1,200,000", "120万", "１２０ 万", "1 200 000", "0.012亿", "1,200千"])
def test_a_duty_is_read_as_it_is_typed(tmp_path, typed):
    designs = read_designs(lawful(tmp_path / "t.csv"), Reading(), {})
    assert read_duty([f"gas={typed}", "efficiency=82,5%"], designs) == {"gas": 1_200_000, "efficiency": 82.5}
