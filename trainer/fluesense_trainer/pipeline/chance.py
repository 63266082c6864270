"""The forecasts that need no model, and whether a model's lead over one of them is more than luck."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize_scalar
from scipy.special import stdtr

from fluesense.messages import Template
from fluesense_trainer._kernels import first_order_lag
from fluesense_trainer.pipeline.trial import THE_MEAN, Trial

BLOCK_ROWS = 4
LEAST_BLOCKS = 20
MOST_ORDER = 8
ROUNDS = 3

SMOOTHED = Template("a smoothed reading", key="baseline.smoothed")


@dataclass(frozen=True)
class Rival:
    """The best trivial forecast on a trial's scored rows."""

    name: str
    rmse: float
    chance: float  # that a model no better than it would lead by as much


def best_rival(trial: Trial, feedback: bool, in_time_order: bool) -> Rival:
    """The mean of training; with feedback also the last reading, or any exponential smoothing of it."""
    truth = np.where(trial.scored, trial.truth, np.nan)
    forecasts: dict[str, np.ndarray] = {THE_MEAN(): np.full(len(truth), trial.mean)}
    if feedback:
        forecasts |= {trial.baseline_name: trial.baseline, SMOOTHED(): _best_smoothing(trial, truth)}
    rmses = {name: float(np.sqrt(np.nanmean((each - truth) ** 2))) for name, each in forecasts.items()}
    name = min(rmses, key=rmses.__getitem__)
    errors, rival_errors = ((each - truth)[trial.scored] for each in (trial.results.value, forecasts[name]))
    return Rival(name, rmses[name], chance_of_lead(errors, rival_errors, in_time_order, feedback))


def _best_smoothing(trial: Trial, truth: np.ndarray) -> np.ndarray:
    """Its time constant and its start are chosen with hindsight, which can only make the test harder."""
    real = ~trial.held & np.isfinite(trial.baseline)
    if not real.any():
        return trial.baseline
    readings, latest = trial.baseline[real], (np.cumsum(real) - 1).clip(0)

    def smoothed(log_scans: float) -> np.ndarray:
        weight = np.exp(-log_scans)
        return first_order_lag(readings, weight, readings[: round(1 / weight)].mean())[latest]

    def error(log_scans: float) -> float:
        return np.nanmean((smoothed(log_scans) - truth) ** 2)

    longest = np.log(max(len(readings) / 10, 2))
    return smoothed(minimize_scalar(error, bounds=(0, longest), options={"xatol": 0.02}).x)


def chance_of_lead(
    errors: np.ndarray, rival_errors: np.ndarray, in_time_order: bool, feedback: bool
) -> float:
    """The one-sided p-value of equal mean squared errors, by the test of Morgan, Granger and Newbold.

    Without feedback the errors wander with the plant, so they are whitened first. That favours quick moves,
    and a model may be right about slow ones only: means of ever longer blocks are tested too, with
    Bonferroni's correction. With feedback an estimate depends on past errors, which whitening would mix in.
    """
    if not (squares := errors @ errors) < (rival_squares := rival_errors @ rival_errors):
        return 1.0
    # However alike they are, errors count as one pair at least, and the ratio of two is Cauchy.
    one_pair = 2 / np.pi * np.arctan(np.sqrt(squares / rival_squares))
    views = [np.column_stack([rival_errors - errors, rival_errors + errors])]
    if in_time_order and not feedback:
        while (count := len(views[-1])) >= BLOCK_ROWS * LEAST_BLOCKS:
            views.append(views[-1][count % BLOCK_ROWS :].reshape(-1, BLOCK_ROWS, 2).mean(axis=1))
        views = [_whitened(pairs) for pairs in views]
    return float(min(one_pair, len(views) * min(_chance_of_slope(pairs, in_time_order) for pairs in views)))


def _chance_of_slope(pairs: np.ndarray, in_time_order: bool) -> float:
    """Two squares differ by difference times sum, so the model leads if these two are correlated.

    By Bartlett's formula, Σ ρ_difference(k) ρ_residual(k) rows of a series count as one. The sum is taken
    where it is largest.
    """
    difference, total = pairs.T
    if not (lead := difference @ total) > 0:
        return 1.0
    slope = lead / (difference @ difference)
    residual, independent = total - slope * difference, float(len(pairs))
    if not residual.any():
        return 0.0
    if in_time_order:
        independent /= 2 * np.cumsum(_autocorrelation(difference) * _autocorrelation(residual)).max() - 1
    freedom = max(independent - 1 - in_time_order, 1e-3)
    return float(stdtr(freedom, -np.sqrt(freedom * slope * lead / (residual @ residual))))


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    products = np.fft.irfft(np.abs(np.fft.rfft(values, 1 << (2 * len(values)).bit_length())) ** 2)
    return products[: len(values) // 4 + 1] / products[0]


def _whitened(pairs: np.ndarray) -> np.ndarray:
    """Through the autoregression that whitens what the slope leaves (Cochrane and Orcutt).

    Then centred: an offset that lasts throughout is one piece of luck, not one for each row.
    """
    order = min(len(pairs) // 10, MOST_ORDER)
    windows = sliding_window_view(pairs - pairs.mean(axis=0), order + 1, axis=0)
    white = windows[..., -1]
    for _ in range(ROUNDS if order else 0):
        slope = np.linalg.lstsq(white[:, :1], white[:, 1])[0]
        left = windows[:, 1] - slope * windows[:, 0]
        weights = np.linalg.lstsq(left[:, :-1], left[:, -1])[0]
        white = windows[..., -1] - windows[..., :-1] @ weights
        white = white - white.mean(axis=0)
    return white
