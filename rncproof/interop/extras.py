"""Importing an optional framework, or saying how to install it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from rncproof.errors import InputError, RncproofError, missing_extra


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
