"""The recipe's `[absorber]`."""

from collections import Counter
from typing import Annotated, Self

from pydantic import Field, model_validator

from fluesense._scan import MAX_REAGENTS, MOST_STARTS
from fluesense.config import Range, Seconds, Section
from fluesense.messages import _

Positive = Annotated[float, Field(gt=0)]


class PumpRecipe(Section):
    kw: Positive
    available: str | None = None  # a tag that is 0 while the pump may not be switched


class AbsorberRecipe(Section):
    inlet: str
    gas_flow: str
    limit: Positive
    limit_over: Annotated[Seconds, Field(gt=0)] = 3600.0
    pumps: Annotated[dict[str, PumpRecipe], Field(min_length=1, max_length=MAX_REAGENTS)]
    least_running: Annotated[int, Field(ge=1)] = 2
    min_run: Seconds = 7200.0
    min_rest: Seconds = 1800.0
    starts_a_day: Annotated[int, Field(ge=1, le=MOST_STARTS)] = 3
    price_kwh: Positive = 0.4
    price_start: Annotated[float, Field(ge=0)] = 200.0
    ph: str | None = None
    ph_range: Range | None = None

    @property
    def roles(self) -> list[str]:
        """The tags of the tower's model. They count as inputs, listed or not."""
        return [self.inlet, self.gas_flow, *filter(None, [self.ph]), *self.pumps]

    @property
    def informers(self) -> list[str]:
        """The tags that only the advice reads."""
        return [pump.available for pump in self.pumps.values() if pump.available]

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        name, count = Counter([*self.roles, *{*self.informers}]).most_common(1)[0]
        if count > 1:
            raise ValueError(_("{name!r} has two roles; give each role a tag of its own", name=name))
        if self.least_running > len(self.pumps):
            raise ValueError(
                _(
                    "least_running = {least}, but pumps lists only {count}; list every pump",
                    least=self.least_running,
                    count=len(self.pumps),
                )
            )
        if self.ph_range and not self.ph:
            raise ValueError(_("ph_range needs ph, the tag of the slurry's pH"))
        if self.ph_range and not 3 <= self.ph_range[0] < self.ph_range[1] <= 9:
            raise ValueError(_("ph_range must lie between 3 and 9, such as [5.2, 5.7]"))
        if self.ph_range and len(self.pumps) == MAX_REAGENTS:
            raise ValueError(_("with ph_range, at most {most} pumps have a block", most=MAX_REAGENTS - 1))
        return self
