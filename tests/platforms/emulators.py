"""Windows under Wine and Arm64 under qemu, each with a Python that has this checkout installed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from firmware_config.offline import cross
from firmware_config.offline.windows import copy_python

HERE = Path(__file__).parent
PATIENCE_S = 1800
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
# onnxruntime crashes on a processor that /proc/cpuinfo does not describe.
CORTEX_A72 = """processor\t: {}
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


@dataclass
class System:
    python: list
    environment: dict
    encoding: str = "utf-8"

    def call(self, *command, cwd=cross.PROJECT, codes=(0,), typed="\n"):
        """What it printed. A pipe would stay open as long as the console of a training that was killed."""
        with tempfile.TemporaryFile() as output:
            done = subprocess.run(
                command,
                cwd=cwd,
                env=self.environment,
                input=typed.encode(),
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=PATIENCE_S,
            )
            output.seek(0)
            printed = output.read().decode(self.encoding, "replace")
        assert done.returncode in codes, printed
        return printed

    def run(self, *words, **options):
        return self.call(*self.python, *words, **options)

    def fluesense(self, *words, **options):
        return self.run("-m", "fluesense", *words, **options)


def native():
    return System([sys.executable], dict(os.environ))


def _vacated(prefix):
    """uv removes nothing, so a package of an earlier run would hide that it is no longer declared."""
    if prefix.exists():
        shutil.rmtree(prefix)
    return prefix


def _install(target, prefix):
    tools = ("hypothesis", "playwright", "psutil", "pytest", "pytest-timeout", "xlsxwriter")
    cross.add_dependencies(target, prefix, ["trainer", "opcua"], *tools, "--compile-bytecode")
    cross.add_fluesense(target, prefix)


def arm64():
    home = cross.CACHE / cross.ARM64.name
    prefix, root = _vacated(home / "tests"), home / "root"
    shutil.copytree(cross.bare_python(cross.ARM64), prefix, symlinks=True)
    _install(cross.ARM64, prefix)
    if not root.exists():
        shutil.copytree("/usr/aarch64-linux-gnu/lib", root / "lib", symlinks=True)
        (root / "proc").mkdir()
        (root / "proc" / "cpuinfo").write_text("".join(map(CORTEX_A72.format, range(os.cpu_count()))))
    # Python takes this script for itself, so that its children are emulated too, with no binfmt_misc.
    script = prefix / "bin" / "emulated"
    qemu = ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", root, "-0", script, prefix / "bin" / "python"]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, qemu))} "$@"\n')
    script.chmod(0o755)
    return System([script], ENVIRONMENT | {"FLUESENSE_EMULATOR": "qemu"})


@contextmanager
def windows():
    """A Chinese Windows 10, whose code page is 936."""
    home = cross.CACHE / cross.WINDOWS.name
    prefix, bottle = _vacated(home / "tests"), home / "wine"
    copy_python(prefix)
    _install(cross.WINDOWS, prefix)
    environment = ENVIRONMENT | {
        "FLUESENSE_EMULATOR": "wine",
        "WINEPREFIX": str(bottle),
        "WINEDEBUG": "-all",
        # NumPy aborts on Wine's ucrtbase. Wine's C++ libraries would hide a lack of them in a folder.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d;ucrtbase=n,b;"
        "vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,vcomp140=n",
        "LOCPATH": str(home),
        "LC_ALL": "zh_CN.UTF-8",
    }

    def quietly(*command):
        # Wine's services would hold a pipe open for as long as they run.
        subprocess.run(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )

    bottle.mkdir(exist_ok=True)
    random = bottle / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    is_new = not random.exists()
    if is_new:
        cross.run("localedef", "-i", "zh_CN", "-f", "UTF-8", home / "zh_CN.UTF-8")
    quietly("wineserver", "--persistent")
    try:
        quietly("wine", "wineboot")
        if is_new:
            quietly("wine", "winecfg", "-v", "win10")
            cross.run(cross.WINDOWS.compiler, "-shared", "-o", random, HERE / "bcryptprimitives.c")
        yield System(["wine", prefix / "python.exe"], environment, "cp936")
    finally:
        quietly("wineserver", "--kill")  # that of this prefix alone
