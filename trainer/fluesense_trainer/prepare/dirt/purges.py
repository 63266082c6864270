"""Which of a tag's holds are an analyser's purges, and how long it takes to recover from one."""

import numpy as np
from scipy.special import bdtrc

from fluesense_trainer.prepare.compression import Compression, corners, digit_of
from fluesense_trainer.prepare.dirt.stretches import Stretch, quantiles

LEAST_PURGES = 3
PURGE_S = (30.0, 1800.0)
SHORTEST_CYCLE_S = 600.0
TIMER_SLACK_S = 20.0
FALSE_TIMER_CHANCE = 1e-6
MOST_TIMED = 2000
RECOVERY_S = 60.0
LONGEST_RECOVERY_S = 300.0


def purges_among(held: list[Stretch], period_s: float) -> list[Stretch]:
    """A timer runs the purges, so they come again and again and last about as long."""
    short = [(start, stop) for start, stop in held if (stop - start) * period_s <= PURGE_S[1]]
    if len(short) < LEAST_PURGES:
        return []
    lengths = np.array([stop - start for start, stop in short])
    usual = np.median(lengths)
    alike = np.count_nonzero(np.abs(lengths - usual) <= usual / 3)
    return short if usual * period_s >= PURGE_S[0] and alike >= max(LEAST_PURGES, len(short) / 2) else []


def level_lines(readings: np.ndarray, compression: Compression) -> list[Stretch]:
    """The longest tenth of a compressed tag's lines, if level. A hold is one, but so is a calm plant."""
    kept = np.flatnonzero(corners(readings, digit_of(readings)))
    lengths, rises = np.diff(kept), np.abs(np.diff(readings[kept]))
    long = (lengths > np.quantile(lengths[np.isfinite(rises)], 0.9)) & (rises <= 2 * compression.deviation)
    return list(zip((kept[:-1][long] + 1).tolist(), (kept[1:][long] + 1).tolist(), strict=True))


def on_a_timer(held: list[Stretch], period_s: float) -> list[Stretch]:
    """Those that end one cycle after or before another, for a cycle that more of them keep than by chance.

    The ends count, since compression blurs where a hold starts, and keeps the jump that ends it.
    """
    held = [(start, stop) for start, stop in held if PURGE_S[0] <= (stop - start) * period_s <= PURGE_S[1]]
    if len(held) <= LEAST_PURGES:
        return []
    slack = max(round(TIMER_SLACK_S / period_s), 1)
    ends, lengths = np.array([(stop, stop - start) for start, stop in held]).T
    # The longer, the likelier a purge: each shorter length lets in more of the plant's own calm.
    for count in np.unique(np.geomspace(LEAST_PURGES + 1, min(len(held), MOST_TIMED), 8).astype(int)):
        if cycle := _cycle(np.sort(ends[np.argsort(-lengths)[:count]]), slack, SHORTEST_CYCLE_S / period_s):
            break
    else:
        return []
    return [
        held[at] for at in np.flatnonzero(_in_step(ends, np.sort(lengths)[-count] <= lengths, cycle, slack))
    ]


def _cycle(ends: np.ndarray, slack: int, shortest: float) -> int:
    """The shortest gap between the ends that is far more common than at random; 0 if there is none."""
    gaps = np.sort(np.concatenate([ends[step:] - ends[:-step] for step in (1, 2, 3)]))
    cycles = np.unique(gaps[gaps >= shortest])
    counts = np.searchsorted(gaps, cycles + slack, "right") - np.searchsorted(gaps, cycles - slack)
    by_chance = min((2 * slack + 1) * len(ends) / np.ptp(ends), 1)
    is_rare = len(cycles) * bdtrc(counts - 2, len(ends), by_chance) < FALSE_TIMER_CHANCE
    # Calm comes in spells, which crowds the short gaps: a timer stands out from the gaps beside it too.
    beside = np.searchsorted(gaps, 1.2 * cycles) - np.searchsorted(gaps, 0.8 * cycles)
    is_rare &= 2 * counts > beside
    return int(cycles[(counts * is_rare).argmax()]) if is_rare.any() else 0


def _in_step(ends: np.ndarray, is_long: np.ndarray, cycle: int, slack: int) -> np.ndarray:
    """The long ones that lie a few whole cycles from another, and then all that do so from two of those."""
    due = ends[:, None] + cycle * np.array([-4, -3, -2, -1, 1, 2, 3, 4])

    def partners(among: np.ndarray) -> np.ndarray:
        return (
            np.searchsorted(among, due + 2 * slack, "right") > np.searchsorted(among, due - 2 * slack)
        ).sum(1)

    timed = is_long & (partners(ends[is_long]) > 0)
    while (more := ~timed & (partners(ends[timed]) > 1)).any():
        timed |= more
    return timed


def recovery_s(readings: np.ndarray, purges: list[Stretch], period_s: float) -> float:
    """How long after a purge the reading still moves the same way each time; at least a minute."""
    after = np.array([stop for _, stop in purges])[:, None] + np.arange(LONGEST_RECOVERY_S // period_s + 2)
    steps = np.diff(readings[after.astype(int).clip(max=len(readings) - 1)])
    # By the quartiles, so that the plant's own moves do not count. One row more is for the last of it.
    lower, upper = quantiles(steps, 0.25, 0.75)
    alike = (lower > (upper - lower) / 2) | (upper < (lower - upper) / 2)
    rows = np.append(alike, False).argmin()
    return max(float(rows + 1) * period_s if rows else 0.0, min(RECOVERY_S, 6 * period_s))
