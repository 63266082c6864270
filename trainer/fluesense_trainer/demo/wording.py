"""The demo draws with rich and in SVG, so it translates for itself."""

from fluesense.console import language
from fluesense.messages import _, said

QUALITIES = {"good": _("good"), "uncertain": _("uncertain"), "bad": _("bad")}


def shown(text: str) -> str:
    return said(text, language())
