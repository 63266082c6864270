"""A 660 MW boiler that follows the grid, and the NOx that it makes."""

import numpy as np

from fluesense_trainer.simulator.design import Furnace, Pathway
from fluesense_trainer.simulator.signals import DAY_S, Columns, Signals
from fluesense_trainer.simulator.upsets import Upsets, added, depth, factor

FULL_LOAD_MW = 660.0
HALF_LOAD_MW = 335.0
RAMP_MW_PER_S = 0.015 * FULL_LOAD_MW / 60
LEAST_SHARE = 0.25  # of full load, at which a fire stays alight
MILL_SHARE = 0.18  # of the fuel
COAL_CHANGE_S = 12 * DAY_S

METER_NOISE = {
    "load": 0.4,
    "coal": 0.5,
    "feeder_amps": 0.2,
    "air": 5.0,
    "flue_flow": 3.0,
    "o2": 0.025,
    "o2_scr": 0.04,
    "sofa": 0.1,
    "top_mill": 0.0,
    "gas_temp": 0.1,
    "furnace_pa": 12.0,
    "ambient": 0.05,
}


def boiler(signals: Signals, furnace: Furnace, ageing: bool, upsets: Upsets) -> Columns:
    """The true value of each boiler tag, and of `nox` and `fire`, which is 1 while it burns."""
    daily = np.sin(2 * np.pi * (signals.time_s / DAY_S - 0.35))
    dispatch = 495 + 60 * daily + signals.jumps("dispatch", -150, 150, furnace.dispatch_every_s)
    dispatch = np.clip(dispatch, HALF_LOAD_MW, FULL_LOAD_MW)
    turndown = (HALF_LOAD_MW - furnace.least_load_mw) / (FULL_LOAD_MW - HALF_LOAD_MW)
    dispatch -= turndown * (FULL_LOAD_MW - dispatch)
    for each in upsets:
        if each.kind == "load":
            dispatch += each.depth(signals.time_s) * (each.size * FULL_LOAD_MW - dispatch)
    stopping = depth(upsets, "shutdown", signals.time_s) > 0
    load = signals.lag(
        "load", np.where(stopping, LEAST_SHARE * FULL_LOAD_MW, dispatch), 40, per_s=RAMP_MW_PER_S
    )
    fire = signals.lag("fire", 1.0 - (stopping & (load < 1.05 * LEAST_SHARE * FULL_LOAD_MW)), per_s=1 / 120)

    # A mill's fuel is lost at once, and comes back over minutes. The air follows late, so O2 surges.
    tripped = depth(upsets, "mill-trip", signals.time_s)
    tripped = np.maximum(signals.lag("trip", tripped, 10), signals.lag("mill_start", tripped, per_s=1 / 600))
    runback = signals.lag("runback", tripped, 90)
    load = load * (1 - MILL_SHARE * runback)
    load = load + signals.lag("grid", signals.wander("frequency", 2.5, 200), 30)
    share = load / FULL_LOAD_MW

    # Fuel leads the load, and on a ramp the air lags the fuel, so that O2 dips on the way up.
    firing = share + 0.6 * (share - signals.lag("drum", share, 150))
    o2 = 2.9 + 4.2 * (1 - share) - 12 * (firing - share)
    o2 += signals.lag("o2_trim", signals.jumps("o2_bias", -0.5, 0.5, 3000), 30)
    o2 += 2.0 * np.maximum(tripped - signals.lag("air_runback", tripped, 240), 0)
    o2 += signals.lag("o2_mixing", signals.wander("o2_swing", 0.22, 300), 20)
    mills = np.floor(signals.lag("mills_needed", share, 300) / MILL_SHARE)
    switching = np.abs(mills - signals.lag("mill_air", mills, 150))
    o2 += furnace.mill_surge * signals.lag("mill_surge", switching, 30)
    sofa_bias = signals.jumps("sofa_bias", -14, 14, 2400) + added(upsets, "damper", signals.time_s)
    sofa = 25 + 40 * share + signals.lag("damper", sofa_bias, per_s=0.5)
    top_mill = (load + signals.jumps("mill_choice", -70, 70, 5400) > 540).astype(float)
    top_mill = signals.hold("mill", top_mill, signals.cycle("mill_round", 900) < signals.step_s)

    # No tag shows the coal's nitrogen or the flame's unsteadiness.
    new_coal = ageing * signals.lag("bunker", signals.jumps("coal_source", -1, 1, COAL_CHANGE_S), 4 * 3600)
    quality = signals.wander("coal_quality", 0.03, 6 * 3600)
    flame = signals.lag("flame", signals.wander("unsteady", furnace.unsteadiness, 400), 40)
    unseen = quality + 0.12 * new_coal + flame

    def through(name: str, path: Pathway, setting: np.ndarray) -> np.ndarray:
        return path.gain * signals.lag(f"{name}_to_nox", setting, path.lag_s, path.dead_s)

    excess_air = through("o2", furnace.o2, o2 - 4) * (1 + 0.15 * new_coal)
    staging = through("sofa", furnace.sofa, sofa - 55)
    flame_height = through("mill", furnace.top_mill, top_mill - 0.3)
    heat = through("load", furnace.load, share - 0.75)
    nox = furnace.nox * np.exp(excess_air + staging + flame_height + heat + unseen - 0.8 * excess_air**2)
    nox *= fire * factor(upsets, "coal", signals.time_s)

    def alight(burning: np.ndarray, cold: float) -> np.ndarray:
        return fire * burning + (1 - fire) * cold

    coal = (
        255 * firing * (1 + 0.3 * quality + 0.06 * new_coal) * (1 - MILL_SHARE * (tripped - runback)) * fire
    )
    air = alight(1950 * firing * 21 / (21 - o2), 80)
    o2, gas_temp = alight(o2, 20.4), alight(285 + 85 * share, 60)
    ambient = 14 + 5 * daily + signals.wander("weather", 3, 3 * DAY_S)
    return {
        "load": fire * load,
        "coal": coal,
        "feeder_amps": 6 * fire + 0.17 * coal,
        "air": air,
        "flue_flow": signals.lag("gas_path", 0.44 * air, 15),  # through one of the two reactors
        "o2": o2,
        "o2_scr": signals.lag("duct", o2, 25, 15) + 0.5 + signals.wander("leak", 0.1, 7200),
        "sofa": sofa,
        "top_mill": top_mill,
        "gas_temp": signals.lag("economiser", gas_temp, 600) + signals.wander("soot", 2, 4 * 3600),
        "furnace_pa": signals.wander("draught", 20, 40) - 90,
        "ambient": ambient,
        "nox": nox,
        "fire": fire,
    }


def metered(signals: Signals, furnace: Furnace, true: Columns) -> Columns:
    read = {name: true[name] + signals.noise(noise) for name, noise in METER_NOISE.items()}
    read["flue_flow"] *= signals.factor("gas_meter", furnace.gas_meter_wander, 4 * 3600)
    return read
