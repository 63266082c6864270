"""Loading against bare polars, and a simulated year at 10 s with 50 tags: training, memory and replay."""

import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks.harness import Comparison, best_seconds, options, show
from fluesense import Sensor
from fluesense.errors import EXIT_NOT_ACCEPTED
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.plant import Plant
from fluesense_trainer.replay import read_for

TAGS = 50
READING = Reading(time="time", period="10s")
RECIPE = """
target = "nox_out"
inputs = {inputs}
time = "time"
period = "10s"
horizon = "120s"
max_delay = "600s"
feedback = true
method = "auto"
tags.nox_in = {{ hold_when = "purge_in", recovery = "60s" }}
tags.nox_out = {{ hold_when = "purge_out", recovery = "60s" }}
"""


def write_export(path: Path, days: float) -> list[str]:
    """Two decimals, as historians write them. Returns the tags."""
    plant = Plant()
    with path.open("wb") as stream:
        for part in range(10):
            table = plant.history(days / 10)
            tags = [name for name in table.names if not name.endswith(("_true", "_unpurged"))][:TAGS]
            assert len(tags) == TAGS
            frame = pl.DataFrame({"time": table.time} | {tag: table[tag] for tag in tags})
            frame.write_csv(stream, include_header=not part, float_precision=2, datetime_format="%F %T")
    return tags


def train(recipe: Path, data: Path, out: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of the command, as a user runs it."""
    command = [sys.executable, "-m", "fluesense", "train", recipe, "--data", data, "--out", out]
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode not in (0, EXIT_NOT_ACCEPTED):
        raise SystemExit(f"training failed with status {process.returncode}")
    return time.perf_counter() - start, peak_bytes / 1e9


def loading(path: Path, span: str) -> Comparison:
    ours = best_seconds(lambda: read_table([path], READING, None))
    bare = best_seconds(lambda: pl.read_csv(path))
    return Comparison(f"Load a clean CSV, {span}", ours, bare, "polars.read_csv", must=1 / 1.5)


def comparisons(options: Namespace) -> Iterator[Comparison]:
    days = 5 if options.quick else 365
    spans = {"tenth": f"{days / 10:g} days of {TAGS} tags", "whole": f"{days} days of {TAGS} tags"}
    with tempfile.TemporaryDirectory() as name:
        folder, loads, trainings = Path(name), {}, {}
        for size, share in (("tenth", 0.1), ("whole", 1)):
            data, recipe = folder / f"{size}.csv", folder / "recipe.toml"
            tags = write_export(data, days * share)
            recipe.write_text(RECIPE.format(inputs=[tag for tag in tags if "purge" not in tag]), "utf-8")
            loads[size] = loading(data, spans[size])
            yield loads[size]
            trainings[size] = train(recipe, data, folder / "model.onnx")
        seconds, gigabytes = trainings["whole"]
        yield Comparison(f"Train with auto, {spans['whole']} (simulated)", seconds, 300, "limit", must=1)
        yield Comparison("Peak memory of that training", gigabytes, 4, "limit", must=1, unit="GB")

        sensor = Sensor.load(folder / "model.onnx")
        values = read_for(sensor, [folder / "whole.csv"]).values

        def replay(rows: int) -> float:
            return best_seconds(lambda: (sensor.reset(), sensor.replay(values[:rows])), repeats=1)

        whole_s, tenth_s = replay(len(values)), replay(len(values) // 10)
        rate = f"{len(values) / whole_s:,.0f} rows a second"
        yield Comparison("Replay it", whole_s, len(values) / 80_000, "80,000 rows/s", 1, 2.5, note=rate)
        growth = {
            "loading": loads["whole"].ours / loads["tenth"].ours,
            "training": seconds / trainings["tenth"][0],
            "replay": whole_s / tenth_s,
        }
        for work, times in growth.items():
            yield Comparison(f"Ten times the rows: {work}", times, 12, "limit", must=1, unit="times")


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
