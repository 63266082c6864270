"""The rows and features to learn from, which each stage takes and hands on changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fluesense_trainer.estimators.graph import Exportable
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.findings import RMSE_LABEL, Bar, Chart, Finding
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.recipe import Stages
from fluesense_trainer.signals import Signal, tag

VALIDATION_SHARE = 0.2


def spread_over(items: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the items, evenly from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]


@dataclass(frozen=True)
class Feature:
    tag: str
    signal: Signal


@dataclass(frozen=True)
class Dataset:
    problem: Problem
    stages: Stages  # the preset with the recipe's changes; none is None
    rows: np.ndarray  # the problem's rows to learn from, in order
    believed: np.ndarray  # those that cleaning left, which sampling may since have thinned
    features: tuple[Feature, ...]  # with feedback, the target's own among them
    delays_s: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    validation_share: float = VALIDATION_SHARE
    fills: dict[str, Signal] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.problem.recipe.seed

    @property
    def inputs(self) -> list[str]:
        """Those still in use; the target is none of them."""
        tags = {each.tag for each in self.features}
        return [name for name in self.problem.inputs if name in tags]

    @property
    def required(self) -> list[str]:
        """The inputs that no selection may drop: the recipe states their effect, or doses them."""
        return [name for name in self.inputs if name in self.problem.stated]

    @cached_property
    def _standardised(self) -> tuple[list[Signal], np.ndarray]:
        return self.problem.standardised([each.signal for each in self.features], self.rows, self.fills)

    @cached_property
    def x(self) -> np.ndarray:
        """`rows` x `features`, standardised."""
        return self.x_at(self.rows)

    def x_at(self, rows: np.ndarray) -> np.ndarray:
        # A delay tap can reach back before an analyser's first real reading.
        return np.nan_to_num(self._standardised[1][rows], copy=False).astype(float)

    @property
    def y(self) -> np.ndarray:
        return self.problem.labels[self.rows]

    @cached_property
    def changes(self) -> np.ndarray:
        """`y`, less the last reading where there is feedback."""
        recipe = self.problem.recipe
        if not recipe.feedback:
            return self.y
        return np.nan_to_num(self.y - self.problem.evaluate([tag(recipe.target)], self.fills)[self.rows, 0])

    def rows_labelled_earlier(self, scans: int) -> np.ndarray:
        """Those of `rows` that can be compared with the row so many scans before."""
        return self.rows[np.isin(self.rows - scans, self.believed)]

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Places in `x` to fit on and to validate on: the later rows after a gap, or random cases."""
        count = len(self.rows)
        cut = count - max(round(count * self.validation_share), 2)
        if not self.problem.is_series:
            order = np.random.default_rng(self.seed).permutation(count)
            return np.sort(order[:cut]), np.sort(order[cut:])
        gap = min(self.problem.horizon + self.problem.max_delay, cut // 10)
        return np.arange(cut - gap), np.arange(cut, count)

    def keeping_rows(self, keep: np.ndarray, why_not: str) -> "Dataset":
        left_out = self.left_out | ({why_not: int((~keep).sum())} if not keep.all() else {})
        return replace(self, rows=self.rows[keep], left_out=left_out)

    def dropping(self, why_by_input: dict[str, str]) -> "Dataset":
        kept = tuple(each for each in self.features if each.tag not in why_by_input)
        return replace(self, features=kept, dropped=self.dropped | why_by_input)

    def noting(self, **findings: Finding) -> "Dataset":
        return replace(self, findings=self.findings | findings)

    def rmse_chart(self, setting: str, errors: Mapping[int, float], chosen: int) -> Chart:
        measure = RMSE_LABEL(unit=self.problem.spec(self.problem.recipe.target).unit)
        return Chart(setting, measure, [Bar(value, rmse, value == chosen) for value, rmse in errors.items()])

    def design(self, network: Exportable, family: str, errors: np.ndarray | None = None) -> Design:
        """The end of a model stage: `network` takes the columns of `x`."""
        learnt = self.problem.evaluate([tag(name) for name in self.inputs])[self.believed]
        ranges = zip(np.fmin.reduce(learnt).tolist(), np.fmax.reduce(learnt).tolist(), strict=True)
        return Design(
            self._standardised[0],
            network,
            family,
            fills=self.fills,
            errors=errors,
            learnt_ranges=dict(zip(self.inputs, ranges, strict=True)),
            delays_s=self.delays_s,
            dropped=self.dropped,
            left_out=self.left_out,
            findings=self.findings,
        )
