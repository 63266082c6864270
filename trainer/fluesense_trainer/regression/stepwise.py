"""Stepwise regression on moment matrices, whose last row and column are the target's."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from fluesense_trainer._kernels import choose_forward
from fluesense_trainer.regression.least_squares import ROUNDING, squared_error, weights_of

LEAST_NEW_SHARE = 2e-5  # of a column's variance; less than this is float32 rounding
SHORTLIST_ROUNDS = 4
TIE = 0.003  # a share of the squared error that is not worth a larger model


def forward(
    moments: np.ndarray, most: int, allowed: np.ndarray | None = None, start: Sequence[int] = ()
) -> tuple[list[int], np.ndarray]:
    """Orthogonal least squares: the columns in the order chosen, and their Cholesky rows."""
    allowed = np.ones(len(moments) - 1, bool) if allowed is None else allowed
    rows = np.empty((max(most, len(start)), len(moments)))
    chosen = choose_forward(moments, allowed.view(np.uint8), start, LEAST_NEW_SHARE, rows)
    return chosen, rows[: len(chosen)]


def validated_size(blocks: np.ndarray, most: int, start: Sequence[int] = ()) -> tuple[int, float]:
    """How many columns to choose, and their squared error.

    The whole search is redone without each block, which then judges it.
    """
    total, errors = blocks.sum(axis=0), np.empty((len(blocks), most + 1))
    for fold, block in enumerate(blocks):
        chosen, rows = forward(total - block, most, start=start)
        # Column k holds the weights of the first k choices.
        inverse = solve_triangular(rows[:, chosen], np.eye(len(chosen))) if chosen else np.eye(0)
        weights = np.column_stack([np.zeros(len(chosen)), np.cumsum(inverse * rows[:, -1], axis=1)])
        residuals, places = np.vstack([weights, -np.ones(len(chosen) + 1)]), [*chosen, -1]
        path = ((block[np.ix_(places, places)] @ residuals) * residuals).sum(axis=0)
        errors[fold] = np.pad(path, (0, most + 1 - len(path)), "edge")
    errors = errors[:, len(start) :].clip(1e-7 * total[-1, -1] / len(blocks))
    excess = errors - errors[:, [np.argmin(errors.sum(axis=0))]]
    # The smallest model that the blocks cannot tell from the best.
    allowance = 0.5 * excess.std(axis=0) * np.sqrt(len(blocks)) + TIE * errors.sum(axis=0).min()
    size = int(np.argmax(excess.sum(axis=0) <= allowance))
    return len(start) + size, float(errors[:, size].sum())


class Exchanges:
    """What each column would save in the place of a chosen one, by the sweep operator (Goodnight, 1979)."""

    def __init__(self, chosen: list[int], products: np.ndarray, own: np.ndarray) -> None:
        """`products` are the moments' rows of the chosen columns and the target, and `own` their diagonal."""
        square = products[:-1, chosen]
        inverse = np.linalg.inv(square + 1e-9 * np.diag(square.diagonal()))
        slopes = inverse @ products[:-1]
        self.floor = LEAST_NEW_SHARE * own
        self.left = own - np.einsum("ij,ij->j", slopes, products[:-1])
        self.pull = products[-1] - slopes[:, -1] @ products[:-1]
        self.freed = slopes / np.sqrt(np.abs(inverse.diagonal()))[:, None]

    def savings(self, freed: np.ndarray) -> np.ndarray:
        """For rows of `self.freed`. A row of zeros frees no place."""
        room = self.left + freed**2
        saved = (self.pull + freed * freed[:, -1:]) ** 2
        return np.divide(saved, room, out=np.zeros(room.shape), where=room > self.floor)[:, :-1]


def exchanged(moments: np.ndarray, chosen: list[int], allowed: np.ndarray, passes: int = 2) -> list[int]:
    """Replaces each column in turn by the best given the rest, which undoes early greedy choices."""
    chosen = list(chosen)
    for _ in range(passes):
        place = 0
        while place < len(chosen):
            exchanges = Exchanges(chosen, moments[[*chosen, -1]], moments.diagonal())
            savings = exchanges.savings(freed := exchanges.freed[place:]) * allowed
            best = savings.argmax(axis=1)
            better = (savings.max(axis=1) > 1.001 * freed[:, -1] ** 2) & (best[:, None] != chosen).all(axis=1)
            if not better.any():
                break
            step = int(better.argmax())
            chosen[place + step] = int(best[step])
            place += step + 1
    return chosen


