"""What makes one simulated plant differ from another: its delays, gains and controller settings."""

import math
from dataclasses import dataclass, replace

import numpy as np

NH3_PER_NOX = 0.370  # kg per kg, mole for mole
O3_PER_NOX = 48 / 46


@dataclass(frozen=True)
class Pathway:
    """How one boiler setting reaches the NOx at the reactor's inlet."""

    gain: float  # the share by which one unit of it raises NOx
    dead_s: float
    lag_s: float


@dataclass(frozen=True)
class Furnace:
    nox: float  # mg/Nm3 at middle settings
    o2: Pathway
    sofa: Pathway
    top_mill: Pathway
    load: Pathway
    least_load_mw: float = 335.0
    dispatch_every_s: float = 4500.0
    unsteadiness: float = 0.007  # the flame's share of the NOx, which no tag shows
    mill_surge: float = 0.0  # the O2, in points, that a mill's air adds as it starts or stops
    gas_meter_wander: float = 0.0  # as a share of the flow


@dataclass(frozen=True)
class Analyser:
    dead_s: float
    lag_s: float
    noise: float
    purge_every_s: float
    purge_s: float
    wander: float = 0.0  # of an inlet probe's sample about the duct's mean, as a share


@dataclass(frozen=True)
class Tuning:
    """The plant's own control: a molar ratio to the measured inlet NOx, and a PID trim on the outlet."""

    feed_forward: float
    gain: float  # mg/Nm3 of dose for each mg/Nm3 of error
    integral_s: float
    derivative_s: float = 0.0
    lead_s: float = 0.0  # on the feed-forward
    inlet_lead_s: float = 0.0  # a further one on the inlet's reading, which is late
    washout_s: float = 30.0  # of the leads and the derivative
    filter_s: float = 0.0  # on every reading
    per_degree: float = 0.0  # the share by which the ratio rises with the gas's temperature above `usual_c`
    usual_c: float = 0.0


@dataclass(frozen=True)
class Supply:
    """What lies between the PLC's demand and the gas, besides the valve's lag and the dead time."""

    tagged: bool = False  # the demand and the valve's position are tags
    after_meter_s: float = 0.0  # a lag that the meter does not see, as in a pyrolysis chamber
    least_flow: float = 0.0
    stiction: float = 0.0  # the valve's dead band, as a share of the full flow
    flow_gain: float = 0.0  # of the PI that holds the meter at the demand
    flow_integral_s: float = math.inf
    pressure_wander: float = 0.0  # as a share of the flow; the meter sees it
    strength_wander: float = 0.006  # the meter does not


@dataclass(frozen=True)
class Mixing:
    unevenness: float  # half of the gas gets this share more of the reagent, and half less
    probe_place: float  # of the outlet's probe: 1 in the rich half, and -1 in the lean one


@dataclass(frozen=True)
class SlipAnalyser:
    """An in-situ laser, in ppm. Its zero wanders, and in dust it drops to nothing."""

    noise: float
    wander: float
    dropped_share: float  # of the time


@dataclass(frozen=True)
class LineDesign:
    """A furnace, and the reagent line and analysers of the reactor behind it."""

    furnace: Furnace
    inlet: Analyser
    outlet: Analyser
    tuning: Tuning
    kg_per_kg: float
    removal_only: bool  # the ratio is to the NOx to be removed, not to all of it
    max_flow: float
    valve_lag_s: float
    dead_s: float
    delivery: float  # the reagent that reaches the gas, over what its meter shows
    setpoint: float = 40.0
    supply: Supply = Supply()
    mixing: Mixing | None = None
    slip: SlipAnalyser | None = None
    authority: float = 0.32  # of the full flow, that advice may have either side of the feed-forward
    tracking_s: float = 900.0  # the plant's own integral term follows the advice, to be ready to take over


@dataclass(frozen=True)
class ReactorSide:
    """One of the reactors ahead of a stack. No tag shows any of its numbers."""

    line: LineDesign
    storage: float
    reactivity: float
    gas: float  # its flow, over an equal share of the unit's
    nox: float  # its inlet, over the furnace's mean
    probe: float  # what its outlet probe samples, over the mean of the duct


