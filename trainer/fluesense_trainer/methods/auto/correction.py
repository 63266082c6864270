"""Corrects the network's estimate from the analyser, and carries on when that is held."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fluesense_trainer.identify.basis import Source, find_terms
from fluesense_trainer.identify.task import Task
from fluesense_trainer.prepare.problem import Problem, shifted
from fluesense_trainer.regression import stepwise
from fluesense_trainer.regression.least_squares import weights_of
from fluesense_trainer.signals import Signal, constant, estimate, started, weighted

BIAS_TIME_CONSTANTS = (1, 3, 10, 30, 100)  # scans
RETURN_S = 15.0  # the time constant with which a returning analyser is trusted again
HUBER_KNEE = 1.0  # robust deviations


def fit_correction(
    problem: Problem, fills: dict[str, Signal], future: np.ndarray, residual: Signal, inputs: Sequence[Source]
) -> tuple[Signal, np.ndarray]:
    """The bias to add to the network's estimate, and the error left in each row with a live analyser.

    `future` is each row's label less its estimate, which `residual` shows `problem.lead` scans later.
    """
    live = future - problem.evaluate([residual])[:, 0]
    trend, errors = _trend(Task.of(problem, live, fills=fills, centred=False), residual, inputs)

    is_real = residual.age().through((0, 1), (1, 0))
    trust = is_real.low_pass(RETURN_S / (problem.recipe.period or 1))
    # Frozen through a hold and until the trust is back, so that the value returns smoothly.
    settled = is_real * trust.through((0.9, 0.95), (0, 1))
    bridging = _bridging_bias(problem, residual, future).where(settled)
    bridging = bridging.held().otherwise(residual.held())
    return bridging + trust * (residual.held() + trend - bridging), errors


def _bridging_bias(problem: Problem, residual: Signal, future: np.ndarray) -> Signal:
    """The blend of filtered residuals that best foretells the residual some way into a hold."""
    last = residual.held()
    settled = residual.where(started(2 * problem.max_delay))
    excesses = [(settled.low_pass(scans) - last).otherwise(constant(0)) for scans in BIAS_TIME_CONSTANTS]
    values = problem.evaluate([last, *excesses])
    hold = min(problem.spec(problem.recipe.target).max_hold_scans // 5, len(future) // 20)
    task = Task.of(problem, shifted(future, -hold) - values[:, 0], centred=False)
    blocks = task.moments(np.vstack([task.sample(values[:, 1:]).T, task.y]))
    chosen, _ = stepwise.forward(blocks.sum(axis=0), stepwise.validated_size(blocks, 2)[0])
    return weighted([last, *(excesses[i] for i in chosen)], [1, *weights_of(blocks.sum(axis=0), chosen)])


def _trend(task: Task, residual: Signal, inputs: Sequence[Source]) -> tuple[Signal, np.ndarray]:
    """Where the residual is heading, from recent changes alone, so that no drift can mislead it."""
    free = frozenset[str]()
    moved = estimate().change()
    own = [residual.change(), moved, residual.change() + moved.delayed(task.problem.lead)]
    sources = [Source(signal, free) for signal in (own if inputs else own[:1])]
    sources += [Source(source.signal.change(), free) for source in inputs]
    knee = HUBER_KNEE * 1.4826 * float(np.median(np.abs(task.y)))
    candidates = [(task, np.inf)]
    if 0 < 1.5 * knee < task.y.std():  # heavy tails
        candidates.append((replace(task, labels=task.labels.clip(-2 * knee, 2 * knee)), knee / 2))
    fits = []
    for searched, each_knee in candidates:
        signals = [term.signal for term in find_terms(searched, sources).terms]
        fits.append(_regress(task, signals, each_knee))
    return min(fits, key=lambda fit: relative_size(fit[1], task.labels))


def relative_size(errors: np.ndarray, others: np.ndarray) -> float:
    """The errors over the others, by their RMS and their mean size alike."""
    rms = np.sqrt(np.nanmean(errors**2) / (np.nanmean(others**2) or 1))
    return float(rms + np.nanmean(np.abs(errors)) / (np.nanmean(np.abs(others)) or 1)) / 2


def _regress(task: Task, signals: list[Signal], knee: float) -> tuple[Signal, np.ndarray]:
    """Huber's regression by reweighting, and each row's error when its fold is left out."""
    if not signals:
        return constant(0), task.labels
    values = task.evaluate(signals)
    x = task.sample(values).astype(float)
    columns, errors, places = np.vstack([x.T, task.y]), task.y, range(len(signals))
    for _ in range(1 if np.isinf(knee) else 8):
        blocks = task.moments(columns / np.sqrt(np.maximum(np.abs(errors) / knee, 1)))
        weights = weights_of(blocks.sum(axis=0), places)
        errors = task.y - x @ weights
    by_fold = np.array([weights_of(blocks.sum(axis=0) - block, places) for block in blocks])
    rows = np.arange(len(values))
    return weighted(signals, weights), task.labels - (values @ by_fold.T)[rows, task.problem.folds]
