"""Files, folders and numbers as callers give them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TypeGuard

from rncproof.errors import InputError
from rncproof.exact import parse_number
from rncproof.interop.options import ImportOptions

FilePath = str | os.PathLike[str]
Number = int | float | str | Fraction | Decimal
# One letter, several, or none. Text is always one letter, which may hold spaces.
Identities = str | Iterable[str] | None


def is_path(source: object) -> TypeGuard[FilePath]:
    return isinstance(source, str | os.PathLike)


def name_of(source: object, otherwise: str) -> str:
    """What messages call an input: its file, if it has one."""
    return os.fspath(source) if is_path(source) else otherwise


def is_folder(path: FilePath) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises on an overlong name)


def files_among(
    paths: FilePath | Iterable[FilePath], wanted: Callable[[Path], bool], noun: str
) -> tuple[list[str], list[str]]:
    """Each file, and in place of a folder the `wanted` files in or below it; then all the others.

    Finding none is an error, never a success. `noun` says what was looked for.
    """
    given = [paths] if is_path(paths) else list(paths)  # type: ignore[arg-type]
    if not given:
        raise InputError(f"no {noun} is given")
    files, others = [], []
    for path in given:
        if not is_path(path):
            raise InputError(f"expected the path of a {noun}, not {type(path).__name__}")
        # `Path` would take an empty name, as from an unset variable, for the current folder.
        if not os.fspath(path):
            raise InputError(f"the name of a {noun} is empty")
        if not is_folder(path):
            files.append(os.fspath(path))
            continue
        entries = {str(x): not x.name.startswith(".") and wanted(x) for x in _below(Path(path))}
        if not any(entries.values()):
            raise InputError(f"{os.fspath(path)}: there is no {noun} in this folder")
        files += [entry for entry, is_wanted in entries.items() if is_wanted]
        others += [entry for entry, is_wanted in entries.items() if not is_wanted]
    # A file that is named twice is read once.
    chosen = dict.fromkeys(files)
    return list(chosen), [other for other in others if other not in chosen]


def _below(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, unless they lead back up. A hidden folder is given, and not entered."""
    if (place := folder.resolve()) in ancestors:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    for entry in entries:
        if is_folder(entry) and not entry.name.startswith("."):
            yield from _below(entry, (*ancestors, place))
        else:
            yield entry


def exact_number(value: Number, name: str) -> Fraction:
    """A float means the decimal that it prints as, so 0.1 is 1/10, as it is in a file."""
    if isinstance(value, Fraction) or type(value) is int:
        return Fraction(value)
    try:
        return parse_number(str(value))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def noise_bound(noise: Number) -> Fraction:
    bound = exact_number(noise, "noise")
    if bound < 0:
        raise InputError(f"noise: a bound on the noise cannot be negative, as {noise} is")
    return bound


def identity_tuple(identity: Identities) -> tuple[str, ...]:
    """The distinct letters, in the order given."""
    if identity is None:
        return ()
    several = isinstance(identity, Iterable) and not isinstance(identity, str)
    letters = list(identity) if several else [identity]
    if not all(isinstance(letter, str) for letter in letters):
        raise InputError(f"identity: expected a letter or a list of letters, not {identity!r}")
    if "" in letters:
        raise InputError("identity: a letter cannot be empty")
    if isinstance(identity, set | frozenset):
        letters = sorted(identity)
    return tuple(dict.fromkeys(map(str, letters)))


def positive_integer(value: object, name: str) -> int:
    if type(value) is not int or value < 1:
        raise InputError(f"{name}: expected an integer ≥ 1, not {value!r}")
    return value


def length_bound(max_length: int | str | None, ignore_empty: bool) -> int | None:
    if max_length is None:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", str(max_length)):
        raise InputError(f"--max-length: expected a number of letters, not {max_length!r}")
    if ignore_empty and int(max_length) == 0:
        raise InputError("--max-length 0 with --ignore-empty leaves no word to make a claim about")
    return int(max_length)


def require_import_options(function: str, options: Mapping[str, object]) -> None:
    """A function that takes the import options still refuses a keyword that nothing knows."""
    for option in options.keys() - ImportOptions.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {option!r}")
