"""Derived tags in a table, computed by the gateway's own kernel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fluesense._scan import Evaluator
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.model.members import has_members, repaired
from fluesense_trainer.data.table import Table
from fluesense_trainer.formula import parse_formula
from fluesense_trainer.prepare.limits import SENTINEL
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.signals import Signal, compile_program, real, tags_of

MAX_DEPTH = 100  # operations within one another, through all the formulas behind a tag


def derived_signal(recipe: Recipe, name: str) -> Signal:
    """A tag from raw readings alone. A member that is a sentinel or outside its `range` has failed."""

    @cache
    def expanded(signal: Signal, depth: int) -> Signal:
        if depth > MAX_DEPTH:
            raise InputError(
                _(
                    "tags.{name}: its chain of formulas is too deep; write it with fewer derived tags",
                    name=name,
                )
            )
        if not signal.name:
            return replace(signal, terms=tuple(expanded(term, depth + 1) for term in signal.terms))
        return whole(signal.name, depth + 1).within(*recipe.tag(signal.name).range or (-SENTINEL, SENTINEL))

    def whole(tag: str, depth: int) -> Signal:
        formula = recipe.tag(tag).formula
        return expanded(parse_formula(formula), depth) if formula else real(tag)

    return whole(name, 0)


def evaluate(signals: Sequence[Signal], table: Table, period_s: float | None = None) -> np.ndarray:
    """Rows x signals. What a formula makes infinite, by a division by zero, is missing. With a period, a lost
    member is repaired as the gateway would."""
    names = sorted(tags_of(signals))
    program = compile_program(signals, names)
    if period_s and has_members(program):
        program = repaired(program, [np.nan] * len(names), period_s)
    values = Evaluator(program).run(table.select(names), np.zeros(len(table), np.uint8))[:, : len(signals)]
    return np.where(np.isfinite(values), values, np.float32("nan"))


def with_derived(recipe: Recipe, table: Table) -> Table:
    """Adds each derived tag whose members the table has."""
    wanted = [name for name, tag in recipe.tags.items() if tag.formula and name not in table.names]
    signals = {name: derived_signal(recipe, name) for name in wanted}
    signals = {name: signal for name, signal in signals.items() if tags_of([signal]) <= {*table.names}}
    if not signals:
        return table
    values = np.hstack([table.values, evaluate(list(signals.values()), table, recipe.period)])
    return replace(table, names=(*table.names, *signals), values=values)
