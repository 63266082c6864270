"""Whether the limit was kept: the hours that were over it, those that cannot be judged, and why."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fluesense.figures.hours import LEAST_VALID_S, Hour, within
from fluesense.figures.timeline import Lost, Timeline
from fluesense.local_time import HOUR_S, clock_time, hour_start_s
from fluesense.status.words import cause_of

TELLING_SHARE = 0.1  # of the time in question, for a cause to be named


@dataclass(frozen=True)
class Stretch:
    """One or more clock hours."""

    start_s: float
    hours: int
    mean: float | None  # of whatever real readings it has
    cause: Lost | None  # what else was amiss for the longest

    def as_json(self, descriptions: Mapping[str, str]) -> dict[str, object]:
        cause = self.cause and cause_of(self.cause.event, descriptions)
        return {"start": clock_time(self.start_s), "hours": self.hours, "mean": self.mean, "cause": cause}


@dataclass(frozen=True)
class Compliance:
    limit: float
    judged: list[Hour]
    over: list[Stretch]
    unjudged: list[Stretch]

    @property
    def hours_unjudged(self) -> int:
        return sum(each.hours for each in self.unjudged)


def compliance_of(hours: list[Hour], limit: float, timeline: Timeline) -> Compliance:
    hours = within(hours, timeline.since_s, timeline.until_s)
    judged, partial = [each for each in hours if each.judged], [each for each in hours if not each.judged]

    def stretch(start_s: float, count: int, parts: list[Hour]) -> Stretch:
        span = start_s, start_s + count * HOUR_S
        parts = [each for each in parts if span[0] <= each.start_s < span[1]]
        whole = Hour(start_s, sum(each.integral for each in parts), sum(each.valid_s for each in parts))
        cause = max(
            timeline.strains(*span) + timeline.losses(*span), key=lambda each: each.seconds, default=None
        )
        telling = cause and cause.seconds >= TELLING_SHARE * count * HOUR_S
        return Stretch(start_s, count, whole.mean if whole.valid_s else None, cause if telling else None)

    over = [stretch(each.start_s, 1, [each]) for each in judged if each.is_over(limit)]
    return Compliance(limit, judged, over, [stretch(*gap, partial) for gap in _gaps(judged, timeline)])


def _gaps(judged: list[Hour], timeline: Timeline) -> Iterator[tuple[float, int]]:
    """The start and the number of the hours between those, which may have no scan at all."""
    first_s = hour_start_s(timeline.since_s + LEAST_VALID_S)  # these two agree with `within`
    end_s = hour_start_s(timeline.until_s + HOUR_S - LEAST_VALID_S)
    if timeline.length_s >= LEAST_VALID_S:
        starts_s = [first_s, *(each.end_s for each in judged)]
        for start_s, until_s in zip(starts_s, [*(each.start_s for each in judged), end_s], strict=True):
            if (count := round((until_s - start_s) / HOUR_S)) > 0:
                yield start_s, count
