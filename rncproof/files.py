"""Reading and writing whole files, with every failure as an `InputError`."""

import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rncproof.errors import InputError

MAX_FILE_BYTES = 128 * 2**20

Inode = tuple[int, int]

_INPUTS: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """In this block, no file that it or an enclosing block has read can be written."""
    token = _INPUTS.set(list(noted_inputs()))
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


def inode(path: str | os.PathLike[str]) -> Inode | None:
    """What all names and links of one regular file share. None for anything else."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := Path(path).stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


def protected_inputs(others: Iterable[str] = ()) -> dict[Inode | None, str]:
    """The noted inputs and these others, by their inodes."""
    return {own: path for path in (*noted_inputs(), *others) if (own := inode(path))}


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


def digest(path: str | os.PathLike[str]) -> str | None:
    """The SHA-256 of a regular file, or None if there is no such file."""
    import hashlib

    if inode(path) is None:
        return None
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {_cause(error, 'no such file')}") from None


def read_text(path: str | os.PathLike[str]) -> str:
    return decode(read_bytes(path), str(path))


def decode(data: bytes, source: str) -> str:
    """As `json.loads` decodes: UTF-8, or the UTF-16 of Windows PowerShell, without any mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        raise InputError(
            f"{source}: line {line}, column {column}: the byte 0x{error.object[error.start]:02x} "
            f"is not {error.encoding.upper()} text; save the file as UTF-8"
        ) from None


def write_atomically(path: str | os.PathLike[str], data: str | bytes) -> None:
    write_files({path: data})


def write_files(contents: Mapping[str | os.PathLike[str], str | bytes]) -> None:
    """Afterwards every file holds all of its data, or each is as it was. Text is written as UTF-8.

    All are first written under other names, and only then renamed.
    """
    staged: dict[str | os.PathLike[str], Path] = {}
    try:
        for path, data in contents.items():
            with _writing(path):
                content = data.encode() if isinstance(data, str) else data
                _require_allowed(path, content)
                if Path(path).exists() and not Path(path).is_file():
                    # Renaming would replace the pipe or device itself.
                    Path(path).write_bytes(content)
                    continue
                # Not `tempfile`, whose files only their owner can read.
                name = f".rncproof-{os.urandom(8).hex()}.tmp"
                staged[path] = Path(os.path.realpath(path)).with_name(name)
                _write_like(Path(path), staged[path], content)
        for path, temporary in staged.items():
            with _writing(path):
                temporary.replace(os.path.realpath(path))
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def _require_allowed(path: str | os.PathLike[str], content: bytes) -> None:
    if source := protected_inputs().get(inode(path)):
        raise ValueError(f"that would overwrite the input {source}")
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it would be past the {MAX_FILE_BYTES >> 20} MiB that rncproof reads")


def _write_like(target: Path, temporary: Path, content: bytes) -> None:
    with temporary.open("xb") as file:
        with suppress(OSError):  # There is no target yet, or the file system has no modes.
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = _cause(error, "its folder does not exist")
        raise InputError(f"{path}: cannot be written: {cause}") from None


def _cause(error: OSError | ValueError, when_missing: str) -> str:
    if isinstance(error, FileNotFoundError):
        return when_missing
    if isinstance(error, IsADirectoryError):
        return "it is a directory, not a file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return str(error)
