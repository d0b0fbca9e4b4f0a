"""Loading weights into the user's own module."""

import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import note_input
from rncproof.interop.extras import blaming_the_file, require
from rncproof.interop.network import Array


def loaded_module(reference: str, arrays: Mapping[str, Array]) -> Any:
    torch = require("torch", "torch")
    file, _, name = str(reference).rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"--module: expected FILE.py:NAME, and not {quoted(str(reference))}")
    note_input(file)
    sys.path.insert(0, folder := str(Path(file).absolute().parent))
    try:
        with blaming_the_file(f"--module: {file} cannot be run"):
            names = runpy.run_path(file)
        if name not in names:
            raise InputError(f"--module: {file} does not define {quoted(name)}")
        with blaming_the_file(f"--module: calling {name}() fails"):
            module = names[name]()
    finally:
        sys.path.remove(folder)
    with blaming_the_file(f"its weights do not fit {name}()"):
        module.load_state_dict({key: torch.tensor(x) for key, x in arrays.items()})
    return module
