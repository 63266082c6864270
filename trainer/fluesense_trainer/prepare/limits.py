"""Learns each tag's checks from its history, so that what is normal for it raises nothing."""

import math
from collections.abc import Mapping

import numpy as np

from fluesense._scan import SENTINEL
from fluesense.model.manifest import Tag
from fluesense_trainer.prepare.compression import compression_of
from fluesense_trainer.regression.scaling import standard_scores

ENVELOPE_MARGIN = 0.15  # of the span in training
FALSE_FLAT_CHANCE = 1e-7  # in each scan
STILL_SHARE = 0.5  # a tag that repeats itself this often normally stands still
MOST_HELD_SHARE = 0.25
LEAST_HOLDS = 4
GLITCH_SPANS = 2.0  # beyond the middle 98% of the readings, in widths of it
MOST_GLITCH_SHARE = 0.003
SPIKE_DEVIATIONS = 8  # of a compression
STANDSTILL_S = 60
OFF_SHARE = 0.25  # of a flow's least in training
TOGETHER = 0.8  # correlation
LONGEST_PERIOD_S = 600


def runs(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal readings starts, and its length."""
    starts = np.flatnonzero(np.append(True, readings[1:] != readings[:-1]))
    return starts, np.diff(starts, append=len(readings))


def flat_scans(readings: np.ndarray) -> int:
    """The repeats in a row that a live reading does not reach; 0 if the tag may stand still."""
    starts, lengths = runs(readings)
    lengths = lengths[np.isfinite(readings[starts])]
    if len(lengths) < 20:
        return 0
    # Counted by run, so that the holds themselves hardly weigh.
    repeat_chance = np.clip(np.mean(lengths > 1), 1 / len(lengths), 0.5)
    scans = math.ceil(max(4 * np.quantile(lengths, 0.95), math.log(FALSE_FLAT_CHANCE, repeat_chance)))
    return scans if lengths[lengths > scans].sum() <= MOST_HELD_SHARE * lengths.sum() else 0


def rails(readings: np.ndarray) -> tuple[float, float] | None:
    """The least and the most reading, where the tag stood still there: it saturates, and is not held."""
    starts, lengths = runs(readings)
    stood = readings[starts[lengths > max(flat_scans(readings), 2)]]
    low, high = np.fmin.reduce(readings), np.fmax.reduce(readings)
    found = float(low) if low in stood else -SENTINEL, float(high) if high in stood else SENTINEL
    return found if low in stood or high in stood else None


def holds_like_an_analyser(readings: np.ndarray, longest_scans: int) -> bool:
    """Whether a lively tag stands still again and again, for a short time and at ever new values."""
    starts, lengths = runs(readings)
    if not (flat := flat_scans(readings)) or np.mean(lengths > 1) > 0.2 or compression_of(readings):
        return False
    long = lengths > 2 * flat
    return len(set(readings[starts[long]])) >= LEAST_HOLDS and np.median(lengths[long]) <= longest_scans


def glitches(readings: np.ndarray) -> np.ndarray:
    """The rows of rare, lone readings far beyond all the rest."""
    rows = np.flatnonzero(np.isfinite(readings))
    if len(rows) < 1 / MOST_GLITCH_SHARE:
        return rows[:0]
    valid = readings[rows].astype(float)
    low, high = np.quantile(valid, [0.01, 0.99])
    far = GLITCH_SPANS * (high - low)
    places = np.flatnonzero((valid < low - far) | (valid > high + far))
    around = np.median(valid[(places[:, None] + np.arange(-2, 3)).clip(0, len(valid) - 1)], axis=1)
    places = places[(around >= low - far / 4) & (around <= high + far / 4)]
    return rows[places] if far and len(places) <= MOST_GLITCH_SHARE * len(rows) else rows[:0]


def median_of_three(values: np.ndarray) -> np.ndarray:
    a, b, c = values[:-2], values[1:-1], values[2:]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def white_noise(readings: np.ndarray) -> float:
    """The deviation of white noise on a signal. A drift, a ramp or a random walk adds nothing to it."""
    bends = np.diff(readings.astype(float), 2)
    if np.isfinite(bends[1:] + bends[:-1]).sum() < 10:
        return 0.0
    bends[np.abs(bends) > np.nanquantile(np.abs(bends), 0.995)] = np.nan
    return float(max(-np.nanmean(bends**2) / 2 - np.nanmean(bends[1:] * bends[:-1]), 0) ** 0.5)


def standstill_scans(lively: np.ndarray, period_s: float | None) -> int:
    """For how long all these readings must stand still to say that the PLC has stopped; 0 for never."""
    if not period_s or not lively.size:
        return 0
    changed = (lively[1:] != lively[:-1]).any(axis=1)
    lengths = np.diff(np.flatnonzero(changed & np.isfinite(lively[1:]).any(axis=1)))
    if len(lengths) < 20:
        return 0
    # Counted by run, so that a stop in the history does not weigh.
    chance = np.clip(np.mean(lengths > 1), 1 / len(lengths), 0.5)
    usual, rare = np.quantile(lengths, [0.5, 0.99])
    by_chance = math.log(FALSE_FLAT_CHANCE, chance) if usual == 1 else 0
    return math.ceil(max(STANDSTILL_S / period_s, by_chance, usual + 6 * (rare - usual)))


def shutdown_levels(readings: Mapping[str, np.ndarray], period_s: float | None) -> dict[str, float]:
    """For the flows that rise and fall together with the load: a level far below any at which it ran."""
    bounds = {name: np.nanquantile(each, [0.001, 0.999]) for name, each in readings.items()}
    flows = [name for name, (low, high) in bounds.items() if 0.15 * high < low < 0.8 * high]
    if not period_s or period_s > LONGEST_PERIOD_S or len(flows) < 2:
        return {}
    scores = np.nan_to_num(standard_scores(np.column_stack([readings[name] for name in flows])))
    together = max(scores.T @ scores / len(scores) > TOGETHER, key=np.sum)
    flows = [name for name, belongs in zip(flows, together, strict=True) if belongs]
    return {name: float(OFF_SHARE * bounds[name][0]) for name in flows} if len(flows) > 1 else {}


def with_limits(tag: Tag, readings: np.ndarray, across_rows: bool, least_spike: float = 0.0) -> Tag:
    """The tag with the checks that its real readings (NaN elsewhere) support."""
    readings = readings.astype(float)
    valid = readings[np.isfinite(readings)]
    if not len(valid):
        return tag
    learnt: dict[str, object] = {"typical": (valid.min(), valid.max()), "median": np.median(valid)}
    steady = valid
    changes = np.abs(np.diff(readings))
    changes = changes[np.isfinite(changes)]
    if across_rows and len(changes) >= 20:
        # A median of three, so that spikes in the history do not widen the limits.
        steady = median_of_three(valid)
        steps = np.abs(np.diff(median_of_three(readings)))  # none across a purge or a gap
        spike = max(1.5 * np.fmax.reduce(steps, initial=0), 2 * np.quantile(changes, 0.999), least_spike)
        noise = white_noise(readings) or 1e-3 * changes.mean()
        if compression := compression_of(readings):  # live readings have the noise that it has hidden
            spike, noise = (
                max(spike, SPIKE_DEVIATIONS * compression.deviation),
                max(noise, compression.hidden),
            )
        if np.mean(changes == 0) < STILL_SHARE:
            learnt["spike"], learnt["noise"] = spike, noise
        elif not tag.max_hold_scans:  # it may step anywhere within what it has been
            learnt["spike"] = max(spike, (1 + ENVELOPE_MARGIN) * np.ptp(steady))
        if not tag.max_hold_scans and (flat := flat_scans(readings)):
            learnt["frozen_scans"] = max(2 * flat, 2 * int(np.quantile(runs(readings)[1], 0.9999)))
    low, high = np.quantile(valid, [0.0005, 0.9995])
    low, high = min(low, steady.min()), max(high, steady.max())
    margin = ENVELOPE_MARGIN * (high - low)
    learnt["envelope"] = (low - margin, high + margin)
    return Tag.model_validate(tag.model_dump() | learnt)
