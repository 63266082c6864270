"""What the addresses of a site's devices meant when they were first read; see `DeviceChannel.learnt`."""

from pathlib import Path
from typing import Self

from fluesense.storage.documents import Document
from fluesense.storage.state import State


class KnownDevices(Document):
    FILE = "devices.json"
    by_endpoint: dict[str, dict[str, str]] = {}

    @classmethod
    def load(cls, folder: Path) -> Self:
        if known := cls.intact(folder / cls.FILE):
            return known
        known = cls()
        for name_at_endpoint, learnt in State.load(folder).devices.items():  # where 0.2.0 kept it
            known.by_endpoint.setdefault(name_at_endpoint.rpartition(" at ")[2], {}).update(learnt)
        return known
