"""Keeps slow results on disk, outside the tree, for as long as the code that made them is unchanged."""

import hashlib
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from fluesense.files import replacing

ROOT = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("FLUESENSE_BENCHMARK_CACHE") or Path.home() / ".cache" / "fluesense-benchmarks")
SIMULATOR = "boiler design drawn historian instruments lines plant reactors signals strand tuning upsets"
PLANTS = (
    *(f"trainer/fluesense_trainer/simulator/{name}.py" for name in SIMULATOR.split()),
    *("csrc/kernels/plant.pxi", "csrc/kernels/historian.pxi"),
    *("benchmarks/scorecard/rigs.py", "benchmarks/scorecard/runs.py"),
)
MODELS = (*PLANTS, "csrc", "edge/fluesense/model", "trainer/fluesense_trainer")
NOT_IN_A_MODEL = {"commands", "demo", "drafting", "report", "tools", "workbench"}

Made = TypeVar("Made")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def fingerprint(sources: tuple[str, ...]) -> str:
    paths = [path for source in sources for path in (ROOT / source, *sorted((ROOT / source).rglob("*")))]
    paths = [path for path in paths if NOT_IN_A_MODEL.isdisjoint(path.relative_to(ROOT).parts)]
    return digest(
        "".join(path.read_text("utf-8") for path in paths if path.suffix in (".py", ".pyx", ".pxi"))
    )


def cached(name: str, sources: tuple[str, ...], make: Callable[[], Made]) -> Made:
    path = FOLDER / digest(name)
    if path.exists():
        made_by, made = path.read_bytes().split(b"\n", 1)
        if made_by.decode() == fingerprint(sources):
            return pickle.loads(made)
    made_by, made = fingerprint(sources), make()
    FOLDER.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        stream.write(f"{made_by}\n".encode() + pickle.dumps(made))
    return made
