from playwright.sync_api import expect

from fluesense._scan import REASONS, Grade, Output
from tests.browser import chromium, visit

MARKUP = '<img src=x onerror="alert(1)">出口 $& {}'


def test_the_page_in_chromium(server, plant):
    """One story, since starting a browser costs more than all of its steps."""
    with chromium() as browser, visit(browser, server.url, locale="en-GB") as page:
        shows_the_sensor(page)
        speaks_both_languages(page, plant)
        names_the_inputs_at_fault(page, plant)
        keeps_names_as_text(page, plant)
        never_shows_good_without_its_gateway(page, server, plant)


def shows_the_sensor(page):
    for part, text in {
        ".quality": "Good",
        ".value": "41.5",
        ".interval": "39.0 – 44.0",
        ".analyser": "40.5",
        ".advice": "88.0 kg/h",
        ".share": "100.0%",
    }.items():
        expect(page.locator(f".sensor {part}")).to_have_text(text)
    expect(page.locator("#links")).to_contain_text("127.0.0.1:1502")
    for trend in (".line-value", ".band", ".line-analyser", ".line-advice"):
        expect(page.locator(f'svg {trend}[d*="L"]')).to_have_count(1)
    expect(page.locator('svg .setpoint[d*="H"]')).to_have_count(1)


def speaks_both_languages(page, plant):
    good = plant.sensors[0].output
    plant.set(output=Output(41.5, 39.0, 44.0, Grade.BAD, 2 ** len(REASONS) - 1))
    reasons = page.locator(".reasons li")
    expect(reasons).to_have_count(len(REASONS))
    expect(page.locator(".sensor .value")).to_have_text("—")
    assert all(text.endswith(".") for text in reasons.all_inner_texts())
    page.click("#language")
    expect(page.locator(".sensor .quality")).to_have_text("无效")
    assert all(text.endswith("。") for text in reasons.all_inner_texts())
    page.click("#language")
    plant.set(output=good)


def names_the_inputs_at_fault(page, plant):
    sensor, good = plant.sensors[0].sensor, plant.sensors[0].output
    plant.set(output=sensor.step({"o2": 9.5, "load": 500}))
    lines = ["No reading: nh3", "o2 reads 9.50, outside -1.00 to 6.00"]
    expect(page.locator(".suspects li")).to_have_text(lines)
    plant.set(output=good)
    expect(page.locator(".suspects li")).to_have_count(0)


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

    expect(page.locator(".sensor .quality")).to_have_text("Good")
    with plant.hanging:
        expect_lost()
    expect(page.locator(".sensor .quality")).to_have_text("Good")
    server.__exit__()
    expect_lost()
