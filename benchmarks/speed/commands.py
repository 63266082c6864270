"""The commands with their start-up and peak memory, on a small and a large simulated input."""

import argparse
import compileall
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fluesense
import fluesense_trainer
from benchmarks.harness import FLUESENSE, Comparison, measured, options, show
from benchmarks.papers.studies import RECIPES
from fluesense_trainer.simulator.plant import Plant
from tests.upkeep.operated import Operated, site_with

OUTLET = Path(fluesense_trainer.__file__).parent / "demo" / "outlet.toml"
FLOOR = "import numpy, onnxruntime, polars"
MOST_HELP_S, GOAL_HELP_S = 0.3, 0.15
# Days of SCR history at 10 s, days of FGD history at 5 min, and catalyst designs.
SMALL, LARGE = (1, 14, 20), (30, 365, 1000)


def record_site(folder: Path, days: int) -> None:
    """A site whose one sensor has run m.onnx for that long."""
    history = Plant(8, 1, parts=["scr"]).history(days)
    columns = {tag: history[tag] for tag in history.names if not tag.endswith(("_true", "_unpurged"))}
    Operated(site_with(folder, (folder / "m.onnx").read_bytes(), columns, serve=0)).record(columns)


def jobs(folder: Path, days: int, fgd_days: int, designs: int) -> Iterator[tuple[str, list[object]]]:
    """What is shown, and the arguments. One with no title only prepares the next."""
    scr = f"{days * 8640:,} rows"
    yield f"`simulate`, {scr}", f"simulate --part scr --plant 8 --days {days} --out scr.csv".split()
    yield f"`inspect`, {scr}", ["inspect", "scr.csv"]
    yield f"`train` with `auto` and dosing, {scr}", ["train", OUTLET, "--data", "scr.csv", "--out", "m.onnx"]
    yield f"`predict`, {scr}", ["predict", "m.onnx", "scr.csv", "--out", "p.csv"]
    yield f"`verify`, {scr}", ["verify", "m.onnx", "scr.csv"]
    record_site(folder, days)
    yield "`check`, one sensor", ["check", "site.toml"]
    yield f"`history`, {scr}", ["history", "site.toml", "--out", "h.csv"]
    yield f"`report`, {scr}", ["report", "site.toml", "--out", "r.html"]
    yield f"`retrain`, {scr}", ["retrain", "site.toml", "--out", "new.onnx"]
    yield f"`deploy`, {scr}", ["deploy", "site.toml", "s", "new.onnx"]
    yield "", f"simulate --part fgd --period 5min --days {fgd_days} --out fgd.csv".split()
    yield "", ["train", RECIPES / "fgd-efficiency.toml", "--data", "fgd.csv", "--out", "fgd.onnx"]
    yield f"`audit`, {fgd_days * 288:,} rows", ["audit", "fgd.onnx", "fgd.csv"]
    yield "", f"simulate --catalysts {designs} --out designs.csv".split()
    yield f"`catalyst`, {designs:,} designs", ["catalyst", "designs.csv", "gas=1e6", "efficiency=85"]


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    for package in (fluesense, fluesense_trainer):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # as pip does
    seconds, _ = min(measured([*FLUESENSE, "--help"]) for _ in range(7))
    yield Comparison("`fluesense --help`", seconds, MOST_HELP_S, "limit", 1, MOST_HELP_S / GOAL_HELP_S)
    floor_s, _ = min(measured([sys.executable, "-c", FLOOR]) for _ in range(5))
    for sizes in [SMALL] if options.quick else [SMALL, LARGE]:
        with tempfile.TemporaryDirectory() as folder:
            for title, words in jobs(Path(folder), *sizes):
                repeats = 1 if options.quick or words[0] in ("train", "retrain", "deploy") else 3
                seconds, gigabytes = min(measured([*FLUESENSE, *words], folder) for _ in range(repeats))
                if title:
                    note = f"{gigabytes * 1000:.0f} MB"
                    yield Comparison(title, seconds, floor_s, "importing the libraries", note=note)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
