"""The candidates for one regression, and the weighted mean of them that errs least on unseen rows."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from fluesense.messages import Template, joined
from fluesense_trainer.estimators.ensemble import Ensemble, Member
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.candidates import Candidate, Features
from fluesense_trainer.methods.auto.effects import obeying_effects
from fluesense_trainer.methods.auto.steps import VALIDATED
from fluesense_trainer.methods.findings import RMSE_LABEL, Bar, Chart, Finding
from fluesense_trainer.regression.folds import beats
from fluesense_trainer.regression.scaling import rms
from fluesense_trainer.regression.stacking import stack
from fluesense_trainer.signals import Signal

log = logging.getLogger(__name__)

MOST_CURVED_FEATURES = 14
OFFSET_ROWS = 6000

SHARE = Template("{family} ({share:.0%})", key="family.share")
AND = Template("{first} and {second}", key="family.and")
TITLE = Template("The models that were tried", key="finding.contest")
REASON = Template(
    "A model joined if it lowered the expected error on unseen rows by more than chance. In a series, unlike "
    "models share the estimate, since the best one so far may not stay the best.",
    key="finding.contest_reason",
)
IMPOSED_TITLE = Template("Effects that were imposed", key="finding.imposed")
IMPOSED = Template(
    "The data did not show the stated effect of {tags}, so the model was moved to obey it.",
    key="finding.imposed_reason",
)
MODEL = Template("Model", key="finding.model")


@dataclass
class Contest:
    """Candidates enter in order of simplicity, and are judged on the rows of `task` that none of them saw."""

    task: Task
    restore: Callable[[np.ndarray], np.ndarray] = lambda values: values  # to the unit that is judged
    hedged: bool = False  # as `stack` takes it
    proved: frozenset[str] = frozenset()  # inputs that a candidate need not pay for
    logged: bool = True  # one that runs beside another would confuse the progress lines
    candidates: list[Candidate] = field(default_factory=list)
    errors: list[np.ndarray] = field(default_factory=list)

    @cached_property
    def judge(self) -> Task:
        return self.task.part(np.flatnonzero(np.isin(self.task.folds, self.task.judged)))

    def errors_of(self, candidate: Candidate, values: Sequence[np.ndarray] = ()) -> np.ndarray:
        judge = self.judge

        def misses(rows: np.ndarray) -> np.ndarray:
            return self.restore(judge.labels[rows]) - self.restore(candidate.estimates(rows, values))

        before = 0 if judge.earlier is None else misses(judge.earlier)
        return candidate.optimism * (misses(judge.rows) - before)

    def rmse_of(self, candidate: Candidate) -> float:
        return rms(self.errors_of(candidate))

    def enter(self, candidate: Candidate | None) -> None:
        if candidate := candidate and obeying_effects(candidate):
            self.candidates.append(candidate)
            self.errors.append(self.errors_of(candidate))
            if self.logged:
                log.info("%s", VALIDATED(family=candidate.family, rmse=rms(self.errors[-1])))

    @property
    def best(self) -> Candidate:
        return self.candidates[np.argmin([rms(each) for each in self.errors])]

    @property
    def least_rmse(self) -> float:
        return min(map(rms, self.errors))

    def enter_nets(self, line: Candidate) -> None:
        if line.needs:
            self.enter(families.nets(line, self.rmse_of, self.least_rmse))

    def enter_relu_nets(self, features: Features) -> None:
        noise = min(self.least_rmse / (self.restore(self.task.labels[self.task.rows]).std() or 1), 1)
        if features.needs:
            self.enter(families.relu_nets(self.task, features, noise))

    def enter_trees(self, features: Features) -> Features | None:
        """Also gives the features that they found most telling."""
        self.enter(found := families.trees(self.task, features, self.best) if features.needs else None)
        if not found:
            return None
        features = found.parts[-1].features
        return features.only(range(min(len(features.signals), MOST_CURVED_FEATURES)))

    def result(self) -> "Stacked":
        in_time, errors = self.task.problem.in_time, np.column_stack(self.errors)
        shares = stack(errors, [each.needs - self.proved for each in self.candidates], in_time, self.hedged)
        plain = families.mean(self.task)
        if not beats(errors @ shares, self.errors_of(plain), in_time):
            return Stacked([plain], np.ones(1), self.errors_of(plain), self)
        chosen = np.flatnonzero(shares)
        return Stacked([self.candidates[i] for i in chosen], shares[chosen], errors @ shares, self)


@dataclass(frozen=True)
class Stacked:
    members: list[Candidate]
    shares: np.ndarray
    errors: np.ndarray  # in the judged rows
    contest: Contest

    @property
    def needs(self) -> frozenset[str]:
        return frozenset().union(*(member.needs for member in self.members))

    @cached_property
    def estimates(self) -> np.ndarray:
        """For all rows of the problem, each by models that did not see it where there are such."""
        rows = np.arange(len(self.contest.task.labels))
        return self.shares @ [member.estimates(rows) for member in self.members]

    @property
    def family(self) -> str:
        first, *others = (
            SHARE(family=member.family, share=share) if share < 1 else member.family
            for member, share in zip(self.members, self.shares, strict=True)
        )
        for other in others:
            first = AND(first=first, second=other)
        return first

    def findings(self, unit: str) -> dict[str, Finding]:
        entries = zip(self.contest.candidates, self.contest.errors, strict=True)
        bars = [Bar(each.family, rms(errors), each in self.members) for each, errors in entries]
        found = {"models": Finding(TITLE(), REASON(), (Chart(MODEL(), RMSE_LABEL(unit=unit), bars),))}
        if imposed := sorted({name for each in self.members for name in each.imposed}):
            found["imposed_effects"] = Finding(IMPOSED_TITLE(), IMPOSED(tags=joined(imposed)))
        return found


def network_of(outputs: Sequence[Stacked], each: bool = False) -> tuple[list[Signal], Ensemble]:
    """The features, and the final models with an output for each of `outputs`.

    With `each`, the members of the one stack follow as outputs of their own.
    """
    candidates = [(member, stacked.contest.task) for stacked in outputs for member in stacked.members]
    shares = block_diag(*(stacked.shares[:, None] for stacked in outputs))
    if each:
        shares = np.hstack([shares, np.eye(len(shares))])
    places: dict[Signal, int] = {}
    members, offsets = [], []
    for (candidate, task), own in zip(candidates, shares, strict=True):
        rows = task.thinned(OFFSET_ROWS).rows
        misses = task.labels[rows]
        for part in candidate.parts:
            columns = [places.setdefault(signal, len(places)) for signal in part.features.signals]
            members.append(Member(model := part.final(), columns, own))
            misses = misses - model.predict(part.features.values[rows])
        offsets.append(misses.mean())
    return list(places), Ensemble(members, np.array(offsets) @ shares)
