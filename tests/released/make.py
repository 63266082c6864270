"""Stores what a user of a release has, from simulated data: python make.py NEW_FOLDER, with that release.

`v1` is from commit 8f894e6 and `v2` from a985813; only `v2` has `loops` and `suspects`. A folder is never
made again: a release with a new format gets a new one.
"""

import gzip
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fluesense import Sensor
from fluesense_trainer.simulator.plant import Plant

COMMAND = [sys.executable, "-m", "fluesense"]
NOT_ACCEPTED = 3  # such a model may run in shadow, so users keep it too
ROWS, STATE_ROW = 600, 400
SERIES = 'time = "time"\nperiod = "10s"\n'
INLET = 'target = "nox_in"\ninputs = ["load", "o2", "sofa", "top_mill"]\n' + SERIES
PURGED = '[tags.nox_{0}]\nunit = "mg/Nm3"\nhold_when = "purge_{0}"\nrecovery = "60s"\n'
OUTLET = 'target = "nox_out"\ninputs = ["load", "flue_flow", "nox_in", "nh3"]\nfeedback = true\n' + SERIES
OUTLET_TAGS = PURGED.format("in") + PURGED.format("out") + '[tags.nh3]\nunit = "kg/h"\neffect = "negative"\n'
DOSING = '[dosing]\ninput = "nh3"\nsetpoint = 40\nrange = [0, 250]\nmax_step = 10\n'
DESIGNS = 'target = "volume"\ninputs = ["flue_gas_m3_h", "nox_in_mg_m3", "temp_c", "design_eff_pct"]\n'
AHEAD = 'horizon = "60s"\nmax_delay = "300s"\nfeedback = true\n'
RECIPES = {
    "feedback": INLET + AHEAD + PURGED.format("in"),
    "dosing": OUTLET + 'horizon = "120s"\nmax_delay = "600s"\n' + OUTLET_TAGS + DOSING,
    "no_feedback": INLET + 'max_delay = "300s"\nrun_when = { load = [200, 800] }\n' + PURGED.format("in"),
    "table": DESIGNS,
    "linear": 'method = "linear"\n' + INLET + AHEAD + PURGED.format("in"),
    "lm_net": 'method = "lm_net"\nmax_delay = "120s"\n' + INLET + PURGED.format("in"),
    "miv_lm": 'method = "miv_lm"\n' + DESIGNS,
    "sampled_lm": 'method = "sampled_lm"\nmax_delay = "0s"\n' + INLET + PURGED.format("in"),
    "narx_mlp": 'method = "narx_mlp"\nhorizon = "10s"\nmax_delay = "300s"\n' + OUTLET + OUTLET_TAGS,
    "vmd_rbf": 'method = "vmd_rbf"\n' + INLET + AHEAD + PURGED.format("in"),
}
LOOP = SERIES + 'horizon = "120s"\nmax_delay = "600s"\nfeedback = true\n'
BOILER = 'inputs = ["load", "coal", "o2", "sofa", "top_mill", "nh3"]\n'
REACTOR = 'target = "nox_out"\n' + BOILER + LOOP + OUTLET_TAGS + DOSING
BALANCE = 'inlet = "nox_in"\ngas_flow = "flue_flow"\n'
SIDE = (
    'inputs.nh3_{0} = {{ inlet = "nox_in_{0}", outlet = "nox_out_{0}", range = [0, 250], max_step = 10 }}\n'
)
# Dosing of every form: the simulator's part, the target, and the recipe.
LOOPS = {
    "reactor": ("scr", "nox_out", REACTOR + BALANCE + "limit = 50\n"),
    "setpoint_tag": ("scr", "nox_out", REACTOR.replace("setpoint = 40", 'setpoint = "setpoint"') + BALANCE),
    "no_inlet": ("scr", "nox_out", REACTOR.replace(PURGED.format("in"), "")),
    "ozone": (
        "ozone",
        "oz_nox_out",
        'target = "oz_nox_out"\n'
        'inputs = ["oz_load", "oz_boiler_o2", "oz_sofa", "oz_top_mill", "oz_alkalinity", "ozone"]\n'
        + LOOP
        + re.sub("(nox|purge)_", r"oz_\1_", OUTLET_TAGS + DOSING + BALANCE)
        .replace("nh3", "ozone")
        .replace("flue_flow", "oz_gas_flow"),
    ),
    "unit": (
        "unit",
        "nox_stack",
        'target = "nox_stack"\n'
        + BOILER.replace(', "nh3"', "")
        + LOOP
        + "".join(map(PURGED.format, ("stack", "in_a", "in_b", "out_a", "out_b")))
        + "".join(f'[tags.nh3_{side}]\nunit = "kg/h"\neffect = "negative"\n' for side in "ab")
        + '[dosing]\nsetpoint = 40\ngas_flow = "flue_flow"\n'
        + "".join(map(SIDE.format, "ab")),
    ),
}
LOOP_SEED, SETTLING_ROWS, SCORED_ROWS = 7, 720, 4320
# A coal that no tag shows leaves a bias, and then an analyser reads high.
UPSETS = ["coal,at=20min,for=ever,size=1.08", "offset:{},at=100min,for=ever,size=70"]
SUSPECT_ROWS, SUSPECT_STATE_ROW = 720, 630
SUSPECTS = {
    "feedback": ("feedback.onnx", "scr", "nox_in"),
    "reactor": ("loops/reactor.onnx", "scr", "nox_out"),
    "reactor_inlet": ("loops/reactor.onnx", "scr", "nox_in"),
    "unit": ("loops/unit.onnx", "unit", "nox_stack"),
}
SENSORS = """
[sensors.inlet]
model = "inlet.onnx"

[sensors.outlet]
model = "outlet.onnx"
write = { device = "plc", address = 1000 }
"""


