"""Faults, reasons and events in a few words, for the status page and the report."""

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
    "stopped": Template("the sensor was stopped"),
    "instrument_suspect": Template("an instrument was suspect"),
    "reagent_saturated": Template("more reagent had no effect"),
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
}
_TAG = Template("{tag} on {device}")
_BLAME = Template("{what}: {cause}")


def blame(tag: str, device: str, kind: str, cause: str | None = None) -> Message:
    """A tag's fault. `cause` is what its driver said."""
    words = FAULT_WORDS[kind]() if kind in FAULT_WORDS else kind
    what = _TAG(tag=tag, device=device) if device else tag
    return _BLAME(what=what, cause=_BLAME(what=words, cause=cause) if cause else words)


def cause_of(event: Event) -> str:
    """A `Message`, unless it is a word of a newer Fluesense or there is nothing to say."""
    if event.en:
        told = stored(event.en, event.zh)
        return _BLAME(
            what=_TAG(tag=event.tag, device=event.device) if event.tag else event.device, cause=told
        )
    if event.kind == "deploy":
        return _("model {id}", id=event.reason)
    if event.tag:
        return blame(event.tag, event.device, event.fault)
    if event.reason:
        return REASON_WORDS[event.reason]() if event.reason in REASON_WORDS else event.reason
    return {
        "no_scans": _("the gateway was not scanning"),
        "no_advice": _("the controller was not ready"),
    }.get(event.kind, "")
