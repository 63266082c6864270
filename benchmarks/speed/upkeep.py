"""A month's report, and 90 simulated days of ageing with `retrain --deploy` on its timer."""

import argparse
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import FLUESENSE, Comparison, measured, options, show
from benchmarks.scorecard.rigs import numbered_rig
from fluesense import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import Plant
from tests.support import invoke
from tests.upkeep.operated import Operated, closed_loop, site_with

DAY, WEEK, LEAD_IN = 8640, 7 * 8640, 2000  # scans
INLET = """
target = "nox_in"
inputs = ["load", "coal", "air", "o2", "sofa", "top_mill"]
time = "time"
period = "10s"
max_delay = "480s"
tags.nox_in = { hold_when = "purge_in", recovery = "60s" }
"""
RECIPES = {
    "outlet, dosing": numbered_rig("scr", 0).recipe(),
    "inlet": Recipe.model_validate(tomllib.loads(INLET) | {"horizon": "60s", "feedback": True}),
    "inlet, no feedback": Recipe.model_validate(tomllib.loads(INLET)),
}


def report_seconds(sensors: int, days: int) -> Comparison:
    """Every sensor doses, and its PLC follows every other day."""
    history = Plant(0, 0, parts=["scr"]).history(days)
    model = Path(__file__).parents[2] / "tests/released/v1/dosing.onnx"
    columns = {tag: history[tag] for tag in history.names} | {"in_use": np.arange(len(history)) // DAY % 2}
    with tempfile.TemporaryDirectory() as folder:
        site = site_with(Path(folder), model.read_bytes(), columns, following="in_use")
        line = site.read_text().splitlines()[-1]
        with site.open("a") as stream:
            stream.writelines(line.replace('"s"', f"s{number}") + "\n" for number in range(1, sensors))
        operated = Operated(site)
        for start in range(0, len(history), DAY):
            operated.record({tag: column[start : start + DAY] for tag, column in columns.items()})
        seconds, gigabytes = measured([*FLUESENSE, "report", site, "--out", Path(folder, "r.html"), "--json"])
    what = f"`report`, {days} days at 10 s, dosing sensors: {sensors}"
    return Comparison(what, seconds, 5.0, "the limit", must=1, note=f"{gigabytes:.2g} GB")


def rmse(content: bytes, recipe: Recipe, columns: dict[str, np.ndarray]) -> float:
    """Beside the analyser as it would read with no purges. The first rows only warm the sensor up."""
    sensor = Sensor.from_bytes(content)
    values = sensor.replay(np.column_stack([columns[tag] for tag in sensor.tags])).value
    truth = columns[f"{recipe.target}_unpurged"][recipe.horizon_scans :]
    return float(np.sqrt(np.nanmean((values[: len(truth)] - truth)[LEAD_IN:] ** 2)))


def ageing(name: str, number: int, weeks: int) -> Iterator[Comparison]:
    """After a week of training data with step tests. A sensor that doses runs in closed loop."""
    recipe, plant = RECIPES[name], Plant(number, number, parts=["scr"], step_tests=False, ageing=True)
    first = train(recipe, Plant(number, number + 100, parts=["scr"]).history(7)).content
    errors, unchanged, gains, before = [], [], [], first
    swings = []
    with tempfile.TemporaryDirectory() as folder:
        operated = Operated(site_with(Path(folder), first, recipe.tag_names()))
        live = Sensor.from_bytes(first)
        for _ in range(weeks):
            if recipe.dosing:
                columns = closed_loop(plant, live, np.ones(WEEK, bool))
                swings.append(f"{columns['nox_out_true'].std():.2f}")
            else:
                history = plant.history(7)
                columns = {tag: history[tag] for tag in history.names}
            operated.record(columns)
            errors.append(rmse(now := operated.site.model_path("s").read_bytes(), recipe, columns))
            unchanged.append(rmse(first, recipe, columns))
            if now != before:
                gains.append(errors[-1] / rmse(before, recipe, columns))
            before = now
            if len(errors) < weeks and "runs from" in invoke(
                "retrain", operated.path, "--deploy", status=[0, 3]
            ):
                operated.start()
                live = Sensor.load(operated.site.model_path("s"))
                for sensor in (live, operated.sensor):
                    sensor.replay(np.column_stack([columns[tag][-LEAD_IN:] for tag in sensor.tags]))
    what = f"Ageing, plant {number}, {name}:"
    weekly = " ".join(f"{error / errors[0]:.2f}" for error in errors)
    note = f"never retrained: {max(unchanged) / errors[0]:.2f}; by week: {weekly}"
    note += f"; the true outlet's swings: {' '.join(swings)}" * bool(swings)
    yield Comparison(
        f"{what} worst week's RMSE ÷ the first's",
        max(errors) / errors[0],
        1.15,
        "the limit",
        1,
        unit="×",
        note=note,
    )
    if gains:
        note = f"{len(gains)} deploys, of which {sum(gain > 1 for gain in gains)} were worse"
        yield Comparison(
            f"{what} new ÷ old in the week after a deploy, the worst",
            max(gains),
            1,
            "the old",
            1,
            unit="×",
            note=note,
        )


def comparisons(asked: argparse.Namespace) -> Iterator[Comparison]:
    for sensors in (1, 4) if asked.quick else (1, 8, 64):
        yield report_seconds(sensors, 3 if asked.quick else 30)
    for name in RECIPES:
        yield from ageing(name, 0, 2 if asked.quick else 13)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
