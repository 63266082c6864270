"""Helpers that several test folders share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from fluesense.cli import main

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("FLUESENSE_DATA", ROOT.parent / "shared" / "data"))
COMMAND = [sys.executable, "-m", "fluesense"]
WINDOWS = sys.platform == "win32"
EMULATOR = os.environ.get("FLUESENSE_EMULATOR")  # "wine" or "qemu", under `make platforms`
posix_only = pytest.mark.skipif(WINDOWS, reason="needs the signals, limits or ptys of POSIX")


def data_set(name):
    if not (DATA / name).exists():
        pytest.skip(f"the data set {name} is absent; point FLUESENSE_DATA at its parent folder")
    return DATA / name


def fluesense(*arguments, **options):
    """Runs the command in a process of its own, as a user does."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def called(*arguments):
    """Runs the command in this process, which is much quicker."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def invoke(*arguments, status=0):
    """Its output, if it ends with that status or one of those."""
    result = called(*arguments)
    assert result.exit_code in np.atleast_1d(status), result.output
    return result.output
