"""The largest site: 1,000 sensors at 1 Hz, with history, the page and a PLC that reads every block."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx

from benchmarks.harness import Comparison, options, show
from benchmarks.speed.gateway import measure_load, plc_process, train_model, write_site
from fluesense.drivers.modbus.client import connect
from fluesense.model.file import seal, unseal

SENSORS, TAGS = 1000, 9000


def write_variants(folder: Path) -> None:
    """Files that differ, so that the gateway can share nothing between them."""
    content = (folder / "m.onnx").read_bytes()
    manifest, model = unseal(content, "the model")[0], onnx.load_from_string(content)
    del model.metadata_props[:]
    for number in range(1, SENSORS):
        model.doc_string = str(number)
        (folder / f"m{number}.onnx").write_bytes(seal(model.SerializeToString(), manifest.model_dump_json()))


def comparisons(options: argparse.Namespace) -> Iterator[Comparison]:
    seconds = 10 if options.quick else 120
    with (
        tempfile.TemporaryDirectory() as name,
        plc_process() as (port, *_),
        connect(f"127.0.0.1:{port}", 10) as plc,
    ):
        train_model(folder := Path(name), period_s=1)
        write_variants(folder)
        for files in (10, SENSORS):
            site = write_site(
                folder / f"{files}.toml", f'tcp = "127.0.0.1:{port}"', SENSORS, TAGS, files=files
            )
            percent, megabytes, note = measure_load(site, plc, SENSORS, TAGS, 1, seconds)
            what = f"{SENSORS:,} sensors of {files:,} model files on {TAGS:,} tags at 1 Hz"
            yield Comparison(f"{what}: processor", percent, 25, "limit", 1, 2.5, "% of a core", note)
            yield Comparison(f"{what}: memory", megabytes, 500, "limit", 1, unit="MB")


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
