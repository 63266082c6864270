"""A card's answer to the operator's third question: what must I do."""

from collections.abc import Iterator
from math import ceil, isfinite, isnan
from typing import NamedTuple

from fluesense._scan import Bit, Fault, Grade
from fluesense.figures.numbers import number
from fluesense.messages import Message, Template, _, joined
from fluesense.site.details import outlets_of
from fluesense.site.fit import descriptions_of, unit_of
from fluesense.status.commands import command_for
from fluesense.status.dosing import WARNINGS, exhausted, highest_sides, unadvised, unserved
from fluesense.status.feed import LEVELS, Feed, SensorState, Task, located
from fluesense.status.pumps import pump_tasks
from fluesense.status.remedies import remedy_for
from fluesense.status.words import blame, dead_link, described
from fluesense.storage.events import is_cause

ABOUT_INPUTS = int(Bit.INPUT_MISSING | Bit.INPUT_INVALID | Bit.OUTSIDE_ENVELOPE | Bit.INHIBITED)
HARMLESS_FAULTS = ("held", "spike", "outside_envelope")  # as long as they cost nothing
STATE_WORDS = {
    "saturated": Template("{reagents}: more reagent has no effect, and would only slip"),
    "supply_capped": Template("{reagents}: the supply does not deliver what is asked"),
    "most_output": Template("{reagents}: the advice is at the top of its range"),
    "ceiling": Template("{reagents}: the advice is at its ceiling"),
    "off_setpoint": Template("{reagents}: no advice, since the set point is implausible"),
    "off_worse": Template("{reagents}: no advice, since it did worse than the plant's own control"),
    "not_followed": Template("{reagents}: the PLC is not following the advice"),
}


class WrongReading(NamedTuple):
    tag: str  # the model's
    reading: float
    outside: tuple[float, float] | None


def wrong_readings(state: SensorState) -> Iterator[WrongReading]:
    """All the tags that the last scan lacked, or read outside their bounds. The fault names only one."""
    if not state.own.bits & ABOUT_INPUTS:
        return
    for tag, reading in zip(state.sensor.manifest.tags, state.sensor.readings, strict=False):
        limits = filter(None, (tag.range, tag.run_when, tag.envelope))
        broken = next(((low, high) for low, high in limits if reading < low or reading > high), None)
        if broken or (isnan(reading) and not tag.optional):
            yield WrongReading(tag.name, reading, broken)


def tasks_of(feed: Feed, state: SensorState, dead_links: dict[str, str]) -> list[Task]:
    """The most urgent first. `dead_links` has the cause for each device that does not answer."""
    card = _Card(feed, state, dead_links)
    tasks = [*card.hour(), *card.delivery(), *card.instruments(), *card.sides(), *card.upkeep()]
    return sorted(tasks, key=lambda task: LEVELS.index(task.level))


def _advise(*keys: str) -> list[Message]:
    return [_("Please {remedy}.", remedy=remedy)] if (remedy := remedy_for(*keys)) else []


