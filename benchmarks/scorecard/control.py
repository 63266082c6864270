"""The advice against the plant's own control, with healthy instruments."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import HISTORY_DAYS, LIMIT, Rig, SimulatedRig, drawn_rig
from benchmarks.scorecard.runs import WARM_UP_H, Run
from fluesense import Sensor

AT_LEAST_OUTPUT = 0.1  # a plant whose own control spends this share of the time there cannot go lower
MISFIT_H = 96
LEFT_OUT = ("demand", "gas_temp", "inlet", "gas_flow")
TIMED_SCANS = 2000
# Release 0.2.0 on the numbered plants: its RMS, and its travel over that of the plant's own control.
RELEASED = {
    "scr1": (2.255, 3.65),
    "scr2": (1.821, 3.18),
    "scr3": (2.709, 3.69),
    "ozone1": (1.230, 2.12),
    "unit1": (2.034, 3.37),
    "unit2": (2.074, 3.86),
}


def more_hours_over(run: Run, own: Run) -> int:
    return int(np.sum(run.hours > LIMIT) - np.sum(own.hours > LIMIT))


def scan_us(sensor: Sensor, run: Run) -> float:
    rows = run.table.select(sensor.tags)[:TIMED_SCANS].astype(float)
    start = time.process_time()
    for row in rows:
        sensor.scan(row)
    return (time.process_time() - start) / len(rows) * 1e6


def ordinary(rig: Rig) -> Iterator[Row]:
    model = trained_model(rig)
    measures = {"refused": float(bool(model.refusal))}
    if not model.refusal:
        run, own = rig.run(model.sensor()).after(), rig.own().after()
        least = rig.sides[0].range[0]
        if least and np.mean(own.demands <= least) > AT_LEAST_OUTPUT:
            measures |= {"rms_at_least_output": run.rms / own.rms}
        else:
            measures |= {"rms": run.rms / own.rms, "offset": abs(run.offset)}
        measures |= {
            "travel": run.travel / own.travel,
            "hours_over": more_hours_over(run, own),
            "service": run.service,
            "promise": run.rms / own.rms / model.promise,
        }
        if len(rig.sides) == 2:
            measures |= {
                "scan_us": scan_us(model.sensor(), run),
                "training_s": model.training_s * 7 / rig.days,
            }
    yield Row(f"{rig.days:g} days", measures, model.refusal)


def lengths(rig: Rig) -> Iterator[Row]:
    """A refused model counts as the plant's own control, which it leaves in charge."""
    own = rig.own().after().rms
    ratios = [rig.run(trained_model(rig, days).sensor()).after().rms / own for days in HISTORY_DAYS]
    yield Row("", {"lengths": max(ratios) / min(ratios)}, " ".join(f"{each:.2f}" for each in ratios))


def misfit(rig: SimulatedRig) -> Iterator[Row]:
    """On a plant with the same tags and set point, but with other constants and another supply."""
    other = drawn_rig(rig.number + 8).with_setpoint(rig.setpoint)
    run, own = other.run(trained_model(rig).sensor(), WARM_UP_H + MISFIT_H), other.own(WARM_UP_H + MISFIT_H)
    yield Row(f"on {other.name}", {"misfit": run.after().rms / own.after().rms})


def left_out(rig: Rig) -> Iterator[Row]:
    for role in LEFT_OUT:
        model = trained_model(rig, without=[role])
        ratio = rig.run(model.sensor()).after().rms / rig.own().after().rms
        yield Row(f"no {role}", {"left_out": ratio}, model.refusal)


def against_release(rig: SimulatedRig) -> Iterator[Row]:
    rms, travel = RELEASED[rig.name]
    model = trained_model(rig, travel=travel)
    run, own = rig.run(model.sensor()).after(), rig.own().after()
    yield Row(
        "",
        {"released_rms": run.rms / rms, "released_travel": run.travel / own.travel / travel},
        model.refusal,
    )
