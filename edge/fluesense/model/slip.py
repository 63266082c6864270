"""The manifest's part for ammonia slip. docs/equations.md has the equations."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fluesense.messages import _
from fluesense.model.program import Part

Deviation = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]


class Duty(Part):
    """What a catalyst is asked to do, which decides its slip. All but `heat` are logarithms."""

    units: float = 0.0  # the transfer units: the logarithm of the inlet over the outlet
    gas: float = 0.0  # over the usual
    heat: float = 0.0
    inlet: float = 0.0  # over the usual


class Slip(Part):
    """The slip's logarithm is `level` and each term of the duty times its slope."""

    level: float
    slopes: Duty
    full_load: Duty  # its `units` are not used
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
