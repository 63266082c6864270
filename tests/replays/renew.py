"""Writes down what each committed model says on its recorded run, so that a change shows as a diff.

`make replays` does that. With `ARGS=--retrain` it first trains the models and records their runs again.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import drawn_rig
from fluesense import Sensor

FOLDER = Path(__file__).parent
HISTORY_DAYS, HOURS = 4, 7
EVERY_SCANS = 6
# By name: the drawn plant, and what happens to it.
RUNS = {
    "unit": (5, ["leak:nox_stack,at=1.5h,over=10min,for=2h", "mill-trip,at=5h", "lost-polls"]),
    "reactor": (20, ["calibration:nox_out,at=1.5h", "stuck:nox_in,at=3h,for=2h", "strength,at=6h"]),
    "ozone": (2, ["cap,at=2h,for=1h,size=0.35", "scaled:oz_nox_out,at=4.5h,for=1h"]),
}


def record(name):
    number, faults = RUNS[name]
    model = trained_model(rig := drawn_rig(number), HISTORY_DAYS)
    table = rig.run(sensor := model.sensor(), HOURS, faults).table
    (FOLDER / f"{name}.onnx").write_bytes(model.content)
    np.savez_compressed(FOLDER / f"{name}.npz", **{tag: table[tag] for tag in sensor.tags})


def said(name):
    """A line each minute, and for each scan with a new verdict: its number, the figures, and the verdict."""
    sensor, lines, last = Sensor.load(FOLDER / f"{name}.onnx"), [], None
    with np.load(FOLDER / f"{name}.npz") as recorded:
        rows = np.column_stack([recorded[tag] for tag in sensor.tags]).astype(float)
    for scan, row in enumerate(rows):
        out = sensor.scan(row)
        figures = np.array([out.value, out.lower, out.upper, *out.advices.values()], float)
        faults = [":".join(each) for each in dict.fromkeys(filter(None, [out.fault, *sensor.suspects]))]
        verdict = " ".join([out.quality, *out.reasons, *faults])
        if verdict != last or scan % EVERY_SCANS == 0:
            lines.append(",".join([str(scan), *(f"{each:.2f}" for each in figures), verdict]))
        last = verdict
    return [",".join(["scan", "value", "lower", "upper", *sensor.reagents, "verdict"]), *lines]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--retrain", action="store_true")
    retrain = parser.parse_args().retrain
    for name in RUNS:
        if retrain:
            record(name)
        (FOLDER / f"{name}.csv").write_text("\n".join(said(name)) + "\n", "utf-8")
