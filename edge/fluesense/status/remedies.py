"""What to do about each cause, for the status page and the report. Each completes a sentence."""

from fluesense.messages import Message, Template, _

_CHECK_INSTRUMENT = Template("have the instrument checked")
_CHECK_LINK = Template("check the cable, the device and its address")
_RETRAIN = Template("retrain the model if the plant is to run like this")
_CHECK_REACTOR = Template("check the catalyst and the injection grid, or lower the inlet's NOx")

# By the kind of a tag's fault, or else by the reason or the kind of an event.
REMEDIES = {
    **dict.fromkeys(("frozen", "jump", "stuck", "drift", "instrument_suspect"), _CHECK_INSTRUMENT),
    **dict.fromkeys(("invalid", "spike", "input_invalid"), _CHECK_INSTRUMENT),
    **dict.fromkeys(("missing", "input_missing"), Template("check the instrument and its wiring")),
    **dict.fromkeys(("held", "analyser_held"), Template("check the analyser and its purge signal")),
    **dict.fromkeys(("saturated", "reagent_saturated", "ceiling", "slip_exceeded"), _CHECK_REACTOR),
    "link": _CHECK_LINK,
    "write": Template("check that the PLC accepts the block at its address"),
    "device_stopped": Template("check that the PLC's program is running"),
    "unexplained": Template("check the analyser with test gas, and the reagent's supply and lances"),
    "outside_envelope": _RETRAIN,
    "bias_at_limit": Template("check the analyser, and retrain the model if it is right"),
    "overrun": Template("check the load on the gateway's PC, and the speed of its links"),
    "no_scans": Template("run the gateway as a service, so that it starts by itself"),
    "stopped": Template("keep the gateway running"),
    "killed": Template("check the power of the gateway's PC, and read its log"),
    "shadow": Template("take the sensor out of shadow once `fluesense verify` passes"),
    "not_followed": Template(
        "check the PLC's switch and authority, the valve's mode, and the reagent's supply"
    ),
    "pumps_not_followed": Template("ask the shifts what kept them from switching as advised"),
    "supply_capped": Template("check the reagent's supply: its pressure, its strainers and the valve"),
    "most_output": Template(
        "lower the inlet's NOx, or widen the recipe's `range` if the plant can dose more"
    ),
    "off_setpoint": Template("correct the set point in the PLC"),
    "off_worse": Template("check the reagent's valve and meter, and retrain the model if they are sound"),
    "off_untrained": Template("read the training report, which says what the history lacked"),
}


def remedy_for(*keys: str) -> Message | None:
    """For the first key that has one."""
    return next((REMEDIES[key]() for key in keys if key in REMEDIES), None)


def please(key: str) -> list[Message]:
    """Its remedy as a sentence, if it has one."""
    return [_("Please {remedy}.", remedy=remedy)] if (remedy := remedy_for(key)) else []
