"""Numbers with a unit in each cell. A dashboard changes it with their size: 996 kW, and then 1.00 MW."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from fluesense.units import plain_unit
from fluesense_trainer.data.units import factor

MULTIPLES = {"K": 1e3, "k": 1e3, "Mil": 1e6, "Bil": 1e9}
COLDEST_K = 150  # below this, K is no temperature of a plant


@dataclass(frozen=True)
class CellUnits:
    unit: str = ""  # in which the values now are
    found: tuple[str, ...] = ()  # all that were turned into it


def in_one_unit(values: np.ndarray, suffixes: pl.Series, stated: str, missing: Counter[str]) -> CellUnits:
    """Converts the values in place: to the header's unit, or else the smallest. Other cells go missing."""
    rows = {
        suffix: (suffixes == suffix).fill_null(False).to_numpy() & ~np.isnan(values)
        for suffix in suffixes.drop_nulls().unique(maintain_order=True)
    }
    if not (rows := {suffix: where for suffix, where in rows.items() if where.any()}):
        return CellUnits()
    bare = values[suffixes.is_null().to_numpy() & ~np.isnan(values)]
    usual = max(rows, key=lambda suffix: rows[suffix].sum())
    factors: dict[str, float] = {}
    if usual in MULTIPLES and plain_unit(stated) != "k" and _are_multiples(values[rows[usual]], usual, bare):
        unit, factors = "", {suffix: MULTIPLES[suffix] for suffix in rows if suffix in MULTIPLES}
    elif stated and factor(usual, stated):
        unit = stated
    elif rows[usual].sum() > len(bare):
        unit = min((each for each in rows if factor(each, usual)), key=lambda each: factor(each, usual) or 1)
    else:
        unit = ""
    if unit:
        factors = {suffix: size for suffix in rows if (size := factor(suffix, unit))}
    for suffix, where in rows.items():
        values[where] = values[where].astype(float) * factors.get(suffix, np.nan)
        if suffix not in factors:
            missing[f"… {suffix}"] += int(where.sum())
    return CellUnits(unit, tuple({size: suffix for suffix, size in factors.items()}.values()) if unit else ())


def _are_multiples(amounts: np.ndarray, suffix: str, bare: np.ndarray) -> bool:
    """K may be kelvin. Thousands continue the bare numbers beside them."""
    size = np.median(np.abs(amounts))
    if suffix != "K":
        return True
    return bool(np.abs(bare).max() > 1.5 * np.abs(amounts).min() if len(bare) else size < COLDEST_K)
