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


def _parts(unit: str) -> list[str | None]:
    return [_UNITS.get(part) for part in plain_unit(unit).split("/")]


def contradict(one: str, other: str) -> bool:
    ours, theirs = _parts(one), _parts(other)
    return all(ours) and all(theirs) and ours != theirs
