"""A whole unit with its plan and diagnosis: a scan, the replay of a week, and the same beside its rivals."""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Comparison, best_cpu_seconds, options, show
from benchmarks.scorecard import reference, rivals
from benchmarks.scorecard.models import Model, trained_model
from benchmarks.scorecard.rigs import Rig, numbered_rig
from benchmarks.scorecard.runs import HOUR, Run
from benchmarks.speed.do_mpc_planner import beside_do_mpc
from benchmarks.speed.scan import TIMED_SCANS, messages, peak_memory, scanner, seconds_each

UNIT = 9  # the plant's number
MOST_SCAN_S, MOST_REPLAY_S = 100e-6, 5


def advised_unit(days: float) -> tuple[Rig, Model, Run]:
    """Its model, and so many days in which the plant followed it. A replay of those meets the same work."""
    rig = numbered_rig("unit", UNIT)
    model = trained_model(rig)
    return rig, model, rig.run(model.sensor(), 24 * days)


def beside_rivals(rig: reference.UreaRig) -> Comparison:
    """All three read the same scans from dictionaries."""
    model = trained_model(rig)
    run = rig.run(model.sensor(), TIMED_SCANS / HOUR)
    rows = [dict(zip(run.table.names, row, strict=True)) for row in run.table.values.tolist()]
    sensor, controller = model.sensor(), rivals.Greybox(rig, 30).controller
    diagnosis = rivals.ParityDiagnosis(rivals.parity_model(rig)).diagnosis
    ours, *theirs = seconds_each(*((each.step, rows) for each in (sensor, controller, diagnosis)))
    note = "greybox.py {:.0f} µs, diagnosis.py {:.0f} µs".format(*np.array(theirs) * 1e6)
    return Comparison(f"`Sensor.step` on {rig.name}", ours, sum(theirs), "both rivals", 5, 20, note=note)


def comparisons(chosen: argparse.Namespace) -> Iterator[Comparison]:
    rig, model, run = advised_unit(1 if chosen.quick else 7)
    sensor = model.sensor()
    rows = run.table.select(sensor.tags)
    (scan,) = seconds_each((scanner(sensor), messages(rows)[0]))
    note = f"{peak_memory(model.content, rows)}; advice in {run.service:.0%} of the scans"
    yield Comparison("Registers to blocks: a unit", scan, MOST_SCAN_S, "limit", 1, 10 / 3, note=note)
    yield beside_do_mpc(scan, sensor.manifest, rig, run)
    replay = best_cpu_seconds(lambda: sensor.twin().replay(rows))
    yield Comparison(f"Replay of {len(rows):,} rows: a unit", replay, MOST_REPLAY_S, "limit", 1, 5)
    if reference.is_present():
        yield beside_rivals(reference.UreaRig("hyd120"))


if __name__ == "__main__":
    show(comparisons(options(__doc__).parse_args()))
