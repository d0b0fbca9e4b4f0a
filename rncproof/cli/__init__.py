"""The command line: the only part of the package that prints or exits."""

import gc
import os
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    # Our matrices are tiny, so threads only cost time. NumPy reads these once, when it loads.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports and certificates make many objects and almost no cycles, so collecting is wasted.
    gc.set_threshold(100_000)

    from rncproof.cli.dispatch import dispatch

    code = dispatch(argv)
    if argv is None:
        # The process now ends. Python's last search for cycles is a tenth of a small job's time.
        gc.freeze()
    return code
