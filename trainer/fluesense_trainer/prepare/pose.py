"""From a recipe and a table to a `Problem`: which inputs can be used, and how each tag is read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import Template, _, joined
from fluesense.model.manifest import Tag
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare import limits
from fluesense_trainer.prepare.dirt import DirtyPeriod
from fluesense_trainer.prepare.leaks import leaks_of
from fluesense_trainer.prepare.problem import LEAST_ROWS, Problem, runs_in_time
from fluesense_trainer.recipe import Recipe

LEAST_COMPLETE_SHARE = 0.5
UNFLAGGED_RECOVERY_S = 60.0
LEAST_HOLD_SCANS = 3

NO_READING = Template("it has no valid reading", key="dropped.no_reading")
CONSTANT = Template("it never changes", key="dropped.constant")
MISSING = Template("it is missing in {share:.0%} of the rows", key="dropped.missing")
COUNT_OF = Template("{count} of {tag}", key="note.count_of")
GLITCHES = Template(
    "Lone readings far beyond the rest were left out: {counts}. A tag's range makes them invalid.",
    key="note.glitches",
)


def pose(recipe: Recipe, table: Table, dirt: Sequence[DirtyPeriod] = ()) -> Problem:
    """`dirt` has been taken out of the table. A tag that it shows purged or calibrated is an analyser."""
    table = without_glitches(recipe, table)
    dropped = _unusable_inputs(recipe, table) | {leak.tag: leak.why for leak in leaks_of(recipe, table)}
    if recipe.absorber and (lost := [name for name in recipe.absorber.roles if name in dropped]):
        raise InputError(
            _("[absorber] needs {tag}, but {why}; check its column", tag=lost[0], why=dropped[lost[0]])
        )
    inputs = tuple(name for name in recipe.candidates if name not in dropped)
    if not inputs:
        name, why = next(iter(dropped.items()))
        raise InputError(
            _(
                "no input can be used ({tag}: {why}); export more history, or list other inputs",
                tag=name,
                why=why,
            )
        )
    needed = recipe.model_copy(update={"inputs": list(inputs)}).tag_names()
    switches = _switches(recipe, table, dropped)
    needed += [name for name in switches if name not in needed]
    flags = {flag for name in needed for flag in recipe.tag(name).flags} - {*inputs, *recipe.run_when}
    analysers = {period.tag for period in dirt if period.kind in ("purge", "calibration")}
    analysers |= set(recipe.dosing.analysers if recipe.dosing else ())
    purged = {period.tag for period in dirt if period.kind == "purge"}
    tags = tuple(
        tag_for(recipe, table, name, name in flags, name in analysers, name in purged) for name in needed
    )
    max_delay = recipe.max_delay_scans
    if recipe.max_delay is None:
        max_delay = min(max_delay, len(table) // 20)
    chosen = replace(table, names=tuple(needed), values=table.select(needed))
    return Problem(recipe, chosen, tags, inputs, dropped, max_delay, switches)


def _switches(recipe: Recipe, table: Table, dropped: dict[str, str]) -> tuple[str, ...]:
    """The inputs that stood at 0 or at 1 throughout, as the flag of a pump that always ran."""
    if not recipe.feedback or recipe.method != "auto":
        return ()
    names = [name for name in dropped if name in recipe.inputs and not recipe.tag(name).formula]
    return tuple(name for name in names if {*np.unique(table[name][np.isfinite(table[name])])} in ({0}, {1}))


def tag_for(
    recipe: Recipe,
    table: Table,
    name: str,
    is_flag: bool,
    is_analyser: bool = False,
    purges_unflagged: bool = False,
) -> Tag:
    asked = recipe.tag(name)
    tag = Tag(
        name=name,
        description=asked.description,
        unit=asked.unit,
        range=asked.range,
        run_when=recipe.run_when.get(name),
    )
    if is_flag:
        return tag.model_copy(update={"substituted": True})  # unread, it counts as set
    least_hold = 1 if "max_hold" in asked.model_fields_set else LEAST_HOLD_SCANS
    max_hold, is_target = max(recipe.scans(asked.max_hold), least_hold), name == recipe.target
    readings = np.where((table.select(asked.flags) == 0).all(axis=1), table[name], np.nan)
    can_hold = (
        is_target or is_analyser or (not asked.effect and limits.holds_like_an_analyser(readings, max_hold))
    )
    if not asked.hold_when and not (recipe.period and can_hold):
        return tag
    stated = asked.hold_when or "recovery" in asked.model_fields_set
    recovery = asked.recovery if stated else min(UNFLAGGED_RECOVERY_S, 6 * (recipe.period or 0))
    return tag.model_copy(
        update={
            "hold_when": asked.flags,
            "flat_scans": limits.flat_scans(readings) if recipe.period else 0,
            "purges_unflagged": purges_unflagged,
            "rails": limits.rails(readings),
            "recovery_scans": recipe.scans(recovery),
            "max_hold_scans": max_hold,
            "late": is_target and recipe.feedback and not recipe.horizon_scans,
        }
    )


def without_glitches(recipe: Recipe, table: Table) -> Table:
    """In least squares, one wild reading outweighs all the others of its tag."""
    if recipe.method != "auto" or not runs_in_time(recipe, table):
        return table
    found = {name: limits.glitches(table[name]) for name in (*recipe.candidates, recipe.target)}
    if not (found := {name: rows for name, rows in found.items() if len(rows)}):
        return table
    values = table.values.copy()
    for name, rows in found.items():
        values[rows, table.names.index(name)] = np.nan
    counts = joined([COUNT_OF(count=len(rows), tag=name) for name, rows in found.items()])
    return replace(table, values=values, notes=[*table.notes, GLITCHES(counts=counts)])


def _unusable_inputs(recipe: Recipe, table: Table) -> dict[str, str]:
    def valid(name: str) -> np.ndarray:
        low, high = recipe.tag(name).range or (-np.inf, np.inf)
        return (table[name] >= low) & (table[name] <= high)

    labelled = valid(recipe.target)
    if labelled.sum() < LEAST_ROWS:
        raise InputError(
            _(
                "the target {target!r} has {count} valid readings in the rows to learn from, and {least} "
                "are the least; check its column and its range, or export more history",
                target=recipe.target,
                count=labelled.sum(),
                least=LEAST_ROWS,
            )
        )
    present = {name: valid(name)[labelled] for name in recipe.candidates}
    dropped: dict[str, str] = {}
    complete, most = np.ones(labelled.sum(), bool), 0
    for name in sorted(present, key=lambda name: -present[name].sum()):
        values = table[name][labelled][present[name]]
        if not len(values):
            dropped[name] = NO_READING()
        elif values.min() == values.max() and name not in recipe.pumps:
            dropped[name] = CONSTANT()
        elif (complete & present[name]).sum() >= LEAST_COMPLETE_SHARE * most:
            complete &= present[name]
            most = most or complete.sum()  # the rows of the fullest input
        else:
            dropped[name] = MISSING(share=1 - present[name].mean())
    return dropped
