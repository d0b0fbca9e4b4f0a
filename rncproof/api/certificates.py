"""Getting a certificate's text, and having the checker turn it into a theorem."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from rncproof import checker
from rncproof.api.errors import InvalidCertificateError
from rncproof.api.sources import FilePath
from rncproof.errors import InputError
from rncproof.files import read_bytes


class Certified(Protocol):
    """A result that may hold a certificate, such as that of `certify`."""

    @property
    def certificate(self) -> str | None: ...


# A string is always a path; the content of a file is given as bytes.
CertificateSource = FilePath | bytes | Certified
# From a certificate's claim to the JSON of a specification over its letters or signals.
Speller = Callable[[checker.Claim], str]


def certificate_text(source: CertificateSource) -> str | bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        return read_bytes(source)
    if source.certificate is None:
        raise InputError("the verdict is unknown, so there is no certificate")
    return source.certificate


def theorem_of(
    text: str | bytes,
    source: str,
    question: checker.Question,
    spell: Speller | None = None,
    workers: checker.Workers | None = None,
) -> checker.Theorem:
    """`spell` supplies the question's specification, once the certificate is known to be valid."""
    try:
        claim = checker.validate(text, workers, use_numpy=True)
        if spell is not None or question.identities:
            question = _as_spelt(question, spell, claim)
        return _bound(text, claim, question)
    except checker.Rejected as error:
        raise InvalidCertificateError(f"{source}: {error}", error.rule) from None
    except checker.CheckError as error:
        raise InputError(f"{source}: {error}") from None


def _bound(text: str | bytes, claim: checker.Claim, question: checker.Question) -> checker.Theorem:
    try:
        return checker.bind(claim, question)
    except checker.Rejected as error:
        if error.rule != "binding":
            raise
        # Here, since a check that passes need not load the readers.
        from rncproof.api.rejections import explained

        message = explained(error.message, text, claim, question)
        raise checker.Rejected(error.rule, message) from None


def _as_spelt(
    question: checker.Question, spell: Speller | None, claim: checker.Claim
) -> checker.Question:
    """The question, with each letter as the certificate spells it."""
    from rncproof.automata.letters import spelling

    return replace(
        question,
        specification=None if spell is None else spell(claim),
        identity=[spelling(x, claim.letters) or x for x in question.identities] or None,
    )
