"""Which of several like tags belongs to which side of a unit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting.roles.naming import side_marks

BARRED = 1e6


def paired(table: Table, sides: Sequence[str], tags: Sequence[str], costs: np.ndarray) -> dict[str, str]:
    """A tag for each side that has a sure one. `costs` is sides x tags, and a difference of 1 is clear.

    The names decide unless the readings clearly say otherwise, and then neither does.
    """
    if not len(tags):
        return {}
    rows, columns = linear_sum_assignment(costs)
    least = costs[rows, columns].sum()
    if (named := _by_names(table, sides, tags)) is not None:
        is_likely = costs[np.arange(len(sides)), named].sum() < least + len(sides)
        return {side: tags[at] for side, at in zip(sides, named, strict=True) if is_likely}
    found = {}
    for row, column in zip(rows, columns, strict=True):
        without = costs.copy()
        without[row, column] = BARRED
        if without[linear_sum_assignment(without)].sum() >= least + 1:
            found[sides[row]] = tags[column]
    return found


def _by_names(table: Table, sides: Sequence[str], tags: Sequence[str]) -> list[int] | None:
    """For each side, the place of the tag that has its mark in its description, or else in its name."""
    for texts in (table.descriptions, dict(zip(table.names, table.names, strict=True))):
        ours, theirs = (side_marks([texts.get(name, "") for name in each]) for each in (sides, tags))
        if len(set(ours)) == len(sides) == len(tags) > 1 and set(ours) == set(theirs):
            return [theirs.index(mark) for mark in ours]
    return None
