"""The page's past: a night that is known scan by scan, looked at in Chromium."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from fluesense._scan import FAULT_KINDS, Bit, Grade
from fluesense.model.advice import Advice, Reagent
from fluesense.storage.events import Event
from tests.gateway.sites import floats, simple_site
from tests.history.recorded import good_records, layout_of, record, scans_of

SCANS, DEPLOY, PEAK, FAULT = 8000, 5000, 2000, 3000


@pytest.fixture
def night(tmp_path, device):
    """Until an hour ago. The estimate runs 2 high; its horizon is 10 minutes at first, and then none."""
    start_s = time.time() // 60 * 60 - 3600 - 10 * SCANS
    advice = Advice(reagents=[Reagent(input="a"), Reagent(input="b")])
    tags = floats(a=0, b=1000, y=2, on=4)
    site = simple_site(
        tmp_path, (plc := device()).keys(), {"following": "on"}, 10, {"advice": advice}, tags=tags
    )
    plc.put(2, np.nan, np.nan)
    truth, following = np.full(SCANS + 60, 40.0), np.arange(SCANS) >= SCANS // 4
    truth[PEAK] = 95
    scans = []
    for rows, horizon in (slice(0, DEPLOY), 60), (slice(DEPLOY, SCANS), 0):
        details = {"target": "y", "horizon_s": 10 * horizon, "reagents": ["a", "b"], "following": "on"}
        layout = layout_of(list(tags), s=details)
        records = good_records(layout, SCANS)
        for name, more in ("value", 2), ("lower", 1), ("upper", 3):
            records[name] = truth[horizon:][:SCANS, None] + more
        records["advice"], records["model_id"] = [70, 90], 1 + horizon
        lost = records[FAULT : FAULT + 42]
        lost["value"], lost["grade"], lost["bits"] = np.nan, Grade.BAD, Bit.INSTRUMENT_SUSPECT
        lost["fault_tag"], lost["fault_kind"] = 2, FAULT_KINDS.index("stuck")
        scans += scans_of(layout, records, start_s, y=truth[:SCANS], on=following)[rows]
    record(tmp_path / "site.toml.data", scans, [Event(start_s, start_s, "start")])
    return site, lambda row: start_s + 10 * row


def local(time_s):
    return datetime.fromtimestamp(time_s, ZoneInfo("Asia/Shanghai")).strftime("%Y-%m-%d %H:%M:%S")


def top_of(page, trace):
    """The x and y of a trace's highest point."""
    points = re.findall(r"([\d.]+) ([\d.]+)", page.get_attribute(f"svg {trace} >> nth=0", "d"))
    return min(((float(x), float(y)) for x, y in points), key=lambda point: point[1])


def shown_span(page):
    since, until = (datetime.fromisoformat(page.input_value(each)) for each in ("#since", "#until"))
    return since.replace(tzinfo=ZoneInfo("Asia/Shanghai")).timestamp(), (until - since).total_seconds()


def test_the_morning_shift_learns_what_happened(night, watch):
    site, at = night
    page = watch(site)
    page.click('[data-span="604800"]')
    expect(page.locator(".extremes")).to_have_text("40.0 – 95.0")
    expect(page.locator("dd.error")).to_have_text("2.00")
    expect(page.locator("dd.bias")).to_have_text("+2.00")
    expect(page.locator('svg .line-advice[d*="L"]')).to_have_count(2)
    expect(page.locator("svg .mark-start")).to_have_count(2)
    expect(page.locator("svg .mark-deploy")).to_have_count(2)
    y40, y80 = (
        float(page.locator("svg .tick", has_text=n).first.get_attribute("y")) - 4 for n in ("40", "80")
    )
    assert np.interp(95, [40, 120], [y40, 2 * y80 - y40]) == pytest.approx(
        top_of(page, ".range-analyser")[1], abs=1
    )

    expect(page.locator("#event-lines")).to_contain_text(re.compile(f"{local(at(SCANS))}. h.*No scans"))
    stuck = page.locator("#event-lines tr", has_text="stuck")
    expect(stuck.locator("td")).to_have_text(
        [local(at(FAULT)), "7 min", "Bad", "s", "y on plc: stuck, not following the plant"]
    )
    stuck.click()
    expect(page.locator(".share")).to_have_text(re.compile("^5[01]"))
    expect(page.locator("#event-lines tr")).to_have_count(1)

    # The estimate of the peak was made by a model whose horizon no running model has.
    page.fill("#since", local(at(PEAK - 100)).replace(" ", "T").removesuffix(":00"))
    page.fill("#until", local(at(PEAK + 100)).replace(" ", "T").removesuffix(":00"))
    page.reload()
    expect(page.locator(".extremes")).to_have_text("40.0 – 95.0")
    x, y = top_of(page, ".line-analyser")
    assert top_of(page, ".line-value")[0] == x
    page.hover("svg", position={"x": x, "y": y})
    expect(page.locator(".pointed span")).to_contain_text(
        [local(at(PEAK)), "Estimate 97.0", "Analyser 95.0", "Advice for a 70.0", "Advice for b 90.0"]
    )


def test_a_mouse_and_fingers_zoom_and_pan(night, watch):
    site, at = night
    page = watch(site, has_touch=True, viewport={"width": 1200, "height": 1000})
    page.goto(f"{page.url}?span=40000&until={at(4000)}")
    expect(page.locator(".extremes")).to_have_text("40.0 – 95.0")
    box = page.locator("svg").bounding_box()
    touch = page.context.new_cdp_session(page)

    def place(share):
        return {"x": box["x"] + 48 + share * (box["width"] - 64), "y": box["y"] + 80}

    def fingers(*steps):
        for kind, shares in zip(["touchStart", *["touchMove"] * len(steps)], steps, strict=False):
            points = [place(share) | {"id": n} for n, share in enumerate(shares)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def expect_span(row, length_s):
        page.wait_for_function(
            f"() => Math.abs(new URLSearchParams(location.search).get('until') - {at(row) + length_s}) < 60"
        )
        assert np.subtract(shown_span(page), (at(row), length_s)) == pytest.approx(0, abs=60)

    page.mouse.move(**place(0.25))
    page.mouse.down()
    page.mouse.move(**place(0.75), steps=3)
    page.mouse.up()
    expect_span(1000, 20000)
    fingers([0.4, 0.6], [0.35, 0.65], [0.3, 0.7])
    expect_span(1500, 10000)
    fingers([0.9], [0.6], [0.1])
    expect_span(2300, 10000)
    expect(page.locator(".extremes")).to_have_text("40.0 – 40.0")
    fingers([0.72])
    expect(page.locator(".pointed")).to_contain_text("Bad")
    page.click("#present")
    expect(page.locator("#present")).to_be_disabled()
