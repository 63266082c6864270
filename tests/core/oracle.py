"""A slow, plain evaluation of a manifest's program, a whole column at a time."""

from itertools import pairwise

import numpy as np


def evaluate(program, rows, restarts):
    edges = [*np.flatnonzero(restarts), len(rows)]
    stretches = [_stretch(program, rows[start:end]) for start, end in pairwise(edges)]
    with np.errstate(over="ignore"):
        return np.vstack(stretches).astype(np.float32)


def _stretch(program, rows):
    signals, places = [], np.arange(len(rows))
    for step in program.steps:
        # Before a stretch begins, its first row is taken to have always stood.
        terms = [signals[s][(places - d).clip(0)] for s, d in zip(step.sources, step.delays, strict=True)]
        with np.errstate(all="ignore"):
            signals.append(_signal(step.op, terms, step.numbers, rows))
    return np.column_stack([signals[output] for output in program.outputs])


def _signal(op, terms, numbers, rows):
    match op:
        case "input":
            return rows[:, int(numbers[0])].astype(float)
        case "sum":
            return sum((n * t for n, t in zip(numbers, terms, strict=False)), np.full(len(rows), numbers[-1]))
        case "product":
            return terms[0] * terms[1]
        case "ratio":
            return terms[0] / terms[1]
        case "log":
            return np.log(terms[0])
        case "exp":
            return np.exp(terms[0])
        case "first":
            return np.where(np.isnan(terms[0]), terms[1], terms[0])
        case "curve":
            return np.interp(terms[0], *np.reshape(numbers, (2, -1)))
        case "age":
            places = np.arange(len(rows))
            return (places - np.maximum.accumulate(np.where(np.isnan(terms[0]), -1, places))).astype(float)
    lagged, kept = [], np.nan
    for x in terms[0]:
        if not np.isnan(x):
            kept = x + (1 - numbers[0]) * (kept - x) if np.isfinite(kept) else x
        lagged.append(kept)
    return np.array(lagged)
