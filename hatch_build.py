"""Compiles the search's kernel into the wheel, or beside its sources for an editable install."""

import runpy
import sys
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ROOT = Path(__file__).parent
_KERNEL = runpy.run_path(str(_ROOT / "rncproof" / "prover" / "kernel" / "build.py"))


class KernelHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """Where the system has no C++ compiler, pip fetches one."""
        return [] if _KERNEL["system_compiler"]() else ["ziglang"]

    def initialize(self, version: str, build_data: dict) -> None:
        zig = [sys.executable, "-m", "ziglang", "c++", "-mcpu=baseline"]
        library = _KERNEL["build"](_KERNEL["system_compiler"]() or zig)
        build_data["artifacts"].append(library.relative_to(_ROOT).as_posix())
        # The library is loaded with ctypes, so it suits every version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
