"""Whether two units differ, however each is spelt. One that is not known here differs from none."""

import re

from fluesense.units import plain_unit

# Each unit's spellings. Normal and actual cubic metres count as one, since headers seldom tell them apart.
_SPELLINGS = """
    % vol% %vol pct percent | ppm ppmv ppmvd | ppb ppbv | c oc 摄氏度 | f | k
    ug μg 微克 | mg 毫克 | g 克 | kg 千克 公斤 | t 吨 | lb lbs
    m3 nm3 m3n sm3 立方米 标立方米 | km3 knm3 | 万m3 万nm3 | l 升
    s sec 秒 | min 分钟 | h hr 小时 时 | d day 天
    pa | hpa mbar | kpa | mpa | bar barg | psi psig | mmh2o
    w | kw 千瓦 | mw 兆瓦 | a 安 | ma | v | kv | mm | m
"""
_UNITS = {word: unit.split()[0] for unit in re.split(r"[|\n]", _SPELLINGS) for word in unit.split()}
# The units that are multiples of one another.
_SIZES = [
    {"w": 1, "kw": 1e3, "mw": 1e6, "gw": 1e9},
    {"wh": 1, "kwh": 1e3, "mwh": 1e6, "gwh": 1e9},
    {"var": 1, "kvar": 1e3, "mvar": 1e6},
    {"j": 1, "kj": 1e3, "mj": 1e6, "gj": 1e9},
    {"pa": 1, "hpa": 100, "mbar": 100, "kpa": 1e3, "bar": 1e5, "mpa": 1e6},
    {"ug": 1e-6, "μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6},
    {"ma": 1e-3, "a": 1, "ka": 1e3},
    {"mv": 1e-3, "v": 1, "kv": 1e3},
    {"ppb": 1e-3, "ppm": 1},
]


def _parts(unit: str) -> list[str | None]:
    return [_UNITS.get(part) for part in plain_unit(unit).split("/")]


def contradict(one: str, other: str) -> bool:
    ours, theirs = _parts(one), _parts(other)
    return all(ours) and all(theirs) and ours != theirs


def factor(unit: str, wanted: str) -> float | None:
    """By which a value in one unit is multiplied to be in the other; None if that is not known."""
    (ours, *per), (theirs, *their_per) = (plain_unit(each).split("/") for each in (unit, wanted))
    if per != their_per:
        return None
    if ours == theirs:
        return 1.0
    return next((sizes[ours] / sizes[theirs] for sizes in _SIZES if ours in sizes and theirs in sizes), None)
