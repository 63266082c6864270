"""Loading against polars, and a simulated year at 10 s with 50 tags through inspect, train and predict."""

import gzip
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import FLUESENSE, Comparison, best_seconds, measured, options, show
from fluesense import Sensor
from fluesense_trainer.data.cells import kind_of
from fluesense_trainer.data.read import read_table
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.replay import read_for
from fluesense_trainer.simulator import Plant

TAGS = 50
ROWS_A_DAY = 8640
ISO, AMERICAN = "%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"
TOLD = {"must": 1 / 2, "goal": 1 / 1.3}  # beside polars that is told the layout
READING = Reading(time="time", period="10s", date_order="month_first")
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
            frame.write_csv(stream, include_header=not part, float_precision=2, datetime_format=ISO)
    return tags


def load(path: Path) -> np.ndarray:
    kind_of.cache_clear()  # a user reads a file once
    return read_table([path], READING, None).values


def clean_csv(path: Path, span: str) -> Comparison:
    """The peer leaves the times as text and the readings in columns, so it does less."""
    repeats = 5 if path.stat().st_size > 5e8 else 15
    # In turns, so that a slow spell of the machine falls on both alike.
    turns = [[best_seconds(partial(read, path), 1) for read in (load, pl.read_csv)] for _ in range(repeats)]
    ours, bare = np.min(turns, axis=0)
    return Comparison(f"Load a clean CSV, {span}", ours, bare, "bare polars.read_csv", must=1 / 1.5)


def formats(frame: pl.DataFrame, folder: Path, span: str) -> Iterator[Comparison]:
    """Each beside polars told all about the file, and giving the same times and array."""

    def compare(
        name: str, what: str, by_hand: Callable[[Path], pl.DataFrame], times: str = ISO, **bars: float
    ) -> Comparison:
        def peer() -> np.ndarray:
            table = by_hand(folder / name)
            if table["time"].dtype == pl.String:
                table["time"].str.to_datetime(times, cache=False)
            return table.drop("time").cast(pl.Float32).to_numpy(order="c")

        np.testing.assert_array_equal(load(folder / name), peer())
        seconds = best_seconds(lambda: load(folder / name))
        return Comparison(f"Load {what}, {span}", seconds, best_seconds(peer), "polars by hand", **bars)

    text = frame.write_csv(datetime_format=ISO)
    (folder / "packed.gz").write_bytes(gzip.compress(text.encode(), 1))
    yield compare("packed.gz", "gzip", pl.read_csv)

    frame.write_parquet(folder / "table.parquet")
    yield compare("table.parquet", "Parquet", pl.read_parquet)

    bad = pl.when(pl.int_range(pl.len()) % 997 == 500).then(pl.lit("I/O Timeout"))
    spoilt = frame.with_columns(
        bad.otherwise(pl.col(tag).cast(pl.String)).alias(tag) for tag in frame.columns[1::10]
    )
    spoilt.write_csv(folder / "status.csv", datetime_format=AMERICAN)
    what = "a CSV with status text and AM/PM"
    yield compare(
        "status.csv", what, lambda path: pl.read_csv(path, null_values="I/O Timeout"), AMERICAN, **TOLD
    )

    frame.write_csv(folder / "german.csv", separator=";", decimal_comma=True, datetime_format=ISO)
    yield compare(
        "german.csv",
        "decimal commas",
        lambda path: pl.read_csv(path, separator=";", decimal_comma=True),
        **TOLD,
    )

    long = frame.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)
    long.write_csv(folder / "long.csv", datetime_format=ISO)
    yield compare("long.csv", "a long table", lambda path: pl.read_csv(path).pivot("tag", index="time"))

    frame.head(len(frame) // 10).write_excel(folder / "book.xlsx")
    span = f"a tenth of {span}"
    yield compare("book.xlsx", "xlsx", pl.read_excel)


def commands(data: Path, recipe: Path) -> dict[str, tuple[float, float]]:
    model = data.with_suffix(".onnx")
    arguments = {
        "inspect": [data],
        "train": [recipe, "--data", data, "--out", model],
        "predict": [model, data, "--out", data.with_suffix(".out")],
    }
    return {name: measured([*FLUESENSE, name, *words]) for name, words in arguments.items()}


def comparisons(options: Namespace) -> Iterator[Comparison]:
    days = 5 if options.quick else 365
    span, rows = f"{days} days of {TAGS} tags", days * ROWS_A_DAY
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole, tenth, part, recipe = (folder / f for f in ("whole.csv", "tenth.csv", "part.csv", "r.toml"))
        tags = write_export(whole, days)
        recipe.write_text(RECIPE.format(inputs=[tag for tag in tags if "purge" not in tag]), "utf-8")
        lines = pl.scan_csv(whole, infer_schema=False)
        for few in (1, 3 if options.quick else 7):
            lines.head(few * ROWS_A_DAY).sink_csv(part)
            yield clean_csv(part, f"{few * ROWS_A_DAY:,} rows of {TAGS} tags")
        lines.head(rows // 10).sink_csv(tenth)
        yield (load_tenth := clean_csv(tenth, f"{rows // 10:,} rows of {TAGS} tags"))
        yield (load_whole := clean_csv(whole, span))
        yield from formats(pl.read_csv(tenth, try_parse_dates=True), folder, f"{rows // 10:,} rows")

        small, large = commands(tenth, recipe), commands(whole, recipe)
        yield Comparison(f"inspect, {span}", large["inspect"][0], load_whole.peer, "bare polars.read_csv")
        yield Comparison(f"train with auto, {span} (simulated)", large["train"][0], 300, "limit", must=1)
        yield _rate("predict, from CSV to CSV", large["predict"][0], rows)
        for command, (_, gigabytes) in large.items():
            yield Comparison(f"Peak memory of {command}", gigabytes, 4, "limit", must=1, unit="GB")

        sensor = Sensor.load(whole.with_suffix(".onnx"))
        values = read_for(sensor, [whole]).values
        yield _rate("Sensor.replay alone", best_seconds(lambda: sensor.replay(values), repeats=1), rows)
        growth = {"loading": load_whole.ours / load_tenth.ours} | {
            c: large[c][0] / small[c][0] for c in large
        }
        for work, times in growth.items():
            yield Comparison(f"Ten times the rows: {work}", times, 12, "limit", must=1, unit="times")


def _rate(what: str, seconds: float, rows: int) -> Comparison:
    note = f"{rows / seconds:,.0f} rows a second"
    return Comparison(what, seconds, rows / 80_000, "80,000 rows/s", must=1, goal=2.5, note=note)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
