"""Unix times on this machine's own clock."""

from datetime import UTC, datetime

import numpy as np

HOUR_S = 3600.0
QUARTER_S = 900.0  # every zone's offset, and every change of it, is a multiple of this


def _quarters(time_s: np.ndarray) -> tuple[list[datetime], np.ndarray]:
    """The quarters of an hour that occur, and each time's place among them."""
    quarters, which = np.unique(time_s // QUARTER_S, return_inverse=True)
    return [datetime.fromtimestamp(each * QUARTER_S, UTC).astimezone() for each in quarters.tolist()], which


def local_times(time_s: np.ndarray) -> np.ndarray:
    """As a historian would write them."""
    quarters, which = _quarters(time_s)
    offsets_s = np.array([(each.replace(tzinfo=UTC) - each).total_seconds() for each in quarters])
    return np.rint((time_s + offsets_s[which]) * 1000).astype("datetime64[ms]")


def hour_starts_s(time_s: np.ndarray) -> np.ndarray:
    """Of the clock hour that holds each. The day on which clocks go back has one hour twice."""
    quarters, which = _quarters(time_s)
    return np.array([each.timestamp() - 60 * each.minute for each in quarters])[which]


def hour_start_s(time_s: float) -> float:
    return float(hour_starts_s(np.array([time_s]))[0])


def clock_times(time_s: np.ndarray, milliseconds: bool = False) -> list[str]:
    """In ISO 8601, with the offset from UTC."""
    quarters, which = _quarters(time_s)
    offsets = np.array([each.isoformat()[19:] for each in quarters])
    return (
        np.datetime_as_string(local_times(time_s), "ms" if milliseconds else "s") + offsets[which]
    ).tolist()


def clock_time(time_s: float) -> str:
    return clock_times(np.array([time_s]))[0]
