"""False alarms on the recorded data sets. No fault is known in them, so every alarm is counted as false."""

from collections import Counter

import numpy as np

from benchmarks import cache, harness
from benchmarks.accuracy.tasks import TASKS, Holdout, ScoredTask
from benchmarks.scorecard.diagnosis import episodes
from fluesense import Sensor
from fluesense._scan import Bit, Grade
from fluesense_trainer.pipeline.train import train

WEEK_S = 7 * 24 * 3600
APART_SCANS = 60


def cells(task: ScoredTask, split: Holdout) -> list[str]:
    """Over the rows that training did not see."""
    sources = (*cache.MODELS, "benchmarks/accuracy/tasks.py")
    content = cache.cached(
        f"{cache.ROOT} {task.name}", sources, lambda: train(task.recipe, split.train).content
    )
    sensor, first = Sensor.from_bytes(content), np.argmax(np.isfinite(next(iter(split.truths.values()))))
    outputs = [sensor.scan(row) for row in split.test.select(sensor.tags).astype(float)][first:]
    suspected = [bool(each.bits & Bit.INSTRUMENT_SUSPECT) for each in outputs]
    alarms = episodes(np.array(suspected), APART_SCANS)
    named = Counter(" ".join(each.fault) for each in outputs if each.fault and each.grade != Grade.GOOD)
    return [
        f"{len(outputs):,}",
        f"{np.mean([each.grade == Grade.GOOD for each in outputs]):.1%}",
        f"{np.mean(suspected):.2%}",
        f"{alarms} ({alarms * WEEK_S / (len(outputs) * task.recipe.period):.2g})",
        ", ".join(name for name, _ in named.most_common(2)),
    ]


if __name__ == "__main__":
    options = harness.options(__doc__).parse_args()
    print(
        "| Record | Scans | Good | Suspect | Alarms (a week) | Named while not good |\n" + "| --- " * 6 + "|"
    )
    for task in [TASKS["gas-furnace"]] if options.quick else TASKS.values():
        if task.recipe.period:
            print(f"| {task.name} | {' | '.join(cells(task, task.splits(options.data)[0]))} |", flush=True)
