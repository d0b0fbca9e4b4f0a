"""Asking one question of many networks or certificates, on any number of processes or machines."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from rncproof.api.check import Answer, Demand, certificate_text, require_unchanged
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    files_among,
    positive_integer,
)
from rncproof.checker import Theorem
from rncproof.errors import InputError, InternalError, RncproofError
from rncproof.files import inode, read_bytes
from rncproof.interop.formats import file_format
from rncproof.interop.options import ImportOptions
from rncproof.prover.scheduling import cores

# `check_all` loads neither the prover nor, without a need, the readers.
if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from rncproof.api.certify import Claim, Job, Result
    from rncproof.api.models import ModelSource
    from rncproof.api.requirements import AssumeSource, EnvironmentSource, RequireSource
    from rncproof.api.specifications import SpecificationSource
    from rncproof.prover.task import Progress

T = TypeVar("T")

# The files that wait in an executor's queue may hold so much together.
_QUEUED_BYTES = 2**30


class ClaimOptions(ImportOptions, total=False):
    """The keywords that `certify` and `check` share."""

    assume: AssumeSource
    require: RequireSource
    env: EnvironmentSource | None
    identity: Identities
    ignore_empty: bool
    noise: Number | None
    float32: bool
    require_cascade: bool
    max_length: Any


class Answers(list[T]):
    """One for each file. `skipped` names all else that the folders hold."""

    skipped: Sequence[str] = ()


@dataclass(frozen=True)
class Attempt:
    """One file's result, or the error that stands in its place."""

    file: str
    result: Result | None = None
    error: RncproofError | None = None

    @property
    def verdict(self) -> Literal["proved", "refuted", "unknown", "error"]:
        return "error" if self.result is None else self.result.verdict

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert all(certify_all(...))` means what it seems to."""
        return self.verdict == "proved"


@dataclass(frozen=True)
class Checked:
    """One file's theorem, or the error that stands in its place."""

    file: str
    theorem: Theorem | None = None
    error: RncproofError | None = None
    # What the verified checker says, if it was run.
    verified: str | None = None

    @property
    def verdict(self) -> Literal["proved", "refuted", "invalid"]:
        return "invalid" if self.theorem is None else self.theorem.verdict

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert all(check_all(...))` means what it seems to."""
        return self.verdict == "proved"


def certify_all(
    paths: FilePath | Iterable[FilePath],
    spec: SpecificationSource | None = None,
    *,
    timeout: float = 60.0,
    seed: int = 0,
    output: FilePath | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **claim: Unpack[ClaimOptions],
) -> Answers[Attempt]:
    """`certify` each file, and each network in or below each folder, with `timeout` for each.

    A bad file does not stop the others. The certificates go into the folder `output`, which is
    made if need be. The files are shared among `jobs` processes, or by `executor`, which is sent
    their content. The order of the results depends on neither.
    """
    from rncproof.api.certify import Claim

    asked = Claim.of(spec, timeout=timeout, seed=seed, **claim)
    return certify_files(paths, asked, output, Sharing(jobs, executor), progress)


def certify_files(
    paths: FilePath | Iterable[FilePath],
    claim: Claim,
    folder: FilePath | None,
    sharing: Sharing,
    progress: Progress | None,
    is_default: bool = False,
) -> Answers[Attempt]:
    from rncproof.api.certify import Job
    from rncproof.api.outputs import Destination, certificate_names, make_folder

    files, skipped = files_among(paths, partial(is_network, claim), "model")
    places: list[Destination | None] = [None] * len(files)
    if folder is not None:
        make_folder(folder)
        places = [Destination(Path(folder, x), is_default) for x in certificate_names(files)]
    jobs = [Job(file, claim, place) for file, place in zip(files, places, strict=True)]
    attempts = Answers(run_jobs(jobs, sharing, progress))
    attempts.skipped = skipped
    return attempts


def is_network(claim: Claim, path: Path) -> bool:
    """Whether a file of a folder is to be certified. Those that the claim names are not."""
    if inode(path) is not None and inode(path) in map(inode, claim.files):
        return False
    if path.suffix.lower() == ".json":
        # One that cannot be read may be a damaged model, so it stays.
        kind = _declared_format(path) or "rncproof-model/"
        return kind.startswith("rncproof-model/") and not path.name.endswith(".cert.json")
    if path.suffix == ".py":  # Only its content tells an export for PyTorch from a script.
        return path.is_file() and file_format("", read_bytes(path)) is not None
    return file_format(path.name, b"") is not None


def _declared_format(path: Path) -> str | None:
    with suppress(OSError, ValueError, RecursionError):
        match json.loads(path.read_bytes()) if path.is_file() else None:
            case {"format": str(name)} if name.startswith("rncproof-"):
                return name
    return None


def run_jobs(jobs: Sequence[Job], sharing: Sharing, progress: Progress | None) -> list[Attempt]:
    """Each job's model is a path. Its certificate is written here, as soon as it is there."""
    from rncproof.api.outputs import require_outputs

    files = [str(job.model) for job in jobs]
    attempts: dict[int, Attempt] = {}

    def report(status: str | None = None) -> None:
        if progress is not None:
            current = "" if status is None else f"; {files[len(attempts)]}: {status}"
            progress(f"{len(attempts):,} of {len(jobs):,} done{current}")

    def task(job: Job) -> tuple[Callable[[], Result], int]:
        if sharing.is_here(len(jobs)):
            return partial(job.decide, report), 0
        if sharing.executor is None:
            return job.decide, 0
        data = read_bytes(str(job.model))
        return job.for_another_machine(data).decide, len(data)

    claims = {id(job.claim): job.claim for job in jobs}.values()
    for claim in claims:
        claim.read_files()  # A fault in them is one error, and not one for each model.
    shared = [file for claim in claims for file in claim.files]
    require_outputs((path for job in jobs for path in job.outputs), [*files, *shared])
    report()
    with closing(sharing.answers([partial(task, job) for job in jobs])) as answers:
        for index, answer in answers:
            if not isinstance(answer, RncproofError):
                answer = _answer(partial(jobs[index].written, answer))
            if isinstance(answer, RncproofError):
                attempts[index] = Attempt(files[index], error=answer)
            else:
                attempts[index] = Attempt(files[index], answer)
            report()
    return [attempts[index] for index in range(len(jobs))]


