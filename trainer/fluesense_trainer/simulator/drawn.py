"""Plants whose structure is drawn as well as their constants, each with its own control well tuned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fluesense.messages import Template, _, joined
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator import design as parts
from fluesense_trainer.simulator.boiler import FULL_LOAD_MW
from fluesense_trainer.simulator.historian import compressed
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.simulator.tuning import commissioned
from fluesense_trainer.simulator.upsets import Upset

Layout = Literal["two sides", "one side", "lone analyser", "ozone", "ozone, sinter"]
Reagent = Literal["ammonia", "hydrolysis", "pyrolysis", "generator"]

# The numbers run through these in turn, so that a few plants already differ and 24 have every pairing.
LAYOUTS: tuple[Layout, ...] = (
    *("two sides", "one side", "ozone", "two sides"),
    *("lone analyser", "two sides", "one side", "ozone, sinter"),
)
REAGENTS: tuple[Reagent, ...] = ("hydrolysis", "pyrolysis", "ammonia")
PARTS = {"two sides": "unit", "one side": "unit", "lone analyser": "scr"}
AGED_SHARE = 0.35
WORDS = {
    "two sides": Template("two reactors and a stack"),
    "one side": Template("one reactor and a stack"),
    "lone analyser": Template("one reactor with one analyser behind it"),
    "ozone": Template("ozone behind a boiler"),
    "ozone, sinter": Template("ozone behind a sinter strand"),
    "ammonia": Template("ammonia gas"),
    "hydrolysis": Template("urea by hydrolysis"),
    "pyrolysis": Template("urea by pyrolysis"),
}


@dataclass(frozen=True)
class DrawnPlant:
    layout: Layout
    reagent: Reagent  # urea gives its ammonia by hydrolysis ahead of the meter, or by pyrolysis after it
    aged: bool
    design: parts.PlantDesign
    compression: float  # its historian's deviation, as a share of each tag's mean

    @property
    def part(self) -> str:
        return PARTS.get(self.layout, "ozone")

    @property
    def structure(self) -> str:
        reagent = [] if self.part == "ozone" else [WORDS[self.reagent]()]
        return joined([WORDS[self.layout](), *reagent, *[_("an aged catalyst")] * self.aged], "; ")

    def plant(self, seed: int = 0, faults: Sequence[str | Upset] = (), ageing: bool = False) -> Plant:
        return Plant(self.design, seed, parts=[self.part], step_tests=False, ageing=ageing, faults=faults)

    def history(self, days: float, seed: int = 0) -> Table:
        """Ordinary running, with no step test, as its historian exports it."""
        return compressed(self.plant(seed).history(days), self.compression)


def draw(number: int) -> DrawnPlant:
    """It takes a few seconds, in which the plant's own control is tuned."""
    ranges, layout = Ranges(number), LAYOUTS[number % len(LAYOUTS)]
    reagent = REAGENTS[number % len(REAGENTS)] if layout in PARTS else "generator"
    aged = layout in PARTS and ranges.pick(0, 1) < AGED_SHARE
    design = ranges.scr(layout, reagent, aged) if layout in PARTS else ranges.ozone(layout)
    drawn = DrawnPlant(layout, reagent, aged, design, compression=ranges.pick(0.002, 0.009))
    # A generator's least output is what the plant needs in its leanest hours, or well below.
    least = ranges.pick(0.4, 1.1) if reagent == "generator" else 0.0
    return replace(drawn, design=commissioned(design, drawn.part, ranges.pick(1.2, 1.7), least))


