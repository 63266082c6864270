"""The price of moves: as low as the valve's travel allows, and as high as the model's doubt demands."""

import numpy as np

from fluesense_trainer.control.rehearsal import Outcome, Stage
from fluesense_trainer.identify.reactor.history import joined_up, lagged, rate_of

TRAVEL_BY_PRICE = -0.22  # the usual slope, in logarithms; only the search's pace depends on it
CLOSE_ENOUGH, MOST_TRIALS = 0.03, 6
PRICE_RANGE = 300  # either way from the first guess
DEARER, FRAGILE = 3, 1.15  # the price rises while a slower plant swings so much more
JITTER_S = 20  # quicker moves do not reach a valve that sticks, and in a flow they are its meter's noise
JITTER_SPENT = 1.15


def travel_of(outcome: Outcome, by_demand: np.ndarray, period_s: float) -> np.ndarray:
    """In one scan, for each side: the demand's, and that without its jitter. Where no tag shows the demand,
    both are the flow's without its jitter."""
    moved = np.where(by_demand, outcome.demands, outcome.flows)
    calm = lagged(np.column_stack([joined_up(each) for each in moved.T]), rate_of(JITTER_S / period_s))
    calm[np.isnan(moved)] = np.nan
    return np.nanmean(np.abs(np.diff([np.where(by_demand, moved, calm), calm], axis=1)), axis=1).T


def travel_over(outcome: Outcome, travels: np.ndarray, by_demand: np.ndarray, period_s: float) -> np.ndarray:
    """For each side, the larger ratio, since little of a PID's jitter may reach a sticky valve."""
    ratios = np.maximum(travel_of(outcome, by_demand, period_s), 1e-30) / np.maximum(travels, 1e-30)
    return (ratios / [1, JITTER_SPENT]).max(axis=1)


def choose_prices(
    stage: Stage, wanted: np.ndarray, by_demand: np.ndarray
) -> tuple[np.ndarray, list[Outcome]]:
    """Gives a price for each side, and the outcomes on the identified plant and on the doubted ones."""
    period_s = stage.problem.recipe.period
    assert period_s
    # At first, a move as large as is usual costs as much as an error that is.
    first = 2 * np.log(stage.history.free_swings / 2 / np.maximum(wanted[:, 0], 1e-30))
    logs, slopes, before = first, np.full(len(first), TRAVEL_BY_PRICE), None
    for __ in range(MOST_TRIALS):
        outcome = stage.run(prices := np.exp(logs))
        excess = np.log(travel_over(outcome, wanted, by_demand, period_s))
        if before:  # the secant method
            with np.errstate(divide="ignore", invalid="ignore"):
                slopes = np.nan_to_num((excess - before[1]) / (logs - before[0]), nan=TRAVEL_BY_PRICE)
        before = logs, excess
        moved = logs - (excess / slopes.clip(3 * TRAVEL_BY_PRICE, TRAVEL_BY_PRICE / 3)).clip(-3, 3)
        moved = moved.clip(first - np.log(PRICE_RANGE), first + np.log(PRICE_RANGE))
        if ((np.abs(excess) < CLOSE_ENOUGH) | (moved == logs)).all():
            break
        logs = moved
    slower = stage.run(prices, 1)
    while (
        slower.free_swings > FRAGILE * outcome.free_swings
        and (calmer := stage.run(DEARER * prices, 1)).free_swings < slower.free_swings
    ):
        prices, slower = DEARER * prices, calmer
        outcome = stage.run(prices)
    return prices, [outcome, slower, stage.run(prices, -1)]
