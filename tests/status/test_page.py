"""The page's present: a real gateway, a device that misbehaves, and Chromium."""

import csv
import gzip
import re
import shutil
from itertools import count, cycle

from playwright.sync_api import expect

from fluesense._scan import FAULT_KINDS, REASONS, Grade, Output
from fluesense.site.schema import load_site
from fluesense.status.page_words import WORDS
from fluesense.status.words import FAULT_WORDS
from tests.browser import visit
from tests.gateway.sites import floats, simple_site, write_site
from tests.models import make_model
from tests.support import ROOT

MARKUP = '<img src=x onerror="alert(1)">出口 $& {}'
RELEASED = ROOT / "tests/released/v1/site"


def refusing(plc, test):
    plc.behave = lambda ask: plc.refuse(ask, 2) if test(ask) else plc.answer(ask)


def test_a_refused_write_and_a_refused_register_are_told_apart_from_a_dead_link(tmp_path, device, watch):
    plc, tags = device(), floats(a=0, b=1000, spare=3000, y=2)
    tags["y"]["unit"] = "mg/Nm3"
    page = watch(
        simple_site(tmp_path, plc.keys(), {"write": {"device": "plc", "address": 500}}, 0.4, tags=tags)
    )
    expect(page.locator(".headline")).to_have_text("Good")
    expect(page.locator(".big")).to_have_text("13.0 mg/Nm3")

    refusing(plc, lambda ask: ask.address == 3000)
    expect(page.locator("#tally button")).to_have_text(["Refused: spare", "Good 1"])
    expect(page.locator("#links")).to_contain_text(re.compile("spare: .*illegal address"))
    expect(page.locator("#event-lines")).to_contain_text(re.compile("Tag refused.*spare on plc"))

    refusing(plc, lambda ask: ask.function == 16)
    expect(page.locator(".headline")).to_have_text("Not reaching the PLC")
    expect(page.locator(".tasks")).to_contain_text(
        re.compile("The PLC is not getting this: .*illegal address")
    )
    expect(page.locator('[data-quality="good"]:not(#links *)')).to_have_count(0)
    expect(page.locator("#event-lines")).to_contain_text(re.compile("so farNot reaching the PLCs"))
    expect(page.locator("svg .unwritten")).to_have_count(1)
    assert page.request.get(page.url + "health").status == 503


def test_each_cause_of_a_dead_link_is_in_chinese(tmp_path, device, watch):
    plc = device()
    page = watch(simple_site(tmp_path, plc.keys(timeout="150ms"), period_s=0.6), locale="zh-CN")
    cause = page.locator("#links .quality")
    plc.behave = lambda ask: plc.refuse(ask, 11)
    expect(cause).to_contain_text("转换器后的设备无应答")
    plc.behave = lambda ask: None
    expect(cause).to_contain_text("毫秒内无应答")
    plc.go_down()
    expect(cause).to_have_text("连接被拒绝")
    expect(page.locator(".tasks")).to_contain_text("与 plc 的通讯中断，无读数：连接被拒绝")
    expect(page.locator("#event-lines")).to_contain_text("plc：连接被拒绝")
    assert set(re.findall("[A-Za-z]+", page.inner_text("main"))) <= {"plc", "a", "b", "s", "y"}
    page.click("#language")
    expect(page.locator("#event-lines")).to_contain_text("plc: Connection refused")


def test_a_fault_has_the_sites_tag_and_its_device_even_during_a_purge(tmp_path, device, watch):
    plc, side_b = device(), device()
    checks = {
        "o2": {"frozen_scans": 3},
        "inlet": {"hold_when": ["purge"], "max_hold_scans": 10**6},
        "purge": {},
    }
    make_model(
        tmp_path / "m.onnx",
        {"o2": 1, "inlet": 1, "load": 1},
        period_s=0.2,
        tags=checks | {"load": {"range": (0, 700)}},
    )
    site = write_site(
        tmp_path / "site.toml",
        server={"port": 0},
        devices={"plc": plc.keys(), "plc_b": side_b.keys()},
        tags=floats(inlet=0, purge=2, load=4) | floats("plc_b", o2_b=0),
        sensors={"b": {"model": "m.onnx", "tags": {"o2": "o2_b"}}},
    )
    page = watch(site)
    fault = page.locator(".tasks b").first
    expect(fault).to_have_text("o2_b on plc_b: frozen")
    lively = cycle(range(3, 9))
    side_b.behave = lambda ask: (side_b.put(0, next(lively)), side_b.answer(ask))
    expect(page.locator(".headline")).to_have_text("Good")
    plc.put(2, 1, 900)
    expect(page.locator(".tasks b")).to_have_text(["load on plc: out of range (reads 900, outside 0 to 700)"])
    plc.put(2, 0, 500)
    side_b.go_down()
    expect(fault).to_have_text("the link to plc_b gave no readings: Connection refused")
    expect(page.locator("#event-lines")).to_contain_text("Badbthe link to plc_b gave no readings")


