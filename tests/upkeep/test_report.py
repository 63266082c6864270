"""`report` on histories with known answers, and beside a twin plant."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from fluesense import Sensor
from fluesense._scan import FAULT_KINDS, Bit, Grade
from fluesense.local_time import clock_time
from fluesense.performance.amounts import kg_per_kg
from fluesense.performance.matching import cells_of, effects
from fluesense.storage.events import Event
from fluesense_trainer.simulator.plant import Plant
from tests.browser import chromium, visit
from tests.history.recorded import good_records
from tests.models import model_bytes
from tests.support import invoke
from tests.upkeep.operated import START_S, Operated, closed_loop, site_with

HOUR = 60  # scans
DOSING = Path(__file__).parents[1] / "released/v1/dosing.onnx"
LINES_OF_EACH = """cells => [...new Set(cells.map((cell) => {
  const range = new Range();
  range.selectNodeContents(cell);
  return Math.round(range.getBoundingClientRect().height / parseFloat(getComputedStyle(cell).lineHeight));
}))]"""
UNITS = {"y": "mg/Nm³", "nh3_a": "kg/h", "gas": "kNm3/h"}


def report(operated, *options):
    return json.loads(invoke("report", operated.path, "--json", *options))["sensors"]["s"]


def unit(folder, **sensor):
    """Two reagents and a limit of 50, scanned each minute."""
    tags = ["y", "nh3_a", "nh3_b", "in_a", "in_b", "gas"]
    reagents = [{"input": f"nh3_{side}", "inlet": f"in_{side}"} for side in "ab"]
    advice = {"reagents": reagents, "setpoint": 40, "limit": 50, "gas_flow": "gas"}
    model = model_bytes(dict.fromkeys(tags[1:], 0), period_s=60, feedback=True, advice=advice)
    return Operated(site_with(folder, model, [*tags, "in_use"], UNITS, **{"following": "in_use"} | sensor))


def steady(operated, hours):
    records = good_records(operated.layout, hours * HOUR)
    records["advice"], records["flow"] = 50, [50, 54]
    return records, {"y": 40, "in_a": 280, "in_b": 320, "gas": 1000, "in_use": np.ones(hours * HOUR)}


def fail(records, bits, tag, kind):
    records["grade"], records["bits"], records["advice"] = Grade.BAD, bits, np.nan
    records["fault_tag"], records["fault_kind"] = tag, FAULT_KINDS.index(kind)


@pytest.fixture
def day(tmp_path):
    """24 h: 4 shut down, 3 with a stuck inlet, 2 not followed, 1 unwritten and 1 with the gateway off."""
    operated = unit(tmp_path)
    records, columns = steady(operated, 22)
    fail(records[: 4 * HOUR], Bit.INHIBITED, 4, "inhibited")
    for start, end in ((5, 6), (7, 9)):
        fail(records[start * HOUR : end * HOUR], Bit.INSTRUMENT_SUSPECT, 3, "stuck")
    columns["in_use"][10 * HOUR : 12 * HOUR] = 0
    records["reading"][14 * HOUR : 15 * HOUR] = 51
    records["reading"][16 * HOUR + 45 : 17 * HOUR + 15] = 70  # the mean of neither clock hour is over
    operated.append(records, columns, [Event(START_S + 20 * 3600, START_S + 21 * 3600, "write", "s")])
    operated.time_s += 3600
    operated.append(*steady(operated, 1))
    return operated


def test_shares_losses_and_hours_of_a_known_day(day):
    facts = report(day)
    assert facts["hours"] == 24 and facts["good_share"] == pytest.approx(16 / 24)
    assert (facts["service_factor"], facts["advice_share"]) == pytest.approx((13 / 20, 16 / 20))
    losses = [(loss["reason"], loss["tag"], loss["hours"], loss["count"]) for loss in facts["losses"]]
    assert losses == [
        ("inhibited", "gas", 4, 1),
        ("instrument_suspect", "in_b", 3, 2),
        ("not_followed", "", 2, 1),
        ("no_scans", "", 1, 1),
        ("unwritten", "", 1, 1),
    ]
    assert facts["hours_judged"] == 23 and facts["share_over_limit"] == pytest.approx(1.5 / 23)
    assert facts["hours_over_limit"] == 1
    assert facts["swing"] == pytest.approx(np.std([0] * 43 + [11] * 2 + [30]))
    assert facts["reagent_per_nox_unit"] == "kg/kg"
    assert facts["reagent_per_nox"] == pytest.approx(104 / (260 - 26 / 19), rel=1e-4)
    assert "needs 8 h of each" in facts["comparison"]["why_not"]
    assert report(day, "--limit", 45)["hours_over_limit"] >= 2


def test_a_span_cuts_the_losses_at_its_ends(day):
    facts = report(day, "--since", "2026-03-01T08:00+00:00", "--until", "2026-03-01T10:00+00:00")
    assert facts["good_share"] == 0.5 and [loss["hours"] for loss in facts["losses"]] == [1]
    assert "no scan" in invoke("report", day.path, "--until", "2001-01-01", status=2)
    assert "did you mean 'gas'" in invoke("report", day.path, "--load", "gass", status=2)
    assert "would overwrite" in invoke("report", day.path, "--out", day.path, status=2)
    assert "66.7%" in invoke("report", day.path)


def test_a_shadow_is_not_in_service_and_each_reagent_has_its_own_factor(tmp_path):
    records, columns = steady(operated := unit(tmp_path), 4)
    records["bits"][:HOUR] = Bit.SHADOW
    records["advice"][2 * HOUR :, 1] = np.nan
    operated.append(records, columns)
    facts = report(operated)
    assert facts["service_factors"] == {"nh3_a": 0.75, "nh3_b": 0.25} and facts["service_factor"] == 0.5
    assert (facts["good_share"], facts["shadow_share"]) == (1, 0.25)


def test_on_and_off_at_different_loads_are_not_compared(tmp_path):
    records, columns = steady(operated := unit(tmp_path), 48)
    columns["in_use"][24 * HOUR :] = 0
    operated.append(records, columns | {"gas": 600 + 400 * columns["in_use"]})
    matched = report(operated)["comparison"]
    assert "different load or inlet" in matched["why_not"] and "reagent" not in matched


def test_the_interval_covers_a_known_saving_that_load_disguises():
    def wander(draw, scale):
        return np.convolve(draw.normal(size=1040), np.ones(41) / 41**0.5, "valid") * scale

    covered = []
    for draw in map(np.random.default_rng, range(60)):
        on = np.arange(1000) // 96 % 2 == 0
        load, inlet = 800 + wander(draw, 90) + 80 * on, 300 + wander(draw, 25) + 15 * on
        flow = load * inlet * np.where(on, 0.97, 1) * (1 + wander(draw, 0.01))
        rows = (cells := cells_of(on, load, inlet)) >= 0
        effect = effects(on[rows], cells[rows], np.column_stack([load, inlet])[rows], {"": flow[rows]})[""]
        covered.append((effect.low < -0.03 < effect.high, effect.change, flow[on].mean() / flow[~on].mean()))
    share, mean, unmatched = np.mean(covered, axis=0)
    assert share >= 0.88 and mean == pytest.approx(-0.03, abs=0.002) and unmatched > 1.05


def test_the_comparison_agrees_with_a_twin_plant(tmp_path):
    following = np.arange(3 * 8640) // 2160 % 2 == 0
    ours = closed_loop(Plant(0, 7, parts=["scr"], step_tests=False), Sensor.load(DOSING), following)
    twin = Plant(0, 7, parts=["scr"], step_tests=False).history(3)
    tags = [*Sensor.load(DOSING).tags, "in_use"]
    (operated := Operated(site_with(tmp_path, DOSING.read_bytes(), tags, following="in_use"))).record(ours)
    facts = report(operated)
    assert facts["inlets"] == ["nox_in"] and facts["load"] in ("flue_flow", "load")
    assert facts["service_factor"] == pytest.approx(0.5, abs=0.03)
    reagent, swing = (facts["comparison"][name] for name in ("reagent", "swing"))
    assert (
        reagent["low"] < ours["nh3"][following].mean() / twin["nh3"][following].mean() - 1 < reagent["high"]
    )
    assert reagent["high"] - reagent["low"] < 0.04
    assert (
        swing["low"]
        < ours["nox_out"][following].std() / twin["nox_out"][following].std() - 1
        < swing["high"]
        < 0
    )


def whole_report(operated, *options):
    return json.loads(invoke("report", operated.path, "--json", *options))


def test_it_opens_with_the_limit_the_saving_and_what_needs_doing(day):
    summary = whole_report(day, "--until", clock_time(START_S + 24 * 3600))["summary"]
    assert "was exceeded in 1 of the 23 h judged, at worst with 51 mg/Nm³" in summary["limit"][0]
    assert summary["limit"][0].endswith("; 1 h more could not be judged.")
    assert summary["saving"][0].startswith("The plant used 2,392 kg of reagent")
    assert "consider a lower set point" in summary["to_do"][0]
    assert "for 3 h the trouble was “in_b on plc: stuck" in summary["to_do"][1]


@pytest.mark.parametrize(("minutes", "judged"), [(44, 1), (45, 2)])
def test_an_hour_needs_45_valid_minutes(tmp_path, minutes, judged):
    records, columns = steady(operated := unit(tmp_path), 2)
    records["reading"][HOUR:], records["reading"][HOUR + minutes :] = 60, np.nan
    operated.append(records, columns)
    facts = report(operated)
    assert (facts["hours_judged"], facts["hours_over_limit"]) == (judged, judged - 1)
    assert [each["mean"] for each in facts["unjudged"]] == [60] * (2 - judged)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")
@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_hours_and_days_are_the_local_clocks(tmp_path, zone):
    """New York's clocks go forward in these days, and Kolkata's hours begin on the half hour."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        try:
            operated = unit(tmp_path)
            operated.time_s = datetime(2026, 3, 7).timestamp()
            records, columns = steady(operated, 60)
            records["reading"][5 * HOUR : 6 * HOUR] = 51
            operated.append(records, columns)
            facts = report(operated, "--until", "2026-03-09")
        finally:
            patch.undo()
            time.tzset()
    assert facts["days"] == {"2026-03-07": 1, "2026-03-08": 1}
    assert (facts["hours_judged"], facts["hours_unjudged"]) == (47 if "York" in zone else 48, 0)
    assert [each["start"][:16] for each in facts["over"]] == ["2026-03-07T05:00"]


