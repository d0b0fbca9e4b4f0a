"""A claim and its checks. A check returns a sentence on what it saw, or raises."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rncproof.errors import RncproofError
from rncproof.paper.results import Description

if TYPE_CHECKING:
    from rncproof.paper.bench import PaperNetworks


class CheckFailedError(RncproofError):
    """A computation contradicts what we say of a claim."""


@dataclass(frozen=True, kw_only=True)
class Claim(Description):
    checks: tuple[Callable[[PaperNetworks], str], ...]


def require(condition: object, otherwise: str) -> None:
    """Like `assert`, but `python -O` keeps it."""
    if not condition:
        raise CheckFailedError(otherwise)
