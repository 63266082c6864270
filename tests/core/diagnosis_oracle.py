"""The diagnosis of docs/equations.md, in plain NumPy: whole series, and least squares with whole matrices.

A tick is 10 s, and a scan lasts `ticks` of them.
"""

import numpy as np
from scipy.signal import lfilter

from tests.core.dosing_oracle import advance, scheduled

ALARM_SCORE = 12.5
ABRUPT_SCALES = 2

# The table of docs/validation.md: the next state, and the minutes for which the finding must have held.
STATES = {
    "trusted": {"among": ("doubted", 1 / 6), "alone": ("suspect", 2), "gross": ("suspect", 0)},
    "doubted": {"clear": ("trusted", 3), "alone": ("suspect", 2), "gross": ("suspect", 0)},
    "suspect": {"clear": ("trusted", 3)},
}


def lag(x, rate):
    return lfilter([rate], [1, rate - 1], x)


def mean_rates(ticks):
    return np.append(ticks, -np.expm1(-ticks / (3 * 4.0 ** np.arange(6))))


def departures(x, ticks):
    """By row and scale. A missing row is passed over, and a young mean is that of all rows so far."""
    means, present = np.full((len(x), 7), np.nan), np.flatnonzero(np.isfinite(x))
    mean = 0
    for count, row in enumerate(present, 1):
        means[row] = mean = mean + np.maximum(mean_rates(ticks), 1 / count) * (x[row] - mean)
    return means[:, :-2] - means[:, 2:]


def noise(x, deviation, ticks):
    """The live deviation, from second differences. One of them counts for at most four deviations."""
    found = []
    for bend, reading in zip(np.abs(np.diff(x, 2, prepend=[np.nan] * 2)) / 1.95, x, strict=True):
        if np.isfinite(bend):
            deviation += ticks / 64 * (min(bend, 4 * deviation + 1e-6 * abs(reading)) - deviation)
        found.append(deviation)
    return np.array(found)


def unaccounted_feed(witness, readings, said):
    """In the outlet's units, through the store's lag. With no reading, the store runs on the model."""
    reactor, level, stored, found = witness.reactor, witness.usual, None, np.full(len(readings), np.nan)
    for row, (x, (flow, _, inlet, gas, heat)) in enumerate(zip(readings, said, strict=True)):
        at, per_feed = scheduled(reactor, inlet, gas, heat), witness.effect * reactor.inlet / inlet
        seen = -np.log(1 - np.log(inlet / x) / at.potential)
        if stored is not None:
            expected, by = advance(reactor, at, stored, 0, 0, flow, 1)
            if np.isnan(x):
                seen = expected - by.feed * level / per_feed
            else:
                found[row] = level = (
                    by.stored * level + (1 - by.stored) * per_feed * (expected - seen) / by.feed
                )
        stored = seen
    return found


def residual(witness, readings, said):
    if witness.form == "balance":
        return unaccounted_feed(witness, readings, said)
    misses = readings - said[:, 0]
    return misses if witness.form == "level" else witness.usual + np.nancumsum(misses) + 0 * misses


def parity(validation, readings, expected, ticks):
    """The residuals, their departures and their further variances. The axes are row, scale, instrument."""
    residuals, found, allowed, scales = [], [], [], len(validation.covariances)
    for i, witness in enumerate(validation.witnesses):
        residuals.append(r := residual(witness, readings[:, i], expected[:, i]))
        found.append(departures(r, ticks)[:, :scales])
        moves = departures(readings[:, i] - r, ticks)[:, :scales] * np.array(validation.model_errors)[:, i]
        louder = np.maximum(noise(r, witness.residual_noise, ticks) ** 2 - witness.residual_noise**2, 0)
        allowed.append(moves**2 + 2 * np.outer(louder, mean_rates(ticks)[:scales]))
    return np.stack(residuals, -1), np.stack(found, -1), np.stack(allowed, -1)


