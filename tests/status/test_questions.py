"""The operator's three questions, asked of a gateway that is stepped through hours."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from fluesense import Sensor
from fluesense._scan import Bit
from fluesense.local_time import clock_time
from fluesense.storage.events import is_cause
from fluesense_trainer.simulator.plant import Plant
from tests.browser import visit
from tests.models import model_bytes
from tests.status.stepped import Stepped
from tests.support import invoke
from tests.upkeep.operated import START_S, site_with

LOOPS = Path(__file__).parents[1] / "released/v2/loops"
STEADY = {"y": 42, "nh3_a": 80, "nh3_b": 80, "out_a": 42, "out_b": 42, "load": 500}


@pytest.fixture
def stack(tmp_path):
    """Two sides and a limit of 50, scanned each minute. The model itself gives no advice."""
    reagents = [{"input": f"nh3_{side}", "outlet": f"out_{side}"} for side in "ab"]
    tags = {"nh3_b": {"description": "B 侧喷氨"}, "load": {"description": "机组负荷"}}
    advice = {"reagents": reagents, "setpoint": 42, "limit": 50}
    inputs = dict.fromkeys(list(STEADY)[1:], 0)
    model = model_bytes(inputs, 42, period_s=60, feedback=True, advice=advice, tags=tags, unit="mg/Nm3")
    gateway = Stepped(site_with(tmp_path, model, STEADY), START_S)
    yield gateway
    gateway.close()


class Loop(Stepped):
    """A released model that doses a simulated plant."""

    def __init__(self, folder, name, part):
        model = LOOPS / f"{name}.onnx"
        super().__init__(site_with(folder, model.read_bytes(), Sensor.load(model).tags), START_S)
        self.plant, self.advices = Plant(0, 7, parts=[part], step_tests=False), {}

    def run(self, minutes, follows=True, changed=lambda row: {}):
        for _ in range(6 * minutes):
            row = self.plant.step(**self.advices if follows else {})
            self.advices = self.scan(row | changed(row))["s"].advices
        self.hold(0)


def told(card):
    return " ".join(f"{task['what']}. {task['text']}" for task in card["tasks"])


def report(gateway, *options):
    return json.loads(invoke("report", gateway.path, "--json", *options))["sensors"]["s"]


@pytest.mark.parametrize(("quiet_min", "high"), [(0, 55), (20, 60), (40, 80)])
def test_a_warning_comes_while_the_hour_can_be_saved_and_names_the_side(stack, quiet_min, high):
    stack.hold(60 + quiet_min, **STEADY)
    assert stack.card()["hour"]["verdict"] == "safe" and stack.health()["status"] == "ok"
    rise = STEADY | {"y": high, "out_b": 2 * high - 42}
    while (hour := stack.card()["hour"])["verdict"] == "safe":
        stack.hold(1, **rise)
    assert hour["start_s"] == START_S + 3600 and hour["allowed"] > 42 and hour["left_s"] >= 600
    assert hour["sides"] == ["nh3_b"] and "nh3_b (B 侧喷氨) is high" in told(stack.card())
    assert (stack.health()["status"], list(stack.health()["hour"])) == ("degraded", ["s"])
    assert hour["mean"] * hour["valid_s"] + hour["allowed"] * hour["left_s"] == pytest.approx(50 * 3600)


def test_an_hour_over_the_limit_outlasts_a_restart_and_is_an_event(stack):
    stack.hold(60, **STEADY)
    stack.hold(30, **STEADY | {"y": 64})
    stack.start()
    stack.hold(29, **STEADY | {"y": 44})
    hour = stack.card()["hour"]
    assert (hour["verdict"], hour["mean"]) == ("over", pytest.approx((30 * 64 + 29 * 44) / 59))
    stack.hold(61, **STEADY)
    assert stack.card()["hour"]["verdict"] == "safe"
    (over,) = [event for event in stack.events() if event["kind"] == "over_limit"]
    assert (over["start_s"], over["cause"]) == (
        START_S + 3600,
        "its mean of 54 mg/Nm3 is over the limit of 50",
    )
    totals, facts = stack.totals("s", START_S), report(stack)
    assert (totals["hours_over"], totals["hours_judged"]) == (1, 3)
    assert (facts["hours_over_limit"], facts["hours_judged"]) == (1, 3)


def test_an_hour_with_no_readings_is_not_called_safe(stack):
    stack.hold(10, **STEADY)
    stack.hold(16, **STEADY | {"y": np.nan})
    assert stack.card()["hour"]["verdict"] == "unknown"


@pytest.mark.parametrize("ending", ["stop", "close"])
def test_an_outage_counts_as_in_the_report_and_says_how_it_began(stack, ending):
    stack.hold(4, **STEADY)
    getattr(stack, ending)()
    stack.time_s += 27 * 60
    stack.start()
    stack.hold(4, **STEADY)
    assert (
        stack.totals("s", START_S - 3600)["good"]
        == report(stack)["good_share"]
        == pytest.approx(8 / 35, abs=0.03)
    )
    causes = {event["kind"]: event["cause"] for event in stack.events(START_S + 600)}
    assert ("on request" if ending == "stop" else "killed") in causes["no_scans"]
    assert [event["kind"] for event in stack.events()].count("stop") == (ending == "stop")


def test_a_flapping_sensor_is_one_line_and_a_cut_link_blames_no_tag(stack):
    for _ in range(68):
        stack.hold(2, **STEADY)
        stack.hold(1, **STEADY | {"load": np.nan})
    stack.hold(40, **STEADY)
    stack.hold(5)
    lines = [
        (each["cause"], each["times"], each["seconds"]) for each in stack.events() if each["kind"] == "bad"
    ]
    assert lines[-2:] == [
        ("load (机组负荷) on plc: no reading", 68, 68 * 60),
        ("the link to plc gave no readings", 1, 300),
    ]
    assert len(stack.events()) <= 5


@pytest.mark.parametrize(
    ("bits", "side_state", "blamed"),
    [
        (Bit.ANALYSER_HELD, None, True),
        (Bit.ANALYSER_HELD | Bit.WARMING_UP, None, False),
        (Bit.ANALYSER_HELD, "off_side", True),
        (Bit.ANALYSER_HELD, "off_worse", False),
    ],
)
def test_a_purge_is_blamed_only_for_what_nothing_else_explains(bits, side_state, blamed):
    assert is_cause("held", bits, side_state) == blamed and is_cause("stuck", bits, side_state)


def test_a_shutdown_blames_no_instrument_and_asks_for_no_reagent(tmp_path):
    tags = {"load": {"run_when": (200, 700)}, "nh3": {"envelope": (40, 120)}}
    advice = {"reagents": [{"input": "nh3"}], "limit": 50}
    model = model_bytes({"load": 0, "nh3": 0}, 42, period_s=60, feedback=True, advice=advice, tags=tags)
    gateway = Stepped(site_with(tmp_path, model, ["load", "nh3", "y"]), START_S)
    gateway.hold(20, load=50, nh3=0, y=300)
    hour, load = gateway.card()["tasks"]
    assert hour["text"] == "The unit is outside its running range, so follow the plant's rules for that."
    assert (load["level"], load["text"]) == ("note", "") and "load on plc: outside its running" in load[
        "what"
    ]
    gateway.close()


def test_advice_that_nobody_follows_is_not_in_service(tmp_path):
    loop = Loop(tmp_path, "reactor", "scr")
    loop.run(240, follows=False)
    facts = report(loop)
    assert facts["service_factor"] < 0.1 < 0.7 < facts["advice_share"]
    assert facts["service_factor"] == loop.totals("s", START_S)["in_service"]
    assert "not_followed" in [event["kind"] for event in loop.events()]
    followed_s = loop.time_s + 3600
    loop.run(180)
    assert report(loop, "--since", clock_time(followed_s))["service_factor"] > 0.9
    assert loop.card()["reagents"][0]["doser"] == "fluesense"


def test_a_dead_meter_shows_on_its_side_in_the_health_and_in_the_totals(tmp_path, browser):
    loop = Loop(tmp_path, "unit", "unit")
    loop.run(80)
    assert [side["doser"] for side in loop.card()["reagents"]] == ["fluesense"] * 2
    failed_s = loop.time_s
    loop.run(30, changed=lambda row: {"nh3_b": np.nan})
    side = loop.card()["reagents"][1]
    assert (side["doser"], side["since_s"]) == ("no_advice", failed_s)
    assert (loop.health()["status"], loop.health()["no_advice"]) == ("degraded", {"s": ["nh3_b"]})
    totals, facts = loop.totals("s", failed_s - 1800), report(loop, "--since", clock_time(failed_s - 1800))
    assert totals["advised_sides"] == [1, 0.5] and totals["advised"] == facts["advice_share"] == 0.75
    assert totals["in_service"] == facts["service_factor"]

    with loop.served() as server, visit(browser, server.url, locale="zh-CN") as page:
        page.set_viewport_size({"width": 1366, "height": 768})
        expect(page.locator(".headline")).to_have_text("无建议值：nh3_b")
        expect(page.locator(".doser").last).to_contain_text("PLC 自控")
        expect(page.locator("dd.advised")).to_contain_text("nh3_b")
        expect(page.locator(".factors")).to_contain_text("为该侧真实出口浓度的")
        for answer in (".hour", ".dosers", ".to-do", ".chart"):
            expect(page.locator(answer)).to_be_in_viewport(ratio=0.99)
        page.set_viewport_size({"width": 360, "height": 740})
        for part in ("#present", "#since", "#until", ".hour", ".to-do"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_card_shows_the_limit_and_says_nothing_of_the_hour_without_its_gateway(stack, browser):
    stack.hold(47, **STEADY | {"y": 57, "out_a": 72})
    with stack.served() as server, visit(browser, server.url, locale="en-GB") as page:
        expect(page.locator("#tally button")).to_have_text(["Over the limit 1"])
        expect(page.locator(".hour dd")).to_have_text(["57.0", "57.0", "50 mg/Nm3"])
        expect(page.locator(".high .side")).to_have_text("nh3_a")
        expect(page.locator(".tasks b")).to_have_text(
            "The last 13 min of this hour must average under 24.7 mg/Nm3"
        )
        expect(page.locator('svg .hours-over[d*="H"]')).to_have_count(1)
        expect(page.locator("#event-lines")).to_contain_text("Hour over the limit")
        page.route("**/state.json*", lambda route: route.abort())
        expect(page.locator(".verdict")).to_have_text("Cannot tell")
        expect(page.locator(".so-far")).to_have_text("—")


@pytest.mark.skipif(sys.platform == "win32", reason="it splits the command as a POSIX shell does")
def test_a_failed_analyser_has_its_countdown_its_handover_and_a_command_that_works(tmp_path):
    (folder := tmp_path / "一号 机组's").mkdir()
    loop = Loop(folder, "reactor", "scr")
    loop.run(50)
    loop.run(5, changed=(fails := lambda row: {"nox_out": 0.0}))
    text = told(card := loop.card())
    assert "It reads 0 mg/Nm3, which is not believed. The model's" in text and "purging" not in text
    assert "Advice goes on for 10 min more" in text or "Advice goes on for 11 min more" in text
    assert card["hour"]["verdict"] == "unknown"
    loop.run(55, changed=fails)
    text, side = told(card := loop.card()), card["reagents"][0]
    assert "The PLC has taken dosing back" in text and "held" not in text
    assert side["since_s"] == pytest.approx(START_S + 65 * 60, abs=60)
    assert not any("held" in event["cause"] for event in loop.events())

    loop.stop()
    subprocess.run(shlex.split(card["tasks"][0]["command"]), check=True, cwd="/")
    loop.start()
    loop.run(1)
    assert "acknowledge" in [event["kind"] for event in loop.events()] and not loop.card()["distrusted"]


@pytest.mark.parametrize(("share", "believed"), [(0.5, False), (2.2, True)])
def test_an_unexplained_change_asks_for_both_the_analyser_and_the_plant_to_be_checked(
    tmp_path, share, believed
):
    loop, shares = Loop(tmp_path, "reactor", "scr"), iter(np.interp(range(18), [0, 12], [1, share]))
    loop.run(50)
    loop.run(3, changed=lambda row: {"nox_out": row["nox_out"] * next(shares)})
    (task,), distrusted = loop.card()["tasks"], loop.card()["distrusted"]
    loop.close()
    assert task["what"] == "nox_out on plc: a change that may be the instrument's or the plant's"
    assert "check the analyser with test gas, and the reagent's supply" in task["text"]
    assert (
        "The PLC has taken dosing back" in task["text"] and ("not believed" not in task["text"]) == believed
    )
    assert task["level"] == "warning" and "acknowledge" in task["command"] and not distrusted
