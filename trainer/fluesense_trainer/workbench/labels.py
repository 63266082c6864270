"""What the screen calls each key of a recipe or a site file, in its forms and in every message."""

import re
from functools import lru_cache

from fluesense.messages import Language, Message, Template, _, joined, said

_SIDE = {
    "inlet": _("Inlet NOx"),
    "outlet": _("Outlet NOx"),
    "demand": _("Flow that the PLC asks for"),
    "slip": _("Ammonia slip"),
    "range": _("Advised flow within"),
    "max_step": _("Largest move in a scan"),
}
# A * stands for a name of the user's.
LABELS = {
    "range": _("Range"),  # where a message does not say whose
    "exports": _("Exports"),
    "time": _("Time column"),
    "period": _("Period"),
    "time_zone": _("Time zone"),
    "date_order": _("Order of dates"),
    "decimal": _("Decimal mark"),
    "encoding": _("Encoding"),
    "sheet": _("Sheet"),
    "max_age": _("A value stands for"),
    "good_flags": _("Quality flags that mean good"),
    "exclude": _("Excluded by you"),
    "target": _("Target"),
    "inputs": _("Inputs"),
    "horizon": _("How far ahead"),
    "max_delay": _("Longest delay"),
    "method": _("Method"),
    "feedback": _("Feedback"),
    "run_when.*": _("Plant runs within"),
    "tags": _("Tags"),
    "tags.*.formula": _("Formula"),
    "tags.*.unit": _("Unit"),
    "tags.*.range": _("Valid readings"),
    "tags.*.effect": _("Effect on the target"),
    "tags.*.hold_when": _("Held while a flag is set (purge, calibration)"),
    "tags.*.recovery": _("Recovery after a hold"),
    "tags.*.max_hold": _("Longest hold"),
    "dosing": _("Dosing"),
    "dosing.setpoint": _("Set point, or its tag"),
    "dosing.limit": _("Limit on the mean"),
    "dosing.limit_over": _("Mean over"),
    "dosing.gas_flow": _("Flue gas flow"),
    "dosing.gas_temp": _("Flue gas temperature"),
    "dosing.travel": _("Travel, × the history's"),
    "dosing.slip_limit": _("Limit on slip"),
    "dosing.probe": _("Small test moves"),
    "dosing.input": _("Reagent flow"),
    **{f"{table}.{key}": text for table in ("dosing", "dosing.inputs.*") for key, text in _SIDE.items()},
    "absorber": _("Absorber"),
    "absorber.inlet": _("Inlet SO2"),
    "absorber.gas_flow": _("Flue gas flow"),
    "absorber.limit": _("Limit on the mean"),
    "absorber.limit_over": _("Mean over"),
    "absorber.least_running": _("Fewest pumps running"),
    "absorber.starts_a_day": _("Most starts of a motor in a day"),
    "absorber.min_run": _("Shortest run"),
    "absorber.min_rest": _("Shortest rest"),
    "absorber.price_kwh": _("Price of a kWh"),
    "absorber.price_start": _("Price of a start"),
    "absorber.ph": _("Slurry's pH"),
    "absorber.ph_range": _("Advised pH within"),
    "absorber.pumps": _("Pumps"),
    "absorber.pumps.*.kw": _("Motor's power, kW"),
    "absorber.pumps.*.available": _("Tag that is 0 while it is unavailable"),
    "devices.*.link": _("Connection"),
    "devices.*.tcp": _("Address and port"),
    "devices.*.rtu_over_tcp": _("Address and port"),
    "devices.*.opcua": _("Server's address"),
    "devices.*.serial": _("Serial port"),
    "devices.*.unit": _("Unit number"),
    "devices.*.order": _("Byte order"),
    "devices.*.security": _("Security"),
    "devices.*.baud": _("Baud rate"),
    "devices.*.parity": _("Parity"),
    "devices.*.heartbeat.tag": _("Heartbeat tag"),
    "tags.*.device": _("Device"),
    "tags.*.ref": _("As 40001"),
    "tags.*.address": _("Address from 0"),
    "tags.*.node": _("Node"),
    "tags.*.type": _("Type"),
    "tags.*.order": _("Byte order"),
    "tags.*.bit": _("Bit"),
    "tags.*.scale": _("Scale"),
    "tags.*.offset": _("Offset"),
    "sensors.*.write": _("Write into device"),
    "sensors.*.write.device": _("Write into device"),
    "sensors.*.write.node": _("At node"),
    "sensors.*.write.ref": _("From register"),
    "sensors.*.write.address": _("Address from 0"),
    "sensors.*.serve": _("Or serve, from address"),
    "sensors.*.shadow": _("Shadow"),
    "server": _("The gateway's Modbus server"),
    "server.host": _("The gateway's address"),
    "server.port": _("Port"),
    "server.allow": _("Who may connect"),
    "catalyst.volume": _("Column of volume"),
    "catalyst.gas": _("Column of gas flow"),
    "catalyst.efficiency": _("Column of efficiency"),
}
# Where a remedy is a line of TOML or a command, the form has another. By the message's first words.
REWORDED = {
    "devices.{name} has no heartbeat": Template(
        "{name} has no heartbeat, so a stopped PLC that still answers is noticed late or never. Add a tag "
        "for a counter in the PLC, and choose it as the heartbeat tag."
    ),
    "{place}: {cell!r} may have a decimal comma": Template(
        "{place}: {cell!r} may have a decimal comma or a thousands comma; say which mark is the decimal one"
    ),
    "{place}: dates such as {date!r} can be read": Template(
        "{place}: dates such as {date!r} can be read day first or month first, and the two differ; say "
        "which it is"
    ),
    "inputs.{name} needs outlet": Template(
        "The side of {name} needs its outlet NOx, the analyser behind its reactor"
    ),
    "write a node id such as": Template('Write a node id such as "ns=2;s=Unit1.Load" or "ns=3;i=1001"'),
    "give one of tcp = ": Template("Choose its connection again, and fill in its address"),
    "give either `address`": Template("Fill in only one of the two addresses"),
    "say what the register holds": Template("Fill in its type, such as float32 or int16, or its bit"),
    "ref = {ref!r} names no table": Template(
        "Write the address in full, such as 40001, or put it under “Address from 0”"
    ),
    "ref = {ref!r}: references start": Template(
        "Such addresses start at 00001, 10001, 30001 or 40001; any other goes under “Address from 0”"
    ),
    "{place}.address = {address} counts": Template(
        "{place}: {address} is taken as counted from 0. If the device's manual counts from 30001 or 40001, "
        "it belongs under “As 40001”."
    ),
    'host = "{host}" is open': Template("{host} is open to the network; fill in who may connect"),
    "no row has both a reported": Template(
        "No row has both a reported {target!r} and a good estimate. Check the inputs' trends in these files."
    ),
    "Next: run it with shadow": Template(
        "Next: hand it over. It starts in shadow; after some days, try it here on that period before a PLC "
        "acts on it."
    ),
}

