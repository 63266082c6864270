"""Trainings. Each is a folder with its recipe as it then was, its progress and what `train` writes."""

import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.folder import RUNS, Folder

MOST_AT_ONCE = 4
SILENCE_S = 15.0  # a training touches its progress file every second
# From the server's console, whose Ctrl-C or closing would otherwise end the training too.
_APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}

State = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def recipe_name(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def recipe(self) -> Path:
        return self.path / "recipe.toml"

    @property
    def model(self) -> Path:
        return self.path / "model.onnx"

    @property
    def progress(self) -> Path:
        return self.path / "progress.jsonl"

    @property
    def cancel_mark(self) -> Path:
        return self.path / "cancelled"

    @property
    def started_s(self) -> float:
        return self.recipe.stat().st_mtime

    def steps(self) -> list[dict]:
        """Each has `seconds`, its text as `en` and `zh`, and `failed`. A line still being written is left."""
        return [json.loads(line) for line in self.progress.read_bytes().split(b"\n")[:-1]]


class Runs:
    """A training outlives the server that began it, and the next server finds it by its files."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._children: dict[Run, subprocess.Popen[bytes]] = {}

    def all(self) -> list[Run]:
        """The newest first."""
        runs = [Run(path.parent) for path in self._folder.root.glob(f"{RUNS}/*/progress.jsonl")]
        runs = [run for run in runs if run.recipe.is_file() and self._is_inside(run)]
        return sorted(runs, key=lambda run: (run.started_s, run.name), reverse=True)

    def named(self, name: str) -> Run:
        run = Run(self._folder.file(f"{RUNS}/{name}/progress.jsonl").parent)
        for path in run.path.iterdir():
            if not path.name.startswith("."):
                self._folder.path(self._folder.name(path))
        return run

    def finished(self) -> list[Run]:
        return [run for run in self.all() if self.state(run) == "done"]

    def state(self, run: Run) -> State:
        child = self._children.get(run)
        # Before the files are looked at, so that a training that ends meanwhile is not called interrupted.
        is_alive = child.poll() is None if child else time.time() - run.progress.stat().st_mtime < SILENCE_S
        if all(run.model.with_suffix(suffix).exists() for suffix in (".onnx", ".json", ".html")):
            return "done"
        if run.cancel_mark.exists():
            return "cancelled"
        if any(step["failed"] for step in run.steps()):
            return "failed"
        return "running" if is_alive else "interrupted"

    def start(self, name: str, recipe: TomlFile, exports: list[Path]) -> Run:
        with self._folder.lock:
            if sum(self.state(run) == "running" for run in self.all()) >= MOST_AT_ONCE:
                raise InputError(
                    _("{count} trainings are running; wait for one, or cancel one", count=MOST_AT_ONCE)
                )
            run = self._new(name)
            run.recipe.write_bytes(recipe.content)
            run.progress.touch()
            # -P: a file in the user's folder must not pass for a module.
            command = [sys.executable, "-P", "-m", "fluesense_trainer.workbench.training", run.path, *exports]
            with (run.path / "log.txt").open("wb") as log:
                self._children[run] = subprocess.Popen(
                    list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_APART
                )
        return run

    def cancel(self, run: Run) -> None:
        if self.state(run) == "running":
            run.cancel_mark.touch()
            if child := self._children.get(run):
                child.terminate()
                child.wait()

    def _new(self, stem: str) -> Run:
        (home := self._folder.path(RUNS)).mkdir(exist_ok=True)
        numbered = (re.fullmatch(rf"{re.escape(stem)}-(\d+)", path.name) for path in home.iterdir())
        number = max((int(match[1]) for match in numbered if match), default=0) + 1
        (path := home / f"{stem}-{number}").mkdir()
        return Run(path)

    def _is_inside(self, run: Run) -> bool:
        return all(map(self._folder.holds, run.path.iterdir()))
