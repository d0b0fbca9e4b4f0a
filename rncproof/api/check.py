"""Validating a certificate, and binding it to the caller's model and specification.

Importing the readers takes longer than checking a small certificate, so each waits for a need.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack

from rncproof import checker
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    identity_tuple,
    is_path,
    length_bound,
    name_of,
    noise_bound,
    positive_integer,
    require_import_options,
)
from rncproof.errors import InputError, InvalidCertificateError
from rncproof.exact import format_number, load_json
from rncproof.files import decode, digest, read_bytes
from rncproof.interop.options import ImportOptions, flag, given, letters_were_guessed, names
from rncproof.prover.scheduling import cores

if TYPE_CHECKING:
    from rncproof.api.models import ModelSource
    from rncproof.api.requirements import AssumeSource, EnvironmentSource, RequireSource
    from rncproof.api.specifications import SpecificationSource
    from rncproof.network.model import Model

# The checker's message ends in the first part of the two models that differs.
_OTHER_MODEL = "the certificate's model differs from yours in "
_AGAIN = "run `certify` again"
_OTHER_WEIGHTS = f"the weights differ from those that were proved; {_AGAIN}"
_BY_PART = {
    "size": f"the number of inputs or units differs from the one that was proved; {_AGAIN}",
    "alphabet": "the weights differ from those that were proved, in the embedding or in the "
    f"letters' input vectors; {_AGAIN}",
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
# From a certificate's claim to the JSON of a specification over its letters or signals.
Speller = Callable[[checker.Claim], str]
# With what the verified checker says, if it was run.
Answer = tuple[checker.Theorem, str | None]


def check(
    certificate: CertificateSource,
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    assume: AssumeSource = None,
    require: RequireSource = None,
    env: EnvironmentSource | None = None,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | None = None,
    verified: bool = False,
    jobs: int | None = None,
    **import_options: Unpack[ImportOptions],
) -> checker.Theorem:
    """What a valid certificate establishes: a proof, which is true, or a refutation.

    Raises `InvalidCertificateError` if it breaks a rule, is not about `model` and `spec`, or
    promises less than the other keywords ask. Without `model`, the file that it was made from
    must not have changed. The keywords of `convert` say how to read `model`. `verified` also
    runs the checker that is proved sound in Coq. Up to `jobs` processes share a large proof: by
    default, one for each core.
    """
    jobs = cores() if jobs is None else positive_integer(jobs, "jobs")
    demand = Demand.of(
        model=model,
        spec=spec,
        assume=assume,
        require=require,
        env=env,
        identity=identity,
        ignore_empty=ignore_empty,
        noise=noise,
        float32=float32,
        require_cascade=require_cascade,
        max_length=max_length,
        verified=verified,
        **import_options,
    )
    name = name_of(certificate, "certificate")
    theorem, _ = demand.answer(certificate_text(certificate), name, jobs)
    if model is None and is_path(certificate):
        require_unchanged(theorem, name)
    return theorem


def certificate_text(source: CertificateSource) -> str:
    if isinstance(source, bytes):
        return decode(source, "certificate")
    if isinstance(source, str | os.PathLike):
        return decode(read_bytes(source), os.fspath(source))
    if source.certificate is None:
        raise InputError("the verdict is unknown, so there is no certificate")
    return source.certificate


def require_unchanged(theorem: checker.Theorem, certificate: str) -> None:
    """The files that the network was read from are as they were, or are not there."""
    folder = Path(os.path.realpath(certificate)).parent
    for path, recorded in theorem.sources:
        if digest(folder / path) not in (recorded, None):
            shown = os.path.relpath(folder / path)
            message = f"{shown} has changed since the certificate was made; {_AGAIN}"
            raise InvalidCertificateError(f"{certificate}: binding: {message}", "binding")


@dataclass(frozen=True)
class Demand:
    """What a certificate must answer. It holds the content of files, and can be pickled."""

    question: checker.Question
    spell: Speller | None = None
    # The path of the verified checker, if that must accept too.
    verifier: str | None = None

    @classmethod
    def of(
        cls,
        *,
        model: ModelSource | None = None,
        spec: SpecificationSource | None = None,
        assume: AssumeSource = None,
        require: RequireSource = None,
        env: EnvironmentSource | None = None,
        identity: Identities = None,
        ignore_empty: bool = False,
        noise: Number | None = None,
        float32: bool = False,
        require_cascade: bool = False,
        max_length: int | None = None,
        verified: bool = False,
        as_certify: bool = False,
        **options: Unpack[ImportOptions],
    ) -> Self:
        """From the keywords of `check`. `as_certify` demands float32 wherever `certify` would."""
        require_import_options("check", options)
        exact, outputs = bool(options.get("exact")), None
        if exact and float32:
            raise InputError("--exact cannot go with --float32")
        verifier = _verifier(require_cascade) if verified else None
        question = checker.Question(
            identity=identity_tuple(identity) or None,
            noise=None if noise is None else noise_bound(noise),
            float32=float32,
            ignore_empty=ignore_empty,
            require_cascade=require_cascade,
            max_length=length_bound(max_length, ignore_empty),
        )
        if model is not None:
            from rncproof.api.models import load_with_options, needs_float32

            loaded = load_with_options(model, options)
            if float32 or as_certify:
                float32 = needs_float32(loaded.model, float32, exact, name_of(model, "model"))
            question = replace(question, model=loaded.text(), float32=float32)
            outputs, ignore_empty = (
                loaded.model.output.sources,
                not loaded.model.empty_word,
            )
        elif unused := [option for option in given(options) if option != "exact"]:
            spec = _over_letters(spec, unused, options)
        if spec is None and assume is None and require is None and env is None:
            return cls(question, None, verifier)
        from rncproof.api.requirements import Requirements

        asked = Requirements(spec, assume, require, env)
        exempt = question.ignore_empty or ignore_empty
        return cls(question, asked.speller(question.identities, exempt, outputs), verifier)

    def answer(self, text: str, name: str, jobs: int = 1) -> Answer:
        theorem = self.theorem(text, name, jobs)
        if self.verifier is None:
            return theorem, None
        from rncproof.api.verified import confirm

        return theorem, confirm(self.verifier, text, name, bool(theorem))

    def theorem(self, text: str, name: str, jobs: int = 1) -> checker.Theorem:
        workers = None if jobs == 1 else checker.Workers(jobs, partial(_in_parallel, jobs=jobs))
        try:
            claim = checker.validate(text, workers, use_numpy=True)
            theorem = _bound(text, claim, self._as_spelt(claim))
        except checker.Rejected as error:
            raise InvalidCertificateError(f"{name}: {error}", error.rule) from None
        except checker.CheckError as error:
            raise InputError(f"{name}: {error}") from None
        if theorem.asks_nothing:
            raise InputError(f"{name}: nothing is asked of any word, so it shows nothing")
        return theorem

    def _as_spelt(self, claim: checker.Claim) -> checker.Question:
        """The question, with each letter as the certificate spells it."""
        question = self.question
        if self.spell is not None:
            question = replace(question, specification=self.spell(claim))
        if question.identities:
            from rncproof.automata.letters import spelling

            spelt = [spelling(x, claim.letters) or x for x in question.identities]
            question = replace(question, identity=spelt)
        return question


def _verifier(require_cascade: bool) -> str:
    from rncproof.api.verified import find_verified

    if require_cascade:
        raise InputError("--verified cannot go with --require-cascade, as it checks no cascade")
    return find_verified()


def _in_parallel(tasks: list[Callable[[], Any]], jobs: int) -> list[Any]:
    from rncproof.prover.scheduling.workers import in_parallel

    return in_parallel(tasks, min(jobs, len(tasks)))


def _over_letters(
    spec: SpecificationSource | None, unused: list[str], options: ImportOptions
) -> SpecificationSource:
    """Without a model, `letters` is a written specification's, and no other option applies."""
    from rncproof.api.specifications import Written

    if unused != ["letters"] or not isinstance(spec, Written) or spec.letters is not None:
        raise InputError(f"{', '.join(map(flag, unused))} cannot apply without a model")
    return type(spec)(spec.text, names(options, "letters"))


def _bound(text: str, claim: checker.Claim, question: checker.Question) -> checker.Theorem:
    """What follows only explains a rejection: why a valid certificate is no answer here."""
    try:
        return checker.bind(claim, question)
    except checker.Rejected as error:
        if error.rule != "binding":
            raise
        if question.model is None or not error.message.startswith(_OTHER_MODEL):
            message = error.message + _way_to_accept(claim, question)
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


def _way_to_accept(claim: checker.Claim, question: checker.Question) -> str:
    """The options that accept a narrower proof. They are tried, so that the advice is true."""
    concessions = dict(_concessions(claim.theorem, question))
    if not concessions:
        return ""
    for change in concessions.values():
        question = replace(question, **change)
    try:
        checker.bind(claim, question)
    except checker.CheckError as error:
        return f". Besides, {error.message}"
    return f". If that is enough, check it {' and '.join(concessions)}; if not, {_AGAIN}"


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
