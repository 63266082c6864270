"""Whether an input moved in enough ways to show its effect."""

import numpy as np

LEAST_CYCLES = 3
PEAK_BINS = 3  # on either side, over which the window spreads one frequency
PURE_SHARE = 0.995  # of the variance
SLOW_WINDOWS = 8  # a sine of more than this many times max_delay is near enough to rest


def sine_period(readings: np.ndarray, max_delay: int) -> float | None:
    """In rows, if the readings are one quick sine and nothing else.

    That excites a plant at one frequency only. Every delay then fits with some gain, and half a cycle more
    turns the gain's sign.
    """
    if max_delay < 2 or len(readings) < 10 * LEAST_CYCLES:
        return None
    power = (
        np.abs(np.fft.rfft(np.nan_to_num(readings - np.nanmean(readings)) * np.hanning(len(readings)))) ** 2
    )
    peak = int(power.argmax())
    is_pure = power[max(peak - PEAK_BINS, 0) : peak + PEAK_BINS + 1].sum() > PURE_SHARE * power.sum()
    is_quick = peak >= LEAST_CYCLES and len(readings) / peak < SLOW_WINDOWS * max_delay
    return len(readings) / peak if is_pure and is_quick else None
