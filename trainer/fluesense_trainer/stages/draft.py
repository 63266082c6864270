"""A model in the making, which each stage takes and hands on changed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fluesense_trainer.design import Design
from fluesense_trainer.models.graph import Exportable
from fluesense_trainer.problem import Problem
from fluesense_trainer.recipe import Stages
from fluesense_trainer.signals import Signal

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Feature:
    tag: str
    signal: Signal


@dataclass(frozen=True)
class Draft:
    problem: Problem
    stages: Stages  # the preset with the recipe's changes; none is None
    rows: np.ndarray  # the problem's rows to learn from, in order
    features: tuple[Feature, ...]  # with feedback, the target's own among them
    delays_s: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    validation_share: float = VALIDATION_SHARE

    @property
    def seed(self) -> int:
        return self.problem.recipe.seed

    @cached_property
    def _standardised(self) -> tuple[list[Signal], np.ndarray]:
        signals, values = self.problem.standardised([each.signal for each in self.features], self.rows)
        # A delay tap can reach back before an analyser's first real reading.
        return signals, np.nan_to_num(values[self.rows], copy=False).astype(float)

    @property
    def x(self) -> np.ndarray:
        """`rows` x `features`, standardised."""
        return self._standardised[1]

    @property
    def y(self) -> np.ndarray:
        return self.problem.labels[self.rows]

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Places in `x` to fit on and to validate on: the later rows after a gap, or random cases."""
        count = len(self.rows)
        cut = count - max(round(count * self.validation_share), 2)
        if not self.problem.is_series:
            order = np.random.default_rng(self.seed).permutation(count)
            return np.sort(order[:cut]), np.sort(order[cut:])
        gap = min(self.problem.horizon + self.problem.max_delay, cut // 10)
        return np.arange(cut - gap), np.arange(cut, count)

    def keeping_rows(self, keep: np.ndarray, why_not: str) -> "Draft":
        left_out = self.left_out | ({why_not: int((~keep).sum())} if not keep.all() else {})
        return replace(self, rows=self.rows[keep], left_out=left_out)

    def dropping(self, why_by_input: dict[str, str]) -> "Draft":
        kept = tuple(each for each in self.features if each.tag not in why_by_input)
        return replace(self, features=kept, dropped=self.dropped | why_by_input)

    def noting(self, **findings: Any) -> "Draft":
        return replace(self, findings=self.findings | findings)

    def design(self, network: Exportable, family: str, errors: np.ndarray | None = None) -> Design:
        """The end of a model stage: `network` takes the columns of `x`."""
        return Design(
            self._standardised[0],
            network,
            family,
            errors=errors,
            delays_s=self.delays_s,
            dropped=self.dropped,
            left_out=self.left_out,
            findings=self.findings,
        )