class Ranges:
    """One plant's draws. The ranges are engineering judgement, fitted to no real plant."""

    def __init__(self, number: int) -> None:
        self.random = np.random.default_rng([number, 23])
        self.usual = parts.design(0)

    def pick(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def seconds(self, low: float, high: float) -> float:
        return 5.0 * round(self.pick(low, high) / 5)

    def scr(self, layout: Layout, reagent: Reagent, aged: bool) -> parts.PlantDesign:
        pick, furnace = self.pick, self.furnace(self.pick(260, 420), self.pick(0.3, 0.5))
        unevenness = pick(0.045, 0.07) if aged else pick(0.02, 0.05)
        line = self.line(self.usual.scr, furnace, reagent, unevenness)
        storage, reactivity = pick(7e3, 22e3), pick(1.65, 1.95) if aged else pick(2.3, 3.2)
        if layout == "lone analyser":  # its probe is all that the plant is judged on
            line = replace(line, slip=self.slip())
            return replace(self.usual, scr=line, storage=storage, reactivity=reactivity)

        def side(gas: float, nox: float) -> parts.ReactorSide:
            own = replace(line, inlet=self.analyser(1.5, 0.015), outlet=self.analyser(0.6), slip=self.slip())
            own = replace(own, delivery=pick(0.94, 1.06), mixing=parts.Mixing(unevenness, pick(-0.3, 0.6)))
            own = replace(own, dead_s=line.dead_s + self.seconds(0, 20))
            catalyst = storage * pick(0.85, 1.15), reactivity * pick(0.9, 1.1)
            return parts.ReactorSide(own, *catalyst, gas, nox, probe=pick(0.92, 1.08))

        gas, nox = pick(-0.15, 0.15), pick(-0.06, 0.06)
        sides = (side(1 + gas, 1 + nox), side(1 - gas, 1 - nox)) if layout == "two sides" else (side(1, 1),)
        analyser = replace(self.analyser(0.5), dead_s=self.seconds(110, 250), lag_s=self.seconds(25, 70))
        return replace(self.usual, scr=line, sides=sides, stack=parts.Stack(analyser, 0.1, 400, tracks=True))

    def ozone(self, layout: Layout) -> parts.PlantDesign:
        pick = self.pick
        line = self.line(
            self.usual.ozone, self.furnace(pick(130, 240), pick(0.4, 0.6)), "generator", pick(0.05, 0.14)
        )
        line = replace(line, outlet=replace(line.outlet, dead_s=self.seconds(50, 160)))
        line = replace(line, authority=pick(0.25, 0.35))  # its need varies more than an SCR's
        site = parts.OzoneSite(layout == "ozone, sinter", pick(-16, -2), scrubbing=np.exp(pick(-0.6, 0.6)))
        duct_m3, scrubber_lag_s = pick(480, 700), self.seconds(15, 45)
        return replace(
            self.usual, ozone=line, duct_m3=duct_m3, scrubber_lag_s=scrubber_lag_s, ozone_site=site
        )

    def furnace(self, nox: float, least_load: float) -> parts.Furnace:
        pick, seconds = self.pick, self.seconds
        return parts.Furnace(
            nox,
            o2=parts.Pathway(pick(0.06, 0.13), seconds(0, 70), seconds(10, 50)),
            sofa=parts.Pathway(-pick(0.002, 0.006), seconds(10, 160), seconds(30, 70)),
            top_mill=parts.Pathway(pick(0.05, 0.14), seconds(10, 110), seconds(40, 90)),
            load=parts.Pathway(pick(-0.15, 0.3), seconds(10, 60), seconds(60, 140)),
            least_load_mw=least_load * FULL_LOAD_MW,
            dispatch_every_s=pick(2500, 8000),
            unsteadiness=pick(0.008, 0.025),
            mill_surge=pick(0, 1.2),
            gas_meter_wander=pick(0.003, 0.018),
        )

    def analyser(self, most_noise: float, most_wander: float = 0) -> parts.Analyser:
        return parts.Analyser(
            dead_s=self.seconds(35, 90),
            lag_s=self.seconds(15, 35),
            noise=most_noise * self.pick(0.5, 1),
            purge_every_s=600 * round(self.pick(10, 36)),
            purge_s=self.seconds(180, 400),
            wander=most_wander * self.pick(0.2, 1),
        )

    def slip(self) -> parts.SlipAnalyser:
        return parts.SlipAnalyser(self.pick(0.1, 0.3), self.pick(0.05, 0.3), self.pick(0, 0.04))

    def line(
        self, usual: parts.LineDesign, furnace: parts.Furnace, reagent: Reagent, unevenness: float
    ) -> parts.LineDesign:
        pick, seconds = self.pick, self.seconds
        lags_s = {"hydrolysis": (45, 300), "generator": (25, 130)}.get(reagent, (5, 15))
        lag_s = seconds(*lags_s)
        supply = parts.Supply(
            tagged=True, strength_wander=pick(0.003, 0.01 if reagent == "ammonia" else 0.025)
        )
        if reagent != "generator":  # a generator has no valve, and keeps its own output
            supply = replace(
                supply,
                after_meter_s=seconds(45, 300) if reagent == "pyrolysis" else seconds(0, 15),
                stiction=pick(0.001, 0.01),
                flow_gain=pick(0.5, 1.2) if reagent == "hydrolysis" else 0.1,
                flow_integral_s=60 + 2 * lag_s,
                pressure_wander=pick(0.003, 0.02),
            )
        return replace(
            usual,
            furnace=furnace,
            inlet=self.analyser(1.5, 0.015),
            outlet=self.analyser(0.6),
            valve_lag_s=lag_s,
            dead_s=seconds(10, 50),
            delivery=pick(0.94, 1.06),
            setpoint=float(round(pick(39, 43))),
            supply=supply,
            mixing=parts.Mixing(unevenness, 0),
            authority=pick(0.2, 0.32),
            tracking_s=1.0,
        )
