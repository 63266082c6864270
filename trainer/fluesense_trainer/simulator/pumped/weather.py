"""All about an absorber that no pump or pH changes: its gas, its trips and its instruments' errors."""

import numpy as np

from fluesense_trainer.simulator.boiler import boiler, metered
from fluesense_trainer.simulator.lines import purges
from fluesense_trainer.simulator.pumped.design import HOUR_S, AbsorberDesign
from fluesense_trainer.simulator.signals import DAY_S, Columns, Signals
from fluesense_trainer.simulator.upsets import Upsets, added, factor


def weather(signals: Signals, design: AbsorberDesign, upsets: Upsets) -> Columns:
    time_s = signals.time_s
    true = boiler(signals, design.furnace, False, upsets)
    read = metered(signals, design.furnace, true)
    sulphur = signals.jumps("coal", -design.coal_spread, design.coal_spread, 16 * HOUR_S)
    sulphur = signals.lag("bunkers", sulphur + signals.wander("seams", 0.035, 1800), 1200)
    so2 = (
        design.so2
        * np.exp(sulphur)
        * factor(upsets, "coal", time_s)
        * np.maximum(21 - true["o2_scr"], 0.01)
        / 17
    )
    purge_in, inlet_dip = purges(signals, "purge_in", design.inlet)
    purge_out, outlet_dip = purges(signals, "purge_out", design.outlet)
    so2_read = signals.lag("inlet", so2, design.inlet.lag_s, design.inlet.dead_s) + signals.noise(
        design.inlet.noise
    )
    trips = [each for each in upsets if each.kind == "pump-trip"]
    return {
        "flow": 2 * true["flue_flow"],
        "so2": so2,
        "transfer": (1 + signals.wander("wear", 0.015, 3 * DAY_S) + signals.wander("liquor", 0.006, 1200)),
        "reactivity": np.exp(signals.wander("quarry", 0.1, 2 * DAY_S)),
        "blinding": added(upsets, "blinding", time_s),
        **{
            f"trip {name}": added([each for each in trips if each.tag == name], "pump-trip", time_s)
            for name in design.pumps
        },
        "load": read["load"],
        "gas_flow": 2 * read["flue_flow"],
        "o2": read["o2_scr"] + 1.4,
        "so2_in": signals.hold("inlet_output", so2_read, purge_in + inlet_dip == 0),
        "purge_in": purge_in,
        "purge_out": purge_out,
        "outlet_dip": outlet_dip,
        "outlet_noise": signals.noise(design.outlet.noise),
        "ph_error": signals.wander("ph_probe", 0.03, DAY_S) + signals.noise(0.008),
        "slurry_meter": 1 + signals.noise(0.01),
        "density_noise": signals.noise(1.2),
    }
