import pytest

from fluesense.messages import Template, _, stored
from fluesense_trainer import recipe_faults as faults
from fluesense_trainer.workbench.labels import REWORDED, on_screen

catalogue = pytest.importorskip("tools.catalogue", reason="needs Babel")


@pytest.mark.parametrize(
    ("message", "english", "chinese"),
    [
        (faults.NO_MULTIPLE(span="15s", period="10s"), '“How far ahead” = "15s"', "15s 须为"),
        (
            faults.KEY_MISSING(key="max_step"),
            "“Largest move in a scan” is missing",
            "缺少 “每次扫描最大变化”",
        ),
        (faults.NO_EFFECT(name="o2.PV"), "“o2.PV · Effect on the target”: only", "对目标的影响"),
        (faults.CIRCULAR(name="max_delay"), "max_delay depends on itself", "max_delay 引用了自身"),
        (Template("train with feedback = false")(), "with “Feedback” unticked", "不勾选“反馈”"),
        (_("{option}: write a number", option="--volume"), "“Column of volume”: write", "“体积列”"),
    ],
)
def test_a_message_names_a_field_as_the_screen_does(message, english, chinese):
    assert english in on_screen(message, "en") and chinese in on_screen(message, "zh")


def test_each_rewording_still_has_its_message():
    texts = [entry.text for entry in catalogue.read() if Template(*entry) not in REWORDED.values()]
    assert {start: sum(text.startswith(start) for text in texts) for start in REWORDED} == dict.fromkeys(
        REWORDED, 1
    )


def test_a_stored_message_keeps_its_language_and_the_users_names():
    message = stored("gas_flow lags; set probe = true", "gas_flow 滞后；请设 probe = true")
    assert on_screen(message, "en") == "gas_flow lags; set “Small test moves” ticked"
    assert on_screen(message, "zh") == "gas_flow 滞后；请设 勾选“小幅试验扰动”"
