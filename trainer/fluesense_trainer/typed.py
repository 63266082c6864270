"""Numbers as people type them into a field or a command."""

import re
import unicodedata
from contextlib import suppress

LARGEST = 1e15
_POWERS = {"千": 3, "万": 4, "亿": 8}


def meanings(text: str) -> list[float]:
    """None for what is no number, and two for one such as 1,200, whose comma may be a decimal mark."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("。", ".")
    if text[-1:] in _POWERS:
        text = f"{text[:-1].strip()}e{_POWERS[text[-1]]}"
    spellings = [text.replace(",", ".")]
    if grouped := re.fullmatch(r"[+-]?[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*(\.\d*)?(e\d)?", text):
        spellings.append(text.replace(grouped[1], ""))
    found = []
    for spelling in spellings:
        with suppress(ValueError):
            found.append(float(spelling))
    return [each for each in dict.fromkeys(found) if abs(each) < LARGEST]


def number(text: str) -> int | float | None:
    """None unless it has one meaning."""
    if len(found := meanings(text)) != 1:
        return None
    return int(found[0]) if found[0].is_integer() else found[0]
