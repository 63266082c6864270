"""In a real Chromium: what a field shows is what is saved, or it is marked until it is."""

import tomllib
import zipfile

import pytest

from fluesense_trainer.recipe import load_recipe
from tests.browser import visit
from tests.workbench.driving import SCREEN, enter, expect, fault_beside, field, settled
from tests.workbench.served import RECIPE, add_run

TRAIN = ".sticky button.primary"
SITE = """\
[devices.plc]
tcp = "192.0.2.10:502"
unit = 3
order = "CDAB"

[tags]
load = { device = "plc", ref = 40001, type = "float32" }
o2 = { device = "plc", ref = 40003, type = "float32" }
nox = { device = "plc", ref = 40005, type = "float32" }

[sensors.r]
model = "r-1.onnx"
write = { device = "plc", ref = 40201 }
"""


@pytest.fixture
def page(browser, bench):
    with visit(browser, bench.address, **SCREEN) as opened:
        yield opened


@pytest.fixture
def site(bench):
    bench.post("/gateway/add", run=add_run(bench.folder, "r-1"))
    (path := bench.folder / "gateway/site.toml").write_text(SITE)
    return path


def test_a_refused_value_stays_marked_and_holds_up_training(page, bench):
    recipe = bench.folder / "r.toml"
    page.click("text=r.toml")
    settled(page)
    bench.edit(["horizon"], "text", "40s")
    enter(horizon := field(page, "horizon"), "30s")
    enter(field(page, "max_delay"), "1min")
    settled(page)
    enter(field(page, "tags", "nox", "unit"), "mg")
    page.click(TRAIN)
    expect(page.locator("#notice")).to_contain_text("is not saved")
    expect(fault_beside(horizon)).to_contain_text("The file has: 40s")
    assert not (bench.folder / "runs").exists()
    for each in page.locator(".discard").all()[::-1]:
        each.click()
    expect(horizon).to_have_value("40s")

    page.route("**/*", lambda route: route.abort())
    enter(horizon, "20s")
    field(page, "method").select_option("auto")
    expect(fault_beside(horizon)).to_contain_text("does not answer")
    expect(field(page, "method")).to_have_value("linear")
    page.unroute("**/*")
    page.get_by_text("o2", exact=True).last.click()
    expect(page.locator("#notice")).to_contain_text("is not saved")
    page.click(".retry")
    expect(page.locator(".unsaved")).to_have_count(0)
    assert load_recipe(recipe).horizon == 20


def test_train_takes_all_that_was_typed_and_no_half_range(page, bench):
    page.click("text=r.toml")
    ends = field(page, "tags", "nox", "range").locator("input")
    ends.first.fill("0")
    page.click(TRAIN)
    expect(page.locator("#notice")).to_contain_text("nox · Valid readings: Fill in both ends")
    expect(fault_beside(field(page, "tags", "nox", "range"))).to_contain_text("both ends")
    enter(ends.last, "900")
    settled(page)
    page.click("#as-text summary")
    page.fill("#as-text textarea", "seed = 7\n" + page.input_value("#as-text textarea"))
    page.click(TRAIN)
    page.click("#verdict button")  # which cancels it
    trained = load_recipe(bench.folder / "runs/r-1/recipe.toml")
    assert (trained.seed, trained.tag("nox").range) == (7, (0, 900))


def test_a_formula_is_added_whole_and_can_be_deleted(page, bench):
    recipe, form = bench.folder / "r.toml", page.locator("#new-formula")
    page.click("text=r.toml")
    form.locator("[name=formula]").fill("2 * ")
    enter(form.locator("[name=name]"), "Spare")
    enter(form.locator("[data-inserts]"), "load")
    settled(page)
    assert recipe.read_text() == RECIPE
    enter(form.locator("[name=formula]"), "2 * load")
    expect(form.locator(".fault")).to_contain_text("There is a tag 'Spare' already")
    form.locator("[name=name]").fill("both")
    enter(form.locator("[name=formula]"), "load +")
    expect(form.locator(".fault")).to_contain_text("the formula needs")
    enter(form.locator("[name=formula]"), "load + spare")
    expect(page.locator("#inputs [value=both]")).to_be_checked()
    page.click("#delete-formula button")
    expect(page.locator("#inputs [value=both]")).to_have_count(0)
    assert "both" not in recipe.read_text()
    page.click("#undo")
    expect(page.locator("#inputs [value=both]")).to_be_checked()


def test_a_site_loses_nothing_to_a_slip_and_its_zip_is_the_page(page, site):
    page.click("text=Hand over")
    field(page, "devices", "plc", "link").select_option("opcua")
    enter(field(page, "devices", "plc", "opcua"), "x")
    expect(field(page, "tags", "o2", "node")).to_be_visible()
    field(page, "devices", "plc", "link").select_option("tcp")
    expect(page.locator("#checked.accepted")).to_be_visible()
    assert tomllib.loads(site.read_text()) == tomllib.loads(SITE)

    before = site.read_text()
    page.click("#sensors .remove")
    page.click("#devices .remove")
    settled(page)
    for _ in range(2):
        page.click("#undo")
        settled(page)
    assert site.read_text() == before

    field(page, "devices", "plc", "unit").fill("9")
    with page.expect_download() as download:
        page.click("a[download]")
    assert "unit = 9" in zipfile.ZipFile(download.value.path()).read("gateway/site.toml").decode()


def test_a_pasted_list_is_shown_before_it_is_applied(page, site):
    page.click("text=Hand over")
    page.fill("#paste textarea", "名称\t地址\t类型\tK\no2\t40011\tINT\t100\nload\t%MW4\tINT\t1")
    expect(page.locator("#understood .obstacle")).to_contain_text("marked column")
    page.locator("#understood .undecided").select_option("scale")
    expect(page.locator("#understood .doubt")).to_contain_text("in steps of 100")
    page.locator("#understood select").last.select_option("divisor")
    expect(page.locator("#understood .doubt")).to_have_count(0)
    assert site.read_text() == SITE
    page.click("#understood button")
    expect(page.locator("#notice")).to_contain_text("left as they were: load")
    expect(page.locator("#checked .if-unsaved")).to_be_visible()
    assert tomllib.loads(site.read_text())["tags"]["o2"] == {
        "device": "plc",
        "ref": 40011,
        "type": "int16",
        "scale": 0.01,
    }


def test_a_dropped_file_is_tried_at_once(page, bench):
    add_run(bench.folder, "r-1")
    drop = """(text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "later.csv"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    later = (bench.folder / "plant.csv").read_text().replace("2026-03", "2026-04")
    for tab, words in ("Try a model", "too short"), ("Audit", "no periods"):
        page.click(f"nav >> text={tab}")
        expect(page.locator("nav [aria-current]")).to_have_text(tab)
        page.evaluate(drop, later)
        expect(page.locator("#verdict")).to_contain_text(words)
    page.click("nav >> text=Catalyst")
    page.wait_for_selector("select[name=file]")
    page.evaluate(drop, later)
    expect(page.locator(".field:has([name=volume]) .fault")).to_contain_text(
        "name it with “Column of volume”"
    )
