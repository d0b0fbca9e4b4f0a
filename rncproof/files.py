"""Reading and writing whole files, with every failure as an `InputError`."""

import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeGuard

from rncproof.errors import InputError

MAX_FILE_BYTES = 128 * 2**20

FilePath = str | os.PathLike[str]

_DIRECTORY = "it is a directory, not a file"
_INPUTS: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


class SecretInput(str):
    """The path of an input that must not be overwritten, but whose digest is not recorded."""

    __slots__ = ()


def is_path(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | os.PathLike)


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


def note_input(path: FilePath) -> None:
    """For a file that a library reads. `read_bytes` notes its own."""
    noted_inputs().append(os.fspath(path))


def inode(path: FilePath) -> tuple[int, int] | None:
    """What all names and links of one regular file share. None for anything else."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := Path(path).stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


def is_stream(path: FilePath) -> bool:
    """A pipe or a device, which is written in place."""
    return os.path.exists(path) and inode(path) is None  # noqa: PTH110 (`Path.exists` may raise)


def is_input(path: FilePath) -> bool:
    return inode(path) is not None and inode(path) in map(inode, noted_inputs())


def read_bytes(path: FilePath) -> bytes:
    if not os.fspath(path):
        raise InputError("the name of an input file is empty")
    note_input(path)
    with _failing(path, "read"):
        if Path(path).is_dir():
            raise ValueError(_DIRECTORY)
        with Path(path).open("rb") as file:
            # A pipe has no size to ask for, so the limit applies to what is read.
            data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def digest(path: FilePath) -> str | None:
    """The SHA-256 of a regular file, or None if there is no such file."""
    import hashlib

    if inode(path) is None:
        return None
    with _failing(path, "read"), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_digests(first: int) -> dict[str, str]:
    """By path, those of the noted inputs from this position on."""
    paths = noted_inputs()[first:]
    secret = {inode(path) for path in paths if isinstance(path, SecretInput)}
    return {path: own for path in paths if inode(path) not in secret and (own := digest(path))}


def read_text(path: FilePath) -> str:
    return decode(read_bytes(path), str(path))


def declared_document(path: Path) -> dict[str, Any]:
    """The JSON of a file that declares one of our formats, or {} for any other. It is not noted."""
    with suppress(OSError, ValueError, RecursionError):
        document = json.loads(path.read_bytes()) if path.is_file() else None
        if isinstance(document, dict) and str(document.get("format")).startswith("rncproof-"):
            return document
    return {}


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


def require_writable(*paths: FilePath | None, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that cannot be written, is an input, or is named twice. Changes nothing."""
    protected = {inode(x): os.fspath(x) for x in (*noted_inputs(), *inputs) if is_path(x)}
    taken = set()
    for name in (os.fspath(path) for path in paths if path is not None):
        if not name:
            raise InputError("the name of the output file is empty")
        with _failing(name, "written"):
            if obstacle := _obstacle(name, inode(name) and protected.get(inode(name))):
                raise ValueError(obstacle)
        # Writing replaces a name, so two hard links to one file do not collide.
        if (place := os.path.normcase(os.path.realpath(name))) in taken:
            raise InputError(f"{name}: cannot hold both outputs")
        taken.add(place)


def _obstacle(path: str, overwritten: str | None) -> str | None:
    target = Path(path)
    with suppress(FileNotFoundError, NotADirectoryError):
        target.stat()  # Since Python 3.14 the tests below hide errors, such as too long a name.
    if target.is_dir() or path.endswith(("/", os.sep)):
        return _DIRECTORY
    if is_stream(target):
        return None
    if overwritten is not None:
        return f"that would overwrite the input {overwritten}"
    folder = Path(os.path.realpath(target)).parent
    if not folder.is_dir():
        return "its folder does not exist"
    needed = [folder, target] if target.exists() else [folder]
    return None if all(os.access(x, os.W_OK) for x in needed) else "permission denied"


def make_folder(path: FilePath) -> None:
    with _failing(path, "written"):
        if inode(path) is not None:
            raise ValueError("it is a file, and several outputs need a folder")
        Path(path).mkdir(parents=True, exist_ok=True)


def write_atomically(path: FilePath, data: str | bytes) -> None:
    write_files({path: data})


def write_files(contents: Mapping[FilePath, str | bytes]) -> None:
    """Afterwards every file holds all of its data, or each is as it was. Text is written as UTF-8.

    All are first written under other names, and only then renamed.
    """
    require_writable(*contents)
    staged: dict[FilePath, Path] = {}
    try:
        for path, data in contents.items():
            with _failing(path, "written"):
                content = data.encode() if isinstance(data, str) else data
                if len(content) > MAX_FILE_BYTES:
                    limit = MAX_FILE_BYTES >> 20
                    raise ValueError(f"it would be past the {limit} MiB that rncproof reads")
                if is_stream(path):  # Renaming would replace the pipe or device itself.
                    Path(path).write_bytes(content)
                    continue
                # Not `tempfile`, whose files only their owner can read.
                name = f".rncproof-{os.urandom(8).hex()}.tmp"
                staged[path] = Path(os.path.realpath(path)).with_name(name)
                _write_like(Path(path), staged[path], content)
        for path, temporary in staged.items():
            with _failing(path, "written"):
                temporary.replace(os.path.realpath(path))
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def _write_like(target: Path, temporary: Path, content: bytes) -> None:
    with temporary.open("xb") as file:
        with suppress(OSError):  # There is no target yet, or the file system has no modes.
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _failing(path: FilePath, action: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: cannot be {action}: no such file") from None
    except (OSError, ValueError) as error:
        cause = error.strerror.lower() if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"{path}: cannot be {action}: {cause}") from None
