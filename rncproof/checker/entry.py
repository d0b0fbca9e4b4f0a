"""Checking has two stages: `validate` a certificate, and `bind` its claim to a question."""

import os
from collections.abc import Callable
from typing import TypeVar

from .binding.claims import Claim
from .binding.question import Question, Supplied
from .certificate import read_certificate
from .errors import Unreadable
from .formats.document import load
from .limits import MAX_BYTES
from .means import Means, Workers
from .theorem import Theorem

Result = TypeVar("Result")


def validate(
    text: str | bytes, workers: Workers | None = None, *, use_numpy: bool = False
) -> Claim:
    """Every rule but `binding`. Raises `Rejected` or `Unreadable`.

    `workers` and `use_numpy` make carried steps quicker, and change no verdict.
    """
    means = Means(workers, use_numpy)
    return within_resources(lambda: read_certificate(load(text, "certificate")).check(means))


def bind(claim: Claim, question: Question) -> Theorem:
    """The rule `binding`. Raises `Rejected` or `Unreadable`."""
    return within_resources(lambda: claim.answer(question, Supplied(question)))


def check(
    text: str | bytes,
    question: Question | None = None,
    workers: Workers | None = None,
    *,
    use_numpy: bool = False,
) -> Theorem:
    """The theorem that the certificate establishes. Raises `Rejected` or `Unreadable`."""
    asked = Question() if question is None else question

    def both_stages() -> Theorem:
        supplied = Supplied(asked)  # First, so that the user's own fault is found at once.
        return validate(text, workers, use_numpy=use_numpy).answer(asked, supplied)

    return within_resources(both_stages)


def check_file(path: str | os.PathLike[str], question: Question | None = None) -> Theorem:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            data = file.read(MAX_BYTES + 1)  # Enough for `load` to see that it is too large.
    except (OSError, ValueError, MemoryError) as error:
        raise Unreadable("unreadable", f"cannot read the certificate: {error}") from None
    return check(data, question)


def within_resources(work: Callable[[], Result]) -> Result:
    try:
        return work()
    except RecursionError:
        cause = "the nesting is too deep"
    except MemoryError:
        cause = "memory ran out"
    raise Unreadable("limit", cause)  # Not in a handler, which still holds all that was read.
