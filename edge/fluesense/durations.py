"""Durations and times as people write them: "500ms", "10s", "15min", "2027-03-01 08:00"."""

import re
import unicodedata
from datetime import datetime

from fluesense.messages import _

_UNITS_S = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 0.001}
_SPELLINGS = {
    "ms": "ms|msec|milliseconds?|毫秒",
    "min": "m|mins?|minutes?|分钟?",
    "s": "s|secs?|seconds?|秒钟?",
    "h": "h|hrs?|hours?|小时",
    "d": "d|days?|天",
}
# A comma before three digits might be a thousands comma.
_AMOUNT = r"\d{1,12}(?:\.\d{1,9}|,\d\d?)?|\.\d{1,9}"
_PATTERN = re.compile(
    rf"({_AMOUNT})\s*(?:{'|'.join(f'(?P<{unit}>{words})' for unit, words in _SPELLINGS.items())})"
)


def parse_duration(text: object) -> float:
    """Seconds. A bare number other than 0 is refused, because its unit would be a guess."""
    typed = unicodedata.normalize("NFKC", str(text)).strip().lower()
    if typed == "0":
        return 0.0
    if not (match := _PATTERN.fullmatch(typed)):
        raise ValueError(_('write a number and a unit (ms, s, min, h or d), such as "10s"'))
    return round(float(match[1].replace(",", ".")) * _UNITS_S[str(match.lastgroup)], 6)


def format_duration(seconds: float) -> str:
    """The largest unit that gives a whole number."""
    milliseconds = round(seconds * 1000)
    for unit, size_s in _UNITS_S.items():
        count, rest = divmod(milliseconds, round(size_s * 1000))
        if count and not rest:
            return f"{count}{unit}"
    return "0s"


def parse_time(text: str) -> datetime:
    """Year first, as it is typed or as a spreadsheet shows it: 2027/3/1 8:00, or 2027年3月1日 8:00."""
    typed = re.sub("[/年月]", "-", unicodedata.normalize("NFKC", text)).replace("日", " ")
    return datetime.fromisoformat(re.sub(r"(?<![\d.])(\d)(?!\d)", r"0\1", " ".join(typed.split())))
