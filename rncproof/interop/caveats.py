"""The assumptions of an import that change what may be claimed.

They are sentences among a model's `assumptions`, so they stay with it in its file and in its
certificates. Their first words are therefore part of the format, and must not change.
"""

from collections.abc import Iterable

from rncproof.errors import InputError

_GUESSED = "The letters were guessed as "
_NARROW = "The source has less precision than float32"


def guessed_letters_note(listed: str) -> str:
    return f"{_GUESSED}{listed}, the indices of its inputs; name them with --letters."


def letters_were_guessed(assumptions: Iterable[str]) -> bool:
    return any(text.startswith(_GUESSED) for text in assumptions)


def narrow_precision_note(kind: str) -> str:
    return f"{_NARROW} ({kind}), and its rounding is taken to change no label."


def require_float32(assumptions: Iterable[str], name: str) -> None:
    """A claim about float32 runs would say nothing about a source that rounds more coarsely."""
    for text in assumptions:
        if text.startswith(_NARROW):
            kind = text.removeprefix(_NARROW).partition(",")[0]
            raise InputError(
                f"{name}: its source has less precision than float32{kind}, so --float32 cannot "
                "cover its rounding; leave the option out, or use float32 throughout"
            )
