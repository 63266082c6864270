"""For a loop with no inlet analyser: what the other inputs say that the outlet would be with no reagent."""

from collections.abc import Mapping

import numpy as np

from fluesense.model.advice import Reactor
from fluesense_trainer.identify.bank import filter_bank
from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.reactor.history import SideHistory, joined_up, lagged, later, near, rate_of
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.groups import regress_on_groups
from fluesense_trainer.regression.scaling import every_nth
from fluesense_trainer.signals import Signal, constant, weighted

LEAST_IMPROVEMENT = 0.015  # of the squared error, for which one more tag is worth depending on
MOST_ROWS = 12_000


def disturbance(
    problem: Problem, history: SideHistory, reactor: Reactor, dead: float, inputs: Mapping[str, Signal]
) -> Signal:
    """In the analyser's time. It is fitted to changes over the loop's settling time, and so has no level."""

    def shown(values: np.ndarray) -> np.ndarray:
        return lagged(lagged(values, rate_of(reactor.capacity)), reactor.probe_rate)

    fed = reactor.feed * joined_up(history.flow) * joined_up(history.gas).clip(0.05) ** reactor.feed_by_gas
    unaided, span = history.reading + shown(later(fed, dead)), round(dead + 2 * reactor.capacity) + 1
    usable = np.isfinite(unaided) & ~near(np.isnan(history.flow), span, 0)
    rows = every_nth(np.flatnonzero(usable[span:] & usable[:-span]) + span, MOST_ROWS)
    if not len(rows):
        return constant(0)
    banks = [
        [term.signal for term in filter_bank(Source(signal, frozenset()), max(problem.max_delay // 2, 1))]
        for signal in inputs.values()
    ]
    values = [shown(np.nan_to_num(problem.evaluate(bank).astype(float))) for bank in banks]
    chosen, weights = regress_on_groups(
        [each[rows] - each[rows - span] for each in values],
        (unaided[rows] - unaided[rows - span])[:, None],
        LEAST_IMPROVEMENT,
    )
    return weighted([signal for place in chosen for signal in banks[place]], weights[:, 0])