def fluesense(*arguments):
    assert subprocess.run([*COMMAND, *map(str, arguments)]).returncode in (0, NOT_ACCEPTED)


def store_record(path, sensor, readings, state_row, **facts):
    """What a fresh sensor gives for these readings, and its state before `state_row`."""
    sensor.reset()
    first = sensor.replay(readings[:state_row])
    facts |= {"tags": sensor.tags, "readings": readings, "state_row": state_row}
    facts |= {"state": np.frombuffer(sensor.state(), np.uint8), "reagents": sensor.reagents}
    facts |= {"suspects": json.dumps(sensor.suspects), "tracked": json.dumps(sensor.tracked)}
    results = np.concatenate([first, sensor.replay(readings[state_row:])])
    outputs = {key: results[key].astype(np.float32) for key in results.dtype.names}
    np.savez_compressed(path, **facts, **outputs | {key: results[key] for key in ("grade", "bits")})


def closed_loop(sensor, part, rows, faults=()):
    """The plant's columns, while it follows the sensor's advice."""
    plant = Plant(0, LOOP_SEED, parts=[part], step_tests=False, faults=faults)
    run, advices = [], {}
    for _ in range(rows):
        run.append(plant.step(**advices))
        advices = sensor.step(run[-1]).advices
    return {name: np.float32([row[name] for row in run]) for name in run[0]}


def store_loops(folder, work):
    """`rms` and `travel` are of the true outlet about 40, and of the flows in a scan, over `SCORED_ROWS`."""
    folder.mkdir()
    for part in {part for part, _, _ in LOOPS.values()}:
        fluesense("simulate", "--part", part, "--days", 3, "--out", work / f"{part}.csv")
    for name, (part, target, recipe) in LOOPS.items():
        (work / "recipe.toml").write_text(recipe)
        model = work / f"{name}.onnx"
        fluesense("train", work / "recipe.toml", "--data", work / f"{part}.csv", "--out", model)
        sensor = Sensor.load(shutil.copy(model, folder))
        run = closed_loop(sensor, part, SETTLING_ROWS + SCORED_ROWS)
        rms = np.sqrt(np.mean((run[f"{target}_true"][SETTLING_ROWS:] - 40) ** 2))
        travel = sum(np.abs(np.diff(run[reagent][SETTLING_ROWS:])).mean() for reagent in sensor.reagents)
        readings = np.column_stack([run[tag][:ROWS] for tag in sensor.tags])
        store_record(folder / f"{name}.npz", sensor, readings, STATE_ROW, rms=rms, travel=travel)


