"""Which 0/1 tags show an analyser's purges and calibrations."""

from collections.abc import Mapping, Sequence

import numpy as np

from fluesense_trainer.data.table import Table
from fluesense_trainer.prepare.dirt import DirtyPeriod
from fluesense_trainer.prepare.dirt.purges import recovery_s
from fluesense_trainer.prepare.dirt.stretches import covered, sampled, stretches

MOST_SET_SHARE = 0.3
MOST_FLAGS = 4


def held_rows(flag: np.ndarray, recovery_rows: int) -> np.ndarray:
    return covered([(start, stop + recovery_rows) for start, stop in stretches(flag == 1)], len(flag))


def flags_of(
    table: Table, flags: Mapping[str, bool], dirt: Sequence[DirtyPeriod], period_s: float
) -> dict[str, tuple[list[str], float]]:
    """For each tag that is held, its flags and its recovery. `flags` says which are named as purges."""
    running = ~covered([(each.start, each.stop) for each in dirt if not each.tag], len(table))
    holds: dict[str, list[tuple[int, int]]] = {}
    for period in dirt:
        if period.tag and period.kind in ("purge", "calibration"):
            holds.setdefault(period.tag, []).append((period.start, period.stop))
    found: dict[str, list[str]] = {}
    explained: dict[str, np.ndarray] = {}
    # A flag for both of two others, such as "any analyser in service", comes last and adds nothing.
    for flag in sorted(flags, key=lambda flag: np.count_nonzero(table[flag] == 1)):
        is_set = (table[flag] == 1) & running
        if not 3 < is_set.sum() <= MOST_SET_SHARE * running.sum():
            continue
        within = [name for name, where in holds.items() if covered(where, len(table))[is_set].mean() > 0.7]
        for name in dict.fromkeys([*_standing_still(table, is_set, running, flags[flag]), *within]):
            known = explained.setdefault(name, np.zeros(len(table), bool))
            if name != flag and known[is_set].mean() < 0.9 and len(found.get(name, ())) < MOST_FLAGS:
                found.setdefault(name, []).append(flag)
                known |= is_set
    return {
        name: (
            held_by,
            max(recovery_s(table[name], stretches(table[flag] == 1), period_s) for flag in held_by),
        )
        for name, held_by in found.items()
    }


def _standing_still(table: Table, is_set: np.ndarray, running: np.ndarray, is_named: bool) -> list[str]:
    """The tags that stand still while the flag is set, and not otherwise."""

    def still_share(mask: np.ndarray) -> np.ndarray:
        rows = sampled(np.flatnonzero(mask[1:] & mask[:-1]))[::3]
        steps = table.values[rows + 1] - table.values[rows]
        return (steps == 0).sum(axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)

    held = np.flatnonzero((still_share(is_set) > 0.9) & (still_share(running & ~is_set) < 0.5))
    # A stopped mill's current also stands still, but at 0 each time.
    return [table.names[at] for at in held if is_named or np.nanmax(np.abs(table.values[is_set, at])) > 0]
