"""Builds the two Cython extensions and the message catalogue. Everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

from babel.messages import mofile, pofile
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("FLUESENSE_CHECKED") == "1"
WINDOWS = sys.platform == "win32"


def extension(name: str, folder: str, flags: list[str]) -> Extension:
    parts = sorted(path.as_posix() for path in Path("csrc", folder).glob("*.pxi"))
    return Extension(
        name,
        [f"csrc/{folder}/{folder}.pyx"],
        depends=parts,
        extra_compile_args=[] if WINDOWS else ["-g" if CHECKED else "-g0", *flags],
    )


# In place and before any command, so that a wheel, an editable install and a cross build all find it.
for catalogue in Path("edge/fluesense/locale").rglob("*.po"):
    with catalogue.open("rb") as source, catalogue.with_suffix(".mo").open("wb") as compiled:
        mofile.write_mo(compiled, pofile.read_po(source, abort_invalid=True))

setup(
    ext_modules=cythonize(
        [
            # No fused multiply-add, so that Arm64 and x86-64 compute the same features.
            extension("fluesense._scan", "scan", ["-O2", "-ffp-contract=off"]),
            extension("fluesense_trainer._kernels", "kernels", ["-O3", "-fno-math-errno"]),
        ],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,  # else a power of doubles goes through complex numbers, and may raise
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": 2}},
)
