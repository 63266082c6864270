"""An absorber's history as arrays: scan by scan, and as means over blocks, without the pumps' transients."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.absorber_recipe import AbsorberRecipe
from fluesense_trainer.identify.absorber.conditions import Condition, is_running, smoothed
from fluesense_trainer.prepare.limits import white_noise
from fluesense_trainer.prepare.problem import Problem, shifted
from fluesense_trainer.signals import constant, tag

if TYPE_CHECKING:
    from fluesense_trainer.identify.absorber.timing import Timing

BLOCK_S = 300
LEAST_BLOCKS = 50
CUSHION = 0.3  # of the limit
LEAST_REMOVAL = 0.3
SWITCH_SHOWN_S = 3600  # with a longer gap around it, the drift hides a switch's effect
FOLLOWS = 0.3  # the share of an input's changes that the tower's own tags explain
FOLLOWING_BLOCKS = (3, 12)


@dataclass(frozen=True)
class Blocks:
    """A block that shows nothing has a weight of 0, and the values of one that does."""

    length_s: float
    pump_count: int
    weights: np.ndarray  # the share of its scans that count
    outlet: np.ndarray
    inlet: np.ndarray
    ph: np.ndarray  # from its centre
    running: np.ndarray  # a bit for each pump
    conditions: np.ndarray

    def flags(self, pumps: np.ndarray) -> np.ndarray:
        return pumps[:, None] >> np.arange(self.pump_count) & 1

    def switched(self) -> np.ndarray:
        """Blocks x pumps: which have switched since the block before."""
        return self.flags(np.append(0, self.running[1:] ^ self.running[:-1]))

    def switches(self) -> np.ndarray:
        """For each pump, those with readings shortly before and after."""
        shown = np.flatnonzero(self.weights)
        close = np.diff(shown) * self.length_s <= max(SWITCH_SHOWN_S, 4 * self.length_s)
        return self.switched()[shown[1:][close]].sum(axis=0)

    def followers(self, conditions: list[Condition]) -> list[str]:
        """Such an input, as the pumps' power is, would take a part of their effect for its own."""
        vital = np.array([each.vital for each in conditions])
        causes = np.column_stack([self.flags(self.running), self.ph, self.conditions[:, vital]])
        explained = np.zeros(len(conditions))
        for span in FOLLOWING_BLOCKS:
            x, y = (each[span:] - each[:-span] for each in (causes, self.conditions))
            fitted = x @ np.linalg.lstsq(x, y)[0]
            explained = np.maximum(explained, (fitted**2).sum(axis=0) / ((y**2).sum(axis=0) + 1e-30))
        following = (explained > FOLLOWS) & ~vital
        return list(dict.fromkeys(each.tag for each, does in zip(conditions, following, strict=True) if does))


@dataclass(frozen=True)
class Record:
    absorber: AbsorberRecipe
    period_s: float
    ph_centre: float
    conditions: list[Condition]
    outlet: np.ndarray  # NaN unless it is real and so is every input
    inlet: np.ndarray
    ph: np.ndarray
    flags: np.ndarray  # scans x pumps
    values: np.ndarray  # scans x conditions

    @classmethod
    def of(cls, problem: Problem, conditions: list[Condition]) -> Self:
        recipe, absorber = problem.recipe, problem.recipe.absorber
        assert absorber
        centre = float(np.nanmedian(problem.readings(absorber.ph))) if absorber.ph else 0.0
        ph = smoothed(problem, absorber.ph) - centre if absorber.ph else constant(0)
        signals = [tag(absorber.inlet), ph, *map(is_running, absorber.pumps), *(c.signal for c in conditions)]
        values = problem.evaluate(signals).astype(float)
        counts = problem.clear & np.isfinite(values).all(axis=1)
        outlet, values = np.where(counts, problem.readings(recipe.target), np.nan), np.nan_to_num(values)
        if not np.nanmedian(outlet) < (1 - LEAST_REMOVAL) * np.median(values[counts, 0]):
            raise InputError(
                _(
                    "absorber.inlet: {inlet} is hardly above {target}; the target must be the outlet's SO2, "
                    "and both must have the same unit (a formula can convert one)",
                    inlet=absorber.inlet,
                    target=recipe.target,
                )
            )
        flags, rest = np.hsplit(values[:, 2:], [len(absorber.pumps)])
        return cls(
            absorber, recipe.period or 1, centre, conditions, outlet, values[:, 0], values[:, 1], flags, rest
        )

    @property
    def cushion(self) -> float:
        return CUSHION * self.absorber.limit

    @property
    def noise(self) -> float:
        return white_noise(np.log(np.maximum(self.outlet, 0) + self.cushion))

    @property
    def running(self) -> np.ndarray:
        return self.flags.astype(np.int64) @ (1 << np.arange(self.flags.shape[1]))

    def without(self, names: Collection[str]) -> Self:
        kept = [place for place, each in enumerate(self.conditions) if each.tag not in names]
        return replace(self, conditions=[self.conditions[i] for i in kept], values=self.values[:, kept])

    def blocks(self, timing: "Timing") -> Blocks:
        scans, running = max(round(BLOCK_S / self.period_s), 1), self.running
        count = len(running) // scans
        # A mean over a long period shows a stop one row late, so the row before a switch is left out too.
        switches = np.cumsum(np.append(0, running[1:] != running[:-1]))
        rows = np.arange(len(running))
        steady = switches[(rows + 1).clip(max=rows[-1])] == switches[(rows - timing.settling_scans).clip(0)]
        inputs = [
            shifted(self.inlet, timing.shown(timing.inlet)),
            shifted(self.ph, timing.shown(timing.rest)),
        ]
        inputs += [
            shifted(column, timing.shown(timing.of(each, self.absorber)))
            for each, column in zip(self.conditions, self.values.T, strict=True)
        ]
        values = np.column_stack([self.outlet, *inputs])[: count * scans].reshape(count, scans, -1)
        sets = running[: count * scans].reshape(count, scans)
        counted = (steady & (running > 0))[: count * scans].reshape(count, scans) & (sets == sets[:, -1:])
        counted &= np.isfinite(values).all(axis=2) & (values[:, :, 1] > 0)
        weights = counted.mean(axis=1)
        if len(shown := np.flatnonzero(weights)) < LEAST_BLOCKS:
            raise InputError(
                _(
                    "the absorber ran steadily, with a pump on and all its tags valid, for only {hours:.1f} "
                    "hours; export at least some days, and check that each pump's tag is not 0 while it runs",
                    hours=weights.sum() * scans * self.period_s / 3600,
                )
            )
        means = np.where(counted[:, :, None], values, 0).sum(axis=1) / counted.sum(axis=1).clip(1)[:, None]
        last = shown[(np.searchsorted(shown, np.arange(count), "right") - 1).clip(0)]
        outlet, inlet, ph = np.ascontiguousarray(means[last, :3].T)
        return Blocks(
            scans * self.period_s,
            self.flags.shape[1],
            weights,
            outlet,
            inlet,
            ph,
            sets[last, -1],
            means[last, 3:],
        )
