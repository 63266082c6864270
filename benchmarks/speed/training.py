"""The whole of `fluesense train` on a simulated week, beside the peers' fits alone."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tomlkit
import torch

from benchmarks.accuracy.peers import PeerSplit
from benchmarks.accuracy.tasks import cut
from benchmarks.harness import FLUESENSE, Comparison, best_seconds, measured, options, show
from benchmarks.scorecard.rigs import Rig, numbered_rig
from fluesense import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.data.write import write_csv
from fluesense_trainer.identify.task import MOST_ROWS
from fluesense_trainer.recipe import Recipe

PLANT = 9
TEST_DAYS = 2
RUNS = 2  # of which the faster counts, for us and the peers alike
MOST_UNIT_S = 15


@dataclass(frozen=True)
class Training:
    sensor: Sensor
    seconds: float
    cpu_seconds: float
    note: str


def trained(keys: dict, history: Table) -> Training:
    with tempfile.TemporaryDirectory() as folder:
        recipe, data, model = (Path(folder) / name for name in ("recipe.toml", "history.csv", "m.onnx"))
        recipe.write_text(tomlkit.dumps(keys), "utf-8")
        write_csv(
            data,
            {"time": history.written_times()}
            | {name: history[name] for name in Recipe.model_validate(keys).tag_names()},
        )
        runs = []
        for _ in range(RUNS):
            before = sum(os.times()[2:4])
            run = measured([*FLUESENSE, "train", recipe, "--data", data, "--out", model])
            runs.append((*run, sum(os.times()[2:4]) - before))
        (seconds, gigabytes, cpu_seconds), sensor = min(runs), Sensor.load(model)
    remarks = [f"{gigabytes * 1000:.0f} MB", *["NOT ACCEPTED"] * (not sensor.manifest.accepted)]
    return Training(sensor, seconds, cpu_seconds, "; ".join(remarks))


def reactor(rig: Rig, days: float) -> Iterator[Comparison]:
    keys = {key: value for key, value in rig.recipe_keys().items() if key != "dosing"}
    recipe, table = Recipe.model_validate(keys), rig.history(days + TEST_DAYS)
    split = cut(recipe, table, round(len(table) * days / (days + TEST_DAYS)))
    ours, prepared = trained(keys, split.train), PeerSplit(recipe, split)
    # The forecast's regressions take at most MOST_ROWS, so the peers get no more either.
    peer = sum(
        best_seconds(partial(prepared.fit_once, name, MOST_ROWS), RUNS) for name in ("MLP", "LightGBM")
    )
    what = f"`train` for a forecast, {len(split.train):,} rows"
    yield Comparison(what, ours.seconds, peer, "one MLP and one LightGBM fit", 2, 5, note=ours.note)

    # The GRU keeps all rows, since it learns from stretches; its steps in an epoch are as many as with fewer.
    torch.set_num_threads(1)  # idle threads spin, and that would count against it
    start = time.process_time()
    gru = prepared.fit_once("GRU")
    gru_seconds = time.process_time() - start
    estimates = [ours.sensor.replay(table.select(ours.sensor.tags)).value, gru(table, np.arange(len(table)))]
    errors = np.array(estimates) - split.truths[""]
    our_rmse, its_rmse = np.sqrt(np.mean(errors[:, np.isfinite(errors).all(axis=0)] ** 2, axis=1))
    note = f"RMSE {our_rmse:.2f}, against its {its_rmse:.2f}"
    yield Comparison("The same in CPU time", ours.cpu_seconds, gru_seconds, "one GRU fit", 5, 20, note=note)


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    days = 1 if options.quick else 7
    yield from reactor(numbered_rig("scr", PLANT), days)
    for part, name in {"scr": "one reactor", "unit": "a whole unit"}.items():
        rig = numbered_rig(part, PLANT)
        ours = trained(rig.recipe_keys(), history := rig.history(days))
        what, note = (
            f"`train` with dosing for {name}, {len(history):,} rows",
            f"{ours.note}; {ours.cpu_seconds:.1f} CPU-s",
        )
        yield Comparison(what, ours.seconds, MOST_UNIT_S, "limit", 1, 3, note=note)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
