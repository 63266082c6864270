"""The manifest's part for an FGD absorber: its pumps, their motors' limits, and the model of its tower."""

from typing import Annotated, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from fluesense._scan import MAX_REAGENTS, MOST_STARTS, TOWER_TERMS
from fluesense.messages import _
from fluesense.model.program import Delay, Part, Program

T = TypeVar("T")
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]


class Sensed(NamedTuple, Generic[T]):
    """What the tower's model takes in each scan. Those `shown` are as old as the outlet's reading."""

    reading: T  # the target's; NaN unless it is real
    shown_inlet: T
    shown_conditions: T
    shown_ph: T
    inlet: T
    conditions: T  # what gas flow, inlet and the other inputs add to the logarithm of the transfer units
    ph: T


class Pump(Part):
    tag: str  # not 0 while it runs
    kw: Positive
    available: str | None = None  # a tag that is 0 while it may not be started
    switches: Annotated[int, Field(ge=0)] = 0  # whose effect the history showed


class Tower(Part):
    """Outlet = offset + inlet x exp(-NTU), where ln NTU is the sum of the conditions, a slow and a fast
    drift, a level, power x ln(the sum of the running pumps' shares), and a parabola in pH."""

    terms: tuple[float, ...]  # level, power, the slope and bend in pH, and the logarithm of each share
    covariance: tuple[tuple[float, ...], ...]
    offset: float = 0.0
    ph_centre: float = 0.0
    slow_drift: Positive  # these three are deviations of ln NTU
    fast_drift: Positive
    misfit: Amount  # of one switch, beyond what the terms explain
    noise: Positive  # of one reading, as a share of it and the cushion
    cushion: Positive  # added to the outlet before its logarithm is taken, for an analyser's noise near zero
    settling_scans: Delay  # until the analyser has shown all of a switch
    counts: tuple[Annotated[int, Field(ge=0, le=MAX_REAGENTS)], ...]  # of running pumps, in the history
    ph_seen: tuple[float, float] = (0.0, 0.0)


class Absorber(Part):
    inlet: str
    gas_flow: str
    ph: str | None = None
    ph_range: tuple[float, float] | None = None  # with it, the set point is advised too
    limit: Positive  # on the target's mean over `limit_s`
    limit_s: Annotated[float, Field(gt=0, le=10**7)]
    pumps: Annotated[tuple[Pump, ...], Field(min_length=1, max_length=MAX_REAGENTS)]
    least_running: Annotated[int, Field(ge=1, le=MAX_REAGENTS)]
    min_run_s: Amount
    min_rest_s: Amount
    starts_a_day: Annotated[int, Field(ge=1, le=MOST_STARTS)]
    price_kwh: Positive
    price_start: Amount
    tower: Tower
    sensed: Program  # real readings in, `Sensed` out
    # Inlet x gas flow, and the mean kW at which the history's operators ran the pumps there.
    usual_kw: Annotated[tuple[tuple[float, float], ...], Field(min_length=1)]

    @property
    def advised(self) -> list[str]:
        """The tags that have a block."""
        return [pump.tag for pump in self.pumps] + ([self.ph] if self.ph and self.ph_range else [])

    @property
    def tags(self) -> list[str]:
        return [
            *self.advised,
            *filter(None, [self.inlet, self.gas_flow, self.ph, *(pump.available for pump in self.pumps)]),
        ]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        # The scan core follows these unchecked.
        tower = self.tower
        sizes = {len(tower.terms), len(tower.covariance), *map(len, tower.covariance)}
        if (
            sizes != {TOWER_TERMS + len(self.pumps)}
            or len(self.sensed.outputs) != len(Sensed._fields)
            or len(self.advised) > MAX_REAGENTS
            or (self.ph_range and not self.ph)
        ):
            raise ValueError(_("its absorber's model does not fit its pumps"))
        return self
