"""Searches delays and time constants: which few basis functions of which signals explain a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from fluesense_trainer._kernels import delayed_samples
from fluesense_trainer.identify.task import Task
from fluesense_trainer.regression import stepwise
from fluesense_trainer.regression.least_squares import squared_error, weights_of
from fluesense_trainer.signals import Signal, tag

# Time constant, and the spacing of its delays, in scans. A slow lag blurs its delay.
COARSE = {0: 1000, 2: 5, 8: 12, 25: 40}
FINE = {0: 1, 1.5: 2, 4: 2, 10: 5, 25: 15, 60: 60, 150: 150, 400: 400}
EVEN_DELAYS = 40  # beyond this many, the spacing grows
MOST_TERMS = 32
MOST_SOURCES = 12
UNSCREENED_SOURCES = {True: 16, False: 6}  # by whether a shortlist makes a further one cheap
MOST_SCREENED_TERMS = 1600
SHORTLIST_ROWS = 4000
INPUT_WORTH = 0.01


@dataclass(frozen=True, eq=False)
class Source:
    """A signal whose past may matter: an input, or something made from inputs."""

    signal: Signal
    needs: frozenset[str]  # the inputs that it costs

    @classmethod
    def of(cls, name: str) -> "Source":
        return cls(tag(name), frozenset([name]))


@dataclass(frozen=True)
class Term:
    """A basis function: a source through a first-order low-pass filter and a dead time."""

    source: Source
    time_constant: float
    delay: int

    @cached_property
    def signal(self) -> Signal:
        smooth = self.source.signal.filtered(self.time_constant) if self.time_constant else self.source.signal
        return smooth.delayed(self.delay)


class Selection(NamedTuple):
    terms: list[Term]
    optimism: float = 1.0  # by which a later cross-validation of these terms understates the RMSE


def find_terms(task: Task, sources: Sequence[Source], most: int = MOST_TERMS) -> Selection:
    """Of many sources, a coarse grid first picks some. A fine one then finds their delays."""
    if not sources or len(task.rows) < 10:
        return Selection([])
    most = min(most, len(task.rows) // 8 + 1)
    peaks = dict(zip(sources, _correlation_peaks(task, sources), strict=True))
    is_shortlisted = len(task.rows) > SHORTLIST_ROWS
    while len(sources) > UNSCREENED_SOURCES[is_shortlisted]:
        terms = _grid(task, peaks, sources, COARSE, 0)
        groups = np.array_split(np.arange(len(sources)), len(terms) // MOST_SCREENED_TERMS + 1)
        sources = [
            each for group in groups for each in _screened(task, terms, [sources[i] for i in group], most)
        ]
        if len(groups) == 1:
            break
    terms = _grid(task, peaks, sources, FINE, 3)
    basis, kept = Basis(task, terms), np.arange(len(terms))
    if is_shortlisted:
        kept = stepwise.shortlist(basis.columns(task.thinned(SHORTLIST_ROWS)), basis.filters, most)
    terms, blocks = [terms[i] for i in kept], task.moments(basis.columns(task, kept))
    worth = INPUT_WORTH + 4 / len(task.rows)
    # A source must earn its place as well as the inputs that it needs, and so must its slow filters, since
    # they lengthen the warm-up.
    places = [(sources.index(term.source), term.time_constant > task.problem.max_delay / 2) for term in terms]
    needs = [
        term.source.needs | {place, (place, slow)} if slow else term.source.needs | {place}
        for term, (place, slow) in zip(terms, places, strict=True)
    ]
    chosen, optimism = stepwise.choose(blocks, needs, most, worth)
    return Selection([terms[i] for i in chosen], optimism)


def fitted_weights(task: Task, terms: Sequence[Term]) -> np.ndarray:
    if not terms:
        return np.empty(0)
    return weights_of(task.moments(term_columns(task, terms)).sum(axis=0), range(len(terms)))


def rough_errors(task: Task, sources: Sequence[Source]) -> np.ndarray:
    """The errors of a quick fit on the coarse grid."""
    terms = _grid(task, dict.fromkeys(sources, 0), sources, COARSE, 0)[:MOST_SCREENED_TERMS]
    columns = term_columns(task, terms)
    total = task.moments(columns).sum(axis=0)
    chosen, _ = stepwise.forward(total, min(MOST_TERMS, len(task.rows) // 20))
    return task.y - weights_of(total, chosen) @ columns[chosen]


def term_columns(task: Task, terms: Sequence[Term]) -> np.ndarray:
    """Terms x samples, and `task.y` last."""
    return Basis(task, terms).columns(task)


class Basis:
    """The values of terms. The scan core computes each filter once; a delay is a shift of rows."""

    def __init__(self, task: Task, terms: Sequence[Term]) -> None:
        places: dict[tuple[Source, float], int] = {}
        self.filters = np.array(
            [places.setdefault((term.source, term.time_constant), len(places)) for term in terms], np.intc
        )
        self.delays = np.array([term.delay for term in terms], np.intc)
        self.filtered = task.evaluate([Term(*key, 0).signal for key in places])
        for place in np.flatnonzero(~np.isfinite(np.ones(len(self.filtered), np.float32) @ self.filtered)):
            values = self.filtered[:, place]
            values[~np.isfinite(values)] = np.nan_to_num(np.nanmedian(np.append(values[::97], 0)))

    def columns(self, task: Task, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        """As `term_columns`, for any task of the same problem."""
        filters, delays = self.filters[which], self.delays[which]
        samples = np.empty((len(task.rows), len(filters) + 1), np.float32)
        delayed_samples(self.filtered, filters, delays, task.rows, task.earlier, samples)
        samples[:, -1] = 0
        if task.earlier is None and task.centred:
            samples -= samples.mean(axis=0, dtype=float).astype(np.float32)
        samples[:, -1] = task.y
        return samples.T


def _screened(task: Task, terms: list[Term], sources: list[Source], most: int) -> list[Source]:
    task, terms = task.thinned(8000), [term for term in terms if term.source in sources]
    total = task.moments(term_columns(task, terms)).sum(axis=0)
    chosen = stepwise.exchanged(total, stepwise.forward(total, most)[0], np.ones(len(terms), bool))

    def error_without(source: Source) -> float:
        return squared_error(total, [i for i in chosen if terms[i].source is not source])

    least = squared_error(total, chosen) * (1 + stepwise.TIE / 2)
    errors = {source: error_without(source) for source in sources}
    ranked = sorted(sources, key=lambda source: -errors[source])[:MOST_SOURCES]
    return [
        source for source in sources if source in ranked and (errors[source] > least or source is ranked[0])
    ]


def _grid(
    task: Task, peaks: dict[Source, int], sources: Sequence[Source], spacings: dict, around: int
) -> list[Term]:
    longest, terms = task.problem.max_delay, []
    for source in sources:
        for time_constant, spacing in spacings.items():
            if time_constant > longest:
                continue
            delays = set(range(0, min(spacing * EVEN_DELAYS, longest) + 1, spacing))
            if spacing * EVEN_DELAYS < longest:
                growth = max(np.log(longest / spacing / EVEN_DELAYS) / 20, 1 / EVEN_DELAYS)
                delays |= set(
                    np.exp(np.arange(np.log(spacing * EVEN_DELAYS), np.log(longest), growth)).astype(int)
                )
                delays.add(longest)
            if time_constant <= 4:
                delays |= {
                    d for d in range(peaks[source] - around, peaks[source] + around + 1) if 0 <= d <= longest
                }
            terms += [Term(source, time_constant, int(delay)) for delay in sorted(delays)]
    return terms


def _correlation_peaks(task: Task, sources: Sequence[Source]) -> list[int]:
    """Each source's delay by cross-correlation of changes: a sharp response falls through any grid."""
    rows = slice(task.rows.min(), min(task.rows.max() + 1, task.rows.min() + 2 * len(task.rows)))
    size = next_fast_len(rows.stop - rows.start + task.problem.max_delay, real=True)

    def spectrum(values: np.ndarray) -> np.ndarray:
        return rfft(np.nan_to_num(np.diff(values[rows].astype(np.float32)), posinf=0, neginf=0), size)

    target = spectrum(task.labels)
    values = task.evaluate([source.signal for source in sources])
    correlations = (
        irfft(target * spectrum(column).conj(), size)[: task.problem.max_delay + 1] for column in values.T
    )
    return [int(np.argmax(np.abs(correlation))) for correlation in correlations]
