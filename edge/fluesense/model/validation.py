"""The manifest's part for judging instruments against what the model, or their peers, expect of them."""

from typing import Annotated, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from fluesense.messages import _
from fluesense.model.program import Delay, Part, Program

T = TypeVar("T")


class Expected(NamedTuple, Generic[T]):
    """What a witness says in each scan. The defaults say nothing."""

    reading: T  # its last trusted reading, moved on as the witness has moved since
    scale: T | float = 1.0  # of the tolerance, at this operating point
    drift: T | float = 0.0  # how far the reading's level is from its witness's; suspect from ±1
    apart: T | float = 1.0  # from other instruments, in level; within ±1 they vouch for it, beyond ±2 against


class Witness(Part):
    tag: str
    spans: Annotated[tuple[float, ...], Field(min_length=1)]  # scans
    strays: tuple[float, ...]  # by span: a reading that has left its witness by more is suspect
    noise: Annotated[float, Field(gt=0)]
    patience_scans: Delay  # for which a reading must stand still, or agree again
    jumps: bool = True  # whether one step can be suspect
    analyser: bool = False  # it is never quite still, and even its faults come through a lag
    may_scan: bool = False  # steps that recur may be from one probe to the next; they are not the plant's
    vital: bool = False  # there is no advice without it

    @model_validator(mode="after")
    def _check_curve(self) -> Self:
        if len(self.spans) != len(self.strays):
            raise ValueError(_("a witness needs a stray for each span"))
        return self


class Validation(Part):
    witnesses: tuple[Witness, ...]
    program: Program  # `Expected` for each witness
    fills_gaps: bool = False  # once a short gap has ended, its scans are done again on interpolated readings

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        if len(self.program.outputs) != len(Expected._fields) * len(self.witnesses):
            raise ValueError(_("its validation does not fit its witnesses"))
        return self
