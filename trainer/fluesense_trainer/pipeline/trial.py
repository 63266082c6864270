"""A model file replayed beside the analyser and the naive baseline."""

from dataclasses import dataclass, replace

import numpy as np
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from fluesense._scan import Grade
from fluesense.messages import Template
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.problem import Problem, shifted
from fluesense_trainer.signals import tag

THE_MEAN = Template("the mean", "baseline", key="baseline.mean")
LAST_READING = Template("the last reading", key="baseline.last")


class Scores(TypedDict):
    """Over the rows that have both an estimate and a real reading; NaN where there are none."""

    rows: int
    rmse: float
    mae: float
    bias: float
    baseline: str
    baseline_rmse: float
    baseline_mae: float
    coverage: float
    share_with_value: float
    share_good: float


@dataclass(frozen=True)
class Trial:
    """Row t holds the estimates of the target at t + horizon, and what its analyser then read."""

    table: Table
    results: np.recarray
    truth: np.ndarray  # NaN where that reading is not real
    baseline: np.ndarray
    baseline_name: str
    mean: float  # of the rows that were learnt
    held: np.ndarray  # the target's analyser is not real at t
    checked_tags: tuple[str, ...]  # what `results.fault_tag` counts in

    def rows(self, which: slice | np.ndarray) -> "Trial":
        arrays = {key: getattr(self, key)[which] for key in ("results", "truth", "baseline", "held")}
        return replace(self, table=self.table.rows(which), **arrays)

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.truth + self.results.value + self.baseline)

    def scores(self) -> Scores:
        labelled = np.isfinite(self.truth)
        scored = self.scored
        truth, results = self.truth[scored], self.results[scored]
        errors, naive = results["value"] - truth, self.baseline[scored] - truth

        def mean(values: np.ndarray, power: float = 1) -> float:
            return float(np.mean(values) ** power) if len(values) else np.nan

        return {
            "rows": int(scored.sum()),
            "rmse": mean(errors**2, 0.5),
            "mae": mean(np.abs(errors)),
            "bias": mean(errors),
            "baseline": self.baseline_name,
            "baseline_rmse": mean(naive**2, 0.5),
            "baseline_mae": mean(np.abs(naive)),
            "coverage": mean((results["lower"] <= truth) & (truth <= results["upper"])),
            "share_with_value": mean(self.results.grade[labelled] != Grade.BAD),
            "share_good": mean(self.results.grade[labelled] == Grade.GOOD),
        }


def run_trial(sensor: Sensor, problem: Problem, as_read: Table | None = None) -> Trial:
    """Replays all of the problem's rows from a fresh start, or the same rows `as_read`."""
    target = problem.recipe.target
    readings = problem.readings(target)
    sensor.reset()
    results = sensor.replay((problem.table if as_read is None else as_read).select(sensor.tags))
    sensor.reset()
    mean = sensor.manifest.provenance["target_mean"]
    if problem.recipe.feedback:
        baseline, name = problem.evaluate([tag(target)])[:, 0].astype(float), LAST_READING()
    else:
        baseline, name = np.full(len(readings), mean), THE_MEAN()
    truth = shifted(readings, -problem.horizon)
    return Trial(problem.table, results, truth, baseline, name, mean, np.isnan(readings), sensor.checked_tags)
