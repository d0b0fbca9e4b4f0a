"""Reading and writing whole files, with every failure as an `InputError`."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rncproof.errors import InputError

MAX_FILE_BYTES = 128 * 2**20

_INPUTS: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """In this block, or a function that it decorates, no file that was read can be written."""
    token = _INPUTS.set(noted_inputs())
    try:
        yield
    finally:
        _INPUTS.reset(token)


def noted_inputs() -> list[str]:
    inputs = _INPUTS.get()
    return [] if inputs is None else inputs


def note_input(path: str | os.PathLike[str]) -> None:
    """For a file that a library reads. `read_bytes` notes its own."""
    noted_inputs().append(os.fspath(path))


def overwritten_input(path: str | os.PathLike[str], others: list[str]) -> str | None:
    """The noted input, or one of the others, that writing this path would destroy."""
    return next((source for source in (*others, *noted_inputs()) if same_file(path, source)), None)


def same_file(path: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    """Whether both are one regular file, under any names or links."""
    with suppress(OSError, ValueError):
        return Path(path).samefile(other) and Path(path).is_file()
    return False


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    note_input(path)
    try:
        if Path(path).is_dir():
            raise IsADirectoryError
        with Path(path).open("rb") as file:
            # A pipe has no size to ask for, so the limit applies to what is read.
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {_cause(error, 'no such file')}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def read_text(path: str | os.PathLike[str]) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, which Windows PowerShell writes."""
    data = read_bytes(path)
    return decode(data, "UTF-16" if is_utf16(data) else "UTF-8", str(path))


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def decode(data: bytes, encoding: str, source: str) -> str:
    """The text without its byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace").removeprefix("\ufeff")
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        raise InputError(
            f"{source}: line {line}, column {column}: the byte 0x{data[error.start]:02x} "
            f"is not {encoding} text; save the file as UTF-8"
        ) from None


def write_atomically(path: str | os.PathLike[str], data: str | bytes) -> None:
    """Afterwards the file holds all of `data`, or is as it was. Text is written as UTF-8."""
    if source := overwritten_input(path, []):
        raise InputError(f"{path}: cannot be written: that would overwrite the input {source}")
    try:
        content = data.encode() if isinstance(data, str) else data
        target = Path(path)
        if target.is_dir():
            raise IsADirectoryError
        if target.exists() and not target.is_file():
            # Renaming would replace the pipe or device itself.
            target.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(target)), content)
    except (OSError, ValueError) as error:
        cause = _cause(error, "its folder does not exist")
        raise InputError(f"{path}: cannot be written: {cause}") from None


def _replace(target: Path, content: bytes) -> None:
    # Not `tempfile`, whose files only their owner can read.
    temporary = target.with_name(f".rncproof-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            with suppress(OSError):  # There is no file yet, or the file system has no modes.
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _cause(error: OSError | ValueError, when_missing: str) -> str:
    if isinstance(error, FileNotFoundError):
        return when_missing
    if isinstance(error, IsADirectoryError):
        return "it is a directory, not a file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return str(error)