def store_suspects(folder, models):
    folder.mkdir()
    for name, (model, part, tag) in SUSPECTS.items():
        sensor = Sensor.load(models / model)
        run = closed_loop(sensor, part, SUSPECT_ROWS, [each.format(tag) for each in UPSETS])
        readings = np.column_stack([run[tag] for tag in sensor.tags])
        store_record(folder / f"{name}.npz", sensor, readings, SUSPECT_STATE_ROW, model=model)


def store_models(folder, work):
    for name, days in (("day", 1), ("days", 3)):
        fluesense("simulate", "--part", "scr", "--days", days, "--out", work / f"{name}.csv")
    fluesense("simulate", "--catalysts", ROWS, "--out", work / "designs.csv")
    for name, recipe in RECIPES.items():
        data = work / ("designs.csv" if "volume" in recipe else "days.csv" if name == "dosing" else "day.csv")
        (work / "recipe.toml").write_text(recipe)
        fluesense("train", work / "recipe.toml", "--data", data, "--out", work / f"{name}.onnx")
        sensor = Sensor.load(shutil.copy(work / f"{name}.onnx", folder))
        table = np.genfromtxt(data, delimiter=",", names=True, encoding="utf-8-sig")[-ROWS:]
        readings = np.column_stack([table[tag] for tag in sensor.tags]).astype(np.float32)
        store_record(folder / f"{name}.npz", sensor, readings, STATE_ROW)
    shutil.copy(work / "dosing.json", folder)


def store_site(folder, models):
    """A gateway's folder after a run with two deploys and a rollback, and the export of its history."""
    folder.mkdir()
    shutil.copy(models / "feedback.onnx", folder / "inlet.onnx")
    shutil.copy(models / "dosing.onnx", folder / "outlet.onnx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [*COMMAND, "simulate", "--part", "scr", "--no-step-tests", "--serve", str(port)]
    sections = subprocess.check_output([*serve, "--seconds", "0"], text=True).splitlines()
    read = (
        "load",
        "flue_flow",
        "o2",
        "sofa",
        "top_mill",
        "nox_in",
        "nox_out",
        "nh3",
        "purge_in",
        "purge_out",
    )
    lines = [line for line in sections if line.startswith(("[", "tcp", *(f"{tag} =" for tag in read)))]
    (site := folder / "site.toml").write_text("\n".join(lines) + "\n" + SENSORS)
    with subprocess.Popen([*serve, "--speed", "100"]) as plc:
        time.sleep(3)
        with subprocess.Popen([*COMMAND, "run", site, "--speed", "100", "--seconds", "30"]):
            time.sleep(12)
            for name in ("linear", "vmd_rbf"):
                subprocess.run([*COMMAND, "deploy", site, "inlet", f"{name}.onnx"], cwd=models, check=True)
            subprocess.run([*COMMAND, "rollback", "site.toml", "inlet"], cwd=folder, check=True)
        plc.terminate()
    fluesense("history", site, "outlet", "--out", export := folder / "outlet.csv")
    (folder / "outlet.csv.gz").write_bytes(gzip.compress(export.read_bytes()))
    for path in (export, *folder.glob("*/history.sqlite-*")):
        path.unlink()


if __name__ == "__main__":
    (out := Path(sys.argv[1]).absolute()).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        store_models(out, Path(scratch))
        store_loops(out / "loops", Path(scratch))
    store_suspects(out / "suspects", out)
    store_site(out / "site", out)
