"""Models from dirty histories beside those from clean ones, and drafted recipes beside an expert's."""

import logging
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy.raw_export import TAGS, raw_export
from benchmarks.accuracy.tasks import BOILER, real_readings
from benchmarks.harness import FLUESENSE, Comparison, measured, options, show
from benchmarks.scorecard.rigs import SimulatedRig, numbered_rig
from fluesense import Sensor
from fluesense.durations import format_duration
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe, load_recipe

PLANTS = (("scr", 1), ("scr", 2), ("scr", 3), ("ozone", 1))
HISTORIES = {
    "a shutdown": ("shutdown,at=60h",),
    "six frozen hours": ("plc-stop,at=20h,for=6h",),
    "daily calibrations": ("calibration:{outlet},at=10h", "calibration:{inlet},at=10.5h"),
}
HISTORIES["all three"] = sum(HISTORIES.values(), ())
EXPORTS = {1: "both", 2: "kks", 3: "chinese"}  # by plant: the style of its header
LATER_DAYS = 2
SKIPPED_ROWS = 360


def error(sensor: Sensor, recipe: Recipe, later: Table) -> float:
    """RMSE against the analyser's real readings. A model that gives few values has no score."""
    values = sensor.replay(later.select(sensor.tags)).value
    ahead = recipe.horizon_scans
    truth = real_readings(recipe, later, recipe.target)[ahead:]
    errors = (values[: len(truth)] - truth)[SKIPPED_ROWS:][np.isfinite(truth[SKIPPED_ROWS:])]
    return np.sqrt(np.nanmean(errors**2)) if np.isfinite(errors).mean() > 0.99 else np.inf


def dirty_histories(asked: Namespace) -> Iterator[Comparison]:
    def trained(rig: SimulatedRig, faults: tuple[str, ...] = ()) -> Sensor:
        faults = [each.format(outlet=rig.target, inlet=rig.sides[0].inlet) for each in faults]
        history = rig.drawn.plant(rig.number, faults).history(4 if asked.quick else 7)
        return Sensor.from_bytes(train(rig.recipe(), history).content)

    for rig in (numbered_rig(*each) for each in PLANTS[: 1 if asked.quick else None]):
        later = rig.run(None, 24 * LATER_DAYS)
        least = error(trained(rig), rig.recipe(), later.table)
        for dirt, faults in list(HISTORIES.items())[-1 if asked.quick else 0 :]:
            sensor = trained(rig, faults)
            advised = rig.run(sensor.twin(), 24 * LATER_DAYS)
            yield Comparison(
                f"Later error after {dirt}, {rig.name} (simulated)",
                error(sensor, rig.recipe(), later.table),
                least,
                "trained clean",
                must=1 / 1.15,
                unit="mg/Nm³",
                note=f"advice: {advised.after().rms / later.after().rms:.2f} of its own control's RMS",
            )


def expert(horizon_s: float) -> Recipe:
    analysers = {f"nox_{end}": {"hold_when": f"purge_{end}", "recovery": "60s"} for end in ("in", "out")}
    keys = {"target": "nox_out", "inputs": [*BOILER, "nox_in", "nh3"], "feedback": True}
    keys |= {"time": "time", "period": "10s", "horizon": format_duration(horizon_s), "max_delay": "600s"}
    return Recipe.model_validate(keys | {"tags": analysers | {"nh3": {"effect": "negative"}}})


def drafted_recipes(asked: Namespace) -> Iterator[Comparison]:
    for number, style in list(EXPORTS.items())[: 1 if asked.quick else None]:
        export, later = (
            raw_export(number, number),
            raw_export(number, 100 + number, LATER_DAYS, faults=()).table,
        )
        with tempfile.TemporaryDirectory() as folder:
            data, drafted, model = (Path(folder, name) for name in ("raw.csv", "raw.toml", "raw.onnx"))
            names = export.write(data, style)
            seconds = measured([*FLUESENSE, "inspect", data, "--target", names["nox_out"], "--out", drafted])[
                0
            ]
            seconds += measured([*FLUESENSE, "train", drafted, "--data", data, "--out", model])[0]
            recipe, sensor = load_recipe(drafted), Sensor.load(model)
        by_hand = expert(recipe.horizon)
        theirs = error(Sensor.from_bytes(train(by_hand, export.table).content), by_hand, later)
        ours = error(sensor, recipe, replace(later, names=tuple(names.values())))
        what = f"a dirty week of {len(names)} tags, plant {number} (simulated)"
        bystanders = len({*recipe.inputs} - {names[name] for name in TAGS})
        note = f"horizon {recipe.horizon:g} s; {len(recipe.inputs)} inputs, {bystanders} of them bystanders"
        note += "" if sensor.manifest.accepted else "; not accepted"
        yield Comparison(
            f"Later error of the unedited draft, {what}",
            ours,
            theirs,
            "an expert's",
            1 / 1.15,
            1 / 1.05,
            "mg/Nm³",
            note,
        )
        yield Comparison(f"inspect and train, {what}", seconds, 30, "limit", must=1, goal=3)


def comparisons(asked: Namespace) -> Iterator[Comparison]:
    logging.disable(logging.WARNING)  # training's remarks would break up the table
    only = getattr(asked, "only", None)
    if only != "drafts":
        yield from dirty_histories(asked)
    if only != "histories":
        yield from drafted_recipes(asked)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", choices=["histories", "drafts"])
    show(comparisons(parser.parse_args()))