_WHOLE_KEY = {
    re.compile(re.escape(key).replace(r"\*", "(.+?)") + r"(?=(\.\d+)?($|[ :\]]))"): LABELS[key]
    for key in sorted(LABELS, key=len, reverse=True)
}
_ENTRY = re.compile(r"(?:tags|devices|sensors|(?:dosing\.)?inputs|absorber\.pumps)\.([^ :]+)")
# A field, a command and a quoted example are passed over.
_WORD = re.compile(
    r"""\{[^{}]*\}|`\w+ [^`]*`|"[^"]*"|(?<![A-Za-z_./'-])(?P<open>--|[`\[])?"""
    r"(?P<key>[a-z][a-z_-]*(?:\.(?:\{\w+\}|[a-z_]+))*)(?![A-Za-z0-9])[`\]]?(?: 键)?"
    r"(?P<value> = (?:true|false)?)?"
)
_HOLD_KEYS = {"key", "place", "option", "what", "other"}  # the values of a message that may be keys
_STATES = {" = true": Template("{label} ticked"), " = false": Template("{label} unticked")}
_ENDINGS = {key.removesuffix(".*").rpartition(".")[2]: [key] for key in reversed(LABELS)}


def label(key: list[str]) -> Message:
    found = _find(".".join(key))
    assert found, key
    return found[1]


def _find(text: str) -> tuple[re.Match[str], Message] | None:
    return next(((match, words) for key, words in _WHOLE_KEY.items() if (match := key.match(text))), None)


def title(key: str) -> str:
    """As `o2 · Valid readings`. A key that has no field stays as the text shows it."""
    if found := _find(key):
        match, words = found
        return joined([*match.groups()[:-2], words], " · ")
    return entry[1] if (entry := _ENTRY.fullmatch(key)) else key


def on_screen(text: object, language: Language, near: str = "") -> str:
    """A message, with each key or option that it names as its field is labelled. `near` is its own key."""
    if not isinstance(text, Message):
        return str(text)
    values = dict(text.values)
    for name, value in text.values.items():
        if isinstance(value, Message):
            values[name] = on_screen(value, language, near)
        elif name in _HOLD_KEYS and isinstance(value, str):
            key, equals, rest = value.partition(" = ")
            values[name] = (_quoted(key.removeprefix("--"), language, near) or key) + equals + rest
    return _relabelled(text.template, language, near).format(**values)


@lru_cache(1024)
def _relabelled(template: Template, language: Language, near: str) -> str:
    """The user's own names are among the values, which this does not see, unless a file stored them."""
    template = next((new for start, new in REWORDED.items() if template.text.startswith(start)), template)
    is_stored = type(template) is not Template

    def relabel(match: re.Match[str]) -> str:
        key = match["key"] or ""
        # In English, "the range" is just a word. In a Chinese sentence, Latin letters are a key.
        is_key = "_" in key or "." in key or key == "horizon" or language == "zh"
        if not (match["open"] or match["value"] or (is_key and not is_stored)):
            return match[0]
        if not (name := _quoted(key, language, near)):
            return match[0]
        if state := _STATES.get(match["value"]):
            return said(state(label=name), language)
        return name + (match["value"] or "")

    return _WORD.sub(relabel, template.translated(language))


def _quoted(key: str, language: Language, near: str) -> str | None:
    """A key may be written whole, or only by its last part."""
    if "." not in key:
        key = key.replace("-", "_")
        whole = (f"{near}.{key}", f"{near.rpartition('.')[0]}.{key}", key, *_ENDINGS.get(key, ()))
        found = next(
            (each for each in map(_find, whole) if each and each[0].end() == len(each[0].string)), None
        )
        return found and f"“{said(found[1], language)}”"
    if _find(key):
        return f"“{said(title(key), language)}”"
    return match[1] if (match := _ENTRY.fullmatch(key)) else None
