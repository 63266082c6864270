"""The one error that a user can cause."""

from collections.abc import Iterable
from difflib import get_close_matches

EXIT_BAD_INPUT = 2
EXIT_NOT_ACCEPTED = 3


class InputError(ValueError):
    """Bad input. The message names the file, the place, the value and the remedy."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt name: the closest right one, or else a list of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    if not names:
        return "there are none to choose from"
    return "choose from " + ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
