"""The process that trains one run. It does what `fluesense train` does, and notes its steps as it goes."""

import json
import logging
import os
import sys
import time
from pathlib import Path
from threading import Thread
from typing import Any, get_args

from fluesense.errors import InputError
from fluesense.messages import Language, Message, _
from fluesense_trainer.workbench.labels import on_screen
from fluesense_trainer.workbench.runs import Run

log = logging.getLogger("fluesense_trainer")


class ProgressFile(logging.Handler):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def emit(self, record: logging.LogRecord) -> None:
        parts = record.args if record.msg == "%s" and isinstance(record.args, tuple) else (record.msg,)
        text = parts[0] if isinstance(parts[0], Message) else record.getMessage()
        step: dict[str, Any] = {
            "seconds": record.relativeCreated / 1000,
            "failed": record.levelno >= logging.ERROR,
        }
        step |= {language: on_screen(text, language) for language in get_args(Language)}
        with self._run.progress.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(step, ensure_ascii=False) + "\n")


def keep_watch(run: Run) -> None:
    """Shows any server that the training lives, and heeds one that did not start it."""
    while not run.cancel_mark.exists():
        os.utime(run.progress)
        time.sleep(1)
    os._exit(1)


def train_run(run: Run, exports: list[Path]) -> None:
    Thread(target=keep_watch, args=[run], daemon=True).start()
    log.setLevel(logging.INFO)
    log.addHandler(ProgressFile(run))
    log.info(_("reading the exports"))
    try:
        from fluesense_trainer.job import make_files, write_files
        from fluesense_trainer.recipe import load_recipe

        summary, files = make_files(load_recipe(run.recipe), exports)
        write_files(run.model, files, summary.accepted)
    except InputError as error:
        log.error("%s", error.message)
    except Exception as error:
        log.error(
            _(
                "The training ended with an error of its own ({cause}); log.txt in the run's folder has "
                "the details",
                cause=type(error).__name__,
            )
        )
        raise


if __name__ == "__main__":
    train_run(Run(Path(sys.argv[1])), list(map(Path, sys.argv[2:])))
