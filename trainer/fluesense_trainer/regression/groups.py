"""Least squares in which columns come in groups, one for each tag, and a group must earn its place."""

import numpy as np

from fluesense_trainer.regression.least_squares import solve

ROWS_PER_CHANCE = 10  # neighbouring rows are far from independent
FLOOR = 1e-4  # of each column's own square, so that near copies do not get weights that cancel


def regress_on_groups(
    groups: list[np.ndarray], targets: np.ndarray, least_improvement: float, always: int = 0
) -> tuple[list[int], np.ndarray]:
    """Chooses forward among groups (rows x columns each), after the first `always`. Gives those chosen, and
    their columns' weights for each target."""
    columns = np.hstack([np.empty((len(targets), 0)), *groups], dtype=float)
    products, right, total = columns.T @ columns, columns.T @ targets, float((targets**2).sum())
    places = np.split(np.arange(len(right)), np.cumsum([each.shape[1] for each in groups]))

    def fitted(chosen: list[int]) -> tuple[float, np.ndarray]:
        used = np.concatenate([places[-1], *(places[each] for each in chosen)])
        weights = solve(products[np.ix_(used, used)], right[used], FLOOR)
        return total - float((weights * right[used]).sum()), weights

    chosen = list(range(always))
    while left := [each for each in range(len(groups)) if each not in chosen]:
        error, best = min((fitted([*chosen, each])[0], each) for each in left)
        chance = ROWS_PER_CHANCE * len(places[best]) / len(targets)
        if not error < (1 - chance - least_improvement) * fitted(chosen)[0]:
            break
        chosen.append(best)
    return chosen, fitted(chosen)[1]
