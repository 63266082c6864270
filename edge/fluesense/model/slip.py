"""The manifest's part for ammonia slip. docs/equations.md has the equations."""

from math import exp, log, nan
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from fluesense.messages import _
from fluesense.model.program import Part

FARTHEST_POINT = 2.0  # beyond this, two recipes differ in a tag or a unit

Deviation = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]


class Duty(Part):
    """What a catalyst is asked to do, which decides its slip. All but `heat` are logarithms."""

    units: float = 0.0  # the transfer units: the logarithm of the inlet over the outlet
    gas: float = 0.0  # over the usual
    heat: float = 0.0
    inlet: float = 0.0  # over the usual


class Rating(NamedTuple):
    """The catalyst of a model's training, in terms that other models share."""

    units: float  # the logarithm of its transfer units at `point`
    point: tuple[float, ...]  # the logarithm of the usual slip, and the usual gas, heat and inlet of a Duty
    slopes: tuple[float, ...]  # of `units` in each of those

    def over(self, other: "Rating") -> float:
        """The logarithm of its activity over the other's, at that one's point. NaN if they are far apart."""
        moves = [theirs - own for own, theirs in zip(self.point, other.point, strict=True)]
        if max(map(abs, moves)) > FARTHEST_POINT:
            return nan
        return self.units - other.units + sum(a * b for a, b in zip(self.slopes, moves, strict=True))


class Slip(Part):
    """The slip's logarithm is `level` and each term of the duty times its slope."""

    level: float
    slopes: Duty
    full_load: Duty  # its `units` are not used
    origin: Duty = Duty()  # the usual gas, heat and inlet, from which its duties are measured
    usual: Positive  # the mean slip in training
    lag_s: Positive  # behind the duty, since the last layer fills last
    manual: bool = False  # its tag holds the last test by hand, and is no analyser
    passing: Positive  # of the model's error, as a share
    passing_s: Positive  # for which that error lasts
    zero: Deviation  # of the analyser's zero
    zero_s: Positive
    noise: Positive  # of the analyser's mean over a second, or of one test
    unseen: Deviation  # the share of error that no reading takes away

    @model_validator(mode="after")
    def _check_slope(self) -> Self:
        if self.slopes.units <= 0:
            raise ValueError(_("its slip does not rise with the dose"))
        return self

    @property
    def rating(self) -> Rating:
        by, at, slip = self.slopes, self.origin, log(self.usual)
        slopes = tuple(slope / by.units for slope in (1, -by.gas, -by.heat, -by.inlet))
        return Rating((slip - self.level) / by.units, (slip, at.gas, at.heat, at.inlet), slopes)

    def at_activity(self, activity: float) -> "Slip":
        """As if it had been trained at that activity."""
        shift = self.slopes.units * log(activity)
        return self.model_copy(update={"level": self.level - shift, "usual": self.usual * exp(-shift)})

    def measured_from(self, origin: Duty) -> "Slip":
        """The same slip at each duty, for a model whose usual point is another."""
        moves = {term: own - getattr(self.origin, term) for term, own in origin}
        level = self.level + sum(slope * moves[term] for term, slope in self.slopes)
        full_load = Duty(**{term: own - moves[term] for term, own in self.full_load})
        return self.model_copy(update={"level": level, "full_load": full_load, "origin": origin})
