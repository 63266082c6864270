"""Months of advice with retraining twice a month, and what the report then finds of each catalyst."""

from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np

from benchmarks.scorecard.figures import Row
from benchmarks.scorecard.models import trained_model
from benchmarks.scorecard.rigs import SimulatedRig
from benchmarks.scorecard.runs import HOUR, PERIOD_S
from benchmarks.scorecard.slip import SLIP_LIMIT
from fluesense import Sensor
from fluesense._scan import Output
from fluesense.model.slip import Rating
from fluesense.performance.catalyst import side_facts, trend_of
from fluesense_trainer.data.table import Table
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.plant import row_times

DAYS, RETRAIN_EVERY_DAYS, RETRAIN_ON_DAYS, FALL = 90, 15, 7, 0.15
DAY, QUARTER = 24 * HOUR, HOUR // 4


class Retrained:
    """An adviser that notes the activities every quarter of an hour. Each new model begins cold."""

    def __init__(self, sensor: Sensor, recipe: Recipe) -> None:
        self.sensor, self.recipe, self.reagents, self.suspects = sensor, recipe, sensor.reagents, ()
        self.rows: deque[list[float]] = deque(maxlen=RETRAIN_ON_DAYS * DAY)
        self.scans = 0
        self.noted: list[list[float]] = []  # the time, the model and each activity
        self.ratings: list[list[Rating]] = []  # of each side, at those times

    def step(self, row: Mapping[str, float]) -> Output:
        if self.scans and not self.scans % (RETRAIN_EVERY_DAYS * DAY):
            times = row_times(self.scans, len(self.rows), PERIOD_S)
            history = Table(tuple(row), np.array(self.rows, np.float32), times)
            self.sensor = Sensor.from_bytes(train(self.recipe, history, self.sensor.manifest.advice).content)
        out = self.sensor.step(row)
        self.rows.append(list(row.values()))
        if not self.scans % QUARTER:
            tracked, slips = self.sensor.tracked, self.sensor.slips
            activities = [tracked[f"activity:{name}"] if name in slips else np.nan for name in self.reagents]
            self.noted.append([self.scans * PERIOD_S, self.sensor.model_id, *activities])
            self.ratings.append([each.slip_model.rating for each in self.sensor.manifest.advice.reagents])
        self.scans += 1
        return out


def followed(rig: SimulatedRig) -> Iterator[Row]:
    model = trained_model(rig, slip_limit=SLIP_LIMIT)
    recipe = Recipe.model_validate(rig.recipe_keys(slip_limit=SLIP_LIMIT))
    for name, fall in ("falling", FALL), ("steady", 0):
        adviser = Retrained(model.sensor(), recipe)
        rig.run(adviser, 24 * DAYS, [f"catalyst,at=0,size={1 - fall},over={DAYS}d"], weather=102)
        times_s, models, *activities = np.transpose(adviser.noted)
        shifts = np.transpose([list(map(Rating.over, then, adviser.ratings[-1])) for then in adviser.ratings])
        sides = [
            side_facts(np.ones(1), None, trend_of(times_s, each, models, shift))
            for each, shift in zip(activities, shifts, strict=True)
        ]
        measures = {
            "activity_error": max(100 * abs((each.change or 0) + fall) for each in sides),
            "activity_misjudged": sum(each.falls != bool(fall) for each in sides),
        }
        found = [[each.change, *each.change_range] for each in sides if each.change_range]
        yield Row(name, measures, ", ".join("{:+.1%} ({:+.1%} to {:+.1%})".format(*each) for each in found))
