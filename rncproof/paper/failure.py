"""How a check says that it has failed."""

from rncproof.errors import RncproofError


class CheckFailedError(RncproofError):
    """A computation contradicts what we say of a claim."""


def require(condition: object, otherwise: str) -> None:
    """Like `assert`, but `python -O` keeps it."""
    if not condition:
        raise CheckFailedError(otherwise)