class _Card:
    def __init__(self, feed: Feed, state: SensorState, dead_links: dict[str, str]) -> None:
        self._feed, self._site, self._state, self._dead_links = feed, feed.site, state, dead_links
        self._manifest, self._site_tag = state.sensor.manifest, feed.site.sensors[state.name].site_tag
        self._descriptions = descriptions_of(feed.site, state.name, self._manifest)
        self._costly = state.own.grade != Grade.GOOD or bool(unadvised(state))
        self._level = "alarm" if state.own.grade == Grade.BAD else "warning" if self._costly else "note"

    def hour(self) -> Iterator[Task]:
        state, outlook = self._state, self._state.watched.outlook
        if not outlook or outlook.verdict not in WARNINGS:
            return
        minutes, sentences = ceil(outlook.left_s / 60), []
        if outlook.allowed > 0:
            allowed = self._amount(outlook.allowed, self._manifest.target)
            what = _(
                "The last {minutes} min of this hour must average under {allowed}",
                minutes=minutes,
                allowed=allowed,
            )
        else:
            what = _("This hour can no longer be kept; bring the outlet down for the next")
        behind, outlets = highest_sides(state), outlets_of(self._manifest)
        for reagent in behind:
            names = {"reagent": self._named(reagent), "outlet": self._site_tag(outlets[reagent])}
            if state.doubts(outlets[reagent]) or isnan(level := state.side(reagent).recent_outlet):
                sentences.append(
                    _("Look at the side of {reagent}, whose {outlet} cannot be believed.", **names)
                )
            else:
                names["level"] = number(level)
                sentences.append(
                    _("The side of {reagent} is high: {outlet} has lately read {level}.", **names)
                )
        sides = set(behind or state.sensor.reagents)
        if outlook.level <= outlook.allowed:
            sentences.append(_("The present level will do, if it lasts."))
        elif self._manifest.absorber:
            sentences.append(_("Start a pump if one is free; otherwise raise the pH or lower the load."))
        elif sides <= set(exhausted(state)):
            sentences.append(_("Dosing can do no more: lower the inlet's concentration or the load."))
        elif sides & set(unserved(state)):
            sentences.append(_("Fluesense is not dosing there: raise the dose in the PLC or by hand."))
        else:
            sentences.append(
                _("If the advice does not bring it down, lower the inlet's concentration or the load.")
            )
        yield Task("alarm" if outlook.verdict == "over" else "warning", what, sentences)

    def delivery(self) -> Iterator[Task]:
        if cause := self._state.write_fault:
            device = write.device if (write := self._site.sensors[self._state.name].write) else ""
            remedy = _advise("link" if device in self._dead_links else "write")
            yield Task("alarm", _("The PLC is not getting this: {cause}", cause=cause), remedy)

    def instruments(self) -> Iterator[Task]:
        """A dead link is one task, and none of its tags is blamed."""
        state, fault = self._state, self._state.own.fault
        wrong = {each.tag: each for each in wrong_readings(state)}
        faults = {each.tag: each for each in filter(None, [fault, *state.sensor.suspects])}
        suspects = {each.tag for each in state.sensor.suspects}
        unread: dict[str, list[str]] = {}
        for tag in faults | wrong:
            device, found = located(self._site, state.name, tag)[1], wrong.get(tag)
            if device in self._dead_links and tag not in suspects:
                unread.setdefault(device, [])
            elif tag in faults and not (found and faults[tag].kind == "held"):
                yield from self._fault(faults[tag], found, tag in suspects)
            elif found and found.outside:
                yield from self._fault(Fault(tag, "invalid"), found, False)
            else:
                unread.setdefault(device, []).append(self._named(tag))
        for device, tags in unread.items():
            if cause := self._dead_links.get(device):
                yield Task(self._level, dead_link(device, cause), _advise("link"))
            else:
                yield Task(self._level, blame(joined(tags), device, "missing"), _advise("missing"))

    def _fault(self, fault: Fault, found: WrongReading | None, suspect: bool) -> Iterator[Task]:
        state, is_target = self._state, fault.tag == self._manifest.target
        lacking = [state.side(each).state for each in unadvised(state)]
        losses = lacking if state.own.grade == Grade.GOOD else [None]
        overdue = any(is_cause(fault.kind, state.own.bits, each) for each in losses)
        if fault.kind in HARMLESS_FAULTS and not suspect and not overdue and not found:
            return
        tag, device = located(self._site, state.name, fault.tag)
        cause = self._feed.why_unread(tag) if device and fault.kind == "missing" else None
        what = blame(self._named(fault.tag), device, fault.kind, cause, overdue)
        if found and found.outside:
            reading, low, high = map(number, (found.reading, *found.outside))
            what = _(
                "{fault} (reads {reading}, outside {low} to {high})",
                fault=what,
                reading=reading,
                low=low,
                high=high,
            )
        sentences = [*self._belief(fault.tag)] if suspect or is_target else []
        sentences += [*self._bridge(fault.tag), *_advise(fault.kind)]
        if suspect or fault.kind == "unexplained":
            sentences.append(_("If it is still doubted after that, run this on the gateway's PC:"))
            yield Task("warning", what, sentences, command_for("acknowledge", self._site, state.name))
        else:
            yield Task(self._level, what, sentences)

    def _belief(self, tag: str) -> Iterator[Message]:
        state, is_target = self._state, tag == self._manifest.target
        readings = dict(zip(state.sensor.tags, state.sensor.readings, strict=False))
        if isfinite(reading := readings.get(tag, state.around.doubted)) and not (
            is_target and isfinite(state.around.reading)
        ):
            yield _("It reads {reading}, which is not believed.", reading=self._amount(reading, tag))
        if is_target and state.own.grade != Grade.BAD and isnan(state.around.reading):
            yield _(
                "The model's {estimate} is believed in its place.",
                estimate=self._amount(state.own.value, tag),
            )
        if is_target and (outlook := state.watched.outlook) and state.around.doubted > outlook.limit:
            yield _("The emissions logger may record an excess: tell whoever reports it.")

    def _bridge(self, tag: str) -> Iterator[Message]:
        state = self._state
        if state.shadow or not state.sensor.reagents:
            return
        lacking, left_s = unadvised(state), bridge_left_s(state, tag)
        if self._manifest.absorber:
            yield (
                _("There is no advice, so run the pumps as you would without Fluesense.")
                if lacking
                else _("No stop is advised meanwhile.")
            )
        elif lacking:
            yield _(
                "The PLC has taken dosing back for {reagents}.", reagents=joined(map(self._site_tag, lacking))
            )
        elif left_s is not None:
            yield _(
                "Advice goes on for {minutes} min more; then the PLC takes dosing back.",
                minutes=ceil(left_s / 60),
            )
        elif any(state.own.advices.values()):
            yield _("Advice goes on without it.")

    def sides(self) -> Iterator[Task]:
        state, alike = self._state, dict[str, list[str]]()
        if self._manifest.absorber:
            yield from pump_tasks(state, self._named, self._unit(self._manifest.target))
            return
        for reagent in state.sensor.reagents:
            side = state.side(reagent)
            for key in {side.state, side.doser} & STATE_WORDS.keys() if not state.shadow else ():
                alike.setdefault(key, []).append(self._named(reagent))
        for key, reagents in sorted(alike.items()):
            yield Task("warning", STATE_WORDS[key](reagents=joined(reagents)), _advise(key))

    def upkeep(self) -> Iterator[Task]:
        if self._state.own.bits & Bit.RETRAINING_DUE:
            command = command_for("retrain", self._site, self._state.name)
            yield Task(
                "note", _("The error has grown since training"), [_("Have the model retrained:")], command
            )

    def _named(self, tag: str) -> str:
        return described(self._site_tag(tag), self._descriptions)

    def _amount(self, amount: float, tag: str) -> str:
        return number(amount, self._unit(tag))

    def _unit(self, tag: str) -> str:
        return unit_of(self._site, self._state.name, self._manifest, tag)


def bridge_left_s(state: SensorState, tag: str) -> float | None:
    """For how long advice goes on without that analyser, if not for ever."""
    manifest = state.sensor.manifest
    checks = next((each for each in manifest.checked_tags if each.name == tag == manifest.target), None)
    if not checks or checks.backed:
        return None
    return max(checks.max_hold_scans * (manifest.period_s or 0) - state.watched.unread_s, 0)
