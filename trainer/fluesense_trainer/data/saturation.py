"""An analyser that keeps returning to the top of its range."""

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.data.table import Table

_SATURATED = Template(
    "{tag}: {count:,} readings stand at {top:g}, so it may be saturated there. A range that ends just "
    "below sets them aside.",
    key="data.saturated",
)


def saturation(valid: np.ndarray) -> float | None:
    """The top of the range, if far more readings stand exactly there than at any value just below."""
    top = valid.max(initial=-np.inf)
    at_top = valid == top
    if (count := np.count_nonzero(at_top)) < max(5, 0.001 * len(valid)):
        return None
    levels, counts = np.unique(valid[valid < top], return_counts=True)
    if len(levels) < 20 or count < 4 * np.median(counts[-10:]) or top == 0:
        return None
    # A purge holds one value once; a saturated analyser returns to it, or it is a round number.
    returns = np.count_nonzero(np.diff(at_top, prepend=False, append=False)) > 2
    return float(top) if returns or top == round(float(top)) else None


def saturation_notes(table: Table) -> list[str]:
    notes: list[str] = []
    for name in table.names if table.time is not None else ():
        readings = table[name].copy()
        if (top := saturation(readings[~np.isnan(readings)])) is not None:
            notes.append(_SATURATED(tag=name, count=np.count_nonzero(readings == top), top=top))
    return notes
