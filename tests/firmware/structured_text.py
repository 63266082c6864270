"""Runs the function block's own text: the little of IEC 61131-3 that it uses, turned into Python.

REAL is float32, as in a PLC. Like a TwinCAT task, it stops when a `TrappingNan` is compared.
"""

import math
import re
import struct
from types import SimpleNamespace

import numpy as np

from tools.siemens import SOURCE, UNIT

TOKEN = re.compile(r"'\w*'|\d+\.\d+(?:E-?\d+)?|\w[\w#]*|[:<>]=|<>|\S")
SPELLINGS = {
    "AND": "&",
    "OR": "|",
    "NOT": "True ^",
    "=": "==",
    "<>": "!=",
    ":=": "=",
    "TRUE": "True",
    "FALSE": "False",
}


class TrappingNan(float):
    def __new__(cls):
        return super().__new__(cls, math.nan)

    def stop(self, *other):
        raise FloatingPointError("a NaN was used")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __abs__ = __neg__ = stop
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = stop


class OnDelay:
    def __init__(self, clock):
        self.clock, self.since, self.Q = clock, None, False

    def __call__(self, IN, PT):
        self.since = (self.clock.now if self.since is None else self.since) if IN else None
        self.Q = bool(IN) and self.clock.now - self.since >= PT - 1e-9


STANDARD = {
    "REAL": np.float32,
    "ABS": abs,
    "MIN": lambda a, b: min(a, b),  # of two: more is not portable
    "MAX": lambda a, b: max(a, b),
    "LIMIT": lambda low, value, high: min(max(value, low), high),
    "SHR": lambda word, bits: word >> bits,
    "ROL": lambda word, bits: (word << bits | word >> 16 - bits) & 0xFFFF,
    "WORD_TO_INT": lambda word: word - (word & 0x8000) * 2,
    "WORD_TO_UINT": int,
    "UINT_TO_REAL": np.float32,
    "INT_TO_REAL": np.float32,
}


def without_comments(text):
    return re.sub(r"\(\*.*?\*\)", "", text, flags=re.S)


def expression(text):
    """AND and OR bind less than a comparison here and more in Python, so each operand gets brackets."""
    words = []
    for token in TOKEN.findall(text):
        word = re.sub(r"^T#(\d+)s$", r"\1", SPELLINGS.get(token, token).replace("WORD#16#", "0x"))
        word = f"REAL({word})" if re.match(r"\d+\.", word) else word
        words.append({"&": ")&(", "|": ")|(", "(": "((", ")": "))", ",": "),("}.get(word, word))
    return re.sub(r"\( (\w+) = ", r"\1=(", f"({' '.join(words)})")


def program(body):
    lines, depth = [], 0
    for keyword, text in re.findall(
        r"\s*(ELSIF|ELSE|IF|WHILE|END_\w+|)\b((?<=ELSE)|.*?(?:THEN|DO|;))", body, re.S
    ):
        text = re.sub(r"(THEN|DO|;)$", "", text)
        depth -= keyword.startswith(("ELS", "END"))
        if assigned := re.fullmatch(r"(\w+) := (.*)", text, re.S):
            lines.append(f"{' ' * depth}{assigned[1]} = {expression(assigned[2])}")
        elif not keyword.startswith("END"):
            opening = keyword.lower().replace("elsif", "elif")
            lines.append(f"{' ' * depth}{opening}{expression(text) if text else ''}{':' * bool(keyword)}")
            depth += bool(keyword)
    return compile("\n".join(lines), str(SOURCE), "exec")


def compiled(declared, body):
    """The declared variables with their first values, the names of the REALs, and the body."""
    found = re.findall(r"^ +(\w+) : (\w+)[^;]*?(?::= ([^;]*))?;", declared, re.M)
    first = {
        name: eval(expression(value or ("0.0" if kind == "REAL" else "0")), STANDARD.copy())
        for name, kind, value in found
    }
    return first, {name for name, kind, _ in found if kind == "REAL"}, program(body)


def function(name):
    first, _, body = UNITS[name]

    def call(**inputs):
        variables = STANDARD | first | inputs
        exec(body, variables)
        return variables[name]

    return call


UNITS = {unit[2]: compiled(unit[4], unit[5]) for unit in UNIT.finditer(without_comments(SOURCE.read_text()))}
FIRST, REALS, BODY = UNITS.pop("FluesenseFollower")
FUNCTIONS = {name: function(name) for name in UNITS}


class FunctionBlock:
    """As in a PLC, an input keeps its value until a call gives another."""

    def __init__(self, **inputs):
        self.clock = SimpleNamespace(now=0.0)
        self.variables = STANDARD | FUNCTIONS | FIRST | {"Silence": OnDelay(self.clock)}
        self._take(inputs)

    def __call__(self, block, **inputs):
        self._take(inputs | {"Registers": struct.unpack(">16H", block)})
        with np.errstate(over="ignore", invalid="ignore", divide="raise"):
            exec(BODY, self.variables)
        self.clock.now += float(self.variables["SoundCycleS"])
        return SimpleNamespace(**self.variables)

    def _take(self, inputs):
        for name, value in inputs.items():
            is_real = name in REALS and not isinstance(value, TrappingNan)
            self.variables[name] = np.float32(value) if is_real else value
