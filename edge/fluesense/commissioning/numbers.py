"""Rows of float32 as CSV text, each with the fewest digits that read back as the same number."""

import numpy as np
from pydantic_core import to_json

# Nine digits tell any two float32 apart; any with fewer than six also comes out of the rounding to six.
DIGITS = (9, 8, 7, 6)


def as_csv(rows: np.ndarray) -> list[str]:
    """A line for each row. What is not finite leaves its cell empty."""
    with np.errstate(all="ignore"):
        single = rows.astype(np.float32)
        exact = shortest = single.astype(np.float64)
        ninth_digit = 10.0 ** (8 - np.floor(np.log10(np.abs(exact))))
        for digits in DIGITS:
            scale = ninth_digit / 10 ** (9 - digits)
            rounded = np.rint(exact * scale) / scale
            shortest = np.where(rounded.astype(np.float32) == single, rounded, shortest)
    # A JSON writer prints a whole table of doubles many times faster than Python prints them one by one.
    text = to_json(shortest.tolist(), inf_nan_mode="null").decode()
    return text[2:-2].replace("null", "").split("],[")
