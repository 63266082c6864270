"""An absorber's card and report, on a simulated absorber whose operators keep a pump too many."""

import json
import re

import pytest
from playwright.sync_api import expect

from fluesense import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.pumped import AbsorberPlant
from tests.browser import visit
from tests.status.stepped import Stepped
from tests.support import invoke
from tests.upkeep.operated import START_S, site_with

PERIOD_S = 60
POWERS_KW = {name: pump.kw for name, pump in AbsorberPlant(0, 0).design.pumps.items()}
RECIPE = {
    "target": "so2_out",
    "inputs": ["gas_flow", "so2_in", "ph", *POWERS_KW],
    "period": f"{PERIOD_S}s",
    "tags": {f"so2_{end}": {"hold_when": f"purge_{end}", "recovery": "120s"} for end in ("in", "out")},
    "absorber": {
        "inlet": "so2_in",
        "gas_flow": "gas_flow",
        "limit": 35,
        "pumps": {name: {"kw": kw} for name, kw in POWERS_KW.items()},
    },
}


def test_a_stop_is_offered_with_its_outlet_and_saving_and_counts_as_missed(tmp_path, browser):
    model = train(Recipe.model_validate(RECIPE), AbsorberPlant(0, 0, PERIOD_S).history(7)).content
    gateway = Stepped(site_with(tmp_path, model, Sensor.from_bytes(model).tags), START_S)
    plant, used_kwh, missed_kwh = AbsorberPlant(0, 2, PERIOD_S), 0, 0
    for _ in range(24 * 60):
        advices = gateway.scan(row := plant.step())["s"].advices
        used_kwh += sum(kw * row[name] for name, kw in POWERS_KW.items()) / 60
        if None not in advices.values():
            missed_kwh += sum(kw * (row[name] - advices[name]) for name, kw in POWERS_KW.items()) / 60
        if missed_kwh > 500 and [task["what"][:4] for task in gateway.card()["tasks"]] == ["Stop"]:
            break
    gateway.hold(0)
    (task,) = gateway.card()["tasks"]
    pump = task["what"].removeprefix("Stop ")
    numbers = re.fullmatch(r"so2_out would settle at (\S+) \((\S+)–(\S+)\), saving (\S+) kW\.", task["text"])
    value, lower, upper, saved_kw = (float(each.replace(",", "")) for each in numbers.groups())
    assert lower < value < upper < 35 and saved_kw == POWERS_KW[pump]
    assert value == pytest.approx(plant.settled_outlet({pump: 0}), rel=0.25)

    with gateway.served() as server, visit(browser, server.url, locale="zh-CN") as page:
        expect(page.locator(".tasks b")).to_have_text(f"停运 {pump}")
        expect(page.locator(".sides tr", has_text=pump)).to_contain_text(
            re.compile(rf"运行停运{value:g}.*即刻")
        )
        expect(page.locator(".switched")).to_have_count(len(POWERS_KW))
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    gateway.stop()
    facts = json.loads(invoke("report", gateway.path, "--json"))["sensors"]["s"]
    assert facts["kwh"] == pytest.approx(used_kwh) and facts["limit"] == 35
    assert facts["kwh_missed"] == pytest.approx(missed_kwh, rel=0.1) and missed_kwh > 500
    assert facts["service_factor"] < facts["advice_share"]
