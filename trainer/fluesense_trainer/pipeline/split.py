"""Sets aside the rows on which a model is accepted, before any method sees the table."""

from dataclasses import dataclass, replace

import numpy as np

from fluesense.durations import format_duration
from fluesense.errors import InputError
from fluesense.messages import Template, _
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.problem import runs_in_time
from fluesense_trainer.recipe import Recipe

TEST_SHARE = 0.15
LEAST_ROWS = 15
MOST_LEARNING_ROWS = 240_000
STRETCHES = 40
LEAD_IN_SCANS = 2000  # replayed before the test rows, so that bias and interval start as they would live

THINNED = Template(
    "Learnt from {count} stretches of {length:,} rows, spread evenly over {rows:,}.", key="split.thinned"
)


@dataclass(frozen=True)
class Split:
    learning: Table
    test: Table
    first_scored: int  # the rows of `test` before this are its lead-in and the gap


def split(recipe: Recipe, table: Table) -> Split:
    """The last 15% of a series, after a gap, or a seeded 15% of independent cases."""
    usable = np.isfinite(table[recipe.target])
    for name, (low, high) in recipe.run_when.items():
        usable &= (table[name] >= low) & (table[name] <= high)
    rows = np.flatnonzero(usable)
    if len(rows) < LEAST_ROWS:
        where = _(" inside run_when") if recipe.run_when else ""
        raise InputError(
            _(
                "the data hold {count} rows with a value for the target {target!r}{where}, and "
                "{least_rows} are the least; export more",
                count=len(rows),
                target=recipe.target,
                where=where,
                least_rows=LEAST_ROWS,
            )
        )
    count = max(round(TEST_SHARE * len(rows)), 3)
    if not runs_in_time(recipe, table):
        test = np.zeros(len(table), bool)
        test[np.random.default_rng(recipe.seed).choice(rows, count, replace=False)] = True
        return Split(table.rows(~test), table.rows(test), 0)
    cut = int(rows[-count])
    gap = min(recipe.max_delay_scans + recipe.horizon_scans, count // 5)
    if recipe.horizon_scans >= len(table) - cut - gap:
        raise InputError(
            _(
                'horizon = "{horizon}" is too long for these data: the last {unseen} are set aside to judge '
                "the model, and no forecast would end within them; shorten it, or export more",
                horizon=format_duration(recipe.horizon),
                unseen=format_duration((len(table) - cut) * (recipe.period or 0)),
            )
        )
    start = max(cut - LEAD_IN_SCANS - recipe.max_delay_scans, 0)
    return Split(_thinned(recipe, table.rows(slice(cut))), table.rows(slice(start, None)), cut - start + gap)


def _thinned(recipe: Recipe, table: Table) -> Table:
    """Stretches spread evenly over a long history: more rows would cost time and add no accuracy."""
    # Empty rows between them count as an outage, so that no window or label reaches across.
    outage = max(recipe.max_delay_scans, recipe.horizon_scans, 3) + 1
    length = max(MOST_LEARNING_ROWS // STRETCHES, 20 * outage)
    if len(table) <= 1.25 * STRETCHES * length:
        return table
    starts = np.linspace(0, len(table) - length, STRETCHES).astype(int)
    thinned = table.rows((starts[:, None] + np.arange(length)).ravel())
    for joint in range(length, len(thinned), length):
        thinned.values[joint - outage : joint] = np.nan
    note = THINNED(count=STRETCHES, length=length, rows=len(table))
    return replace(thinned, notes=[*table.notes, note])