def test_an_outage_at_the_end_counts_and_no_period_is_shortened_in_silence(tmp_path):
    (operated := unit(tmp_path)).append(*steady(operated, 6))
    found = whole_report(operated, "--since", "2026-02-01", "--until", clock_time(START_S + 24 * 3600))
    facts = found["sensors"]["s"]
    assert (facts["hours"], facts["good_share"], facts["hours_unjudged"]) == (24, 0.25, 18)
    assert [(loss["reason"], loss["hours"]) for loss in facts["losses"]] == [("no_scans", 18)]
    assert found["notes"][0].startswith("The history begins at")
    assert found["summary"]["to_do"][0].startswith("Start the gateway")
    assert "ends with the last scan" in whole_report(operated)["notes"][0]
    assert "is not over" in whole_report(operated, "--until", "2999-01-01")["notes"][0]


def test_one_cause_is_listed_once_and_a_dead_link_is_one(tmp_path):
    records, columns = steady(operated := unit(tmp_path), 4)
    fail(records[:30], Bit.INSTRUMENT_SUSPECT, 3, "stuck")
    fail(records[30:60], Bit.INSTRUMENT_SUSPECT | Bit.INPUT_MISSING, 3, "stuck")
    fail(records[120:150], Bit.INPUT_MISSING, 0, "missing")
    cut = np.where(np.arange(4 * HOUR) // 30 == 4, np.nan, 1)
    operated.append(records, {tag: columns.get(tag, 1) * cut for tag in operated.site.tags})
    assert [(each["cause"], each["hours"], each["count"]) for each in report(operated)["losses"]] == [
        ("in_b on plc: stuck, not following the plant", 1, 1),
        ("the link to plc gave no readings", 0.5, 1),
    ]


def test_a_reagent_keeps_its_service_when_its_tag_is_renamed(tmp_path):
    (operated := unit(tmp_path)).append(*steady(operated, 2))
    tags = [tag.replace("nh3_b", "FT102") for tag in operated.site.tags]
    site_with(tmp_path, operated.site.model_path("s").read_bytes(), tags)
    operated.path.write_text(
        operated.path.read_text().replace('"s.onnx"', '"s.onnx", tags = { nh3_b = "FT102" }')
    )
    assert report(operated)["service_factors"] == {"nh3_a": 1, "FT102": 1}


def test_a_limit_on_the_command_line_is_not_for_the_inlet(tmp_path):
    site = shutil.copytree(DOSING.parents[1] / "v2/site", tmp_path / "site") / "site.toml"

    def limits(*options):
        sensors = json.loads(invoke("report", site, "--json", "--limit", 45, *options))["sensors"]
        return {name: facts["limit"] for name, facts in sensors.items()}

    assert limits() == {"inlet": None, "outlet": 45} and limits("--sensor", "inlet") == {"inlet": 45}


@pytest.mark.parametrize(
    ("units", "scale"),
    [
        (("kg/h", "mg/Nm³", "万Nm3/h"), 0.01),
        (("t/h", "mg/m3", "Nm3/s"), 3.6e-6),
        (("L/h", "mg/Nm3", "Nm3/h"), None),
        (("kg/h", "", ""), None),
    ],
)
def test_a_mass_ratio_needs_units_that_give_one(units, scale):
    assert kg_per_kg(*units) == pytest.approx(scale)


def test_the_page_is_in_either_language_and_fits_a_phone_and_paper(day, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START_S + 60)
    markup = "<img src=x onerror=alert(1)> $body " + "10HSA10CQ101" * 9
    invoke("acknowledge", day.path, "--reason", markup)
    assert "r.html" in invoke("report", day.path, "--out", day.path.with_name("r.pdf"), status=2)
    invoke("report", day.path, "--out", out := day.path.with_name("r.html"))
    with chromium() as browser, visit(browser, out.as_uri(), locale="zh-CN") as page:
        assert "投用率" in (text := page.inner_text("body")) and "65.0%" in text and "Service" not in text
        page.click("button")
        assert "the PLC did not follow" in (text := page.inner_text("body")) and markup in text
        assert text.index("was exceeded") < text.index("Hourly means") < text.index("0.402 kg of reagent")
        assert page.locator(".hours .level").all_inner_texts() == [str(n) for n in range(0, 70, 10)]
        assert page.pdf(format="A4").count(b"/Type /Page\n") <= 2
        for width in (360, 690):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.eval_on_selector_all("td:not(.words)", LINES_OF_EACH) == [1]
