"""Compiles the kernel. The package's build hook runs this file alone, so it imports none of ours.

An installed package has its library. A checkout compiles one when the sources have changed.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent / "native"
_FLAGS = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-exceptions", "-fno-math-errno"]
# Sums may be reordered for the vector units. Unlike -ffast-math, these keep NaN and infinity.
_FLAGS += ["-ftree-vectorize", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]


class BuildError(Exception):
    """There is no compiler, or it has failed."""


def library_path() -> Path:
    """Its name has a digest of the sources, so a stale library is never loaded."""
    digest = hashlib.sha256(" ".join(_FLAGS).encode())
    for source in sorted(SOURCES.rglob("*.?pp")):
        digest.update(source.read_bytes())
    suffix = "dll" if sys.platform == "win32" else "so"
    return SOURCES / f"kernel-{digest.hexdigest()[:16]}.{suffix}"


def system_compiler() -> list[str] | None:
    if command := os.environ.get("CXX"):
        return shlex.split(command)
    found = filter(None, map(shutil.which, ("c++", "g++", "clang++")))
    return next(([path] for path in found), None)


def build(compiler: list[str] | None = None) -> Path:
    """The library, which is compiled unless it exists."""
    if (library := library_path()).exists():
        return library
    if not (compiler := compiler or system_compiler()):
        raise BuildError("no C++ compiler was found")
    with tempfile.TemporaryDirectory(dir=SOURCES, prefix="kernel-") as folder:
        # Another process may load the library at any time, so it appears whole.
        made = Path(folder) / library.name
        command = [*compiler, *_FLAGS, *map(str, sorted(SOURCES.rglob("*.cpp"))), "-o", str(made)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise BuildError(f"{shlex.join(command)} failed:\n{result.stderr}")
        made.replace(library)
    for stale in set(SOURCES.glob(f"kernel-*{library.suffix}")) - {library}:
        stale.unlink(missing_ok=True)
    return library
