"""Keeps users' text from being run as a formula when a CSV file is opened in a spreadsheet."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str) -> str:
    """For text only: a negative number passed through here would stop being a number."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell
