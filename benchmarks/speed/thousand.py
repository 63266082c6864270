"""The largest sites, 1,000 sensors at 1 Hz or 50 units, with history, page and a reading PLC."""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from benchmarks.harness import Comparison, options, show
from benchmarks.scorecard.runs import PERIOD_S
from benchmarks.speed.gateway import (
    Load,
    measure_load,
    move_tags,
    plc_process,
    train_model,
    write_site,
    write_tags,
)
from benchmarks.speed.unit import advised_unit
from fluesense.drivers.modbus.client import Client, connect
from fluesense.model.file import seal, unseal

SENSORS, TAGS = 1000, 9000
UNITS, SPEED, SETTLING_SCANS = 50, 50, 650  # at their own pace they would settle for an hour and a half


def write_variants(folder: Path, count: int) -> None:
    """Files that differ, so that the gateway can share nothing between them."""
    content = (folder / "m.onnx").read_bytes()
    manifest, model = unseal(content, "the model")[0], onnx.load_from_string(content)
    del model.metadata_props[:]
    for number in range(1, count):
        model.doc_string = str(number)
        (folder / f"m{number}.onnx").write_bytes(seal(model.SerializeToString(), manifest.model_dump_json()))


def rows_of(what: str, load: Load) -> Iterator[Comparison]:
    yield Comparison(f"{what}: processor", load.percent, 25, "limit", 1, 2.5, "% of a core", load.note)
    yield Comparison(f"{what}: memory", load.megabytes, 500, "limit", 1, unit="MB")


def plain_sensors(folder: Path, link: str, plc: Client, seconds: float) -> Iterator[Comparison]:
    train_model(folder, period_s=1)
    write_variants(folder, SENSORS)
    for files in (10, SENSORS):
        site = write_site(folder / f"{files}.toml", link, SENSORS, TAGS, files=files)
        load = measure_load(site, partial(move_tags, plc, TAGS), SENSORS, 1, seconds)
        yield from rows_of(f"{SENSORS:,} sensors of {files:,} model files on {TAGS:,} tags at 1 Hz", load)


def units(folder: Path, link: str, plc: Client, seconds: float) -> Iterator[Comparison]:
    """Each reads its own stretch of a closed loop. The load at their own pace can only be less."""
    _, model, run = advised_unit(1)
    (folder / "m.onnx").write_bytes(model.content)
    write_variants(folder, UNITS)
    names = model.sensor().tags
    site = write_site(
        folder / "units.toml", link, UNITS, UNITS * len(names), files=UNITS, names=names, blocks=2
    )
    rows, scans = run.table.select(names), itertools.count()
    starts = np.linspace(0, len(rows) / 2, UNITS, dtype=int)

    def move() -> None:
        write_tags(plc, rows[starts + next(scans)].ravel())

    load = measure_load(site, move, 2 * UNITS, PERIOD_S / SPEED, seconds, SPEED, SETTLING_SCANS)
    yield from rows_of(f"{UNITS} units of {len(names)} tags, at {SPEED} times their pace", load)


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    for site in (plain_sensors, units):
        with (
            tempfile.TemporaryDirectory() as folder,
            plc_process() as (port, *_),
            connect(f"127.0.0.1:{port}", 10) as plc,
        ):
            yield from site(Path(folder), f'tcp = "127.0.0.1:{port}"', plc, 10 if options.quick else 120)


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
