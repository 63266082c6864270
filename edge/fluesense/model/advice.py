"""The manifest's part for dosing advice."""

from typing import Annotated, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from fluesense._scan import MAX_REAGENTS
from fluesense.messages import _
from fluesense.model.program import Delay, Part, Program

T = TypeVar("T")


class Terms(NamedTuple, Generic[T]):
    """What the controller takes in each scan."""

    reading: T  # the target's; NaN unless it is real
    setpoint: T
    flow: T  # as measured
    forward: T  # the gain times the flow that would meet what the other inputs are about to do
    strength: T  # of the reagent, beside its strength in training
    gain: T  # of the target, for one unit of flow
    rate: T  # the share of the way to its new level that the target goes in one scan
    proportional: T  # the extra push for each unit of error that is foreseen when the dead time has passed
    level_gain: T  # the observer's: of an unforeseen reading, what is taken to be true
    drift_gain: T  # and what is taken to last
    ceiling: T
    needed: T  # the flow that the inputs of this moment took in training


class Control(Part):
    """A reagent's predictive controller: feed-forward, a dead-time model, and an observer of the rest."""

    terms: Program  # real readings in, `Terms` out
    dead_scans: Delay
    quick_rate: Annotated[float, Field(gt=0, le=1)]  # as `rate`, for the analyser's own lag
    ahead_scans: Annotated[float, Field(ge=0)]
    range: tuple[float, float]
    max_step: Annotated[float, Field(gt=0)]
    leash: Annotated[float, Field(gt=0)]  # how far the advice may be from the measured flow
    trims: bool = False  # whether it may make up for a meter that has come to differ from the demand

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        if len(self.terms.outputs) != len(Terms._fields):
            raise ValueError(_("its advice needs {count} terms", count=len(Terms._fields)))
        return self


class Reagent(Part):
    input: str  # its measured flow
    inlet: str | None = None
    outlet: str | None = None  # on a unit, its own side's analyser
    control: Control | None = None  # None where training refused to advise: the block then shows the flow


class Advice(Part):
    reagents: Annotated[tuple[Reagent, ...], Field(min_length=1, max_length=MAX_REAGENTS)]
    setpoint: float | str | None = None  # a number, or the tag that holds it
    limit: float | None = None  # on the target's mean over `limit_scans`
    limit_scans: Delay = 0
    gas_flow: str | None = None
    probe_scans: Delay = 0  # how long each test move lasts; 0 for none
    # The set point, the target's reading as far as it is believed, and the `tracked` states out.
    supervision: Program | None = None
    tracked: tuple[str, ...] = ()

    @property
    def advises(self) -> bool:
        return any(reagent.control for reagent in self.reagents)

    def withheld(self) -> Self:
        """Its blocks then only show the flows."""
        reagents = tuple(each.model_copy(update={"control": None}) for each in self.reagents)
        return self.model_copy(update={"reagents": reagents, "supervision": None, "tracked": ()})

    @property
    def programs(self) -> list[Program]:
        programs = [each.control.terms for each in self.reagents if each.control]
        return [*programs, self.supervision] if self.supervision else programs

    @model_validator(mode="after")
    def _check_supervision(self) -> Self:
        if self.supervision and len(self.supervision.outputs) != 2 + len(self.tracked):
            raise ValueError(_("its supervision does not fit what it tracks"))
        return self
