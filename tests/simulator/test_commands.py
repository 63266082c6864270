import re
import subprocess
import tomllib
from xml.etree import ElementTree

import polars as pl
import pytest
from click.testing import CliRunner
from pymodbus.client import ModbusTcpClient

from fluesense.cli import main
from tests.support import COMMAND, fluesense


def invoke(words):
    return CliRunner().invoke(main, words.split())


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_history_has_no_truth_unless_asked():
    assert invoke("simulate --days 0.1 --period 5s --out a.csv").exit_code == 0
    assert invoke("simulate --days 0.1 --period 5s --out b.csv --truth").exit_code == 0
    plain, whole = pl.read_csv("a.csv"), pl.read_csv("b.csv")
    assert len(plain) == 1728
    assert "nox_out_true" in set(whole.columns) - set(plain.columns)
    assert plain.equals(whole.select(plain.columns))


def test_a_dirty_unit_with_a_further_fault():
    assert invoke("simulate --days 0.3 --part unit --dirty --fault frozen:load --out a.csv").exit_code == 0
    rows = pl.read_csv("a.csv")
    assert {"nox_stack", "nh3_a", "nox_out_b"} < set(rows.columns)
    assert 7 < rows["nh3_a"].null_count() < 40
    assert rows["load"][720:1800].drop_nulls().n_unique() == 1
    assert "mill-trip" in invoke("simulate --fault list").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("simulate", "give --out"),
        ("simulate --out a.xlsx", "name it a.csv"),
        ("simulate --out a.csv --period 1ms", "from 100ms to 1h"),
        ("simulate --out a.csv --period 100ms --days 1000", "20,000,000 rows"),
        ("simulate --serve 0 --speed 1e6", "at most"),
        ("simulate --out a.csv --fault stuck:nox", "no such tag"),
        ("simulate --out a.csv --part scr --part unit", "choose one"),
        ("simulate --out a.csv --part ozone --dirty", "with --fault"),
        ("demo --seconds -1", "choose 0 to"),
        ("demo --picture a.png", ".svg"),
    ],
)
def test_bad_options_are_refused(words, message, tmp_path):
    result = invoke(words)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_the_served_plant_prints_a_site_that_reads_it():
    with subprocess.Popen([*COMMAND, "simulate", "--serve", "0"], stdout=subprocess.PIPE, text=True) as plc:
        try:
            site = tomllib.loads("".join(plc.stdout.readline() for _ in range(12)))
            host, port = site["devices"]["plc"]["tcp"].split(":")
            with ModbusTcpClient(host, port=int(port)) as client:
                registers = client.read_holding_registers(site["tags"]["load"]["address"], count=2).registers
            assert 320 < client.convert_from_registers(registers, client.DATATYPE.FLOAT32) < 670
        finally:
            plc.terminate()
    assert plc.returncode == 0


def test_the_demo_beats_the_naive_estimates_as_read_from_the_plc():
    result = fluesense("demo", "--seconds", 6)
    assert result.returncode == 0, result.stderr
    assert "simulated" in result.stdout.splitlines()[0]
    assert "Status page: http://127.0.0.1:" in result.stdout
    for title in ("Inlet NOx", "Outlet NOx", "Ozone flow"):
        ours, naive = re.search(rf"{title}, \S+ .* (\S+) +(\S+) *$", result.stdout, re.MULTILINE).groups()
        assert float(ours) < float(naive)
    assert "Caught: nox_out" in result.stdout and "not caught" not in result.stdout
    assert len(ElementTree.parse("fluesense-demo.svg").findall(".//{*}polyline")) == 4


@pytest.mark.soak
def test_the_demos_unit_is_steadier_and_better_balanced_than_under_its_cascade():
    result = fluesense("demo", "--unit", "--seconds", 20)
    assert "Caught: nox_out_a" in result.stdout, result.stderr
    own, advised = (
        [
            float(each)
            for each in re.search(rf"{title} +\S+ +(\S+) +\S+% +\S+ +(\S+) +(\S+)", result.stdout).groups()
        ]
        for title in ("own control", "under advice")
    )
    assert advised[0] < own[0]
    assert abs(advised[1] - advised[2]) < abs(own[1] - own[2])
    slips = re.findall(r"(?:control|advice) +\S+ +(\S+) +\S+% *$", result.stdout, re.MULTILINE)
    assert float(slips[1]) < float(slips[0]) and "Slip of A, ppm" in result.stdout
