"""The one error that a user can cause."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from fluesense.messages import Template, _, joined

EXIT_BAD_INPUT = 2
EXIT_NOT_ACCEPTED = 3

DID_YOU_MEAN = Template("did you mean {names}?")
CHOOSE_FROM = Template("choose from {names}")
NO_CHOICE = Template("there are none to choose from")

_OF_THE_SYSTEM = {
    errno.ENOENT: _("No such file or directory"),
    errno.EACCES: _("Permission denied"),
    errno.EISDIR: _("Is a directory"),
    errno.ENOTDIR: _("Not a directory"),
    errno.ENOSPC: _("No space left on device"),
    errno.EROFS: _("Read-only file system"),
    errno.ENAMETOOLONG: _("File name too long"),
    errno.EADDRINUSE: _("Address already in use"),
}


class InputError(ValueError):
    """Bad input. The message names the file, the place, the value and the remedy."""

    @property
    def message(self) -> str:
        """Unlike `str`, it keeps both languages."""
        return self.args[0]


@contextmanager
def about(*places: object) -> Iterator[None]:
    """Names the place of an InputError whose raiser could not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(_("{place}: {fault}", place=joined(places, ", "), fault=error.message)) from error


def strerror(error: OSError) -> str:
    """The system's words, with a translation where they are common."""
    return _OF_THE_SYSTEM.get(error.errno or 0) or error.strerror or str(error)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt name: the closest right one, or else a list of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return DID_YOU_MEAN(names=repr(by_folded[close[0]]))
    names = list(by_folded.values())
    if not names:
        return NO_CHOICE()
    return CHOOSE_FROM(names=", ".join(names[:30]) + (", ..." if len(names) > 30 else ""))
