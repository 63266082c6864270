"""A real Chromium at 1366 x 768."""

import re

import pytest

from benchmarks.accuracy.raw_export import LEAKS, raw_export
from fluesense_trainer.recipe import load_recipe
from tests.browser import visit
from tests.support import fluesense
from tests.workbench.driving import SCREEN, enter, expect, fault_beside, field, settled
from tests.workbench.served import RECIPE, workbench

DIRT = "calibration:nox_out,at=10h", "plc-stop,at=15h,for=2h", "shutdown,at=22h,for=6h"
WORDS = {
    "en-GB": {"question": "day", "shutdown": "Shutdown", "multiple": "multiple", "accepted": "Accepted"},
    "zh-CN": {"question": "日", "shutdown": "停机", "multiple": "整数倍", "accepted": "通过验收"},
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """300 tags with dirt, followers and leaks, whose dates could have the day or the month first."""
    path = tmp_path_factory.mktemp("export") / "一号机 export.csv"
    names = raw_export(days=2, faults=DIRT).write(path)
    path.write_bytes(re.sub(rb"(?m)^(\d{4})-\d\d-(\d\d)", rb"\2/03/\1", path.read_bytes()))
    return path, names


def drag(page, start, end):
    page.mouse.move(start, 300)
    page.mouse.down()
    page.mouse.move(end, 300, steps=2)
    page.mouse.up()


@pytest.mark.parametrize("locale", [pytest.param("en-GB", marks=pytest.mark.soak), "zh-CN"])
def test_from_a_dirty_export_to_a_checked_site(browser, export, tmp_path, locale):
    (path, names), words = export, WORDS[locale]
    with workbench(tmp_path) as bench, visit(browser, bench.address, locale=locale, **SCREEN) as page:
        page.set_default_timeout(180_000)
        page.set_input_files("#drop input", path)
        page.click("form[action='/open'] button")
        page.locator("#question button", has_text=re.compile(f"^{words['question']}", re.I)).click()

        page.fill("[data-filters=tags]", "出口nox浓度")
        page.locator("#tags label:visible input").check()
        expect(page.locator("#chart .annotation", has_text=names["nox_out"])).to_be_visible()
        page.locator("#found .chip", has_text=words["shutdown"]).wait_for()
        page.check("#drag [value=exclude]")
        drag(page, 420, 440)
        expect(page.locator("#excluded .chip")).to_contain_text("2026-03-01 0")
        page.check("#drag [value=zoom]")
        drag(page, 1100, 1110)
        expect(page.locator("#chart .scatterlayer .point").first).to_be_attached()
        settled(page)

        page.click("a.primary")
        page.check(f"#targets [value='{names['nox_out']}']")
        page.click("button.primary")
        page.wait_for_selector("#inputs")
        expect(page.locator(f"#inputs [value='{names['nh3']}']")).to_be_checked()
        for leak in LEAKS:
            expect(page.locator(f"#inputs [value='{names[leak]}']")).not_to_be_checked()
        enter(horizon := field(page, "horizon"), "65s")
        expect(fault_beside(horizon)).to_contain_text(words["multiple"])
        enter(horizon, "60s")
        page.fill("#new-formula [name=name]", "o2")
        enter(page.locator("#new-formula [name=formula]"), f"mean({names['o2']}, {names['o2_scr']})")
        expect(page.locator("#chart .annotation")).to_have_text("o2")
        settled(page)

        page.click(".sticky button.primary")
        page.wait_for_selector("#verdict:not(.neutral)")
        expect(page.locator("#verdict h2")).to_contain_text(re.compile(rf"^\s*{words['accepted']}"))
        settled(page)

        page.click("#verdict button.primary")
        enter(field(page, "devices", "plc", "tcp"), "192.0.2.10:502")
        lines = [f"{name}\t{40001 + 2 * place}\tREAL" for place, name in enumerate(names.values())]
        page.fill("#paste textarea", "\n".join(["测点\t地址\t类型", *lines]))
        page.click("#understood button")
        page.locator("#sensors select").select_option("plc")
        enter(page.locator("#sensors [placeholder='40201']"), "41001")
        expect(page.locator("#registers")).to_contain_text("41001")
        expect(page.locator("#checked.accepted")).to_be_visible()
        settled(page)

    assert "fits its models" in fluesense("check", tmp_path / "gateway/site.toml").stdout
    recipe = load_recipe(next(tmp_path.glob("*.toml")))
    assert (recipe.date_order, recipe.horizon, len(recipe.exclude)) == ("day_first", 60, 1)
    assert "o2" in recipe.inputs


def test_names_stay_text_and_a_second_tab_overwrites_nothing(browser, bench):
    name = "<a href=/x>a</a><img src=x onerror=alert(1)>'&amp;%{y}"
    export, recipe = bench.folder / "plant.csv", bench.folder / "r.toml"
    export.write_text(export.read_text().replace("spare", name, 1))
    with visit(browser, bench.address, **SCREEN) as page:
        page.click("text=r.toml")
        page.get_by_text(name, exact=True).last.click()
        expect(page.locator("#chart .annotation")).to_have_text(name)
        page.get_by_role("checkbox", name=name).check()
        settled(page)
        assert load_recipe(recipe).inputs == ["load", "o2", name] and not page.locator("main img").count()

        bench.edit(["max_delay"], "text", "5min")
        enter(horizon := field(page, "horizon"), "20s")
        expect(fault_beside(horizon)).to_contain_text("changed elsewhere")
        expect(field(page, "max_delay")).to_have_value("5min")
        expect(horizon).to_have_value("20s")
        horizon.press("Enter")
        expect(fault_beside(horizon)).to_have_count(0)
        assert (load_recipe(recipe).horizon, load_recipe(recipe).max_delay) == (20, 300)

        page.click("#as-text summary")
        page.fill("#as-text textarea", RECIPE)
        bench.edit(["seed"], "number", "7")
        page.get_by_text("o2", exact=True).last.click()  # which takes in the new version, but not its text
        page.click("#as-text button")
        expect(page.locator("#as-text .theirs:visible")).to_contain_text("seed = 7")
        assert load_recipe(recipe).seed == 7


def test_dosing_for_a_unit_is_set_up_field_by_field(browser, bench):
    (recipe := bench.folder / "r.toml").write_text(RECIPE)
    with visit(browser, bench.address, **SCREEN) as page:
        page.click("text=r.toml")
        page.click("text=A unit with several sides")
        expect(fault_beside(field(page, "dosing", "setpoint"))).to_have_text("Fill this in")
        enter(field(page, "dosing", "setpoint"), "40")
        enter(page.locator("#dosing [name=name]"), "o2")
        side = "dosing", "inputs", "o2"
        enter(field(page, *side, "outlet"), "spare")
        enter(field(page, "dosing", "travel"), "1,5")
        # At a typist's pace, the next field is being filled while the last one is saved.
        field(page, *side, "range").locator("input").first.focus()
        for key in "0", "Tab", "1", "5", "0", "Tab", "5", "Tab":
            page.keyboard.press(key)
        settled(page)
        expect(page.locator(".fault")).to_have_count(0)
    assert load_recipe(recipe).dosing.travel == 1.5
    dosed = load_recipe(recipe).dosing.inputs["o2"]
    assert (dosed.outlet, dosed.range, dosed.max_step) == ("spare", (0, 150), 5)
