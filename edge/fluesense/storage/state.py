"""Each sensor's buffers and bias, kept for a restart."""

import base64
import zlib
from typing import NamedTuple

from pydantic import BaseModel

from fluesense.storage.documents import Document


class Suspect(NamedTuple):
    site_tag: str
    kind: str


class SavedMotor(BaseModel):
    """A `Timer` of the scan core. Unlike the rest of a state, it serves any model."""

    running: int
    since_s: float
    unseen_s: float
    run_s: float
    shunned_s: float
    starts_ago_s: list[float]


class SavedSensor(BaseModel):
    time_s: float  # of its last scan
    wall_s: float = 0.0  # the date of saving; later acknowledgements are still to be applied
    sources: list[str]  # see `Layout.tags`
    held: tuple[float, float, float, float]
    flows: list[float] = []  # that each block shows; `held` has the first
    suspects: list[Suspect] | None = None  # for a sensor that cannot read `packed`; None up to 0.2.0
    packed: str
    motors: dict[str, SavedMotor] = {}  # an absorber's pumps, by the site's tag
    motors_s: float = 0.0  # the time at which they stood so

    @staticmethod
    def pack(state: bytes) -> str:
        return base64.b64encode(zlib.compress(state, 1)).decode()

    def unpack(self) -> bytes:
        """Nothing if it is damaged, which zlib's checksum shows."""
        try:
            return zlib.decompress(base64.b64decode(self.packed))
        except (ValueError, zlib.error):
            return b""


class State(Document):
    FILE = "state.json"
    sped_up: bool = False  # and so of a simulated plant
    sensors: dict[str, SavedSensor] = {}
    devices: dict[str, dict[str, str]] = {}  # only 0.2.0 filled it; see `KnownDevices`
