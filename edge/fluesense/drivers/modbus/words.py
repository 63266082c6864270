"""Modbus's values of a site file, as manuals and PLC tools spell them."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from fluesense.drivers.modbus import fields
from fluesense.drivers.words import Whole, host_and_port, one_of

DEFAULT_PORT = 502


Table = Annotated[
    fields.Table,
    one_of(
        get_args(fields.Table),
        coils="coil",
        **{f"{table}register{s}": table for table in ("holding", "input") for s in ("", "s")},
        discreteinput="discrete",
        discreteinputs="discrete",
    ),
]
Type = Annotated[
    str,
    one_of(
        tuple(fields.WIDTHS),
        **{"real": "float32", "float": "float32", "lreal": "float64", "double": "float64", "bit": "bool"},
        **{"word": "uint16", "dword": "uint32", "dint": "int32", "udint": "uint32", "lint": "int64"},
        **{"int": "int16", "uint": "uint16", "short": "int16", "ushort": "uint16", "boolean": "bool"},
        **{"long": "int32", "ulong": "uint32", "ulint": "uint64", "single": "float32"},
        **{"浮点": "float32", "整型": "int16", "长整型": "int32", "开关量": "bool"},
    ),
]
Parity = Annotated[Literal["N", "E", "O"], one_of(("N", "E", "O"), none="N", even="E", odd="O")]
Direction = Annotated[str, one_of(("auto", "rts", "rts_low"), rtshigh="rts", rtslow="rts_low")]
Endpoint = Annotated[tuple[str, int], BeforeValidator(lambda text: host_and_port(text, DEFAULT_PORT))]
Address = Annotated[Whole, Field(ge=0, lt=fields.ADDRESSES)]
