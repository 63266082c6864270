"""From flows to amounts, where their units tell."""

from math import nan

from fluesense.units import plain_unit

_SECONDS = {"h": 3600.0, "hr": 3600.0, "小时": 3600.0, "min": 60.0, "s": 1.0, "d": 86400.0}
_KG = {"mg": 1e-6, "g": 1e-3, "kg": 1.0, "t": 1e3, "千克": 1.0, "吨": 1e3}
_TIMES = {"": 1.0, "k": 1e3, "1000": 1e3, "万": 1e4}
_M3 = {prefix + name: times for prefix, times in _TIMES.items() for name in ("nm3", "m3")}


def amount_of(flow_unit: str) -> tuple[float, str]:
    """The amount that a flow of 1 gives in a second, and its unit."""
    amount, __, time = flow_unit.rpartition("/")
    seconds = _SECONDS.get(plain_unit(time))
    return (1 / seconds, amount.strip()) if amount and seconds else (nan, "")


def kg_per_kg(reagent_unit: str, concentration_unit: str, gas_unit: str) -> float | None:
    """What turns concentration × gas flow into a mass flow in the reagent's unit."""
    (reagent_rate, reagent), (gas_rate, gas) = amount_of(reagent_unit), amount_of(gas_unit)
    mass, __, volume = plain_unit(concentration_unit).partition("/")
    try:
        return (
            _KG[mass]
            / _M3[volume]
            * _M3[plain_unit(gas)]
            * gas_rate
            / (_KG[plain_unit(reagent)] * reagent_rate)
        )
    except KeyError:
        return None
