"""Files and numbers as callers give them."""

import os
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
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
