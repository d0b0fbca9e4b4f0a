"""Validating certificates, and binding them to the caller's model and specification."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, Unpack

from rncproof import checker
from rncproof.api.certificates import CertificateSource, Speller, certificate_text, theorem_of
from rncproof.api.errors import InvalidCertificateError
from rncproof.api.folders import files_among
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    identity_tuple,
    length_bound,
    name_of,
    noise_bound,
    positive_integer,
    require_import_options,
)
from rncproof.errors import InputError
from rncproof.interop.caveats import require_float32
from rncproof.interop.options import ImportOptions, flag, given, names

if TYPE_CHECKING:
    from rncproof.api.models import ModelSource
    from rncproof.api.specifications import SpecificationSource
from rncproof.prover.scheduling.cores import cores

T = TypeVar("T")


@dataclass(frozen=True)
class Checked:
    """One file's theorem, or the error that stands in its place."""

    file: str
    theorem: checker.Theorem | None = None
    error: InputError | InvalidCertificateError | None = None

    @property
    def verdict(self) -> Literal["proved", "refuted", "invalid"]:
        return "invalid" if self.theorem is None else self.theorem.verdict

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert all(check_all(...))` means what it seems to."""
        return self.verdict == "proved"


def check(
    certificate: CertificateSource,
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | None = None,
    jobs: int | None = None,
    **import_options: Unpack[ImportOptions],
) -> checker.Theorem:
    """What a valid certificate establishes: a proof or a refutation, so look at `verdict`.

    Raises `InvalidCertificateError` if it breaks a rule, is not about `model` and `spec`, or
    promises less than the other keywords ask. Those of `convert` say how to read `model`.
    Up to `jobs` processes share a large proof: by default, one for each core.
    """
    require_import_options("check", import_options)
    if jobs is not None:
        positive_integer(jobs, "jobs")
    question = _question(identity, ignore_empty, noise, float32, require_cascade, max_length)
    prepare = _preparer(model, spec, question, import_options)
    return prepare(certificate, jobs or cores())()


def check_all(
    paths: FilePath | Iterable[FilePath],
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | None = None,
    jobs: int | None = 1,
    **import_options: Unpack[ImportOptions],
) -> list[Checked]:
    """`check` each file, and each `*.cert.json` in or below each folder.

    A bad certificate does not stop the others. Finding none is an `InputError`, never a success.
    Up to `jobs` processes share the files, or one large proof; the results do not depend on that.
    With None the files take turns, and a large proof gets every core.
    """
    require_import_options("check_all", import_options)
    if jobs is not None:
        positive_integer(jobs, "jobs")
    question = _question(identity, ignore_empty, noise, float32, require_cascade, max_length)
    prepare = _preparer(model, spec, question, import_options)
    files = files_among(paths, _is_certificate, "certificate", "*.cert.json")

    for_files = min(jobs or 1, len(files))
    for_one_proof = (jobs or cores()) if for_files == 1 else 1

    def task(file: str) -> Callable[[], Checked]:
        try:
            return partial(_checked, file, prepare(file, for_one_proof))
        except InputError as error:
            return partial(Checked, file, error=error)

    if for_files == 1:
        return [task(file)() for file in files]
    return _in_parallel(map(task, files), for_files)


def _in_parallel(tasks: Iterable[Callable[[], T]], jobs: int) -> list[T]:
    # Loading loky takes longer than checking a small certificate.
    from rncproof.prover.scheduling.pool import in_parallel

    return in_parallel(tasks, jobs)


def _is_certificate(path: Path) -> bool:
    return path.name.endswith(".cert.json")


def _checked(file: str, examine: Callable[[], checker.Theorem]) -> Checked:
    try:
        return Checked(file, theorem=examine())
    except (InputError, InvalidCertificateError) as error:
        # Its traceback and context would keep the whole parsed certificate alive.
        error.__context__ = None
        return Checked(file, error=error.with_traceback(None))


def _preparer(
    model: ModelSource | None,
    spec: SpecificationSource | None,
    question: checker.Question,
    options: ImportOptions,
) -> Callable[[CertificateSource, int], Callable[[], checker.Theorem]]:
    """Read the caller's files once, for any number of certificates.

    All reading happens in this process, since a file may be a pipe. What is left can be pickled.
    """
    # Importing the readers takes longer than checking a small certificate, so it waits for a need.
    outputs = None
    if model is not None:
        from rncproof.api.models import load_with_options

        loaded = load_with_options(model, options)
        question, outputs = replace(question, model=loaded.text()), loaded.model.output.sources
    elif unused := given(options):
        spec = _over_letters(spec, unused, options)
    spell = None
    if spec is not None:
        from rncproof.api.spelling import speller

        spell = speller(spec, question.identities, outputs)

    def prepare(certificate: CertificateSource, jobs: int) -> Callable[[], checker.Theorem]:
        text = certificate_text(certificate)
        return partial(_answer, text, name_of(certificate, "certificate"), question, spell, jobs)

    return prepare


def _answer(
    text: str | bytes, name: str, question: checker.Question, spell: Speller | None, jobs: int
) -> checker.Theorem:
    workers = None if jobs == 1 else checker.Workers(jobs, partial(_in_parallel, jobs=jobs))
    theorem = theorem_of(text, name, question, spell, workers)
    if theorem.verdict == "proved" and theorem.float32:
        require_float32(theorem.assumptions, name)
    return theorem


def _over_letters(
    spec: SpecificationSource | None, unused: list[str], options: ImportOptions
) -> SpecificationSource:
    """Without a model, `letters` is a written specification's, and no other option applies."""
    from rncproof.api.specifications import Written

    if unused != ["letters"] or not isinstance(spec, Written) or spec.letters is not None:
        raise InputError(f"{', '.join(map(flag, unused))} cannot apply without a model")
    return type(spec)(spec.text, names(options, "letters"))


def _question(
    identity: Identities,
    ignore_empty: bool,
    noise: Number | None,
    float32: bool,
    require_cascade: bool,
    max_length: int | None,
) -> checker.Question:
    return checker.Question(
        identity=identity_tuple(identity) or None,
        noise=None if noise is None else noise_bound(noise),
        float32=float32,
        ignore_empty=ignore_empty,
        require_cascade=require_cascade,
        max_length=length_bound(max_length, ignore_empty),
    )
