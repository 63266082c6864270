"""A correction that tunes itself on the gateway, for a plant that no longer behaves as it did in training."""

import numpy as np

from fluesense_trainer.models.levenberg import robust_deviation
from fluesense_trainer.signals import Signal, constant

MEMORY = 40  # horizons
LARGEST_MISS = 4.0  # deviations, so that one upset teaches little
CHANCE = 0.1  # a slope that chance alone gives over that memory


def self_tuned(value: Signal, reading: Signal, lead: int, errors: np.ndarray) -> Signal:
    """What to add to `value` once its misses repeat themselves, by a running regression of each on the last.

    The regression is shrunk by the size of the `errors` in training, so it stays at zero for as long as the
    plant stays the same.
    """
    size = robust_deviation(errors[np.isfinite(errors)])
    miss = (reading - value.delayed(lead)).clipped(-LARGEST_MISS * size, LARGEST_MISS * size)
    miss = miss.otherwise(constant(0))
    memory = MEMORY * lead
    slope = (miss * miss.delayed(lead)).lagged(memory) / ((miss * miss).lagged(memory) + size**2)
    return miss * slope.through((CHANCE, 1), (0, 1))
