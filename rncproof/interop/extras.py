"""Running code that is not ours: an optional framework, or a file that the user names."""

import os
import re
import runpy
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from inspect import getattr_static
from pathlib import Path
from types import ModuleType
from typing import Any

from rncproof.errors import InputError, RncproofError, missing_extra
from rncproof.exact import quoted
from rncproof.files import FilePath, SecretInput, inode, note_input, noted_inputs, read_bytes
from rncproof.network.faults import did_you_mean

# A larger file is more likely a training set than a configuration, and is seldom committed.
_MAX_DATA_BYTES = 2**20
# A digest lets anyone test guesses at a password. A token or a key, as in `id_to_token.json` or
# `key.npy`, is more often the network's, and a random one cannot be guessed.
_SECRET = re.compile(
    r"(.*[-_.])?(secrets?|credentials?|passw(or)?ds?|(api|access|auth|hf)[-_]?(token|key))(\.\w+)?"
    r"|.*\.(key|pem)|token(\.txt)?",
    re.IGNORECASE,
)
_PASSWORD = r"pass(wd|word|phrase)|secret|credential|(?<![a-z])(pass|pwd?|pin|auth)(?=[\"' ]*[:=])"
_LOGIN_IN_URL = r"://[^\s/:@]*:[^\s/@]+@"
# Data of any format may hold a password wherever it names one. Code holds one only as a string.
_IN_DATA = re.compile(f"{_PASSWORD}|{_LOGIN_IN_URL}", re.IGNORECASE)
_IN_CODE = re.compile(rf"({_PASSWORD}).{{0,40}}[:=,] *b?[\"']|{_LOGIN_IN_URL}", re.IGNORECASE)
# An environment of conda may lie in the project. Windows keeps the compiled modules apart.
_STANDARD_LIBRARY = Path(os.__file__).parent, Path(sys.base_exec_prefix, "DLLs")
_OPENED: ContextVar[list[Path] | None] = ContextVar("opened", default=None)
# Held while settings of the whole process are changed, such as `sys.path` and PyTorch's threads.
PROCESS_SETTINGS = threading.RLock()


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra("reading it", module, extra) from None


def summary(error: BaseException) -> str:
    """Another library's error, in one line."""
    line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {line[:200]}"


@contextmanager
def blaming_the_file(cause: str) -> Iterator[None]:
    """The frameworks' parsers raise errors of every type on a damaged file."""
    try:
        yield
    except RncproofError:
        raise
    except Exception as error:
        raise InputError(f"{cause} ({summary(error)})") from None


def made_by(reference: str, option: str) -> object:
    """What NAME in `FILE.py:NAME` gives when it is called, or NAME itself if it cannot be."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"{option}: expected FILE.py:NAME, and not {quoted(reference)}")
    read_bytes(file)  # It says why a file cannot be read, and notes it as an input.
    path = _normalised(file)
    root = next((x for x in path.parents if not (x / "__init__.py").exists()), path.parent)
    dotted = ".".join(path.relative_to(root).with_suffix("").parts)
    doing = f"running {file}"
    try:
        # What it prints must not mix with a verdict in JSON.
        with _importing_from(path.parent, root, Path.cwd()), redirect_stdout(sys.stderr):
            defined = runpy.run_path(file, run_name=dotted)
            if name not in defined:
                hint = did_you_mean(name, defined)
                raise InputError(f"{option}: {file} does not define {quoted(name)}{hint}")
            doing = f"calling {name}() with no arguments"
            return defined[name]() if callable(defined[name]) else defined[name]
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{option}: {doing} fails ({summary(error)})") from None


@contextmanager
def _importing_from(*folders: Path) -> Iterator[None]:
    """A file's neighbours are inputs as it is, and those of the next file may have their names."""
    searched, loaded = sys.path[:], set(sys.modules)
    sys.path[:0] = map(os.fspath, folders)
    try:
        yield
    finally:
        # The file may have added folders of its own, as with `sys.path.append("../src")`.
        added = (_normalised(x) for x in sys.path if x not in searched)
        # Those of PYTHONPATH or an editable install count if they lie in the project.
        inner = (x for x in map(_normalised, searched) if any(_is_in(y, x) for y in folders))
        folders = (*folders, *inner, *(x for x in added if not _is_hidden(x, folders[0])))
        sys.path[:] = searched
        for name in sys.modules.keys() - loaded:
            package = name.partition(".")[0]
            file = getattr_static(sys.modules[name], "__file__", None)
            places = (folder / x for folder in folders for x in (package, f"{package}.py"))
            is_near = file and any(map(_normalised(file).is_relative_to, places))
            if is_near and package != "rncproof" and not _is_installed(file):
                note_input(file)
                del sys.modules[name]


@contextmanager
def noting_opened_files(reference: str) -> Iterator[list[str]]:
    """Data that the code of `FILE.py:NAME` reads, such as a configuration, is an input too.

    After the block, the list names the files of code or data that were left out as secrets.
    """
    folders = Path.cwd(), _normalised(reference.rpartition(":")[0]).parent
    opened: list[Path] = []
    secrets: list[str] = []
    inputs = noted_inputs()
    before = len(inputs)
    _listen()
    token = _OPENED.set(opened)
    try:
        yield secrets
    finally:
        _OPENED.reset(token)
    for path in dict.fromkeys(opened):
        names = [path.relative_to(folder) for folder in folders if _is_data_of(folder, path)]
        if not all(map(_is_secret, names)):
            note_input(path)
        elif names:
            inputs.append(SecretInput(path))
            secrets.append(names[0].as_posix())
    for file in dict.fromkeys(inputs[before:]):
        if not isinstance(file, SecretInput) and _holds_password(path := _normalised(file)):
            inputs.append(SecretInput(file))
            secrets.append(path.name)


@cache
def _listen() -> None:
    """Only once, since an audit hook cannot be removed."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _OPENED.get()) is not None:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.append(_normalised(os.fsdecode(file)))

    sys.addaudithook(on_event)


def _is_data_of(folder: Path, path: Path) -> bool:
    """Certificates name their inputs and are published, so hidden files must stay out."""
    return (
        _is_in(folder, path)
        and path.suffix not in (".py", ".pyc")
        and inode(path) is not None
        and path.stat().st_size <= _MAX_DATA_BYTES
    )


def _is_secret(name: Path) -> bool:
    return any(map(_SECRET.fullmatch, name.parts))


def _holds_password(path: Path) -> bool:
    with suppress(OSError):
        # Without its zeros, UTF-16 reads as ASCII.
        text = path.read_text("latin1").replace("\0", "") if inode(path) else ""
        return bool((_IN_CODE if path.suffix == ".py" else _IN_DATA).search(text))
    return False


def _is_in(project: Path, path: Path) -> bool:
    """Whether it is the project's own. The home folder is no project."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` may raise)
    return (
        path.is_relative_to(project)
        and not home.is_relative_to(project)
        and not _is_hidden(path, project)
        and not _is_installed(path)
    )


def _is_hidden(path: Path, folder: Path) -> bool:
    """As seen from the folder, which may itself lie in a hidden one."""
    return any(name.startswith(".") for name in {*path.parts} - {*folder.parts})


def _is_installed(path: FilePath) -> bool:
    is_package = not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)
    return is_package or any(map(Path(path).is_relative_to, _STANDARD_LIBRARY))


def _normalised(path: FilePath) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (it removes `..`, and keeps links)
