"""Running code that is not ours: an optional framework, or a file that the user names."""

import os
import runpy
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from inspect import getattr_static
from pathlib import Path
from types import ModuleType
from typing import Any

from rncproof.errors import InputError, RncproofError, missing_extra
from rncproof.exact import quoted
from rncproof.files import FilePath, note_input, read_bytes
from rncproof.network.faults import did_you_mean

# What lies here belongs to Python, to us or to the system.
_NOT_THE_USERS = (
    *(Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]),
    *map(Path, ("/proc", "/sys", "/usr/share")),
)
_IS_NOTING = ContextVar("is_noting", default=False)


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
    path = Path(file).absolute()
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
        folders += tuple(Path(x).absolute() for x in sys.path if x not in searched)
        sys.path[:] = searched
        for name in sys.modules.keys() - loaded:
            package = name.partition(".")[0]
            file = getattr_static(sys.modules[name], "__file__", None)
            places = (folder / x for folder in folders for x in (package, f"{package}.py"))
            if file and any(map(Path(file).is_relative_to, places)) and _is_the_users(file):
                note_input(file)
                del sys.modules[name]


@contextmanager
def noting_opened_files() -> Iterator[None]:
    """Data that the user's code reads, such as a configuration, is an input as that code is."""
    _listen()
    token = _IS_NOTING.set(True)
    try:
        yield
    finally:
        _IS_NOTING.reset(token)


@cache
def _listen() -> None:
    """Only once, since an audit hook cannot be removed."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _IS_NOTING.get() and not isinstance(arguments[0], int):
            path, flags = Path(os.fsdecode(arguments[0])).absolute(), arguments[2]
            is_read = not flags & (os.O_WRONLY | os.O_RDWR)
            if is_read and path.suffix not in (".py", ".pyc") and _is_the_users(path):
                note_input(path)

    sys.addaudithook(on_event)


def _is_the_users(path: FilePath) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)
    return not is_installed and not any(map(Path(path).is_relative_to, _NOT_THE_USERS))
