"""Requests, each with the one shape of reply that can answer it, and the ways in which they fail."""

import struct
from typing import NamedTuple

from pymodbus.pdu import ModbusPDU
from pymodbus.pdu.bit_message import ReadCoilsRequest, ReadDiscreteInputsRequest
from pymodbus.pdu.register_message import ReadHoldingRegistersRequest, ReadInputRegistersRequest

from fluesense.drivers.failures import LinkError
from fluesense.drivers.modbus.fields import BIT_TABLES, MAX_WRITE_REGISTERS, Table
from fluesense.messages import Template

READS: dict[Table, type[ModbusPDU]] = {
    "coil": ReadCoilsRequest,
    "discrete": ReadDiscreteInputsRequest,
    "holding": ReadHoldingRegistersRequest,
    "input": ReadInputRegistersRequest,
}
WRITE_REGISTER, WRITE_REGISTERS = 6, 16
EXCEPTION_FLAG = 0x80
ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE = 1, 2, 3
DEVICE_FAILURE = 4
GATEWAY_CODES = (10, 11)
# Modbus Application Protocol V1.1b3, section 7.
_EXCEPTIONS = {
    ILLEGAL_FUNCTION: Template("illegal function"),
    ILLEGAL_ADDRESS: Template("illegal address"),
    ILLEGAL_VALUE: Template("illegal value"),
    DEVICE_FAILURE: Template("device failure"),
    5: Template("acknowledged, but not finished"),
    6: Template("device busy"),
    8: Template("memory parity error"),
    10: Template("no path through the gateway"),
    11: Template("no reply behind the gateway"),
}
_UNKNOWN = Template("unknown")
REFUSED = Template("refused with exception {code} ({name})")


class Refused(LinkError):
    """The device answered with a Modbus exception."""

    def __init__(self, code: int) -> None:
        super().__init__(REFUSED(code=code, name=_EXCEPTIONS.get(code, _UNKNOWN)()))
        self.code = code


class Request(NamedTuple):
    table: Table
    address: int
    pdu: bytes
    shape: bytes  # how its reply begins: the function, then the byte count or the echo of a write
    data_bytes: int  # how much follows that


def fits(reply: bytes, shape: bytes, data_bytes: int) -> bool:
    """Whether it is the data or the refusal of a request with this shape."""
    if reply.startswith(shape):
        return len(reply) == len(shape) + data_bytes
    return len(reply) == 2 and reply[0] == shape[0] | EXCEPTION_FLAG


def read_request(table: Table, address: int, count: int) -> Request:
    message = READS[table](address=address, count=count)
    pdu = bytes([message.function_code]) + message.x_encode()
    data_bytes = (count + 7) // 8 if table in BIT_TABLES else 2 * count
    return Request(table, address, pdu, bytes([pdu[0], data_bytes]), data_bytes)


def write_request(address: int, data: bytes) -> Request:
    if len(data) > 2 * MAX_WRITE_REGISTERS:
        raise ValueError(f"one write holds at most {MAX_WRITE_REGISTERS} registers")
    pdu = struct.pack(">BHHB", WRITE_REGISTERS, address, len(data) // 2, len(data)) + data
    return Request("holding", address, pdu, pdu[:5], 0)
