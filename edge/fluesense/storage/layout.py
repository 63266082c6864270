"""A recorded scan, and what its numbers mean."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter

from fluesense.model.slip import Rating

LAST_TIME_S = 1e11  # in the year 5138
Span = Annotated[float, Field(ge=0, le=LAST_TIME_S)]

# What `Block.record()` gives. The grade is the one that a shadow would have had in service.
RECORD = np.dtype(
    [
        *((name, "<f4") for name in ("value", "lower", "upper", "advice", "flow", "reading")),
        ("grade", "u1"),
        ("fault_kind", "u1"),  # a place in `Layout.fault_kinds`
        ("fault_tag", "<i2"),  # a place in `Details.checked_tags`, or -1
        ("bits", "<u2"),
        ("model_id", "<u2"),
    ]
)
FIRST_RECORD = np.dtype(
    [(name, "<f8") for name in ("value", "lower", "upper", "advice", "grade", "bits", "model_id")]
)


@dataclass(frozen=True)
class Details:
    """A sensor as it was running. Tags go by the site's names."""

    target: str | None = None
    horizon_s: Span = 0.0
    feedback: bool = False
    hold_flags: list[str] = field(default_factory=list)  # the target's
    recovery_s: Span = 0.0
    checked_tags: list[str] = field(default_factory=list)
    reagents: list[str] = field(default_factory=list)
    advises: bool = False  # not where training refused to
    setpoint: float | str | None = None
    following: str | None = None
    limit: float | None = None  # on the target's mean over a clock hour
    states: list[str] = field(default_factory=list)  # what is recorded of each reagent, besides its block
    ratings: dict[str, Rating] = field(default_factory=dict)  # by reagent: what its activity is against

    @property
    def infers_following(self) -> bool:
        """From a flow's moves. A pump, which has no set point, shows it outright."""
        return self.following is None and self.setpoint is not None

    @property
    def blocks(self) -> int:
        return max(1, len(self.reagents))


@dataclass(frozen=True, eq=False)
class Layout:
    """Format 1 has a `FIRST_RECORD` for each sensor, and no details; format 2 a `RECORD` for each block.

    From format 3, each reagent's `Details.states` stand before the records, as float32.
    """

    period_s: Annotated[Span, Field(gt=0)]
    tags: dict[str, str]  # each with a digest of its source, which changes if it is moved or rescaled
    sensors: list[str]
    format: int = 1
    details: dict[str, Details] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)  # of the tags
    fault_kinds: list[str] = field(default_factory=list)
    advice_states: list[str] = field(default_factory=list)  # the state "advice" is a place in these

    @cached_property
    def json(self) -> str:
        details = {name: vars(each) for name, each in self.details.items()}
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return json.dumps(plain | {"details": details}, separators=(",", ":"))

    @staticmethod
    @lru_cache(maxsize=32)
    def parse(text: str) -> "Layout":
        """Raises ValueError if it is damaged."""
        return _schema().validate_json(text)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.tags)}

    def details_of(self, sensor: str) -> Details:
        return self.details.get(sensor) or Details()

    @cached_property
    def blocks(self) -> dict[str, range]:
        """Each sensor's places among a scan's records."""
        places, start = {}, 0
        for name in self.sensors:
            places[name] = range(start, start := start + self.details_of(name).blocks)
        return places

    @cached_property
    def states(self) -> list[tuple[str, int, str]]:
        """Of each of a scan's states: the sensor, the place of the reagent, and the state's name."""
        return [
            (name, side, state)
            for name in self.sensors
            for side in range(len(self.details_of(name).reagents))
            for state in self.details_of(name).states
        ]

    @cached_property
    def record(self) -> np.dtype:
        return FIRST_RECORD if self.format == 1 else RECORD

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """Of a scan's readings and its outputs."""
        records = sum(map(len, self.blocks.values())) * self.record.itemsize
        return 4 * len(self.tags), 4 * len(self.states) + records

    def fault_of(self, sensor: str, tag: int, kind: int) -> tuple[str, str]:
        """The names for a record's `fault_tag` and `fault_kind`; empty with no fault."""
        tags = self.details_of(sensor).checked_tags
        known = 0 <= tag < len(tags) and kind < len(self.fault_kinds)
        return (tags[tag], self.fault_kinds[kind]) if known else ("", "")


@cache
def _schema() -> TypeAdapter[Layout]:
    return TypeAdapter(Layout)


class Scan(NamedTuple):
    layout: Layout
    time_s: float  # Unix time, on a multiple of the period; it runs ahead of `wall_s` under --speed
    wall_s: float
    readings: bytes  # float32 for each tag, which is what a sensor takes
    outputs: bytes  # the states, and the records

    @property
    def whole(self) -> bool:
        return (len(self.readings), len(self.outputs)) == self.layout.sizes
