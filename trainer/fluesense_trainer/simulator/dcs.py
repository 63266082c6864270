"""The simulated plant as an OPC UA server."""

import numpy as np

from fluesense._scan import BLOCK_REGISTERS
from fluesense.drivers.opcua.bank import NAMESPACE, NodeBank
from fluesense_trainer.simulator.plc import ADVICE_ADDRESSES, FIRST_BLOCK, Plc

BLOCKS = "Fluesense.Block"


class Dcs(Plc):
    """Shows every tag as a Float node. One array of UInt16 holds the blocks, in their registers' order."""

    def _listen(self, port: int) -> NodeBank:
        self._nodes = nodes = NodeBank(port)
        nodes.add({"heartbeat": 0}, "UInt16")
        nodes.add(dict.fromkeys(self.plant.names, 0.0))
        nodes.add(
            {BLOCKS: [0] * BLOCK_REGISTERS * max(len(ADVICE_ADDRESSES), len(self.addresses))},
            "UInt16",
            writable=True,
        )
        return nodes

    def block(self, address: int) -> bytes:
        words = np.ravel(self._nodes.get(BLOCKS) or [])[address - FIRST_BLOCK :][:BLOCK_REGISTERS]
        return words.astype(">u2").tobytes().ljust(2 * BLOCK_REGISTERS, b"\0")

    def _show(self, beat: int) -> None:
        self._nodes.put({name: float(value) for name, value in self.row.items()} | {"heartbeat": beat})

    def _link_keys(self) -> str:
        return (
            f'opcua = "{self._nodes.endpoint}"\nsecurity = "none"  # without this line, run `fluesense trust`'
        )

    def _tag_keys(self, name: str) -> str:
        return f'node = "ns={NAMESPACE};s={name}"'

    def _block_keys(self, address: int) -> str:
        return f"{self._tag_keys(BLOCKS)}, index = {address - FIRST_BLOCK}"
