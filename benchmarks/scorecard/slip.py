"""Ammonia slip under `slip_limit`, against the plant's own control."""

from collections.abc import Iterator

import numpy as np

from benchmarks.scorecard.control import more_hours_over
from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import Rig
from benchmarks.scorecard.runs import Run

SLIP_LIMIT = 3.0  # ppm
RAISED_BY = 4.0  # mg/Nm3
NOTABLE_PPM = 0.02  # with less beyond the limit under its own control, a catalyst counts as fresh


def beyond(run: Run) -> float:
    """The mean slip beyond the limit, on the worse side."""
    return float(np.maximum(run.slips - SLIP_LIMIT, 0).mean(axis=0).max())


def limited(rig: Rig) -> Iterator[Row]:
    model = trained_model(rig, slip_limit=SLIP_LIMIT)
    run, own = rig.run(model.sensor()).after(), rig.own().after()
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
    yield Row("aged", measures, model.refusal)
