"""A side's slip as a power of its duty, fitted to an analyser or to tests by hand, under physical priors."""

from collections.abc import Callable

import numpy as np
import scipy  # loads a submodule when it is first used

from fluesense.messages import _
from fluesense.model.slip import Duty, Slip
from fluesense_trainer.identify.reactor.history import joined_up, lagged, rate_of
from fluesense_trainer.identify.reagent.record import block_means, correlation

# The slopes of a Duty's terms, and their deviations. They are those of simulated catalysts.
SLOPES, SLOPE_DOUBTS = np.array([4.7, 2.8, -0.4, -0.7]), np.array([0.7, 0.7, 0.5, 0.5])
LEAST_SLOPE = 2.0  # in the transfer units
LAGS_S, USUAL_LAG_S = (30, 60, 120, 200, 320), 120
BLOCK_S, NOISE_BLOCK_S = 300, 60
INDEPENDENT_S = 3600  # errors within this time count as one
PASSING_S, ZERO_S = 900, 3 * 3600
USUAL_PASSING, PASSING_DOUBT = 0.1, 0.4  # a share, and the deviation of its logarithm
CALIBRATION = 0.02  # of the analyser. The wander of its zone from the whole duct is in the passing error.
DROPPED = 0.25  # of what the model expects
LEAST_LIKENESS, LEAST_HOURS = 0.25, 12
TESTS_APART_S, TEST_LAG_S, LEAST_TESTS = 2 * 3600, 900, 2
TEST_ERROR = 0.15
FULL_LOAD_SHARE = 0.05  # of the rows


def fit_slip(duties: np.ndarray, readings: np.ndarray, period_s: float) -> Slip | str:
    """Or why there is none. `duties` is rows x the terms of a Duty, and NaN outside running."""
    running = np.isfinite(duties).all(axis=1)
    duties = np.column_stack([joined_up(np.where(running, each, np.nan)) for each in duties.T])
    known = np.flatnonzero(np.isfinite(readings))
    changed = np.zeros(len(readings), bool)
    changed[known] = np.diff(readings[known], prepend=readings[0]) != 0
    full = running & (duties[:, 1] >= np.quantile(duties[running, 1], 1 - FULL_LOAD_SHARE))
    full_load = _duty(duties[full].mean(axis=0))
    if changed.sum() * TESTS_APART_S < len(readings) * period_s:
        tested = changed & running & (readings > 0)
        return _by_hand(duties, running, np.where(tested, readings, np.nan), period_s, full_load)
    return _by_analyser(duties, np.where(running, readings, np.nan), changed, period_s, full_load)


def _by_hand(
    duties: np.ndarray, running: np.ndarray, tests: np.ndarray, period_s: float, full_load: Duty
) -> Slip | str:
    """A test stands for the half hour before it was entered."""
    rows = np.flatnonzero(np.isfinite(tests))
    if len(rows) < LEAST_TESTS:
        return _("it has {count} new readings, and {least} are needed", count=len(rows), least=LEAST_TESTS)
    terms, logs = _with_level(lagged(duties, rate_of(TEST_LAG_S / period_s))[rows]), np.log(tests[rows])
    error = np.hypot(TEST_ERROR, USUAL_PASSING)
    found = _most_probable(
        lambda each: (terms @ each - logs) / error, np.median(logs - terms[:, 1:] @ SLOPES)
    )
    everywhere = _with_level(duties[running])
    doubts = (everywhere @ np.linalg.inv(found.jac.T @ found.jac) * everywhere).sum(axis=1)
    return Slip(
        level=found.x[0],
        slopes=_duty(found.x[1:]),
        full_load=full_load,
        usual=np.exp(everywhere @ found.x).mean(),
        lag_s=USUAL_LAG_S,
        manual=True,
        passing=USUAL_PASSING,
        passing_s=PASSING_S,
        zero=0,
        zero_s=ZERO_S,
        noise=TEST_ERROR,
        unseen=np.sqrt(doubts.mean()),
    )


