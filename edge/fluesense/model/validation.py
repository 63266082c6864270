"""The manifest's part for judging instruments against what the model, or their peers, expect of them."""

from typing import Annotated, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from fluesense._scan import ALARM_DEVIATIONS, MAX_INSTRUMENTS, SCALES
from fluesense.messages import _
from fluesense.model.advice import Reactor
from fluesense.model.program import Part, Program

T = TypeVar("T")
Row = tuple[float, ...]  # a number for each witness's residual
LEAST_THRESHOLD = ALARM_DEVIATIONS**2 / 2


class Expected(NamedTuple, Generic[T]):
    """What a witness says in each scan."""

    reading: T  # or for a balance, the reagent's flow as the analyser meets it
    scale: T | float = 1.0  # of the residual's spread at this moment, where that is over 1
    inlet: T | float = 0.0  # these three serve only a balance
    gas: T | float = 0.0
    heat: T | float = 0.0


class Witness(Part):
    """One instrument, and its parity residual: the reading less what the others say of it."""

    tag: str
    # It gives the reading's level, the last reading moved on by its own change, or a mass balance's terms.
    form: Literal["level", "change", "balance"]
    reactor: Reactor | None = None
    effect: Annotated[float, Field(gt=0)] = 1.0  # of a balance's feed on the outlet
    signature: Row  # what an error of one unit does to each residual
    median: float = 0.0  # of the reading
    usual: float = 0.0  # the residual's mean in training
    noise: Annotated[float, Field(ge=0)]  # the reading's; the gateway measures it anew
    residual_noise: Annotated[float, Field(ge=0)]
    threshold: float = LEAST_THRESHOLD  # the score from which its failure is considered
    least: float = 0.0  # a smaller gradual error does no harm
    quiet: Annotated[float, Field(ge=0)] = 0.0  # a live reading's swings are seldom smaller; or 0
    rest_ticks: Annotated[float, Field(gt=0)] | None = None  # a live reading is never still for longer
    jumps: bool = True  # whether one step can give it away
    analyser: bool = False  # even its faults come through a lag
    may_scan: bool = False  # steps that recur may be from one probe to the next; they are not the plant's
    vital: bool = False  # a reagent's meter, or its outlet
    outlet: bool = False  # the PLC's own feedback reads it


class Validation(Part):
    witnesses: Annotated[tuple[Witness, ...], Field(min_length=1, max_length=MAX_INSTRUMENTS)]
    program: Program  # `Expected` for each witness, from the readings as they were measured
    covariances: Annotated[
        tuple[tuple[Row, ...], ...], Field(min_length=1, max_length=SCALES)
    ]  # of departures
    model_errors: tuple[Row, ...]  # by scale: the share of a witness's move that may be wrong
    changes: Annotated[tuple[Row, ...], Field(max_length=2 * MAX_INSTRUMENTS)] = ()  # the plant's signatures
    switches: tuple[
        str, ...
    ] = ()  # equipment's flags that never moved in training; a move explains a change of an outlet
    holds_falls: bool = False  # something is dosed by the outlets, so an unexplained fall is not followed
    fills_gaps: bool = False  # once a short gap has ended, its scans are done again on interpolated readings

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        count = len(self.witnesses)
        rows = [*(each.signature for each in self.witnesses), *self.changes, *self.covariances]
        rows += self.model_errors
        rows += [row for each in self.covariances for row in each]
        if (
            len(self.program.outputs) != len(Expected._fields) * count
            or len(self.model_errors) != len(self.covariances)
            or any(len(row) != count for row in rows)
            or any((each.form == "balance") != bool(each.reactor) for each in self.witnesses)
            or not (np.linalg.eigvalsh(np.array(self.covariances)) > 0).all()
        ):
            raise ValueError(_("its validation does not fit its witnesses"))
        return self
