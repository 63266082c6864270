"""A rig's trained model, with what its report promised."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from benchmarks import cache
from benchmarks.scorecard.rigs import Rig
from fluesense import Sensor
from fluesense_trainer.pipeline.dosing_summary import dosing_summary
from fluesense_trainer.pipeline.train import Trained, train
from fluesense_trainer.recipe import Recipe


@dataclass(frozen=True)
class Model:
    content: bytes
    refusal: str  # why it does not advise, or empty
    promise: float  # the RMS that its report expects at worst, over the history's
    training_s: float  # of the processor

    def sensor(self) -> Sensor:
        return Sensor.from_bytes(self.content)


def model_of(trained: Trained, training_s: float) -> Model:
    summary = dosing_summary(trained)
    if not summary.advises:
        return Model(trained.content, " ".join([summary.text, *trained.objections]), np.nan, training_s)
    promise = np.mean([each.swings[1] / each.swings_then for each in summary.benefits.values()])
    return Model(trained.content, "", float(promise), training_s)


def trained_model(
    rig: Rig, days: float | None = None, without: Collection[str] = (), **dosing: object
) -> Model:
    """It is kept until the trainer, the scan core or the plant changes."""
    days, keys = days or rig.days, rig.recipe_keys(without, **dosing)

    def make() -> Model:
        history, start = rig.history(days), time.process_time()
        trained = train(Recipe.model_validate(keys), history)
        return model_of(trained, time.process_time() - start)

    sources = (*cache.MODELS, *rig.sources, "benchmarks/scorecard/models.py")
    return cache.cached(f"model {cache.ROOT} {rig.name} {days} {keys}", sources, make)
