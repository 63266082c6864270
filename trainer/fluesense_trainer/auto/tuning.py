"""Corrections that tune themselves on the gateway, for a plant that has changed since training."""

import numpy as np

from fluesense_trainer.models.levenberg import robust_deviation
from fluesense_trainer.signals import Signal, constant

ECHO_MEMORY = 40  # horizons
GAIN_MEMORY = 300
# In deviations, so that one upset teaches little. The second is Huber's usual knee.
LARGEST_ECHO, LARGEST_MISS = 4.0, 1.345
CHANCE = 0.1  # a slope that chance alone gives over the shorter memory


def self_tuned(value: Signal, reading: Signal, lead: int, errors: np.ndarray) -> Signal:
    """What to add to `value`, by two running regressions of its misses. `errors` are those of training."""
    size = robust_deviation(errors[np.isfinite(errors)])
    missed = (reading - value.delayed(lead)).otherwise(constant(0))
    large, small = (missed.clipped(-most * size, most * size) for most in (LARGEST_ECHO, LARGEST_MISS))

    def slope(miss: Signal, cause: Signal, memory: int, doubt: float) -> Signal:
        together = (miss * cause.delayed(lead)).lagged(memory * lead)
        return together / ((cause * cause).lagged(memory * lead) + doubt**2)

    # Misses that repeat themselves: the dynamics have changed.
    echo = large * slope(large, large, ECHO_MEMORY, size).through((CHANCE, 1), (0, 1))
    # Foretold moves that keep proving too large or too small: the gains have. At -1 the last reading is left.
    move = (value - reading).otherwise(constant(0))
    return echo + move * slope(small, move, GAIN_MEMORY, 0.1 * size).clipped(-1, 0.5)