def test_shadows_do_not_hide_a_fault_and_a_lost_gateway_is_never_out_of_sight(tmp_path, device, watch):
    plc = device()
    make_model(tmp_path / "m.onnx", {"a": 1}, period_s=1, tags={"a": {"envelope": (0, 4)}})
    names = [f"一号机组脱硝反应器第{n // 2}层催化剂氮氧化物浓度{'入出'[n % 2]}口" for n in range(32)]
    sensors = {name: {"model": "m.onnx", "shadow": n < 8} for n, name in enumerate(names)}
    sensors[names[20]]["tags"] = {"a": "b"}
    sections = {"server": {"port": 0}, "devices": {"plc": plc.keys()}, "tags": floats(a=0, b=1000)}
    page = watch(write_site(tmp_path / "site.toml", **sections, sensors=sensors))
    expect(page.locator("#tally button")).to_have_text(["Uncertain 1", "Good 23", "Shadow 8"])
    colours = page.eval_on_selector_all("#index a", "all => all.map(a => getComputedStyle(a).borderColor)")
    assert colours.count(colours[20]) == 1 and colours.count(colours[0]) == 8
    assert page.eval_on_selector_all("#index span", "all => all.every(e => e.scrollWidth <= e.clientWidth)")
    expect(page.locator("#sensor-0 .headline")).to_have_text("Shadow · Good")

    page.click("#tally button >> nth=0")
    expect(page.locator("#sensor-20 .name")).to_be_in_viewport()
    assert page.locator("#sensor-20").bounding_box()["y"] >= page.locator("#top").bounding_box()["height"]
    page.set_viewport_size({"width": 380, "height": 700})
    page.route("**/state.json*", lambda route: route.abort())
    expect(page.locator("#lost")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY > 2000 && document.documentElement.scrollWidth <= innerWidth")


def released_outlet(folder, plc, changes, **entry):
    """A trained model, whose device plays recorded rows to and fro, with `changes(row)` laid over each."""
    shutil.copy(RELEASED / "outlet.onnx", folder)
    addresses = {name: tag.address for name, tag in load_site(RELEASED / "site.toml").tags.items()}
    with gzip.open(RELEASED / "outlet.csv.gz", "rt", encoding="utf-8-sig") as stream:
        rows = [{name: float(row[name] or "nan") for name in addresses} for row in csv.DictReader(stream)]
    playing = cycle(rows + rows[::-1])

    def play(ask):
        if ask.address == min(addresses.values()):
            for name, number in ((row := next(playing)) | changes(row)).items():
                plc.put(addresses[name], number)
        plc.answer(ask)

    plc.behave = play
    sections = {"server": {"port": 0}, "devices": {"plc": plc.keys()}, "tags": floats(**addresses, in_use=46)}
    return write_site(folder / "site.toml", **sections, sensors={"s": {"model": "outlet.onnx"} | entry})


def test_a_shadow_shows_what_it_would_advise(tmp_path, device, watch):
    page = watch(released_outlet(tmp_path, device(), lambda _: {}, shadow=True, following="in_use"), 200)
    expect(page.locator(".sides")).to_contain_text(
        re.compile(r"Would advise.*kg/h[\d.]+kg/hThe PLCin shadow")
    )
    expect(page.locator(".following")).to_have_text("No")
    expect(page.locator(".share")).to_have_text(re.compile(r"^[1-9]\d"))
    for trend in (".line-value", ".band", ".line-analyser", ".line-advice", ".line-flow", ".setpoint"):
        expect(page.locator(f'svg {trend}[d*="L"]')).to_have_count(1)


def test_an_outlet_that_jumps_during_an_inlet_purge_is_the_one_blamed(tmp_path, device, watch):
    scans = []

    def changes(row):
        scan = next(scans[0]) if scans else -1
        return {"purge_in": 0 <= scan < 30, "nox_out": row["nox_out"] + 150 * (scan >= 3)}

    page = watch(released_outlet(tmp_path, device(), changes), 200)
    expect(page.locator(".headline")).to_have_text("Good")
    page.click('[data-span="43200"]')
    scans.append(count())
    expect(page.locator("#event-lines")).to_contain_text("Instrument suspectsnox_out on plc: a jump")
    expect(page.locator(".tasks")).to_contain_text("nox_out on plc")
    expect(page.locator('svg .doubted[d*="L"]')).to_have_count(1)


def test_a_warm_up_has_its_time_left_and_a_broken_site_file_is_said_loudly(tmp_path, device, watch):
    page = watch(site := simple_site(tmp_path, device().keys(), None, 1, {"delays": {"a": 1200}}))
    expect(page.locator(".reasons")).to_contain_text(re.compile(r"Warming up: 9 min \d+ s left"))
    site.write_text(site.read_text("utf-8") + "[oops", "utf-8")
    expect(page.locator("#problems")).to_contain_text("NOT in shadow: s")
    expect(page.locator("#tally")).to_contain_text("Gateway faults: 1")


def test_without_feedback_or_history_a_purge_is_still_a_grey_band(tmp_path, device, watch):
    plc, recipe = device(), {"target": "y", "inputs": ["a", "b"], "tags": {"y": {"hold_when": "purge"}}}
    plc.put(2, 14, 1)
    sections = {"tags": floats(a=0, b=1000, y=2, purge=4), "storage": {"history": False}}
    page = watch(simple_site(tmp_path, plc.keys(), None, 0.4, {"recipe": recipe}, **sections))
    expect(page.locator("dd.analyser")).to_have_text("held")
    expect(page.locator('svg .held[d*="H"]')).to_have_count(1)
    assert not page.get_attribute("svg .line-analyser", "d")
    plc.put(4, 0)
    expect(page.locator("dd.analyser")).to_have_text("14.0")
    expect(page.locator("dd.error")).to_have_text("1.00")


def test_drift_is_a_dash_until_the_first_comparison(tmp_path, device, watch):
    plc, model = device(), {"feedback": True, "expected_error": 1, "horizon_scans": 2}
    plc.put(2, float("nan"))
    page = watch(simple_site(tmp_path, plc.keys(), None, 0.2, model, tags=floats(a=0, b=1000, y=2)))
    expect(page.locator(".drift")).to_have_text("—")
    plc.put(2, 13.5)
    expect(page.locator(".drift")).to_contain_text("× training error")


def test_words_text_and_a_gateway_that_hangs(browser, server, plant):
    assert set(FAULT_WORDS) == set(FAULT_KINDS)
    with visit(browser, server.url, locale="en-GB") as page:
        speaks_both_languages(page, plant)
        keeps_names_as_text(page, plant)
        never_shows_good_without_its_gateway(page, server, plant)


def speaks_both_languages(page, plant):
    good = plant.sensors[0].output
    plant.set(output=Output(41.5, 39.0, 44.0, Grade.BAD, 2 ** len(REASONS) - 1))
    reasons = page.locator(".reasons li")
    expect(reasons).to_have_count(len(set(REASONS) & set(WORDS)) - 1)  # a warm-up explains a hold
    expect(page.locator(".sensor .value")).to_have_text("—")
    assert all(text.endswith(".") for text in reasons.all_inner_texts())
    page.click("#language")
    expect(page.locator(".headline")).to_have_text("无效")
    assert all(text.endswith("。") for text in reasons.all_inner_texts())
    page.click("#language")
    plant.set(output=good)


def keeps_names_as_text(page, plant):
    plant.set(name=MARKUP)
    plant.links[0] = plant.links[0]._replace(name=MARKUP, fault=MARKUP)
    plant.faults.append(MARKUP)
    expect(page.locator(".sensor .name")).to_have_text(MARKUP)
    expect(page.locator("#problems")).to_have_text(MARKUP)
    expect(page.locator("#tally")).to_contain_text("Links down: 1")
    assert page.locator("img").count() == 0


def never_shows_good_without_its_gateway(page, server, plant):
    def expect_lost():
        expect(page.locator("#lost")).to_be_visible()
        expect(page.locator('[data-quality="good"]')).to_have_count(0)
        expect(page.locator(".sensor .value")).to_have_text("—")

    expect(page.locator(".headline")).to_have_text("Good")
    with plant.hanging:
        expect_lost()
    expect(page.locator(".headline")).to_have_text("Good")
    server.__exit__()
    expect_lost()
