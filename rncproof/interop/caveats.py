"""The assumption of an import that others look for in a stored model."""

from collections.abc import Iterable

# These words are in stored models and certificates, and must not change.
_GUESSED = "The letters were guessed as "


def guessed_letters_note(listed: str) -> str:
    return f"{_GUESSED}{listed}, the indices of its inputs; name them with --letters."


def letters_were_guessed(assumptions: Iterable[str]) -> bool:
    return any(text.startswith(_GUESSED) for text in assumptions)
