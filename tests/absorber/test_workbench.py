"""An absorber in the workbench, in a real browser."""

from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.simulator.export import write_csv
from tests.absorber.plants import PUMPS, history
from tests.browser import chromium, visit
from tests.workbench.driving import SCREEN, enter, expect, fault_beside, field, settled
from tests.workbench.served import workbench

RECIPE = """\
#: exports = ["plant.csv"]
target = "so2_out"
inputs = ["gas_flow"]
time = "time"
period = "1min"
tags.so2_out = { hold_when = "purge_out", recovery = "2min" }
"""


def test_the_drafted_section_is_edited_trained_and_asked_what_if(tmp_path):
    write_csv(tmp_path / "plant.csv", [history().rows(slice(8000))])
    (recipe := tmp_path / "r.toml").write_text(RECIPE)
    with workbench(tmp_path) as bench, chromium() as browser, visit(browser, bench.address, **SCREEN) as page:
        page.click("text=r.toml")
        page.click("text=Advise the pumps")
        enter(field(page, "absorber", "pumps", "pump_a", "kw"), "-5")
        expect(fault_beside(field(page, "absorber", "pumps", "pump_a", "kw"))).to_contain_text("above 0")
        enter(field(page, "absorber", "pumps", "pump_a", "kw"), "777")
        enter(field(page, "absorber", "starts_a_day"), "4")
        settled(page)
        expect(page.locator(".fault")).to_have_count(0)
        saved = load_recipe(recipe).absorber
        assert (list(saved.pumps), saved.pumps["pump_a"].kw, saved.starts_a_day) == (PUMPS, 777, 4)
        page.click("button:text('Train')")
        page.wait_for_url("**/runs*")
        assert "Advises pump_a" in bench.finished("r-1")
        page.goto(f"{bench.address}what-if?run=r-1&file=plant.csv")
        page.fill("[name='set:ph']", "5.4")
        page.click("text=Where would it settle?")
        expect(page.locator("#verdict")).to_contain_text("With ph = 5.4, so2_out would settle at")
        trends = [
            bench.get("/replay/trend", run="r-1", file="plant.csv", page=at) for at in ("/audit", "/verify")
        ]
        assert {each.status for each in trends} == {200} and trends[0].body != trends[1].body
