"""What the history and the status page know of each reagent or pump, besides its block."""

import struct
from collections.abc import Iterable
from math import nan
from typing import NamedTuple

from fluesense._scan import ADVICE_STATES, Output
from fluesense.model.absorber import Absorber
from fluesense.model.sensor import Sensor

SWITCHING_S = 600.0  # an operator may take so long to switch a pump as advised
PH_AS_ADVISED = 0.15  # a pH loop wanders so far around its set point


class SideState(NamedTuple):
    """The history records each field under its name."""

    advice: str  # one of ADVICE_STATES: what bounds the advice, or why there is none
    following: float  # 1 or 0, as the plant shows; NaN if it cannot
    slip: float = nan  # in its tag's unit, where that has given it a scale
    activity: float = nan  # of the catalyst, over that in the model's training


class Sides:
    def __init__(self, sensor: Sensor) -> None:
        self._sensor, self._unmet_s = sensor, 0.0
        self.states = dict.fromkeys(sensor.reagents, SideState("free", nan))

    def note(self, output: Output) -> None:
        """Just after the scan that gave it."""
        sensor = self._sensor
        if absorber := sensor.manifest.absorber:
            followed = self._pumps_followed(absorber, output)
            self.states = {tag: SideState("free", followed[tag]) for tag in sensor.reagents}
        else:
            following = sensor.following  # a supply that falls short is no fault of the PLC's
            tracked = sensor.tracked
            self.states = {
                tag: SideState(
                    state,
                    following[tag] or state == "supply_capped",
                    *(tracked.get(f"{kind}:{tag}", nan) for kind in ("slip", "activity")),
                )
                for tag, state in sensor.advice_states.items()
            }

    def _pumps_followed(self, absorber: Absorber, output: Output) -> dict[str, bool]:
        """They are followed as a set, since most of them agree with any advice."""
        advices, flows = output.advices, output.flows
        gaps = {tag: abs(advice - flows[tag]) for tag, advice in advices.items() if advice is not None}
        met = not any(gaps.get(pump.tag) for pump in absorber.pumps)
        self._unmet_s = 0.0 if met else self._unmet_s + (self._sensor.manifest.period_s or 0.0)
        followed = dict.fromkeys(absorber.advised, self._unmet_s <= SWITCHING_S)
        return followed | {tag: gap <= PH_AS_ADVISED for tag, gap in gaps.items() if tag == absorber.ph}


def packed(states: Iterable[SideState]) -> bytes:
    """As a recorded scan has them."""
    numbers = [number for advice, *rest in states for number in (ADVICE_STATES.index(advice), *rest)]
    return struct.pack(f"<{len(numbers)}f", *numbers)
