"""Turns a design into a graph and a manifest."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fluesense.model.manifest import Manifest, Tag
from fluesense.model.network import Network
from fluesense.model.program import Program
from fluesense_trainer.control.plan import Plan
from fluesense_trainer.estimators.graph import to_onnx
from fluesense_trainer.methods.design import Design
from fluesense_trainer.prepare.derived import derived_signal
from fluesense_trainer.prepare.limits import ENVELOPE_MARGIN
from fluesense_trainer.prepare.problem import Problem
from fluesense_trainer.signals import LATER_COLUMNS, Signal, compile_program, constant, real, tags_of

ENDLESS = 1e30


@dataclass(frozen=True)
class Assembly:
    problem: Problem
    design: Design
    control: Plan = field(default_factory=Plan)
    witnesses: Set[str] = frozenset()  # read only to judge other tags, and to stand in for them
    proved: Set[str] = frozenset()  # the plain inputs without which the estimate is still good enough

    @cached_property
    def graph(self) -> bytes:
        return to_onnx(self.design.network, len(self.design.features), self.design.network_outputs)

    @cached_property
    def network(self) -> Network:
        return Network(self.graph)

    @cached_property
    def used(self) -> set[str]:
        """The tags that reach the value while all are healthy, or while an analyser is held."""
        return self._with_bridges(tags_of([*self.design.features, self.design.value, self.design.novelty]))

    @cached_property
    def advised(self) -> set[str]:
        """The tags that reach the advice."""
        return self._with_bridges(self.control.tags)

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.problem.inputs if name in self.used]

    @property
    def substituted(self) -> set[str]:
        """The tags whose failure leaves a value."""
        return {*self.proved, *(name for name in self.design.fills if self.problem.spec(name).max_hold_scans)}

    @cached_property
    def after_network(self) -> Problem:
        """A problem that can evaluate whatever comes after the network."""
        problem, design = self.problem, self.design
        estimates = self.network.run_on(np.nan_to_num(problem.evaluate(design.features, design.fills)))
        later = np.full((len(estimates), LATER_COLUMNS), np.nan, np.float32)
        if not design.expected:
            later[:, :1] = problem.after_network(estimates).evaluate([design.value], design.fills)
        return problem.after_network(np.hstack([estimates, later]))

    def tags(self) -> list[Tag]:
        """Every tag that the sensor reads or derives, with the recipe's checks and no learnt ones."""
        problem, recipe = self.problem, self.problem.recipe
        needed = {*self.used, *self.advised, *recipe.run_when, *[recipe.target] * recipe.feedback}
        needed = needed or {problem.inputs[0]}  # even a constant shows whether its link is alive
        needed |= {flag for name in needed for flag in recipe.tag(name).flags}
        informers = recipe.absorber.informers if recipe.absorber else []
        names, inputs = (
            recipe.with_needs([*needed, *self.witnesses, *self.control.spare, *problem.switches, *informers]),
            {*problem.inputs, recipe.target},
        )
        return [
            tag.model_copy(
                update={
                    "substituted": tag.name in self.substituted if tag.name in inputs else tag.substituted,
                    "optional": tag.name not in needed or tag.name in problem.dropped,
                }
            )
            for tag in sorted(problem.tags, key=lambda tag: bool(recipe.tag(tag.name).formula))
            if tag.name in names
        ]

    def manifest(self, tags: Sequence[Tag], half_width: Signal, live: bool = True) -> Manifest:
        """Unless it is `live`, it is given derived tags as if they were read."""
        problem, recipe, design = self.problem, self.problem.recipe, self.design
        names = [tag.name for tag in tags]
        derived = [tag for tag in tags if live and recipe.tag(tag.name).formula]
        read = tags[: len(tags) - len(derived)]
        formulas = [derived_signal(recipe, tag.name) for tag in derived]
        value = self._floored(design.value) if live else design.value
        corrected = [value, half_width, design.bias_share, self._novelty(value) if live else constant(0)]
        return Manifest(
            target=recipe.target,
            description=recipe.tag(recipe.target).description,
            unit=recipe.tag(recipe.target).unit,
            period_s=recipe.period,
            horizon_scans=problem.horizon,
            feedback=recipe.feedback and live,
            tags=tuple(read),
            derived=tuple(derived),
            derivation=compile_program(formulas, names[: len(read)]) if derived else None,
            max_gap_scans=problem.max_gap,
            features=compile_program(design.features, names, fills=design.fills),
            network_outputs=design.network_outputs,
            correction=compile_program(corrected, names, design.network_outputs, design.fills),
        )

    def later_program(self, outputs: Sequence[Signal], tags: Sequence[Tag]) -> Program:
        """One that runs after the correction, as those of the advice and the validation do."""
        columns = self.design.network_outputs + LATER_COLUMNS
        return compile_program(outputs, [tag.name for tag in tags], columns, self.design.fills, measures=True)

    def _with_bridges(self, names: set[str]) -> set[str]:
        held = {
            name: fill for name, fill in self.design.fills.items() if self.problem.spec(name).max_hold_scans
        }
        while more := tags_of(held[name] for name in names & held.keys()) - names:
            names = names | more
        return names

    def _novelty(self, value: Signal) -> Signal:
        """From 1 on, the value or the inputs together are outside what was learnt."""
        labels = self.problem.labels[self.problem.rows]
        middle, span = (labels.max() + labels.min()) / 2, np.ptp(labels)
        edge = (0.5 + ENVELOPE_MARGIN) * span
        beyond = value.through((middle - 2 * edge, middle, middle + 2 * edge), (2, 0, 2))
        return Signal("max", (beyond, self.design.novelty))

    def _floored(self, value: Signal) -> Signal:
        """A target that was never negative is not estimated below zero, until its own reading is."""
        recipe = self.problem.recipe
        if self.problem.labels[self.problem.rows].min() < 0:
            return value
        if not recipe.feedback:
            return value.clipped(0, ENDLESS)
        negative = real(recipe.target).held().through((-1 / ENDLESS, 0), (1, 0)).otherwise(constant(0))
        return value.clipped(0, ENDLESS) + negative * value.clipped(-ENDLESS, 0)
