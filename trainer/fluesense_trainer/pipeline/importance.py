"""What each input is worth: the model's error without it. Inputs that move together go together."""

from dataclasses import dataclass

import numpy as np

from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.bench import Bench
from fluesense_trainer.regression.least_squares import solve
from fluesense_trainer.regression.scaling import standardising

TOGETHER = 0.95  # correlation
MOST_ROWS = 20_000
LEAST_ROWS = 2000
MOST_REPLAYED_ROWS = 50_000


@dataclass(frozen=True)
class InputGroup:
    inputs: list[str]
    rmse_without: float


def input_groups(assembly: Assembly, rmse: float) -> list[InputGroup]:
    """The most important first. `rmse` is the model's own, to which a group's loss is added in squares.

    A group is taken away by putting in its place what the other inputs say of it, by a linear model. So
    the model need not be fitted again, and it is not led into combinations that the plant never shows.
    """
    if not (names := assembly.inputs):
        return []
    bench = Bench(assembly)
    rows = np.clip(MOST_REPLAYED_ROWS // len(names), LEAST_ROWS, MOST_ROWS) + assembly.problem.max_delay
    readings, labels = bench.recent(int(rows))
    values = np.column_stack([readings[name] for name in names])
    centres, factors = standardising(values)
    scores = np.nan_to_num((values - centres) * factors)
    correlations = scores.T @ scores / len(scores)
    squares = (bench.replay(readings).value - labels) ** 2

    def rmse_without(group: list[int]) -> float:
        others = [place for place in range(len(names)) if place not in group]
        weights = solve(correlations[np.ix_(others, others)], correlations[np.ix_(others, group)], 1e-3)
        instead = centres[group] + scores[:, others] @ weights / np.where(factors > 0, factors, np.inf)[group]
        changed = readings | {names[place]: column for place, column in zip(group, instead.T, strict=True)}
        loss = (bench.replay(changed).value - labels) ** 2 - squares
        known = np.isfinite(loss)
        return float(np.sqrt(rmse**2 + max(loss[known].sum() / max(known.sum(), 1), 0)))

    groups = [
        InputGroup([names[place] for place in each], rmse_without(each)) for each in _groups(correlations)
    ]
    return sorted(groups, key=lambda group: -group.rmse_without)


def _groups(correlations: np.ndarray) -> list[list[int]]:
    """Each input joins the first group with all of which it moves."""
    groups: list[list[int]] = []
    for place, row in enumerate(np.abs(correlations) > TOGETHER):
        if home := next((group for group in groups if row[group].all()), None):
            home.append(place)
        else:
            groups.append([place])
    return groups