def _by_analyser(
    duties: np.ndarray, readings: np.ndarray, changed: np.ndarray, period_s: float, full_load: Duty
) -> Slip | str:
    scans = max(round(BLOCK_S / period_s), 1)
    read = np.where(block_means(changed.astype(float), scans) > 0, block_means(readings, scans), np.nan)
    # An analyser may lie at zero for much of a history, so the first fit leaves out all that is low.
    high = np.quantile(read[np.isfinite(read)], 0.9) if np.isfinite(read).any() else np.nan
    alive = read > DROPPED**2 * high
    if alive.sum() * scans * period_s < LEAST_HOURS * 3600:
        return _("it read more than zero for under {hours} hours", hours=LEAST_HOURS)
    weight = np.sqrt(min(scans * period_s / INDEPENDENT_S, 1))
    zero, passing, floor = 0.1 * high, USUAL_PASSING, 0.1 * high

    def fitted(lag_s: float) -> tuple[float, float, np.ndarray, np.ndarray]:
        slow = lagged(duties, rate_of(lag_s / period_s))
        terms = _with_level(np.column_stack([block_means(each, scans) for each in slow.T]))
        kept, errors = terms[alive], np.hypot(zero, passing * np.median(read[alive]))
        found = _most_probable(
            lambda each: (_shown(np.exp(kept @ each), floor) - read[alive]) / errors,
            np.median(np.log(read[alive].clip(DROPPED**2 * high)) - kept[:, 1:] @ SLOPES),
            weight,
        )
        return found.cost, lag_s, found.x, np.exp(terms @ found.x)

    noise = _noise(readings, period_s, high)
    for lags_s in ([USUAL_LAG_S], [USUAL_LAG_S], LAGS_S):
        __, lag_s, parameters, slips = min(map(fitted, lags_s), key=lambda each: each[0])
        zero, passing = _spreads((read - _shown(slips, floor))[alive], slips[alive], weight**2)
        alive, floor = read > DROPPED * (slips - 2 * zero), np.hypot(zero, noise / period_s**0.5)
        alive &= (read > DROPPED**2 * high) | (slips < 2 * zero)
    if correlation(read[alive], slips[alive]) < LEAST_LIKENESS:
        return _("it does not rise and fall with the dose and the load, as slip does")
    return Slip(
        level=parameters[0],
        slopes=_duty(parameters[1:]),
        full_load=full_load,
        usual=slips[alive].mean(),
        lag_s=lag_s,
        passing=passing,
        passing_s=PASSING_S,
        zero=zero,
        zero_s=ZERO_S,
        noise=noise,
        unseen=CALIBRATION,
    )


def _most_probable(
    errors: Callable[[np.ndarray], np.ndarray], level: float, weight: float = 1.0
) -> "scipy.optimize.OptimizeResult":
    """The level and the slopes. `errors` are in deviations, and count for less and less beyond two."""

    def residuals(parameters: np.ndarray) -> np.ndarray:
        each = errors(parameters)
        return np.append(
            weight * each / (1 + (each / 2) ** 2) ** 0.25, (parameters[1:] - SLOPES) / SLOPE_DOUBTS
        )

    least = [-np.inf, LEAST_SLOPE, -np.inf, -np.inf, -np.inf]
    return scipy.optimize.least_squares(residuals, [level, *SLOPES], bounds=(least, np.inf), ftol=1e-5)


def _spreads(errors: np.ndarray, slips: np.ndarray, weight: float) -> tuple[float, float]:
    """The most probable pair: the analyser's zero errs alike at any slip, and the model by a share."""
    size = 1.5 * np.median(np.abs(errors)) + 1e-3 * slips.mean()
    squares = errors.clip(-4 * size, 4 * size) ** 2

    def cost(logs: np.ndarray) -> float:
        variances = np.exp(2 * logs[0]) + np.exp(2 * logs[1]) * slips**2
        priors = (logs[0] - np.log(size)) ** 2 + ((logs[1] - np.log(USUAL_PASSING)) / PASSING_DOUBT) ** 2
        return float(weight * (np.log(variances) + squares / variances).sum() + priors)

    zero, passing = np.exp(scipy.optimize.minimize(cost, np.log([size, USUAL_PASSING])).x)
    return float(zero), float(passing)


def _noise(readings: np.ndarray, period_s: float, high: float) -> float:
    """Of a mean over a second. From the means of minutes, which a historian's compression mostly keeps."""
    scans = max(round(NOISE_BLOCK_S / period_s), 1)
    means = block_means(readings, scans)
    bends = np.abs(np.diff(np.where(means > DROPPED**2 * high, means, np.nan), 2))
    bends = bends[bends > 0]
    deviation = 1.5 * np.median(bends) / 6**0.5 if len(bends) else 0
    return float(max(deviation, 0.01 * high) * (scans * period_s) ** 0.5)


def _shown(slips: np.ndarray, noise: float) -> np.ndarray:
    """The mean of a noisy reading that stops at zero: a censored normal variable."""
    ratios = slips / noise
    return slips * scipy.special.ndtr(ratios) + noise * np.exp(-(ratios**2) / 2) / np.sqrt(2 * np.pi)


def _with_level(duties: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(duties)), duties])


def _duty(numbers: np.ndarray) -> Duty:
    return Duty(**dict(zip(Duty.model_fields, numbers.tolist(), strict=True)))