class Evidence:
    """Generalised least squares on one scale, with the suspects' errors as nuisance terms."""

    def __init__(self, validation, scale, found, allowed, spreads, suspects=()):
        self.used, self.known = np.isfinite(found), []
        for i in suspects:
            effects = [each.form != "change" or j == i for j, each in enumerate(validation.witnesses)]
            self.known.append(effects := np.array(validation.witnesses[i].signature) * effects)
            allowed = allowed + np.nan_to_num(0.2 * effects * found[i]) ** 2
            self.used &= (effects == 0) | (scale >= ABRUPT_SCALES)
        covariance = np.array(validation.covariances[scale])
        covariance += np.diag(np.diag(covariance) * (np.maximum(spreads, 1) ** 2 - 1) + allowed)
        self.inverse, self.found = np.linalg.inv(covariance[self.used][:, self.used]), found[self.used]

    def _weights(self, known):
        """The inverse covariance, less what lies along the known signatures."""
        along = np.reshape([*self.known, *known], (-1, len(self.used)))[:, self.used] @ self.inverse
        return self.inverse - along.T @ np.linalg.pinv(along @ np.linalg.solve(self.inverse, along.T)) @ along

    def whole(self):
        return self.found @ self._weights([]) @ self.found / 2

    def explain(self, signature, known=()):
        """The score, the size and its deviation."""
        f, weights = np.array(signature)[self.used], self._weights(known)
        information, along = f @ weights @ f, f @ weights @ self.found
        if information <= 1e-9 * f @ self.inverse @ f:
            return 0, 0, np.inf
        return along**2 / information / 2, along / information, information**-0.5

    def by_plant(self, changes):
        """Matching pursuit, in which each change after the first costs an alarm's score."""
        taken, total = [], 0
        while True:
            score, best = max((self.explain(each, taken)[0], each) for each in changes)
            if (gain := score - ALARM_SCORE * bool(taken)) <= 0:
                return total
            taken, total = [*taken, best], total + gain


def motion(witness, readings, ticks):
    """The size of each swing, and the CUSUM of the ticks at rest, for the rows that have a reading."""
    lags = np.array([3, 3, 3, 6] if witness.outlet and witness.quiet else [3, 3, 12, np.inf])

    def band(x):
        first, second, third, fourth = -np.expm1(-ticks / lags)
        x = lag(lag(x, first), second)
        return (x := x - lag(x, third)) - lag(x, fourth)

    rows = np.flatnonzero(np.isfinite(readings))
    seen_steps = np.diff(readings[rows]) * (np.diff(np.diff(rows), prepend=1) < 2)
    swings = np.abs(band(np.cumsum([0, *seen_steps])))
    of_noise = (
        0.8 * np.linalg.norm(band(np.arange(100 / ticks) == 0)) * noise(readings, witness.noise, ticks)[rows]
    )
    weight = np.clip(readings[rows] / witness.median / 0.67, 0, 1) if witness.analyser else 1
    least = np.hypot(weight * (witness.quiet or 1.7 * of_noise), of_noise) + 1e-6 * np.abs(readings[rows])
    total = np.cumsum(2 * ticks * weight * (1 - swings / least))
    return swings, total - np.minimum(np.minimum.accumulate(total), 0)  # Lindley's form of Page's sum


def states(findings, probation_minutes):
    """After each of these findings, which are a minute apart. A suspect must also serve its probation."""
    state, last, minutes, found = "trusted", "clear", 0, []
    for finding in findings:
        last, minutes = finding, minutes + 1 if finding == last else 0
        following, least = STATES[state].get(finding, (state, 0))
        if minutes >= max(least, probation_minutes * (state == "suspect")):
            if following == "suspect" != state:  # each relapse lengthens it
                probation_minutes = np.clip(4 * probation_minutes, 3, 60)
            state = following
        found.append(state)
    return found
