"""A card's answer to the operator's third question: what must I do."""

from collections.abc import Iterator
from math import ceil, isnan

from fluesense._scan import Bit
from fluesense.figures.numbers import length, number
from fluesense.figures.outlook import Outlook
from fluesense.messages import Message, Template, _, joined
from fluesense.site.details import outlets_of
from fluesense.status.card import Card
from fluesense.status.commands import command_for
from fluesense.status.dosing import WARNINGS, exhausted, highest_sides, unserved
from fluesense.status.feed import LEVELS, Task
from fluesense.status.instruments import instrument_tasks
from fluesense.status.pumps import pump_tasks
from fluesense.status.remedies import please

STATE_WORDS = {
    "saturated": Template("{reagents}: more reagent has no effect, and would only slip"),
    "supply_capped": Template("{reagents}: the supply does not deliver what is asked"),
    "most_output": Template("{reagents}: the advice is at the top of its range"),
    "ceiling": Template("{reagents}: the advice is at its ceiling"),
    "slip_exceeded": Template("{reagents}: slip is over its limit, since the emission limit comes first"),
    "off_setpoint": Template("{reagents}: no advice, since the set point is implausible"),
    "off_worse": Template("{reagents}: no advice, since it did worse than the plant's own control"),
    "not_followed": Template("{reagents}: the flow is not following the advice"),
}


def tasks_of(card: Card) -> list[Task]:
    """The most urgent first."""
    sources = (_hour, _delivery, instrument_tasks, pump_tasks if card.manifest.absorber else _sides, _upkeep)
    return sorted(
        (task for source in sources for task in source(card)), key=lambda task: LEVELS.index(task.level)
    )


def _hour(card: Card) -> Iterator[Task]:
    outlook = card.state.watched.outlook
    if not outlook or outlook.verdict not in WARNINGS or not outlook.left_s:
        return
    if outlook.allowed > 0:
        what = _(
            "The last {minutes} min of this hour must average under {allowed}",
            minutes=ceil(outlook.left_s / 60),
            allowed=card.amount(outlook.allowed, card.manifest.target),
        )
    else:
        what = _("This hour can no longer be kept; bring the outlet down for the next")
    behind = highest_sides(card.state)
    sentences = [*(_high_side(card, reagent) for reagent in behind), _way_down(card, outlook, behind)]
    yield Task("alarm" if outlook.verdict == "over" else "warning", what, sentences)


def _high_side(card: Card, reagent: str) -> Message:
    outlet, level = outlets_of(card.manifest)[reagent], card.state.side(reagent).recent_outlet
    names = {"reagent": card.named(reagent), "outlet": card.entry.site_tag(outlet)}
    if card.state.doubts(outlet) or isnan(level):
        return _("Look at the side of {reagent}, whose {outlet} cannot be believed.", **names)
    return _("The side of {reagent} is high: {outlet} has lately read {level}.", level=number(level), **names)


def _way_down(card: Card, outlook: Outlook, behind: list[str]) -> Message:
    state = card.state
    sides = set(behind or state.sensor.reagents)
    if outlook.level <= outlook.allowed:
        return _("The present level will do, if it lasts.")
    if state.own.bits & Bit.INHIBITED:  # reagent may harm a catalyst that is cold
        return _("The unit is outside its running range, so follow the plant's rules for that.")
    if card.manifest.absorber:
        return _("Start a pump if one is free; otherwise raise the pH or lower the load.")
    if sides <= set(exhausted(state)):
        return _("Dosing can do no more: lower the inlet's concentration or the load.")
    if sides & set(unserved(state)):
        return _("Fluesense is not dosing there: raise the dose in the PLC or by hand.")
    return _("If the advice does not bring it down, lower the inlet's concentration or the load.")


def _delivery(card: Card) -> Iterator[Task]:
    if cause := card.state.write_fault:
        is_cut = card.entry.write and card.entry.write.device in card.dead_links
        what = _("The PLC is not getting this: {cause}", cause=cause)
        yield Task("alarm", what, please("link" if is_cut else "write"))


def _sides(card: Card) -> Iterator[Task]:
    state, alike = card.state, dict[str, list[str]]()
    for reagent in () if state.shadow else state.sensor.reagents:
        side = state.side(reagent)
        for key in {side.state, side.doser} & STATE_WORDS.keys():
            alike.setdefault(key, []).append(card.named(reagent))
    for key, reagents in sorted(alike.items()):
        sentences = please(key)
        if key == "off_worse":
            wait = length(state.sensor.retry_scans * (card.manifest.period_s or 0))
            sentences.append(_("Advice will be tried again in {length}.", length=wait))
        yield Task("warning", STATE_WORDS[key](reagents=joined(reagents)), sentences)


def _upkeep(card: Card) -> Iterator[Task]:
    if card.state.own.bits & Bit.RETRAINING_DUE:
        command = command_for("retrain", card.site, card.state.name)
        yield Task("note", _("The error has grown since training"), [_("Have the model retrained:")], command)
