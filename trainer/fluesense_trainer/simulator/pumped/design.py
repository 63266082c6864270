"""What makes one absorber differ from another. The ranges are engineering judgement, fitted to no plant."""

import math
from dataclasses import dataclass, replace

from fluesense_trainer.simulator.design import Analyser, Furnace
from fluesense_trainer.simulator.drawn import Ranges

HOUR_S = 3600.0


@dataclass(frozen=True)
class Pump:
    kw: float
    spray: float  # its level's share of the mass transfer; those of all but one pump add up to about 1


@dataclass(frozen=True)
class MotorLimits:
    min_run_s: float = 2 * HOUR_S
    min_rest_s: float = 0.5 * HOUR_S
    starts_a_day: int = 3
    least_running: int = 2


@dataclass(frozen=True)
class Habits:
    """The operators start a pump above one reading, and stop one after a while below another."""

    start_above: float
    stop_below: float
    patience_s: float
    fixed_order: bool  # they never rotate the pumps, so that some hardly switch


@dataclass(frozen=True)
class AbsorberDesign:
    furnace: Furnace
    pumps: dict[str, Pump]  # by tag, from the lowest spray level up
    so2: float  # mg/Nm3 at the inlet, with the usual coal
    coal_spread: float  # the most that its logarithm differs with another coal
    transfer_units: float  # at a spray of 1, full load, the usual coal and pH 5.5
    spray_exponent: float
    gas_exponent: float
    liquid_share: float  # of the resistance to mass transfer; pH and the inlet act on this part alone
    bypass: float  # the share of the gas that slips past the spray
    tank_s: float  # at full load and with no limestone, pH would fall by 1 in this time
    inlet: Analyser
    outlet: Analyser
    habits: Habits
    motors: MotorLimits = MotorLimits()
    limit: float = 35.0


def absorber_design(number: int = 0) -> AbsorberDesign:
    """Even numbers have five pumps and odd ones four; 2, 5, 8 and so on are run in a fixed order."""
    ranges, count = Ranges(number), 5 - number % 2
    pick = ranges.pick
    lowest_kw, so2, spread = pick(550, 900), pick(1500, 3300), pick(0.15, 0.3)
    pumps = {
        f"pump_{'abcde'[level]}": Pump(
            10.0 * round(lowest_kw * (1 + 0.11 * level) * pick(0.97, 1.03) / 10),
            (1 + 0.09 * (level - (count - 1) / 2)) * pick(0.92, 1.08) / (count - 1),
        )
        for level in range(count)
    }
    furnace = ranges.furnace(300, least_load=pick(0.35, 0.5))
    return AbsorberDesign(
        replace(furnace, dispatch_every_s=pick(3, 6) * HOUR_S),
        pumps,
        so2,
        spread,
        transfer_units=math.log(so2 / pick(14, 22)),
        spray_exponent=pick(0.55, 0.8),
        gas_exponent=pick(0.45, 0.65),
        liquid_share=pick(0.25, 0.45),
        bypass=pick(0, 0.0008),
        tank_s=pick(0.35, 0.9) * HOUR_S,
        inlet=ranges.analyser(10),
        outlet=ranges.analyser(0.5),
        habits=Habits(pick(26, 31), pick(8, 13), pick(0.4, 1.2) * HOUR_S, fixed_order=number % 3 == 2),
    )
