"""Installs Fluesense from the folder that holds this file. It uses no network and no compiler."""

import argparse
import json
import platform
import subprocess
import sys
import venv
from pathlib import Path

FORMAT = 1
WINDOWS = sys.platform == "win32"


def this_machine() -> str:
    return f"{platform.system()} {platform.machine()} with Python {sys.version_info[0]}.{sys.version_info[1]}"


def install(folder: Path, destination: Path) -> Path:
    """Makes or updates a virtual environment, and returns its `fluesense` command."""
    scripts = destination / ("Scripts" if WINDOWS else "bin")
    wheels = sorted((folder / "wheels").glob("*.whl"))
    pip = next(wheel for wheel in wheels if wheel.name.startswith("pip-"))
    venv.create(destination, symlinks=not WINDOWS)
    python = [scripts / "python", "-I"]
    # Forced, since two builds of Fluesense may carry one version number.
    options = ["--isolated", "install", "--no-index", "--force-reinstall", "--quiet"]
    subprocess.run([*python, pip / "pip", *options, *(wheel for wheel in wheels if wheel != pip)], check=True)
    subprocess.run([*python, "-c", "from fluesense import Sensor"], check=True)
    return scripts / "fluesense"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path, help=r"such as /opt/fluesense or C:\Fluesense")
    destination, folder = parser.parse_args().destination.resolve(), Path(__file__).resolve().parent
    try:
        contents = json.loads((folder / "contents.json").read_text(encoding="utf-8"))
        if contents["format"] > FORMAT:
            parser.error(f"{folder} is from a newer Fluesense; use the install.py that came with it")
        if contents["machine"] != this_machine():
            parser.error(
                f"{folder} was made for {contents['machine']}, but this is {this_machine()}; "
                "run it with that Python, or make the folder again on a machine like this one"
            )
        print(f"Installed {install(folder, destination)}")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Fluesense was not installed: {error}")


if __name__ == "__main__":
    main()
