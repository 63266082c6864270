"""What one cell of a tag list may say, in the spellings of PLC tools and manuals. None if it does not."""

import re
import unicodedata
from contextlib import suppress
from typing import Any, NamedTuple

from fluesense.drivers.protocols import driver_of
from fluesense_trainer.data.words import fold
from fluesense_trainer.typed import number

MODBUS_TAG: Any = driver_of({"tcp": ""}).TAG
OPCUA_TAG: Any = driver_of({"opcua": ""}).TAG

ORDERS = "ABCD|CDAB|BADC|DCBA"
_TYPE = re.compile(  # less its number of bits
    "[usif]|(?:un)?signed|(?:(?:un)?signed)?(?:short|long|int(?:eger)?)(?:int)?|float(?:ingpoint)?|real|[单双]?字"
    "|(?:[有无]符号)?[长短双]?整(?:数型?|型数?)|[有无]符号数?|[单双]精度|(?:[单双]精度)?(?:浮点|实[数型])数?型?"
)
# By the first digit of a reference such as 40001.
_AREAS = {
    "0": "coils?(?:status)?|线圈(?:状态)?|0[x区]|0xxxx",
    "1": "discrete(?:inputs?)?|inputstatus|离散量?(?:输入)?|输入状态|1[x区]|1xxxx",
    "3": "input(?:registers?)?|ir|输入寄存器|3[x区]|3xxxx",
    "4": "holding(?:registers?)?|hr|保持寄存器|4[x区]|4xxxx",
}
_AREA_OF_FUNCTION = {1: "0", 5: "0", 15: "0", 2: "1", 3: "4", 6: "4", 16: "4", 4: "3"}


class Address(NamedTuple):
    digits: str  # decimal, with any leading zeros
    area: str | None  # as in 4x0012
    bit: int | None


def _plain(cell: str) -> str:
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", cell)).lower()


def is_blank(cell: str) -> bool:
    return _plain(cell) in ("", "-", "--", "—", "/", "\\", "无", "n/a", "none")


def is_node(cell: str) -> bool:
    return bool(re.match(r"(?:nsu?\s*=[^;]+;\s*)?[isgb]\s*=.", cell, re.IGNORECASE))


def address(cell: str, is_hex: bool = False) -> Address | None:
    cell = re.sub(r"(?<=\d\d),(?=\d{3}$)", "", _plain(cell))  # a spreadsheet's 40,001
    if match := re.fullmatch(
        r"(?:0x([\da-f]{1,4})|([\da-f]{1,4})h)(?:[.:](\d\d?))?",
        cell + "h" * (is_hex and not re.search("[xh]", cell)),
    ):
        return Address(str(int(match[1] or match[2], 16)), "hex", int(match[3]) if match[3] else None)
    if match := re.fullmatch(r"(?:([134])x)?([0-9]{1,6})(?:[.:](\d\d?))?", cell):
        return Address(match[2], match[1], int(match[3]) if match[3] else None)
    return None


def is_reference(cell: str) -> bool:
    found = address(cell)
    return bool(
        found and found.area != "hex" and (found.area or re.fullmatch(r"[0134]\d{4,5}", found.digits))
    )


def data_type(cell: str) -> str | None:
    """As the site file names it."""
    word = re.sub(rf"(?i){ORDERS}|[()\[\]-]", "", fold(cell))
    with suppress(ValueError):
        return MODBUS_TAG.model_validate({"device": "", "address": 0, "type": word}).type
    if re.fullmatch("bool(?:ean)?|bit|binary|digital|开关量?|数字量|布尔[型量]?|位", word):
        return "bool"
    if not (match := _TYPE.fullmatch(re.sub("(16|32|64)(?:bits?|位)?", "", word))):
        return None
    bits = re.findall("16|32|64", word)
    if len(bits) > 1 or (len(match[0]) == 1 and match[0].isascii() and not bits):
        return None
    if re.search("^f|float|real|浮点|实|精度", word):
        kind = f"float{bits[0] if bits else 64 if '双精度' in word else 32}"
        return None if kind == "float16" else kind
    is_unsigned = bool(re.search("^u|unsigned|无符号|字", word)) and "有符号" not in word
    return f"{'u' * is_unsigned}int{bits[0] if bits else 32 if re.search('long|[长双]', word) else 16}"


def byte_order(cell: str) -> str | None:
    letters = _plain(cell).upper().replace("-", "")
    letters = {"1234": "ABCD", "3412": "CDAB", "2143": "BADC", "4321": "DCBA"}.get(letters, letters)
    return match[0] if (match := re.search(ORDERS, letters)) else None


def area(cell: str) -> str | None:
    return next((digit for digit, words in _AREAS.items() if re.fullmatch(words, fold(cell))), None)


def area_of_function(cell: str) -> str | None:
    """Of "03", "0x03", "FC3" or "03/06", where the first is the one that reads."""
    match = re.match(r"(?:fc|0x)?(\d\d?)h?(?![\dx区])", _plain(cell))
    return area(cell) or (match and _AREA_OF_FUNCTION.get(int(match[1])))


def whole(cell: str) -> int | None:
    found = address(cell)
    return int(found.digits) if found and found.bit is None and found.area in (None, "hex") else None


def factor(cell: str) -> float | None:
    """Of "0.01", "×0.01", "/100" or "1/100"."""
    above, slash, below = re.sub("^[x×*]|倍$", "", _plain(cell)).replace("÷", "/").partition("/")
    if not slash:
        return number(above) or None
    top, bottom = number(above or "1"), number(below)
    return top / bottom if top and bottom else None


def ends(cell: str) -> tuple[float, float] | None:
    """Of a range such as "0~25" or "-50-150 ℃"."""
    match = re.fullmatch(
        r"\(?([+-]?[\d.]+?)(?:~|-|–|—|\.{2,3}|to|至|到)([+-]?[\d.]+)\)?(?:[^\d.,万k][^~]*|k[a-z].*)?",
        _plain(cell),
    )
    low, high = (number(match[1]), number(match[2])) if match else (None, None)
    return None if low is None or high is None or low == high else (low, high)
