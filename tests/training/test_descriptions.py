import numpy as np
import pytest

from fluesense import Sensor
from tests.data.exports import at, read, save
from tests.support import called

RECIPE = """target = "10HSA20CQ101"
inputs = ["10MKA10CE001", "10HNA10CQ101"]
time = "time"
period = "10s"
max_delay = "0s"
method = "linear"
tags.10HNA10CQ101.description = "O2 <b>wet</b>"
"""


def test_descriptions_reach_the_model_and_the_report_and_the_recipe_has_the_last_word(tmp_path):
    x = np.random.default_rng(0).normal(10, 1, (300, 3))
    header = [
        ["time", "10MKA10CE001", "10HNA10CQ101", "10HSA20CQ101"],
        ["描述", "机组负荷", "氧量", "出口NOx"],
    ]
    data = save(tmp_path, header + [[at(10 * n), a, b, a + b + c / 5] for n, (a, b, c) in enumerate(x)])
    called("train", save(tmp_path, RECIPE, "r.toml"), "--data", data, "--out", tmp_path / "m.onnx")
    assert Sensor.load(tmp_path / "m.onnx").manifest.descriptions == {
        "10MKA10CE001": "机组负荷",
        "10HNA10CQ101": "O2 <b>wet</b>",
        "10HSA20CQ101": "出口NOx",
    }
    page = (tmp_path / "m.html").read_text("utf-8")
    assert '<h1>10HSA20CQ101 <span class="description">出口NOx</span>' in page
    assert '10HNA10CQ101 <span class="description">O2 &lt;b&gt;wet&lt;/b&gt;</span>' in page


@pytest.mark.parametrize("header", ["Description", "测点描述"])
def test_a_long_table_has_them_in_a_column(tmp_path, header):
    tags = {"a": "Unit load", "b": "Stack NOx"}
    rows = [[tag, at(10 * n), n + 0.5, text] for n in range(9) for tag, text in tags.items()]
    assert read(save(tmp_path, [["Tag", "Time", "Value", header], *rows]), ["a", "b"]).descriptions == tags
