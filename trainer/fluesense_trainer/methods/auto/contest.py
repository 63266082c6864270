"""The candidates for one regression, and the weighted mean of them that errs least on unseen rows."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fluesense.messages import Template, joined
from fluesense_trainer.estimators.ensemble import Ensemble, Member
from fluesense_trainer.identify.bank import filter_bank
from fluesense_trainer.identify.basis import Source
from fluesense_trainer.identify.task import Task
from fluesense_trainer.methods.auto import families
from fluesense_trainer.methods.auto.candidates import Candidate, Features
from fluesense_trainer.methods.auto.effects import obeying_effects
from fluesense_trainer.methods.auto.steps import VALIDATED
from fluesense_trainer.methods.findings import RMSE_LABEL, Bar, Chart, Finding
from fluesense_trainer.regression.folds import beats
from fluesense_trainer.regression.least_squares import ridge
from fluesense_trainer.regression.scaling import rms
from fluesense_trainer.regression.stacking import stack
from fluesense_trainer.signals import Signal, tags_of

log = logging.getLogger(__name__)

MOST_BANK_FEATURES = 200
MOST_CURVED_FEATURES = 14
BANK_ROWS = 6000
IDLE = 0.002  # of the squared error

SHARE = Template("{family} ({share:.0%})", key="family.share")
AND = Template("{first} and {second}", key="family.and")
TITLE = Template("The models that were tried", key="finding.contest")
REASON = Template(
    "A less simple model joined only if it lowered the error on unseen rows by more than chance.",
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

    def enter_trees(self, task: Task, features: Features) -> Features | None:
        """Also gives the features that they found most telling."""
        self.enter(found := families.trees(task, features, self.best))
        if not found:
            return None
        features = found.parts[-1].features
        return features.only(range(min(len(features.signals), MOST_CURVED_FEATURES)))

    def result(self) -> "Stacked":
        in_time, errors = self.task.problem.in_time, np.column_stack(self.errors)
        shares = stack(errors, [each.needs for each in self.candidates], in_time)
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


def network_of(outputs: Sequence[Stacked]) -> tuple[list[Signal], Ensemble]:
    """The features, and the final models with an output for each of `outputs`."""
    places: dict[Signal, int] = {}
    members, offsets = [], []
    for stacked, output in zip(outputs, np.eye(len(outputs)), strict=True):
        task = stacked.contest.task.thinned(BANK_ROWS)
        misses = task.labels[task.rows]
        for candidate, share in zip(stacked.members, stacked.shares, strict=True):
            for part in candidate.parts:
                columns = [places.setdefault(signal, len(places)) for signal in part.features.signals]
                members.append(Member(model := part.final(), columns, share * output))
                misses = misses - share * model.predict(part.features.values[task.rows])
        offsets.append(misses.mean())
    return list(places), Ensemble(members, np.array(offsets))


def bank_features(task: Task, sources: Sequence[Source], first: frozenset[str]) -> Features:
    """The filter banks of as many sources as fit: those that need only `first`, then the best correlated."""
    banks = {source: filter_bank(source, task.problem.max_delay) for source in sources}
    most = MOST_BANK_FEATURES // max(map(len, banks.values()), default=1)
    if len(sources) > most:
        few = task.thinned(BANK_ROWS)
        smooth = Features.of(few, [each.signal.low_pass(task.problem.max_delay / 4) for each in sources])
        pulls = dict(zip(sources, np.abs(few.y @ few.sample(smooth.values)), strict=True))
        sources = sorted(sources, key=lambda each: (not each.needs <= first, -pulls[each]))[:most]
    return Features.of(task, [term.signal for source in sources for term in banks[source]])


def without_idle_inputs(task: Task, features: Features, spared: frozenset[str]) -> Features:
    """Backward elimination: an input goes if ridge regression does as well on unseen rows without it."""
    few = task.thinned(BANK_ROWS)
    moments = few.moments(np.vstack([few.sample(features.values).T, few.y]))
    needs = [tags_of([signal]) for signal in features.signals]
    kept, fit = list(range(len(needs))), ridge(moments)

    def error_of(columns: list[int]) -> float:
        return fit.error_with(moments, columns)

    def without(name: str) -> list[int]:
        return [column for column in kept if name not in needs[column]]

    least = error_of(kept)
    for name in sorted(sorted(features.needs - spared), key=lambda name: error_of(without(name))):
        if without(name) and (error := error_of(without(name))) <= least * (1 + IDLE):
            kept, least = without(name), min(least, error)
    return features.only(kept)
