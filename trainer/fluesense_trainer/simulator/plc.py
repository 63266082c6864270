"""The simulated plant as a PLC on Modbus TCP."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Self

import numpy as np

from fluesense._scan import BLOCK_REGISTERS
from fluesense.drivers.modbus.bank import RegisterBank
from fluesense_trainer.simulator.follower import Watchdog
from fluesense_trainer.simulator.plant import Plant
from fluesense_trainer.simulator.pumped import AbsorberPlant

HEARTBEAT_ADDRESS = 0
FIRST_TAG_ADDRESS = 2
LONGEST_SLEEP_S = 0.1
FIRST_BLOCK = 1000
ADVICE_ADDRESSES = {
    reagent: FIRST_BLOCK + place * BLOCK_REGISTERS
    for place, reagent in enumerate(["nh3", "ozone", "nh3_a", "nh3_b"])
}


class Plc:
    """Shows every tag as a float32 holding register, and follows the blocks at ADVICE_ADDRESSES.
    An absorber's blocks, for its pumps and then pH, lie in a row from FIRST_BLOCK.

    It listens on loopback only, since anyone who connects may write.
    """

    def __init__(self, plant: Plant | AbsorberPlant, port: int = 0) -> None:
        self.plant = plant
        if isinstance(plant, Plant):
            self.addresses = {reagent: ADVICE_ADDRESSES[reagent] for reagent in plant.lines}
        else:
            names = [*plant.motors, "ph"]
            self.addresses = {name: FIRST_BLOCK + place * BLOCK_REGISTERS for place, name in enumerate(names)}
        self.server = self._listen(port)
        self._watchdogs = {reagent: Watchdog(plant.period_s) for reagent in self.addresses}
        self._beats = count(1)
        self.row: dict[str, float] = {}
        self.advice: dict[str, float | None] = {}  # what each reagent line is following
        self.scan()

    def __enter__(self) -> Self:
        self.server.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self.server.__exit__(*exception)

    def block(self, address: int) -> bytes:
        return self.bank.get("holding", address, BLOCK_REGISTERS)

    def scan(self) -> dict[str, float]:
        """Runs the plant for one period."""
        self.advice = {
            reagent: watchdog.advice(self.block(self.addresses[reagent]), self.plant.period_s)
            for reagent, watchdog in self._watchdogs.items()
        }
        if isinstance(self.plant, Plant):
            self.plant.suspects = [
                tag
                for reagent, watchdog in self._watchdogs.items()
                for tag in self.plant.warned_of(reagent, watchdog.warnings)
            ]
        row = self.row = self.plant.step(**self.advice)
        self._show(next(self._beats) % 65536)
        return row

    def ticks(self, speed: float, is_over: Callable[[float], bool]) -> Iterator[float]:
        """Waits for each moment at which `scan` is due. It gives `is_over` and the caller the seconds so far.

        The moments lie half a period from the start, and so between the polls of a gateway just begun.
        """
        start, period_s = time.perf_counter(), self.plant.period_s / speed
        due_s = period_s / 2
        while not is_over(elapsed_s := time.perf_counter() - start):
            if elapsed_s < due_s:
                time.sleep(min(due_s - elapsed_s, LONGEST_SLEEP_S))
            else:
                yield elapsed_s
                due_s += period_s

    def site_sections(self) -> str:
        """Its part of a site file."""
        addresses = self.addresses if isinstance(self.plant, Plant) else {"the absorber": FIRST_BLOCK}
        blocks = {name: self._block_keys(address) for name, address in addresses.items()}
        return "\n".join(
            [
                "# A simulated plant. It follows the advice of a sensor that has",
                *(f'#   write = {{ device = "plc", {keys} }} for {name}' for name, keys in blocks.items()),
                "[devices.plc]",
                self._link_keys(),
                "",
                "[tags]",
                *(
                    f'{name} = {{ device = "plc", {self._tag_keys(name)} }}'
                    for name in ("heartbeat", *self.plant.names)
                ),
                "",
            ]
        )

    def _listen(self, port: int) -> Any:
        """The server, which has a `port` and answers inside its `with` block."""
        self.bank = RegisterBank("127.0.0.1", port)
        return self.bank

    def _show(self, beat: int) -> None:
        self.bank.put("holding", FIRST_TAG_ADDRESS, np.array(list(self.row.values()), ">f4").tobytes())
        self.bank.put("holding", HEARTBEAT_ADDRESS, [beat])

    def _link_keys(self) -> str:
        return f'tcp = "127.0.0.1:{self.bank.port}"'

    def _tag_keys(self, name: str) -> str:
        if name == "heartbeat":
            return f'address = {HEARTBEAT_ADDRESS}, type = "uint16"'
        return f'address = {FIRST_TAG_ADDRESS + 2 * self.plant.names.index(name)}, type = "float32"'

    def _block_keys(self, address: int) -> str:
        return f"address = {address}"
