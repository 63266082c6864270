"""A model that the scan core computes alone: each input's linear response, and products of those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from fluesense_trainer.identify.basis import Selection, Source, Term, find_terms, term_columns
from fluesense_trainer.identify.task import Task
from fluesense_trainer.regression import stepwise
from fluesense_trainer.regression.least_squares import squared_error, weights_of
from fluesense_trainer.signals import Signal, constant, weighted

MOST_PRODUCTS = 16
MOST_LEVELS = 24
LEVEL_WORTH = 0.02
CURVED = 0.75  # products that leave less of the error than this have misled the search for delays
BEND_WORTH = 0.1


@dataclass(frozen=True)
class Polynomial:
    terms: list[Term]
    levels: list[Signal]  # inputs that only change the gain of others
    line: Signal
    curve: Signal  # the products; with the line, right but for an offset
    line_error: float  # RMS in the task's rows, of a line alone
    error: float
    optimism: float = 1.0  # of the choice of its terms

    @property
    def features(self) -> list[Signal]:
        return [term.signal for term in self.terms] + self.levels

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(term.source for term in self.terms))

    @property
    def needs(self) -> frozenset[str]:
        return frozenset().union(*(term.source.needs for term in self.terms))

    @property
    def signal(self) -> Signal:
        return self.line + self.curve


def fit_polynomial(task: Task, sources: Sequence[Source], plain: Sequence[Source]) -> Polynomial:
    """`plain` are the sources that are inputs as they stand."""
    model = _with_products(task, find_terms(task, sources), plain)
    if bends := _bends(task, model, plain):
        sources = [*sources, *bends]
        model = _with_products(task, find_terms(task, sources), plain)
    if model.error < CURVED * model.line_error:
        straightened = replace(task, labels=task.labels - task.evaluate([model.curve])[:, 0])
        again = _with_products(task, find_terms(straightened, sources), plain)
        model = min(model, again, key=lambda each: each.error)
    return model


def _bends(task: Task, model: Polynomial, plain: Sequence[Source]) -> list[Source]:
    """Squares of unused inputs that explain much: a line sees nothing in an input with an optimum."""
    unused = [source for source in plain if not source.needs <= model.needs][:MOST_LEVELS]
    if not unused or not len(task.rows):
        return []
    values = task.evaluate([model.signal, *(source.signal for source in unused)])
    squares = []
    for source, column in zip(unused, values[task.rows, 1:].T, strict=True):
        low, middle, high = np.nanquantile(column, [0, 0.5, 1])
        offset = source.signal.clipped(low, high) - middle
        squares.append(Source(offset * offset, source.needs))
    rest = replace(task, labels=task.labels - values[:, 0]).thinned(4000)
    terms = find_terms(rest, squares, 6).terms
    total = rest.moments(term_columns(rest, terms)).sum(axis=0) if terms else np.ones((1, 1))
    if squared_error(total, range(len(terms))) > (1 - BEND_WORTH) ** 2 * total[-1, -1]:
        return []
    return list(dict.fromkeys(term.source for term in terms))


def _with_products(task: Task, selection: Selection, plain: Sequence[Source]) -> Polynomial:
    def rms(moments: np.ndarray, columns: Sequence[int]) -> float:
        return (squared_error(moments, columns) / len(task.rows)) ** 0.5

    terms, optimism = selection
    model = Polynomial(terms, [], constant(0), constant(0), float(task.y.std()), float(task.y.std()))
    if not terms:
        return model
    linear, first = term_columns(task, terms), len(terms)
    weights = weights_of(task.moments(linear).sum(axis=0), range(first))
    groups = [[i for i, term in enumerate(terms) if term.source is source] for source in model.sources]
    responses = [weighted([terms[i].signal for i in group], weights[group]) for group in groups]
    others = sorted(plain, key=lambda source: not source.needs <= model.needs)[:MOST_LEVELS]
    levels = [source.signal.low_pass(min(task.problem.max_delay / 8, 8)) for source in others]
    needs = [frozenset[str]()] * len(responses) + [source.needs - model.needs for source in others]
    factors, values = task.problem.standardised([*responses, *levels], task.rows, task.fills)
    pairs = [
        pair for pair in combinations_with_replacement(range(len(factors)), 2) if pair[0] < len(responses)
    ]
    left, right = map(list, zip(*pairs, strict=True))

    def products(rows: np.ndarray) -> np.ndarray:
        columns = np.nan_to_num(values[rows].T.copy(), copy=False, posinf=0, neginf=0)
        return columns[left] * columns[right]

    curved = products(task.rows)
    curved -= curved.mean(axis=1, keepdims=True) if task.earlier is None else products(task.earlier)
    blocks = task.moments(np.vstack([linear[:-1], curved, linear[-1:]]))
    costs = [frozenset[str]()] * first + [needs[j] for j in right]
    chosen = stepwise.extend(blocks, first, costs, MOST_PRODUCTS, LEVEL_WORTH + 4 / len(task.rows))
    kept, total = [pairs[column - first] for column in chosen[first:]], blocks.sum(axis=0)
    weights = weights_of(total, chosen)
    return Polynomial(
        terms,
        [levels[j - len(responses)] for j in sorted({j for _, j in kept if j >= len(responses)})],
        weighted([term.signal for term in terms], weights[:first]),
        weighted([factors[i] * factors[j] for i, j in kept], weights[first:]),
        rms(total, range(first)),
        rms(total, chosen),
        optimism,
    )
