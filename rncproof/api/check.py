"""Validating a certificate, and binding it to the caller's model and specification.

Importing the readers takes longer than checking a small certificate, so each waits for a need.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Unpack

from rncproof import checker
from rncproof.api import sources
from rncproof.api.sources import ClaimOptions, name_of, typed
from rncproof.automata.moore import Vocabulary, checked_outputs
from rncproof.errors import InputError, InvalidCertificateError, RncproofError
from rncproof.exact import format_number, load_json
from rncproof.files import FilePath, decode, digest, is_path, read_bytes
from rncproof.interop.options import ImportOptions, flag, given, letters_were_guessed, names
from rncproof.prover.checking import checker_workers
from rncproof.prover.scheduling import cores
from rncproof.words import Word, word_from_document

if TYPE_CHECKING:
    from rncproof.api.models import ModelSource
    from rncproof.api.specifications import SpecificationSource
    from rncproof.network.model import Model

# The checker's message ends in the first part of the two models that differs.
_OTHER_MODEL = "the certificate's model differs from yours in "
_AGAIN = "run `certify` again"
_NO_VERIFIED_CASCADE = "--verified cannot go with --require-cascade, as it checks no cascade"
_OTHER_WEIGHTS = f"the weights differ from those that were proved; {_AGAIN}"
_BY_PART = {
    "size": f"the number of inputs or units differs from the one that was proved; {_AGAIN}",
    "alphabet": "the weights differ from those that were proved, first in the embedding or in "
    f"the letters' input vectors; {_AGAIN}",
    "state": f"the start state differs from the one that was proved; {_AGAIN}",
    "output": "the labels or thresholds differ from those that were proved; give the same "
    f"--labels, --thresholds or --bits, or {_AGAIN}",
    "prefix or suffix": "the start or end token differs from the one that was proved; give the "
    f"same --bos and --eos, or {_AGAIN}",
}


class Certified(Protocol):
    """A result that may hold a certificate, such as that of `certify`."""

    @property
    def certificate(self) -> str | None: ...


# A string is always a path; the content of a file is given as bytes.
CertificateSource = FilePath | bytes | Certified


@dataclass(frozen=True)
class Checked:
    """One file's theorem, or the error that stands in its place."""

    file: str
    theorem: checker.Theorem | None = None
    error: RncproofError | None = None
    # What the verified checker says, if it was run.
    verified: str | None = None
    # The files that the network was read from, and that are not there to be compared.
    absent: Sequence[str] = ()
    # Those of a refutation.
    words: tuple[Word, ...] = ()

    @property
    def verdict(self) -> Literal["proved", "refuted", "invalid"]:
        return "invalid" if self.theorem is None else self.theorem.verdict

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert all(check_all(...))` means what it seems to."""
        return self.verdict == "proved"


@typed
def check(
    certificate: CertificateSource,
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    verified: bool = False,
    jobs: int | None = None,
    **claim: Unpack[ClaimOptions],
) -> checker.Theorem:
    """What a valid certificate establishes: a proof, which is true, or a refutation.

    Raises `InvalidCertificateError` if it breaks a rule, is not about `model` and `spec`, or
    promises less than `claim` asks, which holds the keywords of `certify`. Without `model`, the
    file that it records must not have changed. `verified` also runs the checker that is
    proved sound in Coq. Up to `jobs` processes share a large proof: by default, one for each core.
    """
    jobs = cores() if jobs is None else sources.integer(jobs, "jobs", least=1)
    demand, name = Demand(model, spec, claim, verified), name_of(certificate, "certificate")
    result = demand.answer(name, jobs, certificate_bytes(certificate))
    if model is None and is_path(certificate):
        result = compared_with_files(result)
    assert result.theorem is not None
    return result.theorem


def certificate_bytes(source: CertificateSource) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        return read_bytes(source)
    if not hasattr(source, "certificate"):
        kind = type(source).__name__
        raise InputError(f"certificate: expected a path, a Result or bytes, not {kind}")
    if source.certificate is None:
        raise InputError("the verdict is unknown, so there is no certificate")
    return source.certificate.encode()


def recorded_files(result: Checked) -> dict[Path, str]:
    """The digest of each file that the network was read from. A folder that was searched has ""."""
    folder = Path(os.path.realpath(result.file)).parent
    recorded = () if result.theorem is None else result.theorem.sources
    return {folder / path: sha256 for path, sha256 in recorded}


def compared_with_files(result: Checked) -> Checked:
    """Raises unless each file that the network was read from is as it was, or is not there."""
    absent = []
    for path, recorded in recorded_files(result).items():
        if recorded and (found := digest(path)) is None:
            absent.append(os.path.relpath(path))
        elif recorded and found != recorded:
            message = f"{os.path.relpath(path)} has changed since the certificate was made"
            raise InvalidCertificateError(f"{result.file}: binding: {message}; {_AGAIN}", "binding")
    return replace(result, absent=absent)


class Demand:
    """What a certificate must answer. It holds the content of files, and can be pickled."""

    def __init__(
        self,
        model: ModelSource | None,
        spec: SpecificationSource | None,
        claim: Mapping[str, Any],
        verified: bool,
        as_certify: bool = False,
    ) -> None:
        """`as_certify` demands float32 wherever `certify` would."""
        question, imports = sources.question_of(claim), sources.imports_of(claim)
        self._confirm = None
        if verified:
            from rncproof.api.verified import confirm, find_verified

            if question.require_cascade:
                raise InputError(_NO_VERIFIED_CASCADE)
            self._confirm = partial(confirm, find_verified())
        outputs, ignore_empty = None, question.ignore_empty
        if model is not None:
            from rncproof.api.models import load, needs_float32

            loaded, exact = load(model, imports), bool(imports.get("exact"))
            question = replace(question, model=loaded.text())
            may_need = question.float32 or as_certify
            if may_need and needs_float32(loaded.model, exact, name_of(model, "model")):
                question = replace(question, float32=True)
            outputs = loaded.model.output.sources
            ignore_empty |= not loaded.model.empty_word
        elif unused := [option for option in given(imports) if option != "exact"]:
            spec = _over_letters(spec, unused, imports)
        self._question, self._spell, self.files = question, None, list[str]()
        if (requirements := sources.requirements_of(claim)) or spec is not None:
            from rncproof.api.requirements import Requirements

            asked = Requirements(spec, **requirements).read()
            self._spell = partial(asked.for_checker, question.identities, ignore_empty, outputs)
            self.files = asked.files
            # The checker does the same, but sees no specification in an assumption alone.
            self._question = replace(question, noise=question.noise or Fraction(0))

    def answer(self, name: str, jobs: int, content: bytes) -> Checked:
        text = decode(content, name)
        with rejections_of(name):
            claim = checker.validate(text, checker_workers(jobs), use_numpy=True)
            theorem = _bound(text, claim, self._as_spelt(claim))
        require_content(replace(claim, theorem=theorem), name)
        verified = None if self._confirm is None else self._confirm(text, name, bool(theorem))
        return Checked(name, theorem, verified=verified, words=() if theorem else _words(text))

    def _as_spelt(self, claim: checker.Claim) -> checker.Question:
        """The question, with each letter as the certificate spells it."""
        question = self._question
        if self._spell is not None:
            question = replace(question, specification=self._spell(claim))
        if question.identities:
            from rncproof.automata.letters import spelling

            spelt = [spelling(x, claim.letters) or x for x in question.identities]
            question = replace(question, identity=spelt)
        return question


@contextmanager
def rejections_of(name: str) -> Iterator[None]:
    """Turns the checker's errors into the library's."""
    try:
        yield
    except checker.Rejected as error:
        raise InvalidCertificateError(f"{name}: {error}", error.rule) from None
    except checker.CheckError as error:
        raise InputError(f"{name}: {error}") from None


def require_content(claim: checker.Claim, name: str) -> None:
    if claim.theorem.asks_nothing or _allows_every_label(claim):
        raise InputError(f"{name}: nothing is asked of any word, so it shows nothing")


def _allows_every_label(claim: checker.Claim) -> bool:
    """To the checker only null asks nothing, and not a list of all labels or the bits `??`."""
    theorem = claim.theorem
    if theorem.verdict == "refuted" or claim.has_circuit:
        return False
    own: Any = claim.specification
    covered = own.arrivals(theorem.ignore_empty, theorem.max_length)
    outputs = checked_outputs({own.output[q] for q in covered})
    return all(map(certified_vocabulary(claim).allows_all, outputs))


def certified_vocabulary(claim: checker.Claim) -> Vocabulary:
    bits = len(claim.output_names) if claim.labels is None else 0
    return Vocabulary(claim.letters, claim.labels or (), bits)


def _words(refutation: str) -> tuple[Word, ...]:
    return tuple(map(word_from_document, json.loads(refutation, parse_float=str)["words"]))


def _over_letters(
    spec: SpecificationSource | None, unused: list[str], options: ImportOptions
) -> SpecificationSource:
    """Without a model, `letters` is a written specification's, and no other option applies."""
    from rncproof.api.specifications import Written

    if unused != ["letters"] or not isinstance(spec, Written) or spec.letters is not None:
        raise InputError(f"{', '.join(map(flag, unused))} cannot apply without --model")
    return type(spec)(spec.text, names(options, "letters"))


def _bound(text: str, claim: checker.Claim, question: checker.Question) -> checker.Theorem:
    """What follows only explains a rejection: why a valid certificate is no answer here."""
    try:
        return checker.bind(claim, question)
    except checker.Rejected as error:
        if error.rule != "binding":
            raise
        if question.model is None or not error.message.startswith(_OTHER_MODEL):
            message = _with_way_to_accept(error.message, claim, question)
        else:
            message = _difference(error.message, text, question.model)
        raise checker.Rejected(error.rule, message) from None


def _difference(message: str, certificate: str, model: str | bytes) -> str:
    from rncproof.network.file import model_from_document, parse_model

    try:
        proved = model_from_document(load_json(certificate, "certificate")["model"])
        yours = parse_model(model, "model")
    except InputError:  # Our readers have limits of their own.
        return message
    part = message.removeprefix(_OTHER_MODEL)
    return _other_letters(proved, yours) or _BY_PART.get(part, _OTHER_WEIGHTS)


def _other_letters(proved: Model, yours: Model) -> str | None:
    from rncproof.automata.algebra import listing

    if (proved.signals is None) != (yours.signals is None):
        return f"only one of the two models has signals; import yours as before, or {_AGAIN}"
    if proved.signals is not None and yours.signals is not None:
        kind, before, now = "signals", proved.signals, yours.signals
    elif set(proved.letters) != set(yours.letters) or _swaps_inputs(proved, yours):
        kind, before, now = "letters", proved.letters, yours.letters
    else:
        return None
    if before == now:
        return None
    lists = f"the certificate has {listing(before)}, and your model has {listing(now)}"
    if listing(before) == listing(now):  # Long lists are cut short.
        place = next(i for i, (a, b) in enumerate(zip_longest(before, now), 1) if a != b)
        lists += f", which part at place {place:,}"
    if letters_were_guessed(yours.assumptions):
        return f"the letters differ: {lists}; name yours with --letters"
    return f"the {kind} differ: {lists}; give the same --{kind} in the same order, or {_AGAIN}"


def _swaps_inputs(proved: Model, yours: Model) -> bool:
    """The order of the letters matters only if it gives them each other's input vectors."""
    before, now = dict(proved.alphabet), dict(yours.alphabet)
    return before != now and Counter(before.values()) == Counter(now.values())


def _with_way_to_accept(message: str, claim: checker.Claim, question: checker.Question) -> str:
    """Adds the options that accept a narrower proof. They are tried, so the advice is true."""
    concessions = dict(_concessions(claim.theorem, question))
    for change in concessions.values():
        question = replace(question, **change)
    try:
        checker.bind(claim, question)
    except checker.CheckError as error:
        return message if error.message == message else f"{message}. Besides, {error.message}"
    return f"{message}. If that is enough, check it {' and '.join(concessions)}; if not, {_AGAIN}"


def _concessions(
    proof: checker.Theorem, question: checker.Question
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each way in which a proof falls short: the option, and its change to the question."""
    if proof.verdict != "proved":
        return
    reach, asked = proof.max_length, question.max_length
    if reach is not None and (asked is None or asked > reach):
        yield f"with --max-length {reach}", {"max_length": reach}
    if proof.ignore_empty and not question.ignore_empty:
        yield "with --ignore-empty", {"ignore_empty": True}
    if question.noise is not None and question.noise > proof.noise:
        yield f"with --noise {format_number(proof.noise)}", {"noise": proof.noise}
    if question.float32 and not proof.float32:
        yield "without --float32", {"float32": False}
    if question.require_cascade and proof.cascade_states is None:
        yield "without --require-cascade", {"require_cascade": False}
