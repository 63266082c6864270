"""Commands that the page prints. They work from any folder, whatever the user's PATH."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
from functools import cache

from fluesense.site.schema import Site


def command_for(action: str, site: Site, sensor: str) -> str:
    words = [*_program(), action, *["--"] * sensor.startswith("-"), str(site.path.absolute()), sensor]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


@cache
def _program() -> list[str]:
    installed = shutil.which("fluesense", path=sysconfig.get_path("scripts"))
    return [installed] if installed else [sys.executable, "-m", "fluesense"]
