"""Which rows of a long table belong to which tag."""

import numpy as np
import polars as pl

from fluesense_trainer.data.limits import check_size

# A label names tags if it makes this many times more rows distinct:
GAIN_IN_WIDE = 1.4  # where the header gave no sign of a long table
GAIN_IN_LONG = 1.05


def rows_by_tag(
    place: str, wall: pl.Series, labels: pl.DataFrame, known: str | None
) -> dict[str, np.ndarray] | None:
    """None if the rows are of one table. `known` is the label that the header calls the tag."""
    # A report may show a name only where it changes.
    filled = (label.forward_fill() if label.null_count() > label.count() else label for label in labels)
    rows = pl.DataFrame([*filled, wall.rename("time")]).with_row_index().drop_nulls("time")
    keys = [known] if known else []
    others = [name for name in labels.columns if name != known and 1 < rows[name].n_unique() <= len(rows) / 3]
    distinct = rows.n_unique(["time", *keys]) if others else len(rows)
    while others and distinct * (gain := GAIN_IN_LONG if keys else GAIN_IN_WIDE) < len(rows):
        counts = {name: rows.n_unique(["time", *keys, name]) for name in others}
        best = max(others, key=counts.__getitem__)
        if counts[best] < gain * distinct:
            break
        keys, distinct = sorted([*keys, best], key=labels.columns.index), counts[best]
        others.remove(best)
    if not keys:
        return None
    groups = rows.group_by(keys, maintain_order=True).agg("index")
    check_size(place, 0, len(groups))
    name = pl.concat_str(keys, separator=" ", ignore_nulls=True)
    if known:
        name = pl.when(pl.col(known).is_unique()).then(pl.col(known).cast(pl.String)).otherwise(name)
    parts: dict[str, list[np.ndarray]] = {}
    for tag, which in zip(groups.select(name.fill_null("")).to_series(), groups["index"], strict=True):
        parts.setdefault(" ".join(tag.split()), []).append(which.to_numpy())
    return {
        tag: np.sort(np.concatenate(each))
        for tag, each in parts.items()
        if tag and not tag.startswith("$RT_")  # WinCC's marks of its own starts and stops
    }
