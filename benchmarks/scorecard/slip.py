"""Ammonia slip under `slip_limit`, against the plant's own control."""

from collections.abc import Iterator, Mapping

import numpy as np

from benchmarks.scorecard.control import more_hours_over
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import Rig
from benchmarks.scorecard.runs import HOUR, WARM_UP_H, Run
from fluesense import Sensor
from fluesense._scan import Output

SLIP_LIMIT = 3.0  # ppm
RAISED_BY = 4.0  # mg/Nm3
NOTABLE_PPM = 0.02  # with less beyond the limit under its own control, a catalyst counts as fresh
BLIND_EVERY_H = 5  # the slip's analysers are withheld for one hour in so many


class SlipRecorder:
    """An adviser that notes its sensor's estimates of slip."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor, self.reagents, self.suspects = sensor, sensor.reagents, sensor.suspects
        self.withheld = {each.slip: np.nan for each in sensor.manifest.advice.reagents}
        self.estimates: list[list[tuple[float, ...]]] = []

    def step(self, row: Mapping[str, float]) -> Output:
        out = self.sensor.step({**row, **self.withheld} if is_blind(len(self.estimates)) else row)
        slips, self.suspects = self.sensor.slips, self.sensor.suspects
        self.estimates.append([slips.get(name, (np.nan,) * 3) for name in self.reagents])
        return out


def is_blind(scans: int | np.ndarray) -> bool | np.ndarray:
    return scans // HOUR % BLIND_EVERY_H == BLIND_EVERY_H - 1


def estimated(recorder: SlipRecorder, true: np.ndarray) -> dict[str, float]:
    """The error is the worse side's, with or without its analyser. The share covered is of all sides."""
    scans = np.arange(WARM_UP_H * HOUR, len(recorder.estimates))
    estimates = np.array(recorder.estimates)[scans]
    if true.shape[1] < estimates.shape[1]:  # that plant tells only the larger slip
        estimates = estimates.max(axis=1, keepdims=True)
    slips, lower, upper = np.moveaxis(estimates, 2, 0)
    blind = is_blind(scans)
    errors = [
        np.nanmean((slips - true)[rows] ** 2, axis=0) ** 0.5 / true.mean(axis=0) for rows in (blind, ~blind)
    ]
    covered = ((lower <= true) & (true <= upper))[np.isfinite(slips)]
    return {"slip_error": float(np.max(errors)), "slip_covered": float(covered.mean())}


def beyond(run: Run) -> float:
    """The mean slip beyond the limit, on the worse side."""
    return float(np.maximum(run.slips - SLIP_LIMIT, 0).mean(axis=0).max())


def limited(rig: Rig) -> Iterator[Row]:
    model = trained_model(rig, slip_limit=SLIP_LIMIT)
    recorder = SlipRecorder(model.sensor())
    run, own = rig.run(recorder).after(), rig.own().after()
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
    yield Row("aged", measures | estimated(recorder, run.slips), model.refusal)
