"""An RTU device made of libmodbus: PORT, then a float for holding 0 and an int16 for input 0."""

import ctypes
import struct
import sys


class Mapping(ctypes.Structure):
    _fields_ = [
        ("sizes", ctypes.c_int * 8),
        ("bits", ctypes.c_void_p * 2),
        ("input", ctypes.POINTER(ctypes.c_uint16)),
        ("holding", ctypes.POINTER(ctypes.c_uint16)),
    ]


library = ctypes.CDLL("libmodbus.so.5")
library.modbus_new_rtu.restype = ctypes.c_void_p
library.modbus_mapping_new.restype = ctypes.POINTER(Mapping)
link = ctypes.c_void_p(library.modbus_new_rtu(sys.argv[1].encode(), 115200, ord("N"), 8, 1))
mapping = library.modbus_mapping_new(0, 0, 2, 1)
mapping.contents.holding[0], mapping.contents.holding[1] = struct.unpack(
    ">HH", struct.pack(">f", float(sys.argv[2]))
)
mapping.contents.input[0] = int(sys.argv[3])
library.modbus_set_slave(link, 1)
library.modbus_connect(link)
request = ctypes.create_string_buffer(256)
while True:
    if (size := library.modbus_receive(link, request)) > 0:
        library.modbus_reply(link, request, size, mapping)