def shortlist(columns: np.ndarray, groups: np.ndarray, most: int) -> np.ndarray:
    """The few of many `columns` (x samples; the last is the target) that a search for `most` could want.

    The moments of all would cost far more than the search. So this is a working-set method: each round
    searches the list so far, and adds each group's best further column and each choice's best replacement.
    """
    samples, starts = columns.T, np.flatnonzero(np.diff(groups, prepend=-1))
    own = np.einsum("ij,ij->j", samples, samples).astype(float) * (1 + ROUNDING)
    listed = np.empty(0, int)
    for _ in range(SHORTLIST_ROUNDS):
        known = samples.take(places := np.append(listed, -1), axis=1)
        moments = (known.T @ known).astype(float)
        np.fill_diagonal(moments, own[places])
        choices = forward(moments, min(most, len(listed)))[0]
        products = (known.take([*choices, -1], axis=1).T @ samples).astype(float)
        chosen = listed[choices].tolist()
        products[range(len(chosen)), chosen] = own[chosen]
        exchanges = Exchanges(chosen, products, own)
        savings = exchanges.savings(np.vstack([exchanges.freed, np.zeros(len(own))]))
        savings[:, listed] = 0
        further = starts + [group.argmax() for group in np.split(savings[-1], starts[1:])]
        listed = np.unique(np.concatenate([listed, further, savings[:-1].argmax(axis=1)]))
    return listed


def choose(
    blocks: np.ndarray, needs: Sequence[frozenset[Hashable]], most: int, worth: float
) -> tuple[list[int], float]:
    """The columns to keep. Column i needs the inputs `needs[i]`; an input must save the share `worth`.

    Also the selection bias (Ambroise and McLachlan, 2002): the columns have seen every block, so
    cross-validating their weights alone understates the RMSE by this factor.
    """
    total = blocks.sum(axis=0)
    size, validated_error = validated_size(blocks, min(most, len(needs)))
    allowed = np.ones(len(needs), bool)

    def search(allowed: np.ndarray, start: Sequence[int] = ()) -> list[int]:
        return exchanged(total, forward(total, size, allowed, start)[0], allowed, passes=1)

    chosen = exchanged(total, search(allowed), allowed)

    def without(name: Hashable) -> list[int]:
        return [column for column in chosen if name not in needs[column]]

    # Sorted by name first, so that a tie does not hang on the order of a set.
    used = sorted({name for column in chosen for name in needs[column]}, key=str)
    for name in sorted(used, key=lambda name: squared_error(total, without(name))):
        kept = {each for column in chosen for each in needs[column]} - {name}
        fewer = np.array([each <= kept for each in needs])
        trial = search(fewer, without(name))
        if squared_error(total, trial) <= squared_error(total, chosen) * (1 + worth):
            chosen, allowed = trial, fewer
    chosen = _pruned(total, chosen)
    flattered = sum(squared_error(block, chosen, weights_of(total - block, chosen)) for block in blocks)
    return chosen, max(validated_error / (flattered or np.inf), 1) ** 0.5


def _pruned(moments: np.ndarray, chosen: list[int]) -> list[int]:
    while chosen:
        square = moments[np.ix_(chosen, chosen)]
        inverse = np.linalg.inv(square + 1e-9 * np.diag(square.diagonal()))
        losses = (inverse @ moments[chosen, -1]) ** 2 / np.abs(inverse.diagonal())
        if losses.min() > TIE / 3 * squared_error(moments, chosen):
            break
        chosen = [column for place, column in enumerate(chosen) if place != np.argmin(losses)]
    return chosen


def extend(
    blocks: np.ndarray, first: int, needs: Sequence[frozenset[Hashable]], most: int, worth: float
) -> list[int]:
    """The `first` columns, and up to `most` others, whose own inputs must each save the share `worth`."""
    total, start = blocks.sum(axis=0), range(first)
    size, _ = validated_size(blocks, first + most, start)
    chosen = forward(total, size, start=start)[0]
    for name in sorted({name for column in chosen for name in needs[column]}, key=str):
        kept = {each for column in chosen for each in needs[column]} - {name}
        trial = forward(total, size, np.array([each <= kept for each in needs]), start)[0]
        if squared_error(total, trial) <= squared_error(total, chosen) * (1 + worth):
            chosen = trial
    return chosen
