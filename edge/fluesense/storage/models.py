"""The models that a site has run, and how `deploy` and a running gateway tell each other about them."""

from pathlib import Path

from pydantic import BaseModel

from fluesense.files import replacing
from fluesense.storage.documents import Document, lock

GATEWAY_LOCK, DEPLOY_LOCK = "gateway.lock", "deploy.lock"


class Change(BaseModel):
    id: str
    time: str
    action: str
    sensors: list[str]
    before: str | None  # checksums
    after: str
    source: str


class Journal(Document):
    """Written by `deploy` and `rollback`. A running gateway carries out the change that is `requested`."""

    FILE = "deploys.json"
    changes: list[Change] = []
    requested: str = ""


class Running(Document):
    """Written by the gateway."""

    FILE = "running.json"
    checksums: dict[str, str] = {}
    writing: list[str] = []  # sensors whose block in a PLC may still say good
    answered: str = ""
    refusal: str | None = None


def is_running(folder: Path) -> bool:
    if not (folder / GATEWAY_LOCK).exists():
        return False
    with lock(folder / GATEWAY_LOCK, wait_s=0) as free:
        return not free


def archived(folder: Path, checksum: str) -> Path:
    return folder / "models" / f"{checksum[:16]}.onnx"


def archive(folder: Path, checksum: str, content: bytes) -> None:
    path = archived(folder, checksum)
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(content)
