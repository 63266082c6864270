"""Durations as recipes and site files write them: "500ms", "10s", "15min", "1h"."""

import re

_UNITS_S = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 0.001}
_PATTERN = re.compile(r"\s*(\d{1,12}(?:\.\d{1,9})?)\s*(ms|s|min|h|d)\s*", re.IGNORECASE)


def parse_duration(text: object) -> float:
    """Seconds. A bare number is refused, because its unit would be a guess."""
    if not (match := _PATTERN.fullmatch(str(text))):
        raise ValueError('write a number and a unit (ms, s, min, h or d) in quotes, such as "10s"')
    return round(float(match[1]) * _UNITS_S[match[2].lower()], 6)


def format_duration(seconds: float) -> str:
    """The largest unit that gives a whole number."""
    milliseconds = round(seconds * 1000)
    for unit, size_s in _UNITS_S.items():
        count, rest = divmod(milliseconds, round(size_s * 1000))
        if count and not rest:
            return f"{count}{unit}"
    return "0s"