@dataclass(frozen=True)
class Stack:
    """The analyser that the plant is judged on, and the PI that trims the sides' set points from it."""

    analyser: Analyser
    gain: float = 0.2
    integral_s: float = 600.0
    tracks: bool = False  # under advice it follows the probes' bias, in place of integrating


@dataclass(frozen=True)
class OzoneSite:
    strand: bool = False  # the gas is a sinter strand's, not a boiler's
    warmer_c: float = 0.0
    scrubbing: float = 1.0  # a factor on the scrubber's transfer units for NO2


@dataclass(frozen=True)
class PlantDesign:
    scr: LineDesign
    storage: float  # ammonia that a catalyst layer can hold, as seconds of 1 mg/Nm3 at full flow
    reactivity: float
    ozone: LineDesign
    duct_m3: float
    scrubber_lag_s: float
    sides: tuple[ReactorSide, ...]
    stack: Stack
    ozone_site: OzoneSite = OzoneSite()


def design(number: int = 0) -> PlantDesign:
    """Plant 0 is in the middle of every range; any other draws its values from them."""
    random = np.random.default_rng([number, 7])

    def pick(low: float, high: float) -> float:
        return float(random.uniform(low, high)) if number else (low + high) / 2

    def seconds(low: float, high: float) -> float:
        return 5.0 * round(pick(low, high) / 5)

    def furnace(nox: float) -> Furnace:
        return Furnace(
            nox * pick(0.85, 1.15),
            o2=Pathway(pick(0.07, 0.12), seconds(30, 90), seconds(20, 60)),
            sofa=Pathway(-pick(0.003, 0.006), seconds(80, 200), seconds(30, 70)),
            top_mill=Pathway(pick(0.08, 0.16), seconds(50, 130), seconds(30, 70)),
            load=Pathway(pick(0.1, 0.3), seconds(20, 60), seconds(60, 140)),
        )

    def analyser(noise: float) -> Analyser:
        return Analyser(seconds(30, 100), seconds(15, 40), noise, 600 * round(pick(6, 24)), seconds(180, 480))

    scr = LineDesign(
        furnace(350),
        analyser(0.9),
        analyser(0.4),
        Tuning(pick(0.9, 1.0), pick(0.3, 0.5), seconds(400, 700)),
        NH3_PER_NOX,
        removal_only=True,
        max_flow=250,
        valve_lag_s=seconds(5, 15),
        dead_s=seconds(40, 140),
        delivery=pick(0.92, 1.08),
    )
    ozone = LineDesign(
        furnace(200),
        analyser(0.6),
        analyser(0.4),
        Tuning(pick(1.5, 1.7), pick(0.6, 1.0), seconds(150, 250)),
        O3_PER_NOX,
        removal_only=False,
        max_flow=250,
        valve_lag_s=seconds(15, 35),
        dead_s=seconds(10, 50),
        delivery=pick(0.92, 1.08),
    )
    reactors = pick(14e3, 30e3), pick(2.1, 2.7), ozone, pick(380, 560), seconds(20, 50)

    def side(dead_s: float, gas: float, nox: float, probe: float) -> ReactorSide:
        line = replace(
            scr, inlet=analyser(0.9), outlet=analyser(0.4), dead_s=dead_s, delivery=pick(0.92, 1.08)
        )
        return ReactorSide(line, pick(14e3, 30e3), pick(2.1, 2.7), gas, nox, probe)

    gas, nox, high = pick(-0.04, 0.08), pick(-0.08, 0.04), (-1) ** number
    sides = (
        side(seconds(40, 110), 1 + gas, 1 + nox, 1 + high * pick(0.08, 0.2)),
        side(seconds(70, 140), 1 - gas, 1 - nox, 1 - high * pick(0.02, 0.2)),
    )
    stack = Stack(replace(analyser(0.3), dead_s=seconds(120, 220), lag_s=seconds(40, 80)))
    return PlantDesign(scr, *reactors, sides, stack)
