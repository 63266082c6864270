"""The drawn absorbers and the reference one behind one interface, each with an adviser that knows it."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from benchmarks.scorecard import reference
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.plant import START
from fluesense_trainer.simulator.pumped import AbsorberPlant, absorber_design

PERIOD_S, DAYS, LIMIT = 30, 14, 35
DRAWN = tuple(f"absorber{number}" for number in range(12))
REFERENCE = tuple(f"absorber-{variant}" for variant in ("base", "keen", "habit", "sour"))
Row = Mapping[str, float]
Adviser = Callable[[Row], Mapping[str, float | None]]


class DrawnAbsorber:
    """A tag with no advice is left to the operators."""

    sources = ("trainer/fluesense_trainer/simulator",)

    def __init__(self, name: str, seed: int) -> None:
        self.plant = AbsorberPlant(int(name.removeprefix("absorber")), seed, PERIOD_S)
        self.kw = {name: pump.kw for name, pump in self.plant.design.pumps.items()}
        self.settled_outlet = self.plant.settled_outlet

    def step(self, advices: Mapping[str, float | None]) -> Row:
        return self.plant.step(**advices)

    def may_switch(self, pump: str) -> bool:
        return self.plant.motors[pump].may_switch(self.plant.time_s)

    def knowing_adviser(self) -> Adviser:
        """By the true outlet of each set, it adds spray above 34, and sheds it after 15 minutes under 29."""
        plant, since_s = self.plant, 0.0
        sets = [dict(zip(self.kw, each, strict=True)) for each in product((0, 1), repeat=len(self.kw))]

        def may_stop(pump: str) -> bool:
            return sum(plant.time_s - each < 22 * 3600 for each in plant.motors[pump].starts_s) < 3

        def advise(row: Row) -> Mapping[str, float]:
            nonlocal since_s
            now = {name: int(row[name]) for name in self.kw}
            if plant.time_s % 300:
                return now
            near = []
            for each in sets:
                starts, stops = ([name for name in now if each[name] - now[name] == way] for way in (1, -1))
                allowed = all(map(self.may_switch, starts + stops)) and all(map(may_stop, stops))
                if allowed and max(len(starts), len(stops)) <= 1 and sum(each.values()) >= 2:
                    near.append((sum(self.kw[name] * each[name] for name in now) + 250 * len(starts), each))
            near = [each for __, each in sorted(near, key=lambda pair: pair[0])]
            safe = [each for each in near if plant.settled_outlet(each) < 29]
            if plant.settled_outlet(now) > 34:
                since_s = plant.time_s
                return safe[0] if safe else min(near, key=plant.settled_outlet)
            if not safe or near.index(safe[0]) >= near.index(now):
                since_s = plant.time_s
            if plant.time_s - since_s < 900:
                return now
            since_s = plant.time_s
            return safe[0]

        return advise


class ReferenceAbsorber:
    sources = ("../shared/plants",)

    def __init__(self, name: str, seed: int) -> None:
        self.module = module = reference.shared_module("plants", "absorber")
        self.plant = module.Plant(module.VARIANTS[name.removeprefix("absorber-")], DAYS, seed)
        self.kw = {f"pump_{letter}": kw for letter, kw in zip(module.NAMES, module.KW, strict=True)}
        self.operators = module.Operators(self.plant)

    def step(self, advices: Mapping[str, float | None]) -> Row:
        plant = self.plant
        pumps, ph = self.operators(plant.rows[-1]) if plant.rows else (plant.pumps, 5.5)
        if advices.get("pump_a") is not None:
            pumps = [int(advices[name]) for name in self.kw]
            self.operators.want = list(pumps)  # should the advice end, they go on from there
        return plant.step(pumps, advices.get("ph") or ph) | {"so2_out_true": plant.truth[-1][0]}

    def may_switch(self, pump: str) -> bool:
        return self.plant.may_switch(list(self.kw).index(pump))

    def settled_outlet(self, changes: Row) -> float:
        pumps = [changes.get(name, runs) for name, runs in zip(self.kw, self.plant.pumps, strict=True)]
        return self.plant.outlet(pumps, changes.get("ph"))

    def knowing_adviser(self) -> Adviser:
        ideal = self.module.Ideal(self.plant)
        return lambda row: dict(zip(self.kw, ideal(row)[0], strict=True))


class AbsorberRig:
    def __init__(self, name: str) -> None:
        self.name, self.kind = name, ReferenceAbsorber if name in REFERENCE else DrawnAbsorber
        self.sources = (*self.kind.sources, "benchmarks/scorecard/absorbers.py")
        self.fixed_order = name == "absorber-habit" or (
            name not in REFERENCE and absorber_design(int(name.removeprefix("absorber"))).habits.fixed_order
        )
        self.about = "an absorber" + ", run in a fixed order" * self.fixed_order

    def plant(self, seed: int) -> DrawnAbsorber | ReferenceAbsorber:
        return self.kind(self.name, seed)

    def history(self, seed: int) -> Table:
        plant = self.plant(seed)
        rows = [plant.step({}) for __ in range(DAYS * 86400 // PERIOD_S)]
        time = np.datetime64(START, "ms") + np.arange(len(rows)) * np.timedelta64(PERIOD_S, "s")
        return Table(tuple(rows[0]), np.array([list(row.values()) for row in rows], np.float32), time)

    def recipe_keys(self) -> dict[str, object]:
        pumps = {name: {"kw": kw} for name, kw in self.plant(0).kw.items()}
        roles = {"inlet": "so2_in", "gas_flow": "gas_flow", "ph": "ph", "ph_range": [5.2, 5.7]}
        return {
            "target": "so2_out",
            "inputs": ["load", "gas_flow", "so2_in", "ph", "density", *pumps],
            "period": f"{PERIOD_S}s",
            "tags": {
                f"so2_{end}": {"hold_when": f"purge_{end}", "recovery": "3min"} for end in ("in", "out")
            },
            "absorber": {"limit": LIMIT, "pumps": pumps, **roles},
        }
