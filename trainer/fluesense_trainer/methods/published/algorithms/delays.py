"""Each input's delay, as the lag of greatest mutual information with the target.

Levels of trending tags share information at every lag, so both tags are filtered alike first, and a peak
counts only where separate stretches of the record agree on it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.methods.published.algorithms.lag_scans import (
    gaussian_scan,
    likeliest_response,
    neighbour_scan,
    responding,
)
from fluesense_trainer.prepare.problem import LEAST_ROWS, shifted
from fluesense_trainer.regression.least_squares import least_squares

STRETCHES = 3
SPANS = (1, 4, 16)  # scans over which a change is taken: the shortest is sharpest, the longest beats noise
CLEAR_PEAK = 3.0  # times what chance may reach
WHITENING_ORDER = 4
MOST_PAIRS = 500_000  # rows x lags in one scan by neighbours
MOST_PAIRS_IN_ALL = 10 * MOST_PAIRS

GAUSSIAN = Template("linear relation", key="mi.gaussian")()
OF_SQUARE = Template("relation to its square", key="mi.square")()
NEIGHBOURS = Template("curved relation", key="mi.neighbours")()


@dataclass(frozen=True)
class InformationPeak:
    scans: int  # to the strongest response
    estimator: str
    path: np.ndarray  # the input, or its square, as it reaches the target


def changes(values: np.ndarray, span: int) -> np.ndarray:
    return values - shifted(values, span)


def find_delays(
    inputs: Sequence[np.ndarray], target: np.ndarray, longest: int, signs: Sequence[int] | None = None
) -> list[InformationPeak | None]:
    """None where no lag stands out. Readings that are not real are NaN; a sign is a known effect, or 0."""
    pairs = min(MOST_PAIRS, MOST_PAIRS_IN_ALL // len(inputs))

    def find(place: int, y: np.ndarray) -> InformationPeak | None:
        return find_delay(inputs[place], y, longest, signs[place] if signs else 0, pairs)

    found = [find(place, target) for place in range(len(inputs))]
    timed = {place: delay.path for place, delay in enumerate(found) if delay}
    if len(inputs) == 1 or not timed:
        return found
    # A strong input hides a weak one's peak, so look again with the others' linear shares taken out.
    columns = np.column_stack(list(timed.values()))
    moves = changes(np.column_stack([columns, target]), SPANS[1])
    moves = moves[np.isfinite(moves).all(axis=1)]
    if len(moves) < 10 * len(timed):
        return found
    shares = dict(zip(timed, (columns * least_squares(moves[:, :-1], moves[:, -1])[0]).T, strict=True))
    rest = target - sum(shares.values())
    return [find(place, rest + shares.get(place, 0)) or first for place, first in enumerate(found)]


def find_delay(x: np.ndarray, y: np.ndarray, longest: int, sign: int, pairs: int) -> InformationPeak | None:
    """The first clear peak, from the sharpest view to the least noisy; failing that, the likeliest one.

    The Gaussian closed form goes first: it is far less noisy, but blind to a response with no slope.
    """
    gaussian = partial(gaussian_scan, sign=sign)
    rounds = [{GAUSSIAN: (gaussian, x)}]
    if not sign:
        rounds[0][OF_SQUARE] = (gaussian, (x - np.nanmean(x)) ** 2)
        rounds.append({NEIGHBOURS: (partial(neighbour_scan, pairs=pairs), x)})
    best, best_height = None, 1.0
    for estimators, change in product(rounds, _filters(x, longest)):
        responses = change(y)
        stretches = np.array_split(np.flatnonzero(np.isfinite(responses)), STRETCHES)
        if len(stretches[-1]) < LEAST_ROWS:
            continue
        for estimator, (scan, cause) in estimators.items():
            curves, floor, chance = scan(change(cause), responses, stretches, longest)
            curve = curves.mean(axis=0)
            peak = int(np.argmax(curve))
            height = (curve[peak] - floor) / chance
            if height > best_height and _agree(curves, peak):
                shape = np.eye(1, peak + 1, peak)[0]
                if estimator != NEIGHBOURS:
                    shape = likeliest_response(change(cause), responses, peak, longest)
                best = InformationPeak(int(np.argmax(shape)), estimator, responding(cause, shape))
                best_height = height
        if best_height > CLEAR_PEAK:
            break
    return best


def _filters(x: np.ndarray, longest: int) -> list[Callable[[np.ndarray], np.ndarray]]:
    """First the filter that leaves only what is new in x (Box and Jenkins), then plain changes."""
    filters: list[Callable] = [partial(changes, span=span) for span in SPANS if span == 1 or span <= longest]
    past = np.column_stack([shifted(x, scans) for scans in range(WHITENING_ORDER + 1)])
    past = past[np.isfinite(past).all(axis=1)]
    if len(past) < 10 * WHITENING_ORDER:
        return filters
    taps = np.append(1, -least_squares(past[:, 1:], past[:, 0])[0])
    return [lambda values: taps @ [shifted(values, scans) for scans in range(len(taps))], *filters]


def _agree(curves: np.ndarray, peak: int) -> bool:
    """Whether that lag is near the top of most stretches' own curves."""
    floor = np.median(curves, axis=1) if curves.shape[1] > 8 else curves.min(axis=1)
    return bool(np.mean(curves[:, peak] - floor > 0.5 * (curves.max(axis=1) - floor)) > 0.5)
