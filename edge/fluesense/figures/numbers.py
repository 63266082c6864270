"""Figures as a sentence or a table prints them."""

from math import isfinite

from fluesense.local_time import HOUR_S, clock_time
from fluesense.messages import Message, _


def number(value: float | None, unit: str = "") -> str:
    if value is None or not isfinite(value):
        return "–"
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 100 else f"{value:.3g} {unit}".strip()


def about(value: float, unit: str) -> Message:
    return _("about {amount}", amount=number(float(f"{value:.2g}"), unit))


def beside(value: float, limit: float, unit: str = "") -> str:
    """With the digits that tell it from the limit."""
    digits = next((each for each in range(3, 7) if float(f"{value:.{each}g}") != limit), 3)
    return number(value, unit) if digits == 3 else f"{value:.{digits}g} {unit}".strip()


def share(value: float | None, sign: str = "") -> str:
    return "–" if value is None or not isfinite(value) else f"{value:{sign}.1%}"


def length(seconds: float) -> Message:
    if seconds >= HOUR_S:
        return _("{hours} h", hours=number(seconds / HOUR_S))
    return _("{minutes} min", minutes=number(seconds / 60 if seconds < 60 else round(seconds / 60)))


def moment(time_s: float) -> str:
    return clock_time(time_s)[:16].replace("T", " ")
