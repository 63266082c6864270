"""The function block as the manual wires it, and blocks from the gateway's encoder."""

from fluesense._scan import ORDERS, Bit, Block, Grade, Output
from tests.firmware.structured_text import FunctionBlock

INPUT_SUSPECT = Bit.INSTRUMENT_SUSPECT | Bit.INPUT_SUBSTITUTED
WIRED = {"Enable": True, "UseAdvice": True, "Own": 100.0, "Base": 100.0, "OwnValid": True, "Authority": 15.0}


def follower(**changes):
    return FunctionBlock(**WIRED | {"Period": 10, "CycleS": 10.0} | changes)


def blocks(advice=110.0, value=40.0, order="ABCD", int_scale=10, grade=Grade.GOOD, bits=0):
    block = Block(int_scale)
    block.heartbeat = 65532  # it wraps on the way
    while True:
        block.encode(Output(value, value - 1, value + 1, grade, bits, advice, 100), 1)
        yield block.registers(ORDERS[order])
