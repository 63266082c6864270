"""What each column of a tag list holds, by its heading and its cells. What is unclear is left to the user."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fluesense.messages import _
from fluesense_trainer.data.words import fold, says, split_unit
from fluesense_trainer.typed import number
from fluesense_trainer.workbench.tag_list import cells

UNDECIDED, UNUSED = "", "unused"
HEADER_WITHIN = 20  # lines, below a title and notes


class Role(NamedTuple):
    label: str
    headings: str
    read: Callable[[str], object]


def _bit(cell: str) -> int | None:
    found = cells.whole(re.sub("(?i)^bit", "", cell))
    return found if found is not None and found < 64 else None


def _place(cell: str) -> object:
    return cell if cells.is_node(cell) else cells.address(cell)


_RAW, _OWN = (
    "(?:raw|原始值?|采集值?|码值|寄存器值?)",
    "(?:eu|eng(?:ineering)?|scaled|range|工程[值量]?|量程)*",
)
_LOW, _HIGH = "(?:low?|min(?:imum)?|下限值?|最小值?)", "(?:hi(?:gh)?|max(?:imum)?|上限值?|最大值?)"
ROLES = {
    "place": Role(
        _("Address or node"),
        r"(?:modbus|opc(?:ua)?|plc|start(?:ing)?|register|data|寄存器|通[讯信]|起始|协议|数据|变量|逻辑)*"
        r"(?:address|addr\.?|ref(?:erence)?|node(?:id)?|地址|节点(?:id|号|标识)?)|(?:modbus)?(?:register|寄存器号?)",
        _place,
    ),
    "hex": Role(
        _("Address, hexadecimal"),
        "hex(?:address)?|(?:十六|16)进制地址",
        lambda cell: cells.address(cell, True),
    ),
    "function": Role(_("Function code"), "fc|func(?:tion)?(?:code)?|读?功能[码号]", cells.area_of_function),
    "area": Role(
        _("Kind of register"), "area|table|registertype|寄存器(?:类型|区)|[存数][储据]区", cells.area
    ),
    "station": Role(
        _("Unit number"),
        "(?:slave|unit|station|device)(?:id|address|addr|no\\.?|number)|slave|station|[从子][站机](?:地址|号|id)?|(?:设备|站)(?:地址|站?号)",
        cells.whole,
    ),
    "type": Role(_("Type"), "(?:data|数据|变量)?(?:type|format|类型|格式)", cells.data_type),
    "width": Role(_("Number of registers"), "registers|words|寄存器(?:个?数量?|长度)|字数", cells.whole),
    "order": Role(_("Byte order"), "(?:byte|word)?order|字节[顺]?序|字序", cells.byte_order),
    "bit": Role(_("Bit"), "bit(?:no\\.?|number|offset|index)?|位(?:号|地址|偏移|序号?)?", _bit),
    "scale": Role(
        _("Scale: times this"),
        "scal(?:e|ing)(?:factor)?|factor|multiplier|resolution|(?:比例|缩放|换算|转换)?(?:系数|因子)|比例|缩放|倍率|分辨率|乘数",
        cells.factor,
    ),
    "divisor": Role(
        _("Scale: divided by this"),
        "divis[oe]r|divider|放大(?:倍数|系数)|除数",
        lambda cell: number(cell.rstrip("倍")) or None,
    ),
    "decimals": Role(
        _("Decimal places"),
        "decimal(?:s|places)|小数点?位数?",
        lambda cell: cells.whole(cell) if len(cell) == 1 else None,
    ),
    "offset": Role(_("Offset"), "offset|偏[移置][量值]?", number),
    "range": Role(
        _("Range"),
        "(?:eu|eng(?:ineering)?)?(?:range|span)|量程(?:范围)?|(?:工程[值量]?|测量)?范围",
        cells.ends,
    ),
    "low": Role(_("Range, lowest"), _OWN + _LOW, number),
    "high": Role(_("Range, highest"), _OWN + _HIGH, number),
    "raw_range": Role(_("Raw range"), _RAW + "(?:range|范围|量程)", cells.ends),
    "raw_low": Role(_("Raw range, lowest"), _RAW + _LOW, number),
    "raw_high": Role(_("Raw range, highest"), _RAW + _HIGH, number),
    "unit": Role(_("Unit"), "(?:eng(?:ineering)?|工程)?(?:units?|单位)|uom|eu|量纲", str),
}
LABELS = {UNUSED: _("Name, or unused"), **{name: role.label for name, role in ROLES.items()}}
_HEADINGS = {name: re.compile(role.headings) for name, role in ROLES.items()}
_HARMLESS = re.compile(
    r"(?:tag|point|variable|symbol)?(?:name)?|desc(?:ription)?|comments?|remarks?|notes?|no\.?|#|index|kks.*"
    "|(?:测点|变量|标签|信号|点)?(?:名称?|描述|编[号码])?|序号|说明|备注|注释|位号"
)


def header_of(rows: list[list[str]]) -> int | None:
    """The line that names the most roles, if it is no line of data."""

    def known(line: int) -> int:
        is_data = any(map(_place, rows[line]))
        return (
            0
            if is_data
            else sum(any(says(words, cell) for words in _HEADINGS.values()) for cell in rows[line])
        )

    best = max(range(min(len(rows), HEADER_WITHIN)), key=known, default=None)
    return best if best is not None and known(best) else None


def roles_of(header: Sequence[str], rows: Sequence[Sequence[str]], names: set[str]) -> list[str]:
    """`rows` are those that will be taken, and `names` the folded names by which they were found."""
    columns = [[row[at] for row in rows if not cells.is_blank(row[at])] for at in range(len(header))]
    roles = [
        UNUSED if any(fold(cell) in names for cell in column) or not column else _role(heading, column)
        for heading, column in zip(header, columns, strict=True)
    ]
    _choose_place(roles, header, columns)
    return [UNDECIDED if role in ROLES and roles.count(role) > 1 else role for role in roles]


def _role(heading: str, column: list[str]) -> str:
    headed = [name for name, words in _HEADINGS.items() if says(words, heading)]
    if "place" in headed and re.search("hex|十六|16进", fold(split_unit(heading)[1])):
        return "hex"
    if fitting := [name for name in headed if any(ROLES[name].read(cell) is not None for cell in column)]:
        return fitting[0]
    if heading and says(_HARMLESS, heading):
        return UNUSED
    if not heading and all(cells.is_node(cell) or cells.is_reference(cell) for cell in column):
        return "place"
    for name in ("type", "area"):
        if all(ROLES[name].read(cell) for cell in column):
            return name
    # Any number may be a scale or an address, which must not be lost.
    might_matter = headed or any(re.search(r"\d", cell) or cells.byte_order(cell) for cell in column)
    return UNDECIDED if might_matter else UNUSED


def _choose_place(roles: list[str], header: Sequence[str], columns: list[list[str]]) -> None:
    """A list may give each address in several ways, and number its lines."""
    places = [at for at, role in enumerate(roles) if role in ("place", "hex")]
    if not places and not any(header):
        numbers = [at for at, role in enumerate(roles) if not role and all(map(cells.address, columns[at]))]
        places = numbers if len(numbers) == 1 else []
        for at in places:
            roles[at] = "place"
    clear = [at for at in places if roles[at] == "place" and all(map(cells.is_reference, columns[at]))]
    if len(clear) == 1:
        for at in {*places} - {*clear}:
            roles[at] = UNDECIDED if any(map(cells.is_node, columns[at])) else UNUSED
    if places and not header[0] and not roles[0] and all(map(str.isdecimal, columns[0])):
        roles[0] = UNUSED
    if "offset" in roles and (
        not places or _counts_registers(columns[roles.index("offset")], columns[places[0]])
    ):
        roles[roles.index("offset")] = UNDECIDED


def _counts_registers(offsets: list[str], places: list[str]) -> bool:
    """An "offset" is often the address again, counted from 0."""
    pairs = [
        (cells.whole(offset), cells.address(place)) for offset, place in zip(offsets, places, strict=False)
    ]
    return any(offset for offset, __ in pairs) and all(
        offset is not None and place and int(place.digits) % 10_000 - offset in (0, 1)
        for offset, place in pairs
    )
