"""Faults, reasons and events in a few words, for the status page and the report."""

from collections.abc import Mapping

from fluesense.messages import Message, Template, _, stored
from fluesense.storage.events import Event

REASON_WORDS = {
    "warming_up": Template("warming up"),
    "input_missing": Template("an input could not be read"),
    "input_invalid": Template("an input was invalid"),
    "analyser_held": Template("an analyser was held too long"),
    "outside_envelope": Template("outside the conditions of training"),
    "input_substituted": Template("an input was replaced by an estimate"),
    "bias_at_limit": Template("the analyser's correction was at its limit"),
    "inhibited": Template("the unit was not running"),
    "overrun": Template("a scan was late"),
    "advice_limited": Template("the advice was at a limit"),
    "stopped": Template("the gateway was stopped on request"),
    "instrument_suspect": Template("an instrument was suspect"),
    "reagent_saturated": Template("more reagent had no effect"),
    "saturated": Template("more reagent had no effect"),
    "supply_capped": Template("the supply could not deliver more"),
    "most_output": Template("the advice was at the top of its range"),
    "ceiling": Template("the advice was at its ceiling"),
    "off_setpoint": Template("the set point was implausible"),
    "off_worse": Template("the advice did worse than the plant's own control"),
    "off_untrained": Template("this model gives no advice"),
    "no_advice": Template("the controller was not ready"),
    "no_scans": Template("the gateway was not scanning"),
    "killed": Template("the gateway was killed, crashed or lost power"),
    "shadow": Template("in shadow"),
    "write": Template("the block did not reach the PLC"),
    "not_followed": Template("the PLC did not follow"),
}
FAULT_WORDS = {
    "missing": Template("no reading"),
    "invalid": Template("out of range"),
    "held": Template("purging or held"),
    "frozen": Template("frozen"),
    "spike": Template("a spike"),
    "jump": Template("a jump that the plant cannot make"),
    "stuck": Template("stuck, not following the plant"),
    "drift": Template("drifting from the other instruments"),
    "outside_envelope": Template("outside the range of training"),
    "inhibited": Template("outside its running range"),
    "device_stopped": Template("its device has stopped"),
    "bias_at_limit": Template("too far from the model"),
    "unexplained": Template("a change that may be the instrument's or the plant's"),
}
_START_WORDS = {
    "stopped": Template("after a stop on request"),
    "killed": Template("after a kill, a crash or a power cut"),
}
_TAG = Template("{tag} on {device}")
_BLAME = Template("{what}: {cause}")


def described(tag: str, descriptions: Mapping[str, str]) -> str:
    return _("{tag} ({description})", tag=tag, description=descriptions[tag]) if tag in descriptions else tag


def blame(tag: str, device: str, kind: str, cause: str | None = None, overdue: bool = False) -> Message:
    """A tag's fault. `cause` is what its driver said, and a hold is `overdue` once it costs something."""
    words = FAULT_WORDS[kind]() if kind in FAULT_WORDS else kind
    words = _("held for longer than a purge takes") if kind == "held" and overdue else words
    what = _TAG(tag=tag, device=device) if device else tag
    return _BLAME(what=what, cause=_BLAME(what=words, cause=cause) if cause else words)


def dead_link(device: str, cause: str | None = None) -> Message:
    words = _("the link to {device} gave no readings", device=device)
    return _BLAME(what=words, cause=cause) if cause else words


def cause_of(event: Event, descriptions: Mapping[str, str], listed: bool = False) -> str:
    """A `Message`, unless it is a word of a newer Fluesense. It may be empty beside a `listed` kind."""
    tag, told = described(event.tag, descriptions), event.en and stored(event.en, event.zh)
    match event.kind:
        case "start":
            return _START_WORDS[event.reason]() if event.reason in _START_WORDS else ""
        case "not_followed" if listed:
            return ""
        case "over_limit" | "stop":
            return told
        case "deploy":
            return _("model {id}", id=event.reason)
        case "acknowledge":
            return _("{tag} is trusted again ({note})", tag=tag, note=told) if tag else told
        case "link" | "tag" | "write" if told:
            return _BLAME(what=_TAG(tag=tag, device=event.device) if tag else event.device, cause=told)
    if event.reason == "link":
        return dead_link(event.device, told)
    if tag:
        return blame(tag, event.device, event.fault, overdue=True)
    key = event.reason or event.kind
    return REASON_WORDS[key]() if key in REASON_WORDS else event.reason
