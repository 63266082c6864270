"""`auto` without feedback: the target from the inputs alone, for a series or a table."""

import logging
from dataclasses import replace

import numpy as np

from fluesense.messages import Template
from fluesense_trainer.estimators.blend import to_power
from fluesense_trainer.identify.sources import Sources
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.bank import bank_of, telling_inputs, without_idle_inputs
from fluesense_trainer.methods.auto.candidates import Features
from fluesense_trainer.methods.auto.contest import Contest, Stacked, network_of
from fluesense_trainer.methods.auto.needless import needless_inputs
from fluesense_trainer.methods.auto.relations import with_relations
from fluesense_trainer.methods.auto.spread import disagreement, spread_of
from fluesense_trainer.methods.auto.steps import SEARCHING
from fluesense_trainer.methods.auto.transform import Transform, choose_transform, in_readings, powers_for
from fluesense_trainer.methods.design import Design
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.regression.folds import independent_rows
from fluesense_trainer.regression.scaling import rms, robust_deviation
from fluesense_trainer.signals import estimate, tag

log = logging.getLogger(__name__)

LASTING_SHARE = 0.5
MOST_ROUNDS = 2  # a model of fewer inputs can show that one more is needless
GROSS_DEVIATIONS = 5.0
MOST_GROSS_SHARE = 0.1

GROSS = Template("the target was far from what every model expected", key="left_out.gross")


def design_from_inputs(problem: Problem, sources: Sources) -> Design:
    levels = Task.of(problem, problem.labels, fills=sources.fills)
    dropped, gross = sources.dropped, 0
    if problem.max_delay:
        transform = choose_transform(levels, sources.all)
        contest = _dynamic_contest(levels, transform, sources)
    else:
        names = [name for name in problem.inputs if name not in dropped]
        contest, transform = _without_gross_errors(_static_contest(levels, names), names), Transform()
        gross = len(levels.rows) - len(contest.task.rows)
        for _ in range(MOST_ROUNDS):
            if not (needless := needless_inputs(contest, names)):
                break
            dropped, names = dropped | needless, [name for name in names if name not in needless]
            contest = _static_contest(contest.task, names)
    stacked = contest.result()
    is_hedged = contest.hedged and len(stacked.members) > 1
    features, network = network_of([stacked], each=is_hedged)
    rows = contest.judge.rows
    value = transform.restored(estimate() + _lasting_drift(stacked))
    spread, sizes = spread_of(value, problem.labels[rows] - stacked.errors, stacked.errors, problem.in_time)
    errors = np.full(len(problem.table), np.nan)
    errors[rows] = stacked.errors / sizes
    design = Design(
        features,
        network,
        transform.named(stacked.family),
        value=value,
        network_outputs=len(network.offsets),
        spread=spread * disagreement(stacked) if is_hedged else spread,
        fills=sources.fills,
        errors=errors,
        dropped=dropped,
        left_out={GROSS(): gross} if gross else {},
        findings=stacked.findings(problem.spec(problem.recipe.target).unit),
    )
    return design if problem.max_delay else with_relations(design, contest.task)


def _lasting_drift(stacked: Stacked) -> float:
    """With no analyser to correct it, the model starts part of the way to where the newest rows left off."""
    task = stacked.contest.judge
    if not task.problem.in_time:
        return 0.0
    newest = np.sort(task.rows)[-max(len(task.problem.rows) // 10, 1) :]
    estimates = stacked.shares @ [member.estimates(newest) for member in stacked.members]
    wandering = 1 - independent_rows(stacked.errors, in_time=True) / len(stacked.errors)
    return LASTING_SHARE * wandering * float(np.mean(task.labels[newest] - estimates))


def _dynamic_contest(levels: Task, transform: Transform, sources: Sources) -> Contest:
    """A fit to changes comes first: it cannot have taken drift for an input's doing."""
    problem, window = levels.problem, max(levels.problem.max_delay, 4)
    levels = replace(levels, labels=transform.apply(levels.labels))
    changes = Task.of(problem, levels.labels, (window // 4, window), sources.fills)
    tasks = [task for task in (changes, levels) if len(task.rows) >= len(levels.rows) / 4]
    contest = Contest(levels, transform.restore, hedged=True)
    log.info("%s", SEARCHING())
    sparse = [families.sparse(task, sources.all, sources.plain) for task in tasks]
    used = frozenset().union(*(line.needs for line in sparse))
    bank = bank_of(levels, sources.plain, used)
    dense = families.linear(tasks[0], without_idle_inputs(tasks[0], bank.moves, frozenset()))
    for line in (*sparse, dense):
        contest.enter(line)
    for line in sparse:
        contest.enter_nets(line)
    contest.proved = telling_inputs(levels, bank, sparse[0].needs | dense.needs)
    wide = (bank.both + sparse[-1].parts[0].features).needing(contest.proved)
    contest.enter_relu_nets(wide)
    if telling := contest.enter_trees(wide):
        contest.enter_nets(families.linear(levels, telling))
    return contest


def _static_contest(levels: Task, names: list[str]) -> Contest:
    """The quick families try each power of the target, and the nets then the best of them."""
    features = Features.of(levels, [tag(name) for name in names])
    contest = Contest(levels, hedged=levels.problem.in_time)
    tasks = {power: replace(levels, labels=to_power(levels.labels, power)) for power in powers_for(levels)}
    lines = {power: families.linear(task, features) for power, task in tasks.items()}
    entries = list(lines.items())
    if 0 in tasks:  # a power law
        readings = {name: levels.problem.table[name][levels.rows] for name in names}
        logarithms = [Transform.logarithm(each).applied(tag(name)) for name, each in readings.items()]
        entries.append((0, families.linear(tasks[0], Features.of(levels, logarithms))))
    entries += [(power, found) for power, task in tasks.items() if (found := families.kernel(task, features))]
    for power, candidate in entries:
        contest.enter(in_readings(candidate, power, levels))
    best = entries[contest.candidates.index(contest.best)][0]
    nets = families.nets(
        lines[best], lambda each: contest.rmse_of(in_readings(each, best, levels)), contest.least_rmse
    )
    contest.enter(nets and in_readings(nets, best, levels))
    contest.enter_relu_nets(features)
    contest.enter_trees(features)
    return contest


def _without_gross_errors(contest: Contest, names: list[str]) -> Contest:
    """Sets aside the rows that every model misses by far, if the other rows are then estimated better."""
    task, judged, errors = contest.task, contest.judge.rows, min(contest.errors, key=rms)
    misses = np.abs(contest.errors).min(axis=0)
    gross = misses > GROSS_DEVIATIONS * max(robust_deviation(errors), task.labels[judged].std() / 10)
    # They are worth a second search only where they make up much of the error.
    if gross.mean() > MOST_GROSS_SHARE or misses[gross] @ misses[gross] <= 0.3 * errors @ errors:
        return contest
    cleaned = _static_contest(task.part(np.flatnonzero(~np.isin(task.rows, judged[gross]))), names)
    after = task.labels[judged] - cleaned.best.estimates(judged)
    # Rows that are rare but right are missed by more once they are no longer learnt.
    return (
        cleaned if rms(after[~gross]) < rms(errors[~gross]) and rms(after) < 1.05 * rms(errors) else contest
    )
