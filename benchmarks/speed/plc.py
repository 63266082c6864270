"""A PLC for the gateway's benchmark, in a process of its own so that it shares no lock with a reader.

It prints a TCP port and two serial ports (ptys, so Linux only), and ends when its input closes.
"""

import os
import sys
import threading
import tty

from pymodbus.framer import FramerRTU
from pymodbus.pdu import DecodePDU

from fluesense.drivers.modbus.bank import RegisterBank


def serial_port(plc: RegisterBank) -> str:
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    framer = FramerRTU(DecodePDU(is_server=True))

    def answer() -> None:
        while frame := os.read(ours, 256):
            os.write(ours, framer.encode(plc.answer(frame[1:-2]), frame[0], 0))

    threading.Thread(target=answer, daemon=True).start()
    return os.ttyname(theirs)


if __name__ == "__main__":
    with RegisterBank() as bank:
        print(bank.port, serial_port(bank), serial_port(bank), flush=True)
        sys.stdin.read()
