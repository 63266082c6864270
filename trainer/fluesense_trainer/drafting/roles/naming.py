"""What a tag's label, which is its name, description and unit, says of its role in dosing."""

import re
from collections.abc import Sequence
from itertools import takewhile

from fluesense_trainer.data import words


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_GASES = {
    "nox": _pattern(r"(?<![a-z])no[x2]?(?![a-z])|氮氧化物"),
    "so2": _pattern(r"(?<![a-z])so[x2](?![a-z])|二氧化硫"),
    "o2": _pattern(r"(?<![a-z])o2(?![a-z])|氧量|含氧"),
    "co": _pattern(r"(?<![a-z])co2?(?![a-z])"),
}
_TEMPERATURE = _pattern(r"temp|^t_|温|℃|°c|\dct\d")
_NO_FLOW = _pattern(r"%|press|level|current|amps|velocity|压|液位|电流|流速")
_TOTAL = _pattern(r"total|(?<![a-z])sum(?![a-z])|总|母管|合计")
_GAS_FLOW = _pattern(
    r"(?:flue|gas|stack|exhaust|^fg).*(?:flow|volume)|flow.*gas|^(?:flue|gas|flue.gas)$|烟气.*量|rauchgas"
    r"|\dh[ns][a-e]\d+cf"
)
_FUEL = _pattern(r"fuel|natural|燃气|天然气|煤气")
_OF_GAS = _pattern(r"flue|gas|scr|reactor|catalyst|烟|反应器|催化剂|\dhsa\d+ct")
_OF_STACK = _pattern(r"stack|chimney|烟囱|排烟")
_INLET = _pattern(r"inlet|(?<![a-z])in(?![a-z])|入口|进口|eintritt")


def gas_of(label: str) -> str | None:
    """The first that it names: "NOx at 6% O2" is of NOx."""
    found = {gas: match.start() for gas, pattern in _GASES.items() if (match := pattern.search(label))}
    return min(found, key=found.__getitem__, default=None)


def is_slip(label: str) -> bool:
    is_analysed = words.is_named_as_analyser(label) and not gas_of(label)
    return not words.is_named_as_setting(label) and bool(
        words.SLIP.search(label) or (is_analysed and words.REAGENT.search(label))
    )


def may_be_flow(label: str) -> bool:
    return not (
        words.is_named_as_setting(label)
        or words.is_named_as_analyser(label)
        or any(each.search(label) for each in (_NO_FLOW, _TEMPERATURE, words.RATIO, words.SLIP))
    )


def is_reagent(label: str) -> bool:
    return bool(words.REAGENT.search(label)) and may_be_flow(label)


def is_dosed(label: str) -> bool:
    """The reagent's flow, or the demand for it."""
    return is_reagent(label) or bool(words.DEMAND.search(label))


def is_total(label: str) -> bool:
    return bool(_TOTAL.search(label))


def is_gas_flow(label: str) -> bool:
    is_other = words.REAGENT.search(label) or _FUEL.search(label)
    return bool(_GAS_FLOW.search(label)) and may_be_flow(label) and not is_other


def follows_the_dose(label: str) -> bool:
    """The reagent's valve or demand, or its ratio to something."""
    return bool(
        words.REAGENT.search(label) and (words.is_named_as_setting(label) or words.RATIO.search(label))
    )


def gas_temperatures(labels: dict[str, str]) -> list[str]:
    """The tags that are best named for the gas's temperature at the reactor."""
    named = [
        name
        for name, label in labels.items()
        if _TEMPERATURE.search(label)
        and not words.REAGENT.search(label)
        and not words.SET_POINT.search(label)
    ]
    of_gas = [name for name in named if _OF_GAS.search(labels[name]) and not _OF_STACK.search(labels[name])]
    bare = [
        name for name in named if words.fold(words.split_unit(name)[0]) in ("temp", "temperature", "温度")
    ]
    return [name for name in of_gas if _INLET.search(labels[name])] or of_gas or bare


def side_marks(texts: Sequence[str]) -> list[str]:
    """What tells like names apart: a and b, for nh3_a and nh3_b."""
    texts = [words.fold(text) for text in texts]
    start = _shared_length(texts)
    end = _shared_length([text[start:][::-1] for text in texts])
    return [text[start : len(text) - end] for text in texts]


def _shared_length(texts: Sequence[str]) -> int:
    columns = zip(*texts, strict=False)
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
