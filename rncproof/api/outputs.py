"""Finding out before a long job that its output could not be written."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rncproof.api.sources import FilePath, is_path
from rncproof.errors import InputError
from rncproof.files import overwritten_input


def require_outputs(paths: Iterable[FilePath | None], inputs: Iterable[object]) -> None:
    """`require_writable` for each path that is given. No two may be the same file."""
    sources, taken = list(inputs), set()
    for path in paths:
        if path is not None:
            require_writable(path, sources)
            # Writing replaces a name, so two hard links to one file do not collide.
            place = os.path.normcase(os.path.realpath(path))
            if place in taken:
                raise InputError(f"{os.fspath(path)}: cannot hold both outputs")
            taken.add(place)


def input_files(inputs: Iterable[object]) -> list[str]:
    """The inputs that are files, with any that they name in turn, such as a model's alphabet."""
    files = [source for source in inputs if is_path(source)]
    companions = [other for file in files for other in getattr(file, "companions", ())]
    return [os.fspath(file) for file in (*files, *companions)]


def require_writable(path: FilePath, inputs: Iterable[object]) -> None:
    """Refuse an output that cannot be written or is one of the input files. Changes nothing."""
    if not os.fspath(path):
        raise InputError("the name of the output file is empty")
    try:
        obstacle = _obstacle(path, input_files(inputs))
    except OSError as error:
        obstacle = (error.strerror or str(error)).lower()
    except ValueError as error:
        obstacle = str(error)
    if obstacle:
        raise InputError(f"{os.fspath(path)}: cannot be written: {obstacle}")


def _obstacle(path: FilePath, inputs: list[str]) -> str | None:
    target = Path(path)
    with suppress(FileNotFoundError, NotADirectoryError):
        target.stat()  # Since Python 3.14 the tests below hide errors, such as too long a name.
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        return "it is a directory, not a file"
    if target.exists() and not target.is_file():
        return None  # A pipe or a device is written in place.
    if source := overwritten_input(target, inputs):
        return f"that would overwrite the input {source}"
    folder = Path(os.path.realpath(target)).parent
    if not folder.is_dir():
        return "its folder does not exist"
    # Permission bits do not tell: root ignores them, and a file system may be read-only.
    probe = folder / f".rncproof-{os.urandom(8).hex()}.tmp"
    try:
        probe.touch(exist_ok=False)
    finally:
        with suppress(OSError):
            probe.unlink()
    return None
