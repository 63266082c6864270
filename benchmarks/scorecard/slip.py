"""Ammonia slip under `slip_limit`, against the plant's own control, and its estimate against the truth."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.scorecard.control import more_hours_over
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import Model, trained_model
from benchmarks.scorecard.reference import UreaRig
from benchmarks.scorecard.rigs import Rig
from benchmarks.scorecard.runs import HOUR, MINUTE, WARM_UP_H, Run
from fluesense import Sensor
from fluesense._scan import Bit, Output
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe

SLIP_LIMIT = 3.0  # ppm
RAISED_BY = 4.0  # mg/Nm3
NOTABLE_PPM = 0.02  # with less beyond the limit under its own control, a catalyst counts as fresh
BLIND_EVERY_H = 5  # the slip's analysers are withheld for one hour in so many
TESTS = 5  # by hand, in a history
FAILS_AT_H, FAILS_FOR_H = 7, 12
GIVING_UP = Bit.INSTRUMENT_SUSPECT | Bit.FEEDBACK_SUSPECT | Bit.INPUT_INVALID
# What an analyser shows for a reading, after so many hours of its fault.
FAILURES: dict[str, Callable[[float, float], float]] = {
    "at zero": lambda reading, hours: 0.0,
    "drifting up": lambda reading, hours: reading + 0.5 * hours,
    "fading": lambda reading, hours: reading * max(1 - hours / 6, 0.3),
}

Shown = Callable[[int, Mapping[str, float]], Mapping[str, float]]  # by the scan and its row: other readings


class SlipRecorder:
    """An adviser that notes its sensor's estimates of slip."""

    def __init__(self, sensor: Sensor, shown: Shown | None = None) -> None:
        self.sensor, self.reagents, self.suspects = sensor, sensor.reagents, sensor.suspects
        withheld = {each.slip: np.nan for each in sensor.manifest.advice.reagents}
        self.shown = shown or (lambda scan, row: withheld if is_blind(scan) else {})
        self.estimates: list[list[tuple[float, ...]]] = []

    def step(self, row: Mapping[str, float]) -> Output:
        out = self.sensor.step({**row, **self.shown(len(self.estimates), row)})
        slips, self.suspects = self.sensor.slips, self.sensor.suspects
        self.estimates.append([slips.get(name, (np.nan,) * 3) for name in self.reagents])
        return out


def is_blind(scans: int | np.ndarray) -> bool | np.ndarray:
    return scans // HOUR % BLIND_EVERY_H == BLIND_EVERY_H - 1


def run_by_side(rig: Rig, recorder: SlipRecorder) -> Run:
    """With each side's true slip. A reference unit logs only the larger, so its catalysts are overheard."""
    if not isinstance(rig, UreaRig):
        return rig.run(recorder).after()
    step, slips = rig.loop.Plant._catalyst, {}

    def overheard(plant: object, side: dict, scan: int) -> tuple[float, float, float]:
        outlets = step(plant, side, scan)
        slips.setdefault(side["name"], {})[scan] = outlets[2]
        return outlets

    with patch.object(rig.loop.Plant, "_catalyst", overheard):
        run = rig.run(recorder)
    by_side = np.transpose([list(each.values()) for each in slips.values()])
    return replace(run, slips=by_side[: len(run.slips)]).after()


def estimated(recorder: SlipRecorder, true: np.ndarray) -> dict[str, float]:
    """The error is the worse side's, with or without its analyser. The share covered is of all sides."""
    scans = np.arange(WARM_UP_H * HOUR, len(recorder.estimates))
    slips, lower, upper = np.moveaxis(np.array(recorder.estimates)[scans], 2, 0)
    blind = is_blind(scans)
    errors = np.max([np.nanmean((slips - true)[rows] ** 2, axis=0) ** 0.5 for rows in (blind, ~blind)], 0)
    shares, covered = errors / true.mean(axis=0), ((lower <= true) & (true <= upper))[np.isfinite(slips)]
    return {
        "slip_error": float(shares.max()),
        "slip_error_of_larger": float(shares[true.mean(axis=0).argmax()]),
        "slip_covered": float(covered.mean()),
    }


