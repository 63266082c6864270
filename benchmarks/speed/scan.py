"""One scan, `Sensor.step` and replay, beside the plain script that they replace."""

import argparse
import operator
import struct
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pymodbus.client import ModbusTcpClient
from skl2onnx import to_onnx
from sklearn.neural_network import MLPRegressor

from benchmarks.accuracy.simulated import RECIPES
from benchmarks.harness import Comparison, best_cpu_seconds, measured, options, show
from fluesense._scan import Block, Decoder
from fluesense.drivers.modbus.fields import Field
from fluesense.model.network import onnxruntime
from fluesense.model.sensor import Sensor
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.simulator import Plant

FLOAT32 = ModbusTcpClient.DATATYPE.FLOAT32
HIDDEN_UNITS = 12
DEEPEST_TAP = 60
TIMED_SCANS = 4000
ROUNDS = 7
SCANNING = """import sys, numpy, fluesense
sensor = fluesense.Sensor.load(sys.argv[1])
for row in numpy.load(sys.argv[2]):
    sensor.scan(row)"""


class PlainScript:
    """As many delay taps as the sensor has features, a small net and a bias. It checks nothing."""

    def __init__(self, sensor: Sensor) -> None:
        self.names, self.target = sensor.tags, sensor.manifest.target
        count = len(sensor.manifest.features.outputs)
        self.history = {name: deque([0.0] * DEEPEST_TAP, DEEPEST_TAP) for name in self.names}
        self.taps = [
            (self.history[self.names[k % len(self.names)]], -1 - k % DEEPEST_TAP) for k in range(count)
        ]
        x = np.random.default_rng(0).normal(size=(200, count)).astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            net = MLPRegressor(
                hidden_layer_sizes=HIDDEN_UNITS, activation="tanh", max_iter=5, random_state=0
            ).fit(x, x[:, 0])
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(to_onnx(net, x[:1]).SerializeToString(), settings)
        self.mean, self.deviation, self.bias = x.mean(axis=0), 100 * x.std(axis=0), 0.0

    def step(self, readings: dict[str, float]) -> float:
        for name, past in self.history.items():
            past.append(readings[name])
        x = (np.array([[past[back] for past, back in self.taps]], np.float32) - self.mean) / self.deviation
        estimate = float(self.session.run(None, {"X": x})[0][0, 0])
        self.bias += 0.1 * (readings[self.target] - estimate - self.bias)
        return estimate + self.bias

    def scan(self, registers: list[int]) -> list[int]:
        readings = ModbusTcpClient.convert_from_registers(registers, FLOAT32)
        value = self.step(dict(zip(self.names, readings, strict=True)))
        return ModbusTcpClient.convert_to_registers([value, value - 1, value + 1], FLOAT32)


def scanner(sensor: Sensor) -> Callable[[bytes], bytes]:
    """From the data of a reply to each reagent's block, by the gateway's own calls."""
    readings, places = np.empty(len(sensor.tags)), range(len(sensor.tags))
    decoder = Decoder(
        [Field(place=place, address=2 * place, type="float32") for place in places], 0, readings
    )
    blocks = [Block(reagent=number) for number in range(max(len(sensor.reagents), 1))]
    model_id = sensor.model_id
    sensor.bind(readings, places)

    def scan(data: bytes) -> bytes:
        decoder.decode(data)
        output, registers = sensor.scan(), b""
        for block in blocks:
            block.encode(output, model_id)
            registers += block.registers()
        return registers

    return scan


def seconds_each(*runs: tuple[Callable[[Any], object], Sequence]) -> list[float]:
    """In turns, so that a slow spell of the machine falls on all alike."""
    rounds = [
        [
            best_cpu_seconds(lambda work=work, rows=rows: deque(map(work, rows), 0), 1) / len(rows)
            for work, rows in runs
        ]
        for _ in range(ROUNDS)
    ]
    return np.min(rounds, axis=0).tolist()


def messages(rows: np.ndarray) -> tuple[list[bytes], list[list[int]]]:
    """The data of each reply, and the same as registers."""
    replies = [row.astype(">f4").tobytes() for row in rows[:TIMED_SCANS]]
    return replies, [list(struct.unpack(f">{len(reply) // 2}H", reply)) for reply in replies]


def peak_memory(content: bytes, rows: np.ndarray) -> str:
    """Of a process that only loads the model and scans."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "m.onnx").write_bytes(content)
        np.save(Path(folder) / "rows.npy", rows[:TIMED_SCANS].astype(float))
        return f"{measured([sys.executable, '-c', SCANNING, 'm.onnx', 'rows.npy'], folder)[1] * 1000:.0f} MB"


def comparisons(chosen: argparse.Namespace) -> Iterator[Comparison]:
    days = 1 if chosen.quick else 7
    for name, recipe in RECIPES.items():
        plant = Plant(design=7, seed=7, parts=("scr",))
        trained = train(recipe, plant.history(days))
        sensor, week = Sensor.from_bytes(trained.content), plant.history(days)
        script, rows = PlainScript(sensor), week.select(sensor.tags)
        what = f"{name}, {len(sensor.manifest.features.outputs)} features"
        replies, registers = messages(rows)
        dicts = [dict(zip(sensor.tags, row, strict=True)) for row in rows.tolist()]
        scan, plain_scan, bare, step, plain_step = seconds_each(
            (scanner(sensor), replies),
            (script.scan, registers),
            (operator.call, [trained.fitted.assembly.network.run] * TIMED_SCANS),
            (sensor.step, dicts[:TIMED_SCANS]),
            (script.step, dicts[:TIMED_SCANS]),
        )
        note = peak_memory(trained.content, rows)
        yield Comparison(f"Registers to block: {what}", scan, plain_scan, "the plain script", 2, 4, note=note)
        yield Comparison("The same", scan, bare, "a bare bound onnxruntime call", goal=0.5)
        yield Comparison(f"`Sensor.step`: {what}", step, plain_step, "the script without decoding", 2, 4)
        replay = best_cpu_seconds(lambda sensor=sensor, rows=rows: sensor.replay(rows))
        loop = best_cpu_seconds(lambda script=script, dicts=dicts: list(map(script.step, dicts)), 2)
        yield Comparison(f"Replay of {len(rows):,} rows: {what}", replay, loop, "the script's loop", 3, 10)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
