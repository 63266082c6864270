"""The spray tower and its tank. Flows of SO2 and limestone are molar shares of the SO2 at full load."""

import math
from typing import NamedTuple

from fluesense_trainer.simulator.pumped.design import HOUR_S, AbsorberDesign

FULL_GAS = 2000.0  # kNm3/h
USUAL_PH = 5.5
USUAL_STOCK_S = 0.8 * HOUR_S  # the undissolved limestone that keeps that pH at full load, as time of feed
BLEED_S = 28 * HOUR_S  # in which gypsum carries the stock away
BLINDING_PH, BLINDING_STOCK = 5.85, 3.0
LEAST_PH = 3.5
DEWATERING = (1095.0, 1145.0)  # kg/m3: the belt stops and starts


class Gas(NamedTuple):
    flow: float
    so2: float
    transfer: float  # a factor that no tag shows: worn nozzles, and the liquor's chemistry
    reactivity: float  # of the limestone


class Tower:
    def __init__(self, design: AbsorberDesign) -> None:
        self.design = design
        self.ph, self.stock_s, self.blinding = USUAL_PH, 0.7 * USUAL_STOCK_S, 0.0
        self.density, self.dewatering = sum(DEWATERING) / 2, False

    def load(self, gas_flow: float, so2: float) -> float:
        return gas_flow * so2 / (FULL_GAS * self.design.so2)

    def outlet(self, gas: Gas, spray: float, ph: float) -> float:
        """Two-film theory: the gas's resistance and the liquid's lie in series."""
        design = self.design
        liquid = math.sqrt(gas.so2 / design.so2) * 10 ** (0.25 * (USUAL_PH - ph)) * (1 + 0.7 * self.blinding)
        units = design.transfer_units * gas.transfer / (1 + design.liquid_share * (liquid - 1))
        units *= spray**design.spray_exponent / (gas.flow / FULL_GAS) ** design.gas_exponent
        units *= 1 - ((self.density - 1115) / 220) ** 2
        return gas.so2 * (design.bypass + (1 - design.bypass) * math.exp(-units))

    def step(self, gas: Gas, spray: float, feed: float, step_s: float) -> float:
        """Gives the outlet's SO2."""
        outlet = self.outlet(gas, spray, self.ph)
        absorbed, stock = self.load(gas.flow, gas.so2 - outlet), self.stock_s / USUAL_STOCK_S
        dissolved = gas.reactivity * stock * 10 ** (0.7 * (USUAL_PH - self.ph)) * (1 - 0.85 * self.blinding)
        self.stock_s = max(self.stock_s + (feed - dissolved - self.stock_s / BLEED_S) * step_s, 0)
        self.ph = max(self.ph + (dissolved - absorbed) * step_s / self.design.tank_s, LEAST_PH)

        # Sulphite coats the limestone at a high pH or in a surplus, and acid slowly frees it.
        coating = max(self.ph - BLINDING_PH, 0) + 0.15 * max(stock / BLINDING_STOCK - 1, 0)
        freeing = 0.1 + 0.6 * max(5.35 - self.ph, 0)
        self.blinding += (coating * (1 - self.blinding) - freeing * self.blinding) * step_s / HOUR_S
        self.dewatering = self.density > DEWATERING[not self.dewatering]
        self.density += (3 * absorbed - 9 * self.dewatering) * step_s / HOUR_S
        return outlet


class PhControl:
    """The DCS's feed of limestone: a ratio to the SO2 that it reads, and a PI on pH."""

    RATIO, GAIN, INTEGRAL_S, MOST_FEED = 1.03, 1.6, 2.5 * HOUR_S, 2.2

    def __init__(self) -> None:
        self.trim, self.feed = 0.0, 0.7

    def act(self, load: float, error: float, step_s: float) -> None:
        """It holds the feed while a reading is missing."""
        wanted = self.RATIO * load + self.GAIN * error + self.trim
        if not math.isnan(wanted):
            self.feed = min(max(wanted, 0), self.MOST_FEED)
            if (wanted - self.feed) * error <= 0:
                self.trim += self.GAIN * error * step_s / self.INTEGRAL_S
