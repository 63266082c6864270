"""An FGD absorber's tower, identified from its history."""

from dataclasses import dataclass

import numpy as np

from fluesense.model.absorber import Tower
from fluesense_trainer.identify.absorber.conditions import Condition, conditions_of
from fluesense_trainer.identify.absorber.fit import Fit, fit_tower
from fluesense_trainer.identify.absorber.record import Blocks, Record
from fluesense_trainer.identify.absorber.timing import Timing, fit_timing
from fluesense_trainer.prepare.problem import Problem

LEAST_NOISE = 0.015  # a historian's compression hides the analyser's own
LEAST_MISFIT = 0.005  # it also stands for the errors of the offset and the conditions, which the filter lacks
NEEDED_CHI_SQUARED = 20


@dataclass(frozen=True)
class TowerModel:
    record: Record
    blocks: Blocks
    timing: Timing
    fit: Fit
    followers: list[str]  # the inputs that move with the pumps, the load or pH, and so are left out

    @property
    def conditions(self) -> list[Condition]:
        return self.record.conditions

    @property
    def switches(self) -> dict[str, int]:
        return dict(zip(self.record.absorber.pumps, self.blocks.switches().tolist(), strict=True))

    def stored(self) -> Tower:
        fit, record, shown = self.fit, self.record, self.blocks.weights > 0
        least_ph, most_ph = np.quantile(self.blocks.ph[shown], [0.002, 0.998]) + record.ph_centre
        return Tower(
            terms=tuple(fit.terms),
            covariance=tuple(map(tuple, fit.covariance)),
            offset=fit.offset,
            ph_centre=record.ph_centre,
            slow_drift=fit.wander.slow,
            fast_drift=fit.wander.fast,
            misfit=max(fit.wander.misfit, LEAST_MISFIT),
            noise=max(record.noise, LEAST_NOISE),
            cushion=record.cushion,
            settling_scans=self.timing.settling_scans,
            counts=tuple({pumps.bit_count() for pumps in np.unique(self.blocks.running[shown]).tolist()}),
            ph_seen=(least_ph, most_ph),
        )


def identify_tower(problem: Problem) -> TowerModel:
    """The static fit and the timing each need the other, so a guess of the timing comes first."""
    record, guess = Record.of(problem, conditions_of(problem)), Timing.guessed(problem.recipe.period or 1)
    followers = record.blocks(guess).followers(record.conditions)
    record = record.without(followers)
    first = fit_tower(record, record.blocks(guess), rough=True)
    timing = fit_timing(record, first, guess)
    others = {each.tag for each in record.conditions if not each.vital}
    record = record.without([name for name in others if first.chi_squared[name] < NEEDED_CHI_SQUARED])
    blocks = record.blocks(timing)
    return TowerModel(record, blocks, timing, fit_tower(record, blocks), followers)
