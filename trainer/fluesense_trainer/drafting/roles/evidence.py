"""What the names and the readings say of the tags, before any is given a role."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fluesense_trainer.data import words
from fluesense_trainer.data.table import Table
from fluesense_trainer.drafting import delays
from fluesense_trainer.drafting.roles import naming
from fluesense_trainer.drafting.roles.balance import Balances

MOST_CANDIDATES = 20
INLET_LEVEL = 1.5  # at least this times the target's
LEAST_INLET_SHARE = 0.4
LEAST_NAMED_SHARE = 0.05  # where names already say reagent and inlet
EQUAL_SHARE = 0.01
RESTATED = 0.995  # the correlation of two tags' changes
RIVAL_MISFIT = 1.5  # in its logarithm: by less, the readings alone rule no tag out


@dataclass(frozen=True)
class Tags:
    """The candidates, with their real readings in `table`."""

    table: Table
    labels: Mapping[str, str]  # of the target too
    target: str
    analysers: frozenset[str]
    period_s: float
    max_delay: int

    @property
    def names(self) -> list[str]:
        return [name for name in self.labels if name != self.target]


class Evidence:
    """With no `outlet`, the target is itself the inlet."""

    def __init__(self, tags: Tags, outlet: str | None) -> None:
        self.tags, self.table, self.labels = tags, tags.table, tags.labels
        self.balances = Balances(tags.table, outlet, tags.period_s)
        self.named_gases = [name for name in tags.names if naming.is_gas_flow(self.labels[name])]
        self.inlets = self.analysers_at(INLET_LEVEL, np.inf) if outlet else [tags.target]
        self.gases = self.named_gases or [name for name in tags.names if self._may_be_gas(name)]
        self.misfits = self._misfits()
        self.balancing = list(self.misfits)

    def analysers_at(self, low: float, high: float) -> list[str]:
        """Those of the target's gas whose usual reading is between these multiples of the target's."""
        gas, level = naming.gas_of(self.labels[self.tags.target]), self.balances.level(self.tags.target)
        gases = {
            name: naming.gas_of(self.labels[name])
            for name in self.tags.names
            if name in self.tags.analysers and not naming.is_slip(self.labels[name])
        }
        alike = [name for name in gases if gas and gases[name] == gas]
        alike = alike or [name for name in gases if not (gas and gases[name])]
        found = [name for name in alike if low * level < self.balances.level(name) < high * level]
        return found[:MOST_CANDIDATES]

    def is_same_gas(self, name: str) -> bool:
        """Whether another tag is named for the gas that the target is named for."""
        gas = naming.gas_of(self.labels[self.tags.target])
        return name != self.tags.target and gas is not None and gas == naming.gas_of(self.labels[name])

    def lead(self, name: str, other: str) -> float:
        return delays.lead(self.table, name, other, self.tags.max_delay)[0]

    def is_equal(self, name: str, other: str) -> bool:
        """Two sides may take about as much, but they do not keep to it as a flow keeps to its demand."""
        is_close = self.balances.mismatch(name, other) < EQUAL_SHARE
        return is_close and self.balances.likeness([name], [other])[0, 0] > RESTATED

    def gases_by_misfit(self, reagents: list[str]) -> dict[str, float]:
        """The closest first, with the logarithm of its misfit."""
        fits = [
            np.min(list(self.misfits[name].values()), axis=0) for name in reagents if name in self.misfits
        ]
        if not fits:
            return dict.fromkeys(self.named_gases, 0.0)
        misfits = np.log(fits).mean(axis=0)
        return {self.gases[at]: misfits[at] for at in np.argsort(misfits) if np.isfinite(misfits[at])}

    def _may_be_gas(self, name: str) -> bool:
        label = self.labels[name]
        is_other = name in self.tags.analysers or words.REAGENT.search(label)
        return (naming.may_be_flow(label) or bool(words.LOAD.search(label))) and not is_other

    def _misfits(self) -> dict[str, dict[str, np.ndarray]]:
        """For each tag that keeps the balance with some inlet, by inlet: its misfit with each gas flow."""
        names = [name for name in self.tags.names if name not in (*self.inlets, *self.named_gases)]
        if not (self.balances.is_long_enough and names and self.gases):
            return {}
        is_named = np.array([naming.is_reagent(self.labels[name]) for name in names])[:, None]
        misfits, fitting = {}, np.zeros(len(names), bool)
        for inlet in self.inlets:
            fit = self.balances.fit(inlet, names, self.gases)
            holds = fit.is_physical & (fit.inlet_share > LEAST_INLET_SHARE)
            # Ozone's ratio moves with temperature, and a generator may rest at its least output.
            if self.is_same_gas(inlet):
                holds |= is_named & (fit.inlet_share > LEAST_NAMED_SHARE) & ~holds.any(axis=1)[:, None]
            misfits[inlet] = np.where(holds, fit.misfit, np.inf)
            fitting |= holds.any(axis=1)
        return {
            names[at]: {inlet: each[at] for inlet, each in misfits.items() if np.isfinite(each[at]).any()}
            for at in np.flatnonzero(fitting)
        }
