"""What a method learns from: real readings, labels, and the scan core to compute features."""

from collections.abc import Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fluesense._scan import Bit, Checks, Grade
from fluesense.model.manifest import Tag
from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare import limits
from fluesense_trainer.prepare.evaluation import Evaluation
from fluesense_trainer.recipe import EFFECT_SIGNS, Recipe
from fluesense_trainer.regression.folds import FOLDS, folds_at_random, folds_in_time
from fluesense_trainer.regression.scaling import every_nth, standardising
from fluesense_trainer.signals import Signal, rises_with, weighted

LEAST_RECORDING_ROWS = 2000
LEAST_ORDERED_ROWS = 50
LEAST_ROWS = 10


@dataclass(frozen=True)
class Problem:
    """The rows that a method may see. Row t's label is the target's real reading at t + horizon."""

    recipe: Recipe
    table: Table  # as read, with a column for each of `tags`
    tags: tuple[Tag, ...]
    inputs: tuple[str, ...]  # the candidates that can be used at all
    dropped: dict[str, str]  # the others, and why
    max_delay: int  # scans
    switches: tuple[str, ...] = ()  # the dropped flags of equipment, which are watched all the same

    @property
    def is_series(self) -> bool:
        return self.recipe.period is not None

    @property
    def horizon(self) -> int:
        return self.recipe.horizon_scans

    @property
    def lead(self) -> int:
        """Scans from an estimate until `real(target)` shows the reading that it estimated."""
        return max(self.horizon, 1)

    @property
    def max_gap(self) -> int:
        return max(3, self.max_delay // 4) if self.is_series else 0

    @property
    def analysers(self) -> list[str]:
        """The inputs that can be held."""
        return [name for name in self.inputs if self.spec(name).max_hold_scans]

    @property
    def stated(self) -> list[str]:
        """The inputs that the recipe says act on the target: the reagents, and those with an `effect`."""
        dosed = self.recipe.dosing.sides if self.recipe.dosing else ()
        return [name for name in self.inputs if self.recipe.tag(name).effect or name in dosed]

    @property
    def causes(self) -> list[str]:
        """Those, and the analysers."""
        return list(dict.fromkeys(self.stated + self.analysers))

    def bound_effects(self, read: Set[str]) -> dict[str, str]:
        """By tag, each `effect` that a model which reads these must show.

        A side's outlet shows its reagent's effect, and with that reading held still, the reagent has none.
        """
        sides = self.recipe.dosing.sides if self.recipe.dosing else {}
        shown = {name for name, side in sides.items() if side.outlet in read - {self.recipe.target}}
        return {name: effect for name in sorted(read - shown) if (effect := self.recipe.tag(name).effect)}

    def effect_sign(self, signal: Signal) -> int:
        return EFFECT_SIGNS.get(self.recipe.tag(rises_with(signal) or "").effect or "", 0)

    @cached_property
    def in_time(self) -> bool:
        return runs_in_time(self.recipe, self.table)

    @property
    def fold_count(self) -> int:
        return FOLDS if self.in_time or len(self.rows) > LEAST_RECORDING_ROWS else 2 * FOLDS

    @cached_property
    def folds(self) -> np.ndarray:
        """For each row."""
        if self.in_time:
            return folds_in_time(self.rows, len(self.table))
        return folds_at_random(self.rows, len(self.table), self.recipe.seed, self.fold_count)

    @property
    def restarts(self) -> np.ndarray:
        return self._checked[1]

    @cached_property
    def running(self) -> np.ndarray:
        """The rows for which a sensor gives a value."""
        return self._checked[2] != Grade.BAD

    @cached_property
    def clear(self) -> np.ndarray:
        """The running rows in which no analyser is held."""
        return self.running & (self._checked[3] & (Bit.ANALYSER_HELD | Bit.INPUT_SUBSTITUTED) == 0)

    @cached_property
    def labels(self) -> np.ndarray:
        """NaN in every row that must not be learnt."""
        return np.where(self.running, shifted(self.readings(self.recipe.target), -self.horizon), np.nan)

    @cached_property
    def rows(self) -> np.ndarray:
        """The indices of the labelled rows."""
        return np.flatnonzero(np.isfinite(self.labels))

    def spec(self, name: str) -> Tag:
        return self.tags[self.table.names.index(name)]

    def readings(self, name: str) -> np.ndarray:
        """A tag's readings at their own time: NaN where held, recovering, failed or inhibited."""
        if name not in self._readings:
            self._readings[name] = self._real(name)
        return self._readings[name].astype(float)

    @cached_property
    def _readings(self) -> dict[str, np.ndarray]:
        return {}

    def _real(self, name: str) -> np.ndarray:
        spec = self.spec(name)
        needed = [spec.model_copy(update={"late": False})]
        needed += map(self.spec, spec.hold_when)
        values = Checks(needed, 0, 0).run(self.table.select([tag.name for tag in needed]))[0][:, 0]
        values = values.copy()
        if spec.flat_scans:  # in history, a hold can be dated back to its start
            _, lengths = limits.runs(self.table[name])
            low, high = spec.rails or (-np.inf, np.inf)
            values[np.repeat(lengths > spec.flat_scans, lengths) & (values > low) & (values < high)] = np.nan
        values[self.inhibited] = np.nan
        return values

    @cached_property
    def inhibited(self) -> np.ndarray:
        outside = np.zeros(len(self.table), bool)
        for name, (low, high) in self.recipe.run_when.items():
            outside |= ~((self.table[name] >= low) & (self.table[name] <= high))
        return outside

    def evaluate(self, signals: Sequence[Signal], fills: Mapping[str, Signal] = {}) -> np.ndarray:
        """Rows x signals in float32."""
        return self._evaluation.of(signals, fills)

    def store(self, signal: Signal, fills: Mapping[str, Signal]) -> None:
        """Changes no result, and spares later calls of `evaluate` this signal's work."""
        self.__dict__["_evaluation"] = self._evaluation.storing(signal, fills)

    def after_network(self, estimates: np.ndarray) -> "Problem":
        """A problem that can also evaluate `estimate()`, as the network gave it for each row."""
        return self._evaluating(self._evaluation.with_estimates(estimates))

    def moved(self, name: str, step: float) -> "Problem":
        """A problem that evaluates signals as if that tag had read `step` higher throughout."""
        return self._evaluating(self._evaluation.moved(name, step))

    def _evaluating(self, evaluation: Evaluation) -> "Problem":
        problem = copy(self)
        problem.__dict__["_evaluation"] = evaluation
        return problem

    @cached_property
    def _evaluation(self) -> Evaluation:
        return Evaluation(self.table.names, self._checked[0], self.restarts)

    def standardised(
        self, signals: Sequence[Signal], rows: np.ndarray, fills: Mapping[str, Signal] = {}
    ) -> tuple[list[Signal], np.ndarray]:
        """The signals scaled to mean 0 and deviation 1 over `rows`, and their values in all rows."""
        values = self.evaluate(signals, fills)
        centre, gain = standardising(values[every_nth(rows, 5000)])
        values -= centre.astype(np.float32)
        values *= gain.astype(np.float32)
        scaled = [weighted([s], [g], -c * g) for s, g, c in zip(signals, gain, centre, strict=True)]
        return scaled, values

    def on(self, table: Table) -> "Problem":
        """The same tags and checks on other rows."""
        return replace(
            self, table=replace(table, names=self.table.names, values=table.select(self.table.names))
        )

    @cached_property
    def _checked(self) -> tuple[np.ndarray, ...]:
        recipe = self.recipe
        # Without feedback, the target and its flag give labels and no more: the checks must not see them.
        read = {*self.inputs, *recipe.run_when, *[recipe.target] * recipe.feedback}
        read |= {name for name in self.table.names if recipe.dosing and name == recipe.dosing.setpoint}
        informers = recipe.dosing.informers if recipe.dosing else []
        read |= {*informers}
        read |= {flag for name in read for flag in self.spec(name).hold_when}
        # An analyser's dirt has been taken out, and is bridged as its holds are.
        seen = [
            tag.model_copy(update={"substituted": True}) if tag.max_hold_scans else tag
            for tag in self.tags
            if tag.name in read
        ]
        seen = [tag.model_copy(update={"optional": True}) if tag.name in informers else tag for tag in seen]
        names = [tag.name for tag in seen]
        real, *verdicts = Checks(seen, self.max_delay, self.max_gap).run(self.table.select(names))
        widened = np.full(self.table.values.shape, np.nan, np.float32)
        widened[:, [self.table.names.index(name) for name in names]] = real
        return widened, *verdicts


def shifted(values: np.ndarray, scans: int) -> np.ndarray:
    """Row t holds row t - scans; NaN beyond the ends."""
    moved = np.full(values.shape, np.nan, values.dtype)
    if abs(scans) < len(values):
        moved[max(scans, 0) : len(values) + min(scans, 0)] = values[
            max(-scans, 0) : len(values) - max(scans, 0)
        ]
    return moved


def runs_in_time(recipe: Recipe, table: Table) -> bool:
    """A series, or a recording whose recipe names no period: a random row has near copies beside it."""
    if recipe.period is not None:
        return True

    def follows_on(name: str) -> bool:
        """A factor of a sorted experiment also moves little, but it repeats exactly or only ever grows."""
        values = table[name][np.abs(table[name]) < 1e29].astype(float)
        steps = np.diff(values)
        if len(steps) < LEAST_ORDERED_ROWS or not steps.any():
            return False
        likeness, repeats = 1 - steps.var() / values.var() / 2, np.mean(steps == 0)
        return bool(
            likeness > max(3 / len(steps) ** 0.5, 0.2) + 2 * repeats or (likeness > 0.9 and repeats < 0.5)
        )

    def is_sorted(name: str) -> bool:
        steps = np.diff(table[name][np.isfinite(table[name])])
        return bool((steps >= 0).all() or (steps <= 0).all())

    if len(table) < LEAST_RECORDING_ROWS and is_sorted(recipe.target):
        return False
    return 2 * sum(map(follows_on, recipe.inputs)) > len(recipe.inputs)
