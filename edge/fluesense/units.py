"""Units as people spell them."""

import re
import unicodedata


def plain_unit(unit: str) -> str:
    """Equal for mg/Nm³ and MG/NM3, and for ℃ and degC."""
    return re.sub(r"[\s^°]|deg", "", unicodedata.normalize("NFKC", unit).casefold())


def units_differ(one: str, other: str) -> bool:
    return bool(one and other) and plain_unit(one) != plain_unit(other)
