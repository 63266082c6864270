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

# It has the first block's shape, so that whatever carries one carries the other.
SECOND_BLOCK = [
    BlockMember(0, "slip", "float32", Template("ammonia slip on the side of {reagent}; 0 while it is bad")),
    BlockMember(2, "slip_lower", "float32", Template("lower end of its 90% interval")),
    BlockMember(4, "slip_upper", "float32", Template("upper bound")),
    BlockMember(6, "slip_quality", "uint16", Template("0 bad, 1 uncertain, 2 good")),
    BlockMember(7, "advice_state", "uint16", Template("counted from 0: {states}")),
    BlockMember(8, "second_heartbeat", "uint16", BLOCK[5].meaning),
    BlockMember(9, "second_model_id", "uint16", BLOCK[6].meaning),
    BlockMember(
        10, "hour_mean", "float32", Template("mean of the target's real readings in this clock hour")
    ),
    BlockMember(12, "hour_mean_usable", "uint16", Template("1 while there is such a mean, else 0")),
    BlockMember(
        13, "activity_int", "int16", Template("activity x 1000, against training's; -32768 if unknown")
    ),
    BlockMember(14, "slip_int", "int16", Template("slip x 100; -32768 when unusable or too large")),
    BlockMember(15, "second_heartbeat_again", "uint16", BLOCK[11].meaning),
]
