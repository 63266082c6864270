"""What the report may promise, from the rehearsals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense_trainer.control.rehearsal import Outcome, Stage
from fluesense_trainer.identify.reactor.history import joined_up

HIGH_HOUR = 0.99  # the quantile of the hourly means that a limit is set against

Span = tuple[float, float]


@dataclass(frozen=True)
class Benefit:
    """Of the target, from the identified plant to the worst one that the history also allows."""

    swings_then: float  # RMS about the set point, under the plant's own control
    swings: Span
    over_then: float | None  # the share of hours over the limit, where there is one
    over: Span | None
    reagent_saved: Span  # as a share, with the set point raised until the highest hours are as before
    travel: float  # of this reagent, as a multiple of that under the plant's own control


def expected_benefit(stage: Stage, outcomes: Sequence[Outcome], push: float, travel: float) -> Benefit:
    """`push` is what all of the reagent takes off the target, at the gain of the last of it."""
    recipe, advice = stage.problem.recipe, stage.advice
    assert recipe.dosing
    scans = max(recipe.scans(recipe.dosing.limit_over), 1)
    before, *after = (
        scipy.ndimage.uniform_filter1d(joined_up(each.errors), scans)[stage.counted]
        for each in (stage.history, *outcomes)
    )
    saved = [float(np.quantile(before, HIGH_HOUR) - np.quantile(each, HIGH_HOUR)) / push for each in after]
    over_then, over = None, None
    if advice.limit:
        level = float(stage.setpoints.mean())
        aim = min(advice.setpoint if isinstance(advice.setpoint, float) else level, 0.97 * advice.limit)
        shares = [float(np.mean(each + aim > advice.limit)) for each in after]
        over_then, over = float(np.mean(before + level > advice.limit)), (min(shares), max(shares))
    swings = outcomes[0].swings, max(each.swings for each in outcomes)
    # An earlier model's baseline stands in for the free rows of a history under advice.
    then = stage.history.swings**2 + stage.free.mean() * (advice.own_swings**2 - stage.history.free_swings**2)
    return Benefit(float(np.sqrt(max(then, 0))), swings, over_then, over, (min(saved), max(saved)), travel)
