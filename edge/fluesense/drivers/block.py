"""The layout of the block that a sensor publishes, whatever carries it."""

from typing import Literal, NamedTuple, get_args

from fluesense.messages import Template

Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
ALL_ORDERS: tuple[Order, ...] = get_args(Order)


class BlockMember(NamedTuple):
    offset: int  # in registers
    name: str
    type: str
    meaning: Template


BLOCK = [
    BlockMember(0, "value", "float32", Template("the estimate; when bad, the last usable one, or 0")),
    BlockMember(
        2, "lower", "float32", Template("lower bound of the analyser's reading, with 90% between the two")
    ),
    BlockMember(4, "upper", "float32", Template("upper bound")),
    BlockMember(6, "quality", "uint16", Template("0 bad, 1 uncertain, 2 good")),
    BlockMember(7, "reasons", "uint16", Template("bits from 0: {reasons}")),
    BlockMember(
        8, "heartbeat", "uint16", Template("advances every {period} and wraps; time out after {timeout}")
    ),
    BlockMember(9, "model_id", "uint16", Template("{model_id} for the model in place")),
    BlockMember(
        10,
        "advice",
        "float32",
        Template("advised {reagent} flow; while unusable, the last valid measured flow"),
    ),
    BlockMember(12, "advice_usable", "uint16", Template("1 while the advice may be used, else 0")),
    BlockMember(
        13, "value_int", "int16", Template("value x {int_scale:g}; -32768 when unusable or too large")
    ),
    BlockMember(
        14, "advice_int", "int16", Template("advice x {int_scale:g}; -32768 when unusable or too large")
    ),
    BlockMember(15, "heartbeat_again", "uint16", Template("differs from the first in a torn copy")),
]
