"""Each input's delay, as the lag of greatest mutual information with the target.

Levels of trending tags share information at every lag, so changes are compared, and a peak counts only
where separate stretches of the record agree on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import correlate

from fluesense_trainer.problem import shifted
from fluesense_trainer.select.information import information_by_lag, normal_scores

STRETCHES = 3
SPANS = (1, 4, 16)  # scans over which a change is taken: the shortest is sharpest, the longest beats noise
CHANCE_PEAK = 4.0  # in standard errors
NEIGHBOUR_NOISE = 0.8  # the neighbour estimate's standard error for unrelated tags, times √rows
PAIRS_FOR_NEIGHBOURS = 1_000_000  # rows x lags, for each input
LEAST_STRETCH_ROWS = 300
OUTLIER_SHARE = 0.001


@dataclass(frozen=True)
class Delay:
    scans: int
    nats: float
    estimator: str


def changes(values: np.ndarray, span: int) -> np.ndarray:
    return values - shifted(values, span)


def find_delays(inputs: list[np.ndarray], target: np.ndarray, longest: int) -> list[Delay | None]:
    """None where no lag stands out. Readings that are not real are NaN."""
    found = [find_delay(each, target, longest) for each in inputs]
    timed = {place: shifted(inputs[place], delay.scans) for place, delay in enumerate(found) if delay}
    if len(inputs) == 1 or not timed:
        return found
    # A strong input hides a weak one's peak, so look again with the others' straight-line shares taken out.
    columns = np.column_stack(list(timed.values()))
    moves = changes(np.column_stack([columns, target]), SPANS[1])
    moves = moves[np.isfinite(moves).all(axis=1)]
    if len(moves) < 10 * len(timed):
        return found
    shares = dict(zip(timed, (columns * np.linalg.lstsq(moves[:, :-1], moves[:, -1])[0]).T, strict=True))
    rest = target - sum(shares.values())
    return [
        find_delay(each, rest + shares.get(place, 0), longest) or found[place]
        for place, each in enumerate(inputs)
    ]


def find_delay(x: np.ndarray, y: np.ndarray, longest: int) -> Delay | None:
    """The Gaussian closed form first: it is far less noisy, but blind to a response with no slope."""
    for estimator, scan in (("Gaussian", _gaussian_scan), ("neighbours", _neighbour_scan)):
        for span in (span for span in SPANS if span == 1 or span <= longest):
            moves = changes(y, span)
            stretches = np.array_split(np.flatnonzero(np.isfinite(moves)), STRETCHES)
            if len(stretches[-1]) < 5:
                break
            curves, chance = scan(changes(x, span), moves, stretches, longest)
            curve = curves.mean(axis=0)
            peak = int(np.argmax(curve))
            if curve[peak] > chance and _agree(curves, peak):
                return Delay(peak, float(curve[peak]), estimator)
    return None


def _agree(curves: np.ndarray, peak: int) -> bool:
    """Whether that lag is near the top of most stretches' own curves."""
    floor = np.median(curves, axis=1) if curves.shape[1] > 8 else curves.min(axis=1)
    return bool(np.mean(curves[:, peak] - floor > 0.5 * (curves.max(axis=1) - floor)) > 0.5)


def _gaussian_scan(
    x: np.ndarray, y: np.ndarray, stretches: list[np.ndarray], longest: int
) -> tuple[np.ndarray, float]:
    """-½·ln(1 - r²) by stretch and lag, and the height that chance may reach."""
    x, y = _centred(x), _centred(y)
    padded = np.concatenate([np.zeros(longest), x])
    curves = []
    for rows in stretches:
        first, end = rows[0], rows[-1] + 1
        before, after = padded[first : end + longest], y[first:end]
        products = correlate(before, after, "valid", "fft")[::-1]
        squared = products**2 / ((before @ before) * (after @ after) or np.inf)
        curves.append(-0.5 * np.log1p(-squared.clip(0, 1 - 1e-9)))
    # Bartlett's formula: tags that move smoothly have fewer independent rows.
    own = [correlate(each, each, "full", "fft")[len(x) - 1 :][: longest + 1] for each in (x, y)]
    inflation = max(2 * (own[0] @ own[1]) / (own[0][0] * own[1][0] or np.inf) - 1, 1)
    return np.array(curves), inflation * (CHANCE_PEAK**2 + STRETCHES) / (2 * sum(map(len, stretches)))


def _centred(values: np.ndarray) -> np.ndarray:
    """Zero where missing, and with spikes cut back to the size of the large moves."""
    present = np.isfinite(values)
    moved = np.abs(values[present & (values != 0)])
    if not len(moved):
        return np.zeros(len(values))
    limit = np.quantile(moved, 1 - OUTLIER_SHARE)
    values = values.clip(-limit, limit)
    return np.where(present, values - values[present].mean(), 0)


def _neighbour_scan(
    x: np.ndarray, y: np.ndarray, stretches: list[np.ndarray], longest: int
) -> tuple[np.ndarray, float]:
    most = max(PAIRS_FOR_NEIGHBOURS // (STRETCHES * (longest + 1)), LEAST_STRETCH_ROWS)
    curves = []
    for rows in (rows[-most:] for rows in stretches):
        part = slice(max(rows[0] - longest, 0), rows[-1] + 1)
        after = np.full(part.stop - part.start, np.nan)
        after[rows - part.start] = normal_scores(y[rows], 1)
        curves.append(information_by_lag(normal_scores(x[part]), after, range(longest + 1)))
    curve = np.mean(curves, axis=0)
    floor = np.median(curve)
    noise = NEIGHBOUR_NOISE / np.sqrt(STRETCHES * min(most, len(stretches[-1])))
    return np.array(curves), floor + CHANCE_PEAK * max(noise, 1.48 * np.median(np.abs(curve - floor)))
