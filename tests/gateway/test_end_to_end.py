"""From a real file to registers that mbpoll reads, and from the gateway's history back to the trainer."""

import csv
import gzip
import re
import struct
import subprocess
from contextlib import contextmanager

import numpy as np

from fluesense._scan import QUALITIES, reason_names
from fluesense.drivers.modbus.bank import RegisterBank
from fluesense.model.sensor import Sensor
from fluesense.uptime import uptime_s
from tests.gateway.sites import floats, needs, running, unpack, until, write_site
from tests.support import data_set, invoke

pytestmark = needs("mbpoll")

TURBINE = ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP", "CO", "NOX"]
TURBINE_RECIPE = f"""
target = "NOX"
inputs = {TURBINE[:9]}
columns = {TURBINE}
period = "1h"
max_delay = "0s"
method = "lm_net"
"""
SCR_RECIPE = """
target = "nox_in"
inputs = ["load", "coal", "o2", "sofa", "top_mill", "ambient"]
time = "time"
period = "10s"
horizon = "70s"
max_delay = "300s"
feedback = true
method = "linear"

[tags.nox_in]
hold_when = "purge_in"
recovery = "60s"
"""


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@contextmanager
def mbpoll_blocks(port):
    command = f"stdbuf -oL mbpoll -p {port} -0 -r 0 -c 16 -t 4:hex -l 11 -o 10 127.0.0.1"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as mbpoll:
        words = (found[1] for line in mbpoll.stdout if (found := re.match(r"\[\d+]:\s+0x(\w+)", line)))
        try:
            yield (unpack(bytes.fromhex("".join(block))) for block in zip(*[words] * 16, strict=False))
        finally:
            mbpoll.kill()


def feed(folder, monkeypatch, names, rows):
    """One row a scan. The schedule's clock moves only between rows, so a busy machine misses no scan."""
    now = [uptime_s()]
    for module in ("engine", "publisher"):
        monkeypatch.setattr(f"fluesense.gateway.{module}.uptime_s", lambda: now[0])
    monkeypatch.setattr("fluesense.gateway.cycle.CLOCK_STEP_S", float("inf"))
    wall_period_s, blocks = 0.002, []
    with RegisterBank() as plc:
        site = write_site(
            folder / "site.toml",
            server={"port": 0},
            devices={"plc": {"tcp": f"127.0.0.1:{plc.port}", "timeout": "20s"}},
            tags=floats(**{name: 2 * place for place, name in enumerate(names)}),
            sensors={"s": {"model": "m.onnx", "serve": 0}},
        )
        registers = [struct.pack(f">{len(row)}f", *map(float, row)) for row in rows]
        plc.put("holding", 0, registers[0])
        speed = Sensor.load(folder / "m.onnx").manifest.period_s / wall_period_s
        with running(site, speed) as gateway, mbpoll_blocks(gateway.port) as polled:
            until(lambda: gateway.scans)
            now[0] += wall_period_s / 2
            for number, row in enumerate(registers, start=1):
                plc.put("holding", 0, row)
                now[0] += wall_period_s * (number > 1)
                blocks.append(next(block for block in polled if block.heartbeat == number))
    return blocks


def assert_equal_to_predict(folder, data, blocks):
    invoke("predict", folder / "m.onnx", data, "--out", folder / "predicted.csv")
    predicted = rows_of(folder / "predicted.csv")
    assert [(QUALITIES[block.quality], "|".join(reason_names(block.bits))) for block in blocks] == [
        (row["quality"], row["reasons"]) for row in predicted
    ]
    pairs = [(block, row) for block, row in zip(blocks, predicted, strict=True) if row["value"]]
    assert len(pairs) > 150
    np.testing.assert_allclose(
        [block[:3] for block, _ in pairs],
        [[float(row[name]) for name in ("value", "lower", "upper")] for _, row in pairs],
        rtol=2e-7,
    )


def assert_history_reads_back(folder, blocks):
    invoke("history", folder / "site.toml", "--out", folder / "history.csv")
    assert_equal_to_predict(folder, folder / "history.csv", blocks)
    assert "not a certification" in invoke("verify", folder / "m.onnx", folder / "history.csv")


def train(folder, recipe, *files):
    (folder / "recipe.toml").write_text(recipe)
    invoke(
        "train",
        folder / "recipe.toml",
        *(word for path in files for word in ("--data", path)),
        "--out",
        folder / "m.onnx",
    )


def test_gas_turbine(tmp_path, monkeypatch):
    years = {year: data_set("gas-turbine") / f"gt_{year}.csv" for year in range(2011, 2016)}
    train(tmp_path, TURBINE_RECIPE, years[2011], years[2012], years[2013])
    lines = years[2014].read_text().splitlines()[-100:] + years[2015].read_text().splitlines()[:100]
    (tmp_path / "later.csv").write_text("\n".join(lines))
    blocks = feed(tmp_path, monkeypatch, TURBINE, [line.split(",") for line in lines])
    assert_equal_to_predict(tmp_path, tmp_path / "later.csv", blocks)
    assert_history_reads_back(tmp_path, blocks)


def test_scr_reference_with_delays_feedback_and_a_purge(tmp_path, monkeypatch):
    train(tmp_path, SCR_RECIPE, data_set("scr-reference") / "train.csv.gz")
    with gzip.open(data_set("scr-reference") / "test.csv.gz", "rt") as stream:
        header, *rows = csv.reader(stream)
    purge = next(n for n, row in enumerate(rows) if n > 150 and row[header.index("purge_in")] == "1")
    rows = rows[purge - 150 : purge + 100]
    (tmp_path / "later.csv").write_text("\n".join(map(",".join, [header, *rows])))
    blocks = feed(tmp_path, monkeypatch, header[1:], [row[1:] for row in rows])
    assert {"warming_up", "analyser_held"} <= {name for block in blocks for name in reason_names(block.bits)}
    assert_equal_to_predict(tmp_path, tmp_path / "later.csv", blocks)
    assert_history_reads_back(tmp_path, blocks)
    (tmp_path / "recipe.toml").write_text(SCR_RECIPE.replace("300s", "30s"))
    again = [
        "train",
        tmp_path / "recipe.toml",
        "--data",
        tmp_path / "history.csv",
        "--out",
        tmp_path / "n.onnx",
    ]
    assert f"on {len(blocks)} rows" in invoke(*again, status=(0, 3))  # too few rows to insist on acceptance
