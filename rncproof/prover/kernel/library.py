"""Loads the kernel, and calls the functions of one of its searches."""

import ctypes
import weakref
from functools import cache
from typing import Any

import numpy as np

from rncproof.errors import InternalError
from rncproof.network.arrays import Floats
from rncproof.prover.kernel.build import BuildError, build


@cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(build()))
    except (BuildError, OSError) as error:
        raise InternalError(f"the search's kernel cannot be built: {error}") from error


@cache
def _function(name: str, result: Any) -> Any:
    function = _library()[name]
    function.restype = result
    return function


class NativeSearch:
    """An object of the search in the folder `kind` of `native/`, which has read `numbers`."""

    def __init__(self, kind: str, numbers: Floats) -> None:
        self._kind = kind
        new = _function(f"{kind}_new", ctypes.c_void_p)
        self._address = ctypes.c_void_p(new(np.ctypeslib.as_ctypes(numbers)))
        weakref.finalize(self, _function(f"{kind}_delete", None), self._address)

    def status(self, method: str, *arguments: float) -> int:
        return int(self._call(method, ctypes.c_int, arguments))

    def numbers(self, method: str, *arguments: float) -> Floats:
        answer = self._call(method, ctypes.POINTER(ctypes.c_double), arguments)
        return np.ctypeslib.as_array(answer, (int(answer[0]) + 1,))[1:].copy()

    def _call(self, method: str, result: Any, arguments: tuple[float, ...]) -> Any:
        function = _function(f"{self._kind}_{method}", result)
        return function(self._address, *map(ctypes.c_double, arguments))
