"""The models that a site has run, and how commands and a running gateway tell each other about them."""

import logging
import shutil
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel
from pydantic_core import from_json

from fluesense.errors import InputError
from fluesense.files import replacing, when_free
from fluesense.messages import _, stored
from fluesense.storage.documents import Document

log = logging.getLogger(__name__)


class Score(BaseModel):
    rmse: float | None  # None if it gave too few values
    good_share: float
    advice_share: float


class ModelComparison(BaseModel):
    """A new model beside the one in place, both replayed on the recorded history."""

    verdict: Literal["better", "alike", "worse"]
    rows: int
    since: str
    until: str
    unseen: bool  # neither model has learnt from these rows
    old: Score
    new: Score
    baseline_rmse: float | None
    ratio: tuple[float, float, float] | None  # of the RMSEs, new to old, and its 95% interval


def _a_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


class Change(BaseModel):
    id: str
    time: Annotated[str, AfterValidator(_a_time)]
    action: str  # deploy, rollback or acknowledge
    sensors: list[str]
    before: str | None  # checksums
    after: str
    source: str
    who: str = ""
    reason: str = ""
    forced: bool = False
    comparison: ModelComparison | None = None

    @property
    def wall_s(self) -> float:
        return datetime.fromisoformat(self.time).timestamp()


class Journal(Document):
    """Written by the commands. A running gateway carries out the change that is `requested`."""

    FILE = "deploys.json"
    FORMAT = 2
    changes: list[Change] = []
    requested: str = ""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Nothing else tells which model came before which, so a damaged one is read from its copy."""
        path = folder / cls.FILE
        return cls.intact(path) or cls.intact(_copy_of(path)) or cls(changes=_whole_changes(path))

    def save(self, folder: Path) -> None:
        path = folder / self.FILE
        if path.exists() and not self.intact(path):
            names = (path.with_name(f"damaged-{number}-{path.name}") for number in count(1))
            kept = shutil.copyfile(path, next(name for name in names if not name.exists()))
            log.warning(_("{path} was damaged; it is kept as {name}", path=path, name=kept.name))
        self.write(path)
        with suppress(OSError, InputError):  # the change stands, and the gateway may have seen it
            self.write(_copy_of(path))

    def acknowledgements(self, sensor: str) -> list[float]:
        return [c.wall_s for c in self.changes if c.action == "acknowledge" and sensor in c.sensors]


def _copy_of(path: Path) -> Path:
    return path.with_suffix(".copy.json")


def _whole_changes(path: Path) -> list[Change]:
    """Those before the place where the file was cut off."""
    changes = []
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        for entry in from_json(path.read_bytes().rstrip(b"\0"), allow_partial=True)["changes"]:
            changes.append(Change.model_validate(entry))
    return changes


class Running(Document):
    """Written by the gateway."""

    FILE = "running.json"
    checksums: dict[str, str] = {}
    writing: list[str] = []  # sensors whose block in a PLC may still say good
    answered: str = ""
    refusal: str | None = None
    refusal_zh: str = ""
    suspect: str = ""  # the tags that the last acknowledgement cleared

    @property
    def why_refused(self) -> str:
        return stored(self.refusal or "", self.refusal_zh or self.refusal or "")


def archived(folder: Path, checksum: str) -> Path:
    return folder / "models" / f"{checksum[:16]}.onnx"


def archive(folder: Path, checksum: str, content: bytes) -> None:
    path = archived(folder, checksum)
    if not path.exists() or when_free(path.read_bytes) != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(content)
