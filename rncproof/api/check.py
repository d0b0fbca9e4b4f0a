"""Validating certificates, and binding them to the caller's model and specification."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rncproof import checker
from rncproof.api.certificates import CertificateSource, certificate_text, theorem_of
from rncproof.api.errors import InvalidCertificateError
from rncproof.api.sources import FilePath, Number, name_of, noise_bound
from rncproof.errors import InputError

if TYPE_CHECKING:
    from rncproof.api.models import ModelSource
    from rncproof.api.specifications import SpecificationSource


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
    identity: str | None = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
) -> checker.Theorem:
    """What a valid certificate establishes: a proof or a refutation, so look at `verdict`.

    Raises `InvalidCertificateError` if it breaks a rule, is not about `model` and `spec`, or
    promises less than the other keywords ask.
    """
    prepare = _preparer(model, spec, identity, ignore_empty, noise, float32, require_cascade)
    return prepare(certificate)()


def check_all(
    paths: FilePath | Iterable[FilePath],
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    identity: str | None = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    jobs: int = 1,
) -> list[Checked]:
    """`check` each file, and each `*.cert.json` in or below each folder.

    A bad certificate does not stop the others. Finding none is an `InputError`, never a success.
    Up to `jobs` processes share the files; the results and their order do not depend on that.
    """
    if type(jobs) is not int or jobs < 1:
        raise InputError(f"jobs: expected an integer ≥ 1, not {jobs!r}")
    prepare = _preparer(model, spec, identity, ignore_empty, noise, float32, require_cascade)
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given:
        raise InputError("there is no certificate to check")
    files = [file for path in given for file in _files(os.fspath(path))]

    def task(file: str) -> Callable[[], Checked]:
        try:
            return partial(_checked, file, prepare(file))
        except InputError as error:
            return partial(Checked, file, error=error)

    if min(jobs, len(files)) == 1:
        return [task(file)() for file in files]
    from rncproof.api.workers import in_parallel

    return in_parallel(map(task, files), min(jobs, len(files)))


def _checked(file: str, examine: Callable[[], checker.Theorem]) -> Checked:
    try:
        return Checked(file, theorem=examine())
    except (InputError, InvalidCertificateError) as error:
        # Its traceback and context would keep the whole parsed certificate alive.
        error.__context__ = None
        return Checked(file, error=error.with_traceback(None))


def _files(path: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    # `Path` would take an empty name, as from an unset variable, for the current folder.
    if not path:
        raise InputError("the name of a certificate is empty")
    if not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises on an overlong name)
        yield path
        return
    # Not `rglob`, which would pass over a folder that it cannot read.
    walk = os.walk(path, onerror=refuse)
    found = [Path(root, n) for root, _, names in walk for n in names if n.endswith(".cert.json")]
    if not found:
        raise InputError(f"{path}: there is no *.cert.json file in this folder")
    yield from map(str, sorted(found))


def _preparer(
    model: ModelSource | None,
    spec: SpecificationSource | None,
    identity: str | None,
    ignore_empty: bool,
    noise: Number | None,
    float32: bool,
    require_cascade: bool,
) -> Callable[[CertificateSource], Callable[[], checker.Theorem]]:
    """Read the caller's files once, for any number of certificates.

    All reading happens in this process, since a file may be a pipe. What is left can be pickled.
    """
    question = checker.Question(
        identity=identity,
        noise=None if noise is None else noise_bound(noise),
        float32=float32,
        ignore_empty=ignore_empty,
        require_cascade=require_cascade,
    )
    # Importing the readers takes longer than checking a small certificate, so it waits for a need.
    if model is not None:
        from rncproof.api.models import load_model_with_text

        question = replace(question, model=load_model_with_text(model, {})[1])
    spell = None
    if spec is not None:
        from rncproof.api.spelling import speller

        spell = speller(spec, identity)

    def prepare(certificate: CertificateSource) -> Callable[[], checker.Theorem]:
        text = certificate_text(certificate)
        return partial(theorem_of, text, name_of(certificate, "certificate"), question, spell)

    return prepare
