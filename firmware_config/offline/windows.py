"""Makes the two folders for Windows, each with its own Python, as zip files. It runs on Linux."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import copytree, ignore_patterns

from firmware_config.offline.cross import (
    PROJECT,
    PYTHON,
    WINDOWS,
    add_dependencies,
    add_fluesense,
    bare_python,
)

EXTRAS = {"gateway": ["opcua"], "workstation": ["opcua", "trainer"]}
LAUNCHERS = Path(__file__).with_name("launchers")


def copy_python(prefix: Path) -> None:
    """With Microsoft's C and C++ libraries beside it, so that nothing has to be installed."""
    source = bare_python(WINDOWS)
    unused = ignore_patterns("__pycache__", "test", "idlelib", "ensurepip", "tkinter", "_tk*", "_test*")
    for part in ("DLLs", "Lib", "licences"):
        copytree(source / part, prefix / part, ignore=unused)
    for path in [source / "python.exe", *source.glob("*.dll")]:
        if not path.name.startswith("api-ms-"):  # part of Windows 10
            shutil.copy(path, prefix)
    # conda finds these through PATH, where another program's could come first.
    for path in source.glob("Library/bin/*.dll"):
        if not (source / path.name).exists() and not path.name.startswith(("tcl", "tk")):
            shutil.copy(path, prefix / "DLLs")


def fill(folder: Path, role: str) -> None:
    python = folder / "python"
    copy_python(python)
    add_dependencies(WINDOWS, python, EXTRAS[role])
    add_fluesense(WINDOWS, python)
    # With this file, Python heeds neither the registry nor PYTHONHOME and PYTHONPATH.
    paths = f"DLLs\nLib\n{WINDOWS.site_packages}\n"
    (python / f"python{PYTHON.replace('.', '')}._pth").write_text(paths)
    packages = python / WINDOWS.site_packages
    # Linux's scripts, and tests, which have most of the files and the paths that Explorer finds too long.
    for unused in [packages / "bin", *packages.glob("**/tests"), *packages.glob("onnx/backend/test")]:
        shutil.rmtree(unused, ignore_errors=True)

    for part in ("docs", "firmware_config"):
        copytree(PROJECT / part, folder / part, ignore=ignore_patterns("offline", "*.data", "__pycache__"))
    for launcher in [*LAUNCHERS.glob("common/*"), *LAUNCHERS.glob(f"{role}/*")]:
        text = launcher.read_text(encoding="utf-8")
        # cmd misses labels after a bare line feed, and an old Notepad knows UTF-8 only by its mark.
        encoding = "ascii" if launcher.suffix == ".cmd" else "utf-8-sig"
        (folder / launcher.name).write_text(text, encoding=encoding, newline="\r\n")
    service = folder / "firmware_config" / "service" / "fluesense-service.xml"
    service.write_bytes(service.read_bytes().replace(rb"C:\Fluesense\Scripts", rb"%BASE%\python"))
    (folder / {"gateway": "site", "workstation": "work"}[role]).mkdir()


def make_zip(destination: Path, role: str) -> Path:
    name = f"fluesense-{role}"
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination) as scratch:
        fill(Path(scratch, name), role)
        draft = shutil.make_archive(f"{scratch}/draft", "zip", scratch, name)
        return Path(draft).replace(destination / f"{name}.zip")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path, help="the folder for the zip files")
    destination = parser.parse_args().destination.resolve()
    try:
        for role in EXTRAS:
            print(make_zip(destination, role))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}\ndocs/install.md lists the programs that this needs")


if __name__ == "__main__":
    main()
