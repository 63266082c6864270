"""A second opinion while the analyser is live: its next move, straight from its own past and the inputs."""

from dataclasses import dataclass

import numpy as np

from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.sources import Sources
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.bank import bank_of, telling_inputs, without_idle_inputs
from fluesense_trainer.methods.auto.contest import Contest, Stacked
from fluesense_trainer.methods.auto.transform import Transform
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.stacking import stack
from fluesense_trainer.signals import Signal, constant, estimate, real, started, tag

OFFSET_MEMORY = 60  # horizons
ROUGH_FIT = 0.4  # of the moves; a sparse model that leaves less gains nothing from hedging or a filter bank


@dataclass(frozen=True)
class Direct:
    stacked: Stacked
    value: Signal  # from the network's second output
    readiness: Signal  # 0 in a hold, and 1 once its filters of the target have forgotten it

    def blended(self, after: Problem, first: Signal, errors: np.ndarray) -> tuple[Signal, np.ndarray] | None:
        """What to add to the `first` opinion, and the errors then; None if this one is not worth it."""
        contest = self.stacked.contest
        opinion, judge = self.readiness * (self.value - first), contest.judge
        pull = np.nan_to_num(after.evaluate([opinion], judge.fills)[:, 0])
        rows = judge.rows[np.isfinite(errors[judge.rows])]
        both = np.column_stack([errors, errors - pull])[rows]
        if not len(rows) or not (share := stack(both, [frozenset()] * 2, True, contest.hedged)[1]):
            return None
        return (opinion * share).otherwise(constant(0)), errors - share * pull


def fit_direct(problem: Problem, sources: Sources, transform: Transform) -> Direct | None:
    target = problem.recipe.target
    reading = transform.applied(real(target))
    moves = transform.apply(problem.labels) - problem.evaluate([reading])[:, 0]
    task = Task.of(problem, moves, fills=sources.fills)
    own, changes = Source(transform.applied(tag(target)), frozenset()), Source(reading.change(), frozenset())
    contest = _contest(task, [*sources.all, own, changes], [own, *sources.plain])
    if not (stacked := contest.result()).needs:
        return None
    value = reading.held() + estimate(1)
    held = real(target).age().clipped(0, 1)
    memory = problem.max_delay // 4 + 2
    readiness = held.where(held).age().through((0, memory / 2, memory), (0, 0.2, 1))
    # It is fitted to levels, so drift gives it an offset; starting from none, that is learnt slowly.
    miss = (reading - value.delayed(problem.lead)) * readiness.delayed(problem.lead).through((0.9, 1), (0, 1))
    offset = (miss * started(problem.max_delay)).low_pass(OFFSET_MEMORY * problem.lead)
    return Direct(stacked, value + offset.otherwise(readiness * 0), readiness)


def _contest(task: Task, sources: list[Source], plain: list[Source]) -> Contest:
    contest = Contest(task, logged=False)
    contest.enter(sparse := families.sparse(task, sources, plain))
    contest.enter_nets(sparse)
    if contest.least_rmse > ROUGH_FIT * task.y.std():
        bank = bank_of(task, plain, sparse.needs)
        moves = without_idle_inputs(task, bank.moves, frozenset([task.problem.recipe.target]))
        contest.enter(families.linear(task, moves))
        names = telling_inputs(task, bank, sparse.needs | moves.needs)
        contest.hedged, contest.proved = True, names
        contest.enter_relu_nets(bank.moves.needing(names) + sparse.parts[0].features)
        contest.enter_trees(bank.both.needing(names) + sparse.parts[0].features)
    return contest
