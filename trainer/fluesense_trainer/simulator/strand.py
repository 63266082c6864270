"""A sinter strand, whose short stops are part of the job."""

import numpy as np

from fluesense_trainer.simulator.boiler import FULL_LOAD_MW
from fluesense_trainer.simulator.design import Furnace
from fluesense_trainer.simulator.signals import DAY_S, Columns, Signals
from fluesense_trainer.simulator.upsets import Upsets, factor

STOP_S = 700.0  # on average
STOPS_A_DAY = 2.0


def strand(signals: Signals, furnace: Furnace, upsets: Upsets) -> Columns:
    """True values under a boiler's names and on its scales: `load` is the speed, and `sofa` the coke rate."""
    chance = signals.jumps("stop", 0, 1, STOP_S)
    moving = signals.lag("drive", 1.0 * (chance > STOPS_A_DAY * STOP_S / DAY_S), 25)
    speed = moving * signals.lag("speed", signals.jumps("pace", 0.85, 1, 5 * 3600), 150)
    coke = signals.jumps("coke", 0.92, 1.08, 4 * 3600)

    # The bed burns on after a stop, while the fan is throttled and draws mostly air.
    burning = signals.lag("bed", speed, 260)
    false_air = signals.lag("seals", signals.wander("false_air", 0.012, 450), 30)
    unseen = signals.wander("ore", 0.07, 10 * 3600)
    unseen += signals.lag("front", signals.wander("bed_voids", furnace.unsteadiness, 400), 40)
    nox = furnace.nox * (0.25 + 0.8 * burning) * signals.lag("feeding", coke, 450, 500)
    o2 = 20.3 - 5 * burning + 10 * false_air
    return {
        "load": FULL_LOAD_MW * speed,
        "sofa": 50 * coke,
        "top_mill": 0 * speed,
        "o2": o2,
        "o2_scr": signals.lag("wind_main", o2, 25, 15),
        "flue_flow": 900 * (0.5 + 0.5 * signals.lag("fan", speed, 80)) * (1 + false_air),
        "gas_temp": 290 + 60 * signals.lag("wind_boxes", speed, 700),
        "nox": nox * np.exp(unseen - 2 * false_air) * factor(upsets, "coal", signals.time_s),
    }
