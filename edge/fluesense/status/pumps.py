"""An absorber's card: each pump's what-if, and the switch that is advised."""

from collections.abc import Iterator
from typing import Any

from fluesense._scan import Grade, Output
from fluesense.figures.numbers import number
from fluesense.messages import Message, _, joined
from fluesense.site.details import pumps_of
from fluesense.status.card import Card
from fluesense.status.feed import SensorState, Task


def pump_of(state: SensorState, tag: str) -> dict[str, Any] | None:
    """None for the pH, which has a block as a pump has."""
    if tag not in (powers_kw := pumps_of(state.sensor.manifest)):
        return None
    if not (watched := state.watched.pumps.get(tag)):
        return {"kw": powers_kw[tag]}
    pump, switched = watched
    settled = None if switched.grade == Grade.BAD else (switched.value, switched.lower, switched.upper)
    return pump._asdict() | {"kw": powers_kw[tag], "switched": settled, "sure": switched.grade == Grade.GOOD}


def switches(state: SensorState) -> tuple[list[str], list[str]]:
    """The pumps that the advice leads to start, and to stop."""
    if state.shadow or state.output.grade != Grade.GOOD:
        return [], []
    pumps = [each.state for each in state.watched.pumps.values()]
    starts = [each.tag for each in pumps if each.wanted and each.running is False]
    return starts, [each.tag for each in pumps if each.wanted is False and each.running]


def pump_tasks(card: Card) -> Iterator[Task]:
    state, manifest, named, (starts, stops) = card.state, card.manifest, card.named, switches(card.state)
    if not (absorber := manifest.absorber):
        return
    if (starts or stops) and (planned := state.watched.planned):
        powers_kw = pumps_of(manifest)
        saved_kw = sum(map(powers_kw.__getitem__, stops)) - sum(map(powers_kw.__getitem__, starts))
        yield Task(
            "saving" if saved_kw > 0 else "warning",
            _action(*([named(tag) for tag in each] for each in (starts, stops))),
            [_outcome(named(manifest.target), planned, card.unit(manifest.target), saved_kw)],
        )
    if state.sensor.absorber and state.sensor.absorber.blinded:
        yield Task(
            "warning",
            _("The limestone may be blinded"),
            [
                _(
                    "The tower removes less than it should. Feed no more slurry to hold the pH, "
                    "and check the oxidation air."
                )
            ],
        )
    if absorber.ph and state.side(absorber.ph).doser == "not_followed":
        setpoint = state.output.advices.get(absorber.ph)
        yield Task(
            "saving", _("Set {tag} to {setpoint}", tag=named(absorber.ph), setpoint=number(setpoint)), []
        )


def _action(starts: list[str], stops: list[str]) -> Message:
    if starts and stops:
        return _("Start {starts}, and once it runs stop {stops}", starts=joined(starts), stops=joined(stops))
    return _("Start {pumps}", pumps=joined(starts)) if starts else _("Stop {pumps}", pumps=joined(stops))


def _outcome(target: str, planned: Output, unit: str, saved_kw: float) -> Message:
    power = number(abs(saved_kw), "kW")
    return _(
        "{target} would settle at {value} ({lower}–{upper}), {power}.",
        target=target,
        value=number(planned.value, unit),
        lower=number(planned.lower),
        upper=number(planned.upper),
        power=_("saving {power}", power=power) if saved_kw > 0 else _("for {power} more", power=power),
    )