def beyond(run: Run) -> float:
    """The mean slip beyond the limit, on the worse side."""
    return float(np.maximum(run.slips.max(axis=1) - SLIP_LIMIT, 0).mean())


def limited(rig: Rig) -> Iterator[Row]:
    model = trained_model(rig, slip_limit=SLIP_LIMIT)
    recorder = SlipRecorder(model.sensor())
    run, own = run_by_side(rig, recorder), rig.own().after()
    if beyond(own) < NOTABLE_PPM:
        free = rig.run(trained_model(rig).sensor()).after()
        yield Row("fresh", {"slip_fresh_shift": abs(run.offset - free.offset)}, model.refusal)
        return
    raised = rig.with_setpoint(rig.setpoint + RAISED_BY).own().after()
    measures = {
        "slip": beyond(run) / beyond(own),
        "slip_raised": beyond(run) / max(beyond(raised), NOTABLE_PPM / 10),
        "slip_hours_over": more_hours_over(run, own),
    }
    note = (
        f"{beyond(run):.3f} ppm beyond, the PID {beyond(own):.3f}; outlet {run.offset:+.1f}; "
        f"travel {run.travel / own.travel:.2f} {model.refusal}"
    )
    yield Row("aged", measures | estimated(recorder, run.slips), note.strip())
    yield by_hand(rig, own)
    yield from failed_analyser(rig, model)


def by_hand(rig: Rig, own: Run) -> Row:
    """Each test is the analyser's median over half an hour. No test is made while it is scored."""
    history = rig.history(rig.days)
    values, apart = history.values.copy(), len(history.values) // (TESTS + 1)
    for side in rig.sides:
        column = values[:, history.names.index(side.slip)]
        tests = [
            np.median(column[apart * (test + 1) - 30 * MINUTE : apart * (test + 1)]) for test in range(TESTS)
        ]
        column[:] = np.r_[0, tests][np.minimum(np.arange(len(column)) // apart, TESTS)]
    recipe = Recipe.model_validate(rig.recipe_keys(slip_limit=SLIP_LIMIT))
    sensor = Sensor.from_bytes(train(recipe, Table(history.names, values, history.time)).content)
    held = {side.slip: float(values[-1, history.names.index(side.slip)]) for side in rig.sides}
    recorder = SlipRecorder(sensor, lambda scan, row: held)
    run = run_by_side(rig, recorder)
    found = estimated(recorder, run.slips)
    measures = {
        "by_hand_slip": beyond(run) / beyond(own),
        "by_hand_error": found["slip_error"],
        "by_hand_covered": found["slip_covered"],
        "slip_hours_over": more_hours_over(run, own),
    }
    return Row("tests by hand", measures)


def failed_analyser(rig: Rig, model: Model) -> Iterator[Row]:
    """The first side's. What it costs is counted against the same hours with that analyser healthy."""
    tag, hours = rig.sides[0].slip, FAILS_AT_H + FAILS_FOR_H

    def lost_min(run: Run) -> float:
        return float(np.sum((run.served < 1) | (run.said.bits & GIVING_UP > 0)) / MINUTE)

    healthy = rig.run(model.sensor(), hours).after(FAILS_AT_H)
    for name, failure in FAILURES.items():

        def shown(scan: int, row: Mapping[str, float], failure: Callable = failure) -> dict[str, float]:
            since_h = scan / HOUR - FAILS_AT_H
            return {tag: failure(row[tag], since_h)} if since_h >= 0 else {}

        run = rig.run(SlipRecorder(model.sensor(), shown), hours).after(FAILS_AT_H)
        named = np.array([any(each.tag == tag for each in suspects) for suspects in run.said.suspects])
        measures = {
            "slip_unnamed_min": float(np.sum(~named) / MINUTE),
            "slip_fault_lost_min": lost_min(run) - lost_min(healthy),
            "slip_hours_over": more_hours_over(run, healthy),
        }
        yield Row(f"analyser {name}", measures, f"outlet {run.offset - healthy.offset:+.1f}")
