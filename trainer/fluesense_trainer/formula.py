"""A derived tag's formula, parsed by recursive descent into a signal. It is never run as Python.

sum     = product {("+" | "-") product}
product = factor {("*" | "/") factor}
factor  = ("+" | "-") factor | number | tag | function "(" sum {"," sum} ")" | "(" sum ")"
"""

import math
import re
from functools import lru_cache
from typing import NoReturn, cast

from fluesense.errors import nearest
from fluesense.messages import Template, _
from fluesense.model.program import MAX_MEMBERS, Op
from fluesense_trainer.signals import Signal, constant, real, weighted

MAX_CHARACTERS = 4000
MAX_NESTING = 30
FUNCTIONS = ("min", "max", "abs", "mean", "median")

TOO_LONG = Template("a formula may have {most:,} characters; split it into several tags")

_AS_TYPED = str.maketrans("（）【】，＋－−＊×／÷“”‘’", "()[],+--**//\"\"''")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.])
      | (?P<name>\w[\w.]*)
      | (?P<quoted>"[^"]+"|'[^']+'|`[^`]+`)
      | (?P<sign>\S)
    )""",
    re.VERBOSE,
)


@lru_cache(1024)
def parse_formula(text: str) -> Signal:
    """A name that has more than letters, digits, `_` and `.` stands in quotes. Faults are ValueErrors."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(TOO_LONG(most=MAX_CHARACTERS))
    parser = _Parser(text)
    signal = parser.sum(0)
    if parser.token:
        parser.refuse(_("+, -, * or /"))
    return signal


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _TOKEN.finditer(text.translate(_AS_TYPED))
        self.token = next(self.tokens, None)

    def sum(self, depth: int) -> Signal:
        terms, signs = [self.product(depth)], [1]
        while sign := self.take("+-"):
            terms.append(self.product(depth))
            signs.append(1 if sign == "+" else -1)
        return weighted(terms, signs) if len(terms) > 1 else terms[0]

    def product(self, depth: int) -> Signal:
        signal = self.factor(depth)
        while sign := self.take("*/"):
            depth += 1
            signal = signal * self.factor(depth) if sign == "*" else signal / self.factor(depth)
        return signal

    def factor(self, depth: int) -> Signal:
        if depth > MAX_NESTING:
            raise ValueError(
                _("a formula may nest {most} deep; split it into several tags", most=MAX_NESTING)
            )
        if sign := self.take("+-"):
            return self.factor(depth + 1) * (1 if sign == "+" else -1)
        if self.take("("):
            return self.closed(self.sum(depth + 1))
        token = self.token
        if not token or token["sign"] or (token["number"] and math.isinf(float(token["number"]))):
            self.refuse(_("a number, a tag or ("))
        self.token = next(self.tokens, None)
        if token["number"]:
            return constant(float(token["number"]))
        if token["quoted"]:
            return real(self.text[token.start("quoted") + 1 : token.end() - 1])
        return self.call(token["name"].lower(), depth + 1) if self.take("(") else real(token["name"])

    def call(self, function: str, depth: int) -> Signal:
        if function not in FUNCTIONS:
            raise ValueError(
                _(
                    "{name!r} is no function of a formula; {remedy}",
                    name=function,
                    remedy=nearest(function, FUNCTIONS),
                )
            )
        members = [self.sum(depth)]
        while function != "abs" and self.take(","):
            members.append(self.sum(depth))
        if len(members) > MAX_MEMBERS:
            self.refuse(_("at most {most} members", most=MAX_MEMBERS))
        signal = abs(members[0]) if function == "abs" else Signal(cast(Op, function), tuple(members))
        return self.closed(signal)

    def closed(self, signal: Signal) -> Signal:
        if not self.take(")"):
            self.refuse(")")
        return signal

    def take(self, signs: str) -> str:
        sign = self.token and self.token["sign"]
        if not sign or sign not in signs:
            return ""
        self.token = next(self.tokens, None)
        return sign

    def refuse(self, expected: str) -> NoReturn:
        place = (
            _("at {text!r}", text=self.text[self.token.start() :].strip()[:20])
            if self.token
            else _("at its end")
        )
        raise ValueError(
            _(
                "the formula needs {expected} {place}; a tag whose name has spaces or signs goes in quotes",
                expected=expected,
                place=place,
            )
        )
