"""The manifest's part for dosing advice. Times are in scans, and a rate is the share of the way in one."""

from typing import Annotated, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from fluesense._scan import MAX_REAGENTS, MAX_SPANS
from fluesense.messages import _
from fluesense.model.program import MAX_DELAY_SCANS, Delay, Part, Program
from fluesense.model.slip import Slip

T = TypeVar("T")
Positive = Annotated[float, Field(gt=0)]
Noise = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(gt=0, le=1)]
Spans = Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_DELAY_SCANS)], ...], Field(max_length=MAX_SPANS)]

LAW = 2  # a model's test vectors hold the advice of this version of the law, and bind no other


class Terms(NamedTuple, Generic[T]):
    """What a side takes in each scan. The inlet and the gas flow follow: at the analyser's time, and then as
    their means over each past and each coming span."""

    reading: T  # of its outlet; NaN unless it is real
    flow: T  # as measured, or its stand-in
    demand: T  # NaN without such a tag
    slip: T  # the same
    aim: T  # the working set point, on the scale of `reading`
    ceiling: T
    heat: T  # the gas's temperature from its usual, in the unit that the reactor's parameters have


class Reactor(Part):
    """A mass balance in the outlet's unit. Each `x_by_y` is the slope of x's logarithm in the heat, or in the
    logarithm of the gas flow or the inlet."""

    linear: bool = False  # the outlet is the inlet less the feed, through a lag of `capacity` scans
    inlet: Positive  # the usual; of a linear response, the usual size of the feed
    stored: Positive = 1.0  # the usual
    feed: float  # for one unit of flow
    feed_by_gas: float = -1.0
    capacity: Positive  # feed x scans for one unit stored
    capacity_by_gas: float = -1.0
    capacity_by_heat: float = 0.0
    potential: Positive = 1.0  # the transfer units with a full store
    potential_by_gas: float = 0.0
    potential_by_heat: float = 0.0
    waste: Noise = 0.0  # the feed that removes nothing, at the usual store: an SCR's slip
    waste_order: Positive = 1.0
    waste_by_gas: float = 0.0
    waste_by_heat: float = 0.0
    waste_by_inlet: float = 0.0
    least_effect: Noise = 0.0  # where further feed removes less than this share of itself, it is saturated
    grid_rate: Rate = 1.0  # from the meter to the reactor
    probe_rate: Rate = 1.0  # of the analyser
    probe_fading: Rate = 1.0  # the share of the probe's passing error that outlasts a scan
    drift_fading: Rate = 1.0  # the same for a change of the strength or the activity
    reading_noise: Positive  # the filter's standard deviations, for one scan
    feed_noise: Noise
    strength_noise: Noise
    probe_noise: Noise = 0.0
    activity_noise: Noise = 0.0


class Control(Part):
    """One side's model, and the terms of its plan."""

    terms: Program
    reactor: Reactor
    past_spans: Spans  # together the dead time
    spans: Annotated[Spans, Field(min_length=1)]  # of the plan, with one demand in each
    price: Positive  # of a squared move of the demand, in squared errors of the outlet
    travel: Noise = 0.0  # the demand's mean move in a scan at that price, as rehearsed; 0 if unknown
    supply_rate: Rate  # from the demand to the meter
    flow_noise: Noise = 0.0
    range: tuple[float, float]
    max_step: Positive
    weight: float = 1.0  # of its outlet in the stack
    bias: float = 1.0  # its probe's reading over the side's true outlet

    @property
    def term_count(self) -> int:
        return len(Terms._fields) + 2 * (1 + len(self.past_spans) + len(self.spans))

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        if len(self.terms.outputs) != self.term_count:
            raise ValueError(_("its advice needs {count} terms", count=self.term_count))
        return self


class Stack(Part):
    """The target, where it lies behind the sides' own analysers: their weighted sum, later, and an offset."""

    dead_scans: Delay
    rate: Rate
    offset: float
    noise: Positive
    offset_noise: Noise


class Reagent(Part):
    input: str  # its measured flow
    inlet: str | None = None
    outlet: str | None = None  # its own analyser, ahead of the target
    demand: str | None = None
    slip: str | None = None
    slip_model: Slip | None = None  # None where no measurement gave the slip a scale
    control: Control | None = None  # None where training refused to advise: the block then shows the flow


class Advice(Part):
    reagents: Annotated[tuple[Reagent, ...], Field(min_length=1, max_length=MAX_REAGENTS)]
    setpoint: float | str | None = None  # a number, or the tag that holds it
    setpoints: tuple[float, float] | None = None  # the least and the most that such a tag may ask for
    limit: float | None = None  # on the target's mean over `limit_scans`
    limit_scans: Delay = 0
    slip_limit: Positive | None = None  # it acts only with a `limit`, and a slip model for every side
    gas_flow: str | None = None
    probe_scans: Delay = 0  # how long each test move lasts; 0 for none
    blind_scans: Annotated[int, Field(ge=0, le=10**9)] = 10**9  # for which a side is dosed with no reading
    own_swings: Positive = 1.0  # the target's RMS error under the plant's own control
    # By reagent, in each scan, under the same: all of it, and that without its jitter.
    own_travel: dict[str, tuple[float, float]] = {}
    stack: Stack | None = None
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
        if self.advises and not (self.supervision and len(self.supervision.outputs) == 2 + len(self.tracked)):
            raise ValueError(_("its supervision does not fit what it tracks"))
        return self


def plausible_setpoints(mean: float, deviation: float) -> tuple[float, float]:
    """Around the target's readings in training. Beyond these a tag has failed, or is in another unit."""
    reach = max(6 * deviation, abs(mean) / 2)
    return max(mean - reach, mean / 4) if mean > 2 * deviation else mean - reach, mean + reach
