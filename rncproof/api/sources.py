"""Numbers, letters, options and the keywords of a claim, as callers give them."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from rncproof.checker import Question
from rncproof.errors import InputError, errors_in
from rncproof.exact import parse_number, shortened
from rncproof.files import is_path
from rncproof.interop.options import ImportOptions, rereadable

if TYPE_CHECKING:
    from rncproof.api.requirements import AssumeSource, EnvironmentSource, RequireSource

P = ParamSpec("P")
T = TypeVar("T")

Number = int | float | str | Fraction | Decimal
# One letter, several, or none. Text is always one letter, which may hold spaces.
Identities = str | Iterable[str] | None

# The arguments that are used as they come: their names, what they must be, and the test of that.
# The others have readers that say what they take.
_TYPES: list[tuple[str, str, Callable[[object], bool]]] = [
    ("timeout", "a number of seconds", lambda x: isinstance(x, Real)),
    ("output path certificate", "a path", is_path),
    ("progress", "a function", callable),
    ("executor", "an Executor of concurrent.futures", lambda x: hasattr(x, "submit")),
    ("entry activation", "text", lambda x: isinstance(x, str)),
    (
        "bits exact float32 float64 ignore_empty require_cascade stream vectors verified",
        "True or False",
        lambda x: not isinstance(x, str),  # Even "false" would turn it on.
    ),
]


class ClaimOptions(ImportOptions, total=False):
    """The keywords that `certify`, `check` and `repair` share: what is claimed of which network."""

    assume: AssumeSource
    require: RequireSource
    env: EnvironmentSource | None
    identity: Identities
    ignore_empty: bool
    noise: Number | None
    float32: bool
    require_cascade: bool
    max_length: int | str | None


def typed(function: Callable[P, T]) -> Callable[P, T]:
    """A public function that refuses an argument of the wrong type before it does any work.

    Its first argument is what it reads, and is left to that reader. None may stand for a default
    of None, and for any further keyword.
    """
    parameters = inspect.signature(function).parameters
    first = next(iter(parameters))
    needed = {name for name, parameter in parameters.items() if parameter.default is not None}

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        given.pop(first, None)
        _require_types({name: x for name, x in given.items() if x is not None or name in needed})
        return function(*args, **kwargs)

    return checked


def _require_types(arguments: Mapping[str, object]) -> None:
    for names, expected, fits in _TYPES:
        for name in names.split():
            if name in arguments and not fits(value := arguments[name]):
                raise InputError(f"{name}: expected {expected}, not {shortened(repr(value))}")


def question_of(keywords: Mapping[str, Any]) -> Question:
    """The conditions of a claim, without its model and specification."""
    for keyword in keywords.keys() - ClaimOptions.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {keyword!r}")
    _require_types({name: x for name, x in keywords.items() if x is not None})
    if keywords.get("exact") and keywords.get("float32"):
        raise InputError("--exact cannot go with --float32")
    noise, ignore_empty = keywords.get("noise"), bool(keywords.get("ignore_empty"))
    return Question(
        identity=identity_tuple(keywords.get("identity")) or None,
        noise=None if noise is None else noise_bound(noise),
        float32=bool(keywords.get("float32")),
        ignore_empty=ignore_empty,
        require_cascade=bool(keywords.get("require_cascade")),
        max_length=_length_bound(keywords.get("max_length"), ignore_empty),
    )


def imports_of(keywords: Mapping[str, Any]) -> ImportOptions:
    """Those that say how to read the network."""
    return rereadable({x: keywords[x] for x in keywords if x in ImportOptions.__annotations__})


def requirements_of(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that go with the specification, if they are given."""
    return {x: keywords[x] for x in ("assume", "require", "env") if keywords.get(x) is not None}


def name_of(source: object, otherwise: str) -> str:
    """What messages call an input: its file, if it has one."""
    return os.fspath(source) if is_path(source) else otherwise


def exact_number(value: Number, name: str) -> Fraction:
    """A float means the decimal that it prints as, so 0.1 is 1/10, as it is in a file."""
    if isinstance(value, Fraction) or type(value) is int:
        return Fraction(value)
    with errors_in(name):
        return parse_number(str(value))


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


def integer(value: object, name: str, least: int) -> int:
    """As an `int`, since NumPy's integers overflow."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name}: expected an integer ≥ {least}, not {value!r}")
    return int(value)


def _length_bound(max_length: int | str | None, ignore_empty: bool) -> int | None:
    if max_length is None:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", str(max_length)):
        raise InputError(f"--max-length: expected a number of letters, not {max_length!r}")
    if ignore_empty and int(max_length) == 0:
        raise InputError("--max-length 0 with --ignore-empty leaves no word to make a claim about")
    return int(max_length)
