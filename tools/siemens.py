"""Writes the function block in Siemens' spelling: python -m tools.siemens. A test holds the file to it."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "firmware_config" / "plc" / "fluesense_follower.st"
TARGET = SOURCE.with_suffix(".scl")
HEADING = """Siemens SCL, for TIA Portal.
   UNCOMPILED: it is generated from fluesense_follower.st, and no Siemens tool has read it."""
ATTRIBUTES = "{ S7_Optimized_Access := 'TRUE' }\nVERSION : 0.1\n"
# SCL wants the parameters of these by name.
PARAMETERS = {"MIN": "IN1 IN2", "MAX": "IN1 IN2", "LIMIT": "MN IN MX", "ROL": "IN N", "SHR": "IN N"}
UNIT = re.compile(r"^(FUNCTION(?:_BLOCK)?) (\w+)(.*?\n)(.*?END_VAR\n)(?!VAR)(.*?)^END_\1\b", re.S | re.M)
TOKEN = re.compile(r"\(\*.*?\*\)|'\w*'|[\w#.]+|\s+|.", re.S)


def spelt(text: str) -> str:
    units = {unit[2] for unit in UNIT.finditer(text)}

    def unit_spelt(unit: re.Match[str]) -> str:
        kind, name, result, declared, body = unit.groups()
        if kind == "FUNCTION":
            declared = re.sub(r"(?m)^VAR$", "VAR_TEMP", declared)
        declared = declared.replace(": TON;", ": TON_TIME;").replace("STRING :=", "STRING[4] :=")
        variables = {name, *re.findall(r"(?m)^ +(\w+) :", declared)}
        body = _statements(body, variables, units)
        return f'{kind} "{name}"{result}{ATTRIBUTES}{declared}BEGIN\n{body}END_{kind}'

    return UNIT.sub(unit_spelt, text).replace("IEC 61131-3.", HEADING, 1)


def _statements(body: str, variables: set[str], units: set[str]) -> str:
    """Marks variables and quotes functions. `calls` has the parameters left to name in each open bracket."""
    words: list[str] = []
    calls: list[list[str]] = []
    due = ""
    for found in TOKEN.finditer(body):
        word = found[0]
        if due and not word.isspace():
            words.append(f"{due} := ")
            due = ""
        if word == "(":
            calls.append(PARAMETERS.get(words[-1], "").split())
        if word == ")":
            calls.pop()
        elif word in ("(", ",") and calls[-1]:
            due = calls[-1].pop(0)
        elif calls and body.startswith(" :=", found.end()):
            pass  # a parameter's name
        elif word.partition(".")[0] in variables:
            word = f"#{word}"
        elif word in units:
            word = f'"{word}"'
        words.append(word)
    return "".join(words)


if __name__ == "__main__":
    TARGET.write_text(spelt(SOURCE.read_text()))
