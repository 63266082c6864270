"""One pass over the history, summed by quarters of an hour. Every time zone's hours are made of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fluesense._scan import Bit
from fluesense.local_time import QUARTER_S
from fluesense.performance.roles import Roles
from fluesense.storage.frames import LARGEST_READING, SAME_TIME_S, Frame
from fluesense.storage.layout import Layout
from fluesense.storage.reader import Reader


@dataclass(frozen=True)
class Quarters:
    """One sensor's. Each sum is over time, and is quarters x reagents (or one column)."""

    start_s: np.ndarray
    sums: dict[str, np.ndarray]  # the seconds that a state lasted; for a number, its integral and seconds
    tags: dict[str, np.ndarray]  # the mean of each tag that may be its load

    def seconds(self, state: str, side: int = 0) -> np.ndarray:
        return self.sums[state][:, side]

    def mean(self, number: str) -> np.ndarray:
        return divided(self.sums[number], self.sums[f"{number}_s"])


class _Part(NamedTuple):
    start_s: np.ndarray
    sums: dict[str, np.ndarray]  # quarters x blocks, and for "tags" x tags


def divided(sums: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.divide(sums, by, out=np.full(np.broadcast(sums, by).shape, np.nan), where=by > 0)


def quarters_of(reader: Reader, roles: Mapping[str, Roles], span: tuple[float, float]) -> dict[str, Quarters]:
    """Sensors with no scan in the span are left out. A scan at its very end belongs to the next."""
    parts: dict[Layout, tuple[dict[str, range], list[_Part]]] = {}
    for frame in reader.frames(list(roles), span[0], span[1] - SAME_TIME_S):
        parts.setdefault(frame.layout, (frame.blocks, []))[1].append(_summed(frame, roles))
    joined = {layout: (blocks, _joined(each)) for layout, (blocks, each) in parts.items()}
    quarters = {}
    for name, role in roles.items():
        own = [
            _own(part, layout, blocks[name], role)
            for layout, (blocks, part) in joined.items()
            if name in blocks
        ]
        if own:
            start_s, sums = _joined(own)
            means = divided(sums.pop("tags"), sums.pop("tags_s"))
            quarters[name] = Quarters(start_s, sums, dict(zip(role.loads, means.T, strict=True)))
    return quarters


def _summed(frame: Frame, roles: Mapping[str, Roles]) -> _Part:
    start_s, firsts = np.unique(frame.time_s // QUARTER_S * QUARTER_S, return_index=True)
    terms = _terms(frame, roles)
    sums = {name: np.add.reduceat(values, firsts, dtype=np.float32) for name, values in terms}
    return _Part(start_s, {name: each.astype(float) * frame.layout.period_s for name, each in sums.items()})


def _terms(frame: Frame, roles: Mapping[str, Roles]) -> Iterator[tuple[str, np.ndarray]]:
    columns = frame.columns
    owners = [(roles[name], side) for name, places in frame.blocks.items() for side in range(len(places))]
    limits = np.array([np.inf if role.limit is None else role.limit for role, _ in owners], np.float32)
    yield from {
        "scanned": np.ones_like(columns.held),
        "running": columns.bits & int(Bit.INHIBITED) == 0,
        "retraining_due": columns.bits & int(Bit.RETRAINING_DUE) > 0,
        "told": np.isfinite(columns.following),
        "over": columns.reading > limits,
    }.items()
    inlets = frame.tags([role.inlets[side] if side < len(role.inlets) else None for role, side in owners])
    deviation = np.where(np.isnan(columns.setpoint), columns.reading, columns.reading - columns.setpoint)
    numbers = {
        "reading": columns.reading,
        "deviation": deviation,
        "squared_deviation": deviation,
        "squared_error": columns.error,
        "flow": columns.flow,
        "surplus": columns.flow - columns.advice,
        "inlet": np.where(columns.held, np.nan, inlets),
        "slip": frame.state("slip"),
        "activity": frame.state("activity"),
        "rated": np.broadcast_to(_rated(frame, roles), columns.flow.shape),
        "model": columns.model_id.astype(np.float32),
        "tags": frame.readings,
    }
    for name, values in numbers.items():
        known = np.abs(values) < LARGEST_READING
        values = np.where(known, values, 0)
        yield name, values * values if name.startswith("squared") else values
        yield f"{name}_s", known


def _rated(frame: Frame, roles: Mapping[str, Roles]) -> list[float]:
    """For each block, the logarithm of its model's activity in training over the present model's."""
    shifts = []
    for name, places in frame.blocks.items():
        details, advice = frame.layout.details_of(name), roles[name].advice
        now = dict(zip(roles[name].reagents, advice.reagents, strict=True)) if advice else {}
        for reagent in details.reagents or [""] * len(places):
            then, slip = details.ratings.get(reagent), now[reagent].slip_model if reagent in now else None
            shifts.append(then.over(slip.rating) if then and slip else np.nan)
    return shifts


def _joined(parts: Sequence[_Part]) -> _Part:
    start_s = np.concatenate([part.start_s for part in parts])
    order = np.argsort(start_s, kind="stable")
    start_s, firsts = np.unique(start_s[order], return_index=True)
    return _Part(
        start_s,
        {
            name: np.add.reduceat(np.concatenate([part.sums[name] for part in parts])[order], firsts)
            for name in parts[0].sums
        },
    )


def _own(part: _Part, layout: Layout, blocks: range, role: Roles) -> _Part:
    """The sensor's columns, with nothing for a reagent or tag that this layout lacks."""
    sides = [blocks[side] if side < len(blocks) else -1 for side in range(max(1, len(role.reagents)))]
    tags = [layout.columns.get(tag, -1) for tag in role.loads]
    places = {name: np.array(tags if name.startswith("tags") else sides, int) for name in part.sums}
    return _Part(part.start_s, {name: part.sums[name][:, at] * (at >= 0) for name, at in places.items()})