def check_all(
    paths: FilePath | Iterable[FilePath],
    *,
    model: ModelSource | None = None,
    spec: SpecificationSource | None = None,
    verified: bool = False,
    jobs: int | None = 1,
    executor: Executor | None = None,
    **claim: Unpack[ClaimOptions],
) -> Answers[Checked]:
    """`check` each file, and each certificate in or below each folder.

    A bad certificate does not stop the others. Finding none is an `InputError`, never a success.
    Up to `jobs` processes share the files, or one large proof. With None the files take turns, and
    a large proof gets every core. `executor` shares the files instead. No result depends on these.
    """
    sharing = Sharing(1 if jobs is None else jobs, executor)
    demand = Demand.of(model=model, spec=spec, verified=verified, **claim)
    files, skipped = files_among(paths, _is_certificate, "certificate")
    for_one_proof = (jobs or cores()) if sharing.is_here(len(files)) else 1

    def task(file: str) -> tuple[Callable[[], Answer], int]:
        # All reading happens in this process, since a file may be a pipe.
        text = certificate_text(file)
        return partial(demand.answer, text, file, for_one_proof), len(text)

    answers = dict(sharing.answers([partial(task, file) for file in files]))
    results = Answers(checked(file, answers[i], model is None) for i, file in enumerate(files))
    results.skipped = skipped
    return results


def checked(file: str, answer: Answer | RncproofError, by_digest: bool = False) -> Checked:
    if isinstance(answer, RncproofError):
        return Checked(file, error=answer)
    theorem, verified = answer
    if by_digest and (error := _answer(partial(require_unchanged, theorem, file))):
        return Checked(file, error=error)
    return Checked(file, theorem, verified=verified)


def _is_certificate(path: Path) -> bool:
    if path.name.endswith(".cert.json"):
        return True
    kind = _declared_format(path) if path.suffix.lower() == ".json" else None
    return kind is not None and kind.startswith("rncproof-certificate/")


# It reads what a task needs. It gives the task, which can be pickled, and the bytes that it holds.
Preparation = Callable[[], tuple[Callable[[], T], int]]


@dataclass(frozen=True)
class Sharing:
    """Where tasks run: here, in `jobs` workers, or on an executor."""

    jobs: int = 1
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if positive_integer(self.jobs, "jobs") > 1 and self.executor is not None:
            raise InputError("give jobs or an executor, not both")

    def is_here(self, tasks: int) -> bool:
        return self.executor is None and min(self.jobs, tasks) == 1

    def answers(
        self, preparations: Sequence[Preparation[T]]
    ) -> Generator[tuple[int, T | RncproofError], None, None]:
        """Each task's index, with its result or its error, in the order in which they end."""
        tasks = map(_prepared, preparations)
        if self.executor is not None:
            yield from _on_executor(self.executor, tasks)
        elif self.is_here(len(preparations)):
            yield from enumerate(task() for task, _ in tasks)
        elif preparations:
            from rncproof.prover.scheduling.workers import as_finished

            jobs = min(self.jobs, len(preparations))
            with closing(as_finished((task for task, _ in tasks), jobs)) as finished:
                yield from ((index, _answer(answer.result)) for index, answer in finished)


def _prepared(prepare: Preparation[T]) -> tuple[Callable[[], T | RncproofError], int]:
    try:
        task, size = prepare()
    except InputError as error:
        task, size = partial(_raise, error), 0
    return partial(_answer, task), size


def _raise(error: Exception) -> Any:
    raise error


def _answer(task: Callable[[], T]) -> T | RncproofError:
    try:
        return task()
    except RncproofError as error:
        # Its traceback and context would keep the whole network alive.
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)
    except Exception as error:
        return InternalError(f"{type(error).__name__}: {error}")


def _on_executor(
    executor: Executor, tasks: Iterable[tuple[Callable[[], T], int]]
) -> Iterator[tuple[int, T | RncproofError]]:
    """A task that the executor loses gets an error. If the caller leaves, the rest is cancelled."""
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

    pending: dict[Future[T], tuple[int, int]] = {}

    def collect() -> Iterator[tuple[int, T | RncproofError]]:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            yield pending.pop(future)[0], _answer(future.result)

    try:
        for index, (task, size) in enumerate(tasks):
            try:
                pending[executor.submit(task)] = index, size
            except BrokenExecutor as error:
                yield index, _answer(partial(_raise, error))
            while sum(size for _, size in pending.values()) > _QUEUED_BYTES:
                yield from collect()
        while pending:
            yield from collect()
    finally:
        for future in pending:
            future.cancel()
