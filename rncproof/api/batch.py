"""Asking one question of many networks or certificates, on any number of processes or machines."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, Unpack

from rncproof import files
from rncproof.api.check import Checked, Demand, compared_with_files, recorded_files
from rncproof.api.sources import ClaimOptions, integer, requirements_of, typed
from rncproof.errors import InputError, InternalError, InvalidCertificateError, RncproofError
from rncproof.files import FilePath, inode, is_path
from rncproof.interop.formats import file_format
from rncproof.prover.scheduling import cores

# `check_all` loads neither the prover nor, without a need, the readers.
if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from rncproof.api.certify import Claim, Job, Result
    from rncproof.api.models import ModelSource
    from rncproof.api.specifications import SpecificationSource
    from rncproof.prover.options import Progress

S = TypeVar("S")
T = TypeVar("T")
# A file, and what to do with its content. The file is read by the caller's process, since it may be
# a pipe or be on no other machine.
Task = tuple[str, Callable[[bytes], T]]

# The files that wait in an executor's queue may hold so much together.
_QUEUED_BYTES = 2**30


class Answers(list[T]):
    """One for each file. `skipped` names all else that the folders hold."""

    def __init__(self, answers: Iterable[T], skipped: Sequence[str]) -> None:
        super().__init__(answers)
        self.skipped = skipped

    def __bool__(self) -> bool:
        """Only a list of proofs is true, so that `assert check_all(...)` means what it seems to."""
        return len(self) > 0 and all(self)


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


@typed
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

    asked = Claim.of(spec, claim, timeout, seed)
    return certify_files(paths, asked, output, Sharing(jobs, executor), progress)


def certify_files(
    paths: FilePath | Iterable[FilePath],
    claim: Claim,
    output: FilePath | None,
    sharing: Sharing,
    progress: Progress | None,
    is_default: bool = False,
) -> Answers[Attempt]:
    from rncproof.api.certify import Job
    from rncproof.api.outputs import Destination, certificate_names

    if output == "":
        raise InputError("the name of the output folder is empty")
    found, skipped = files_among(paths, partial(is_network, claim.files), "model")
    jobs = []
    for (file, folder), name in zip(found.items(), certificate_names(list(found)), strict=True):
        place = None if output is None else Destination(Path(output, name), is_default)
        jobs.append(Job(file, claim, place, folder))
    return Answers(run_jobs(jobs, sharing, progress), skipped)


def run_jobs(jobs: Sequence[Job], sharing: Sharing, progress: Progress | None) -> list[Attempt]:
    """Each job's model is a path. Its certificate is written here, as soon as it is there."""
    models = [str(job.model) for job in jobs]
    attempts: dict[int, Attempt] = {}

    def report(status: str | None = None) -> None:
        if progress is not None:
            current = "" if status is None else f"; {models[len(attempts)]}: {status}"
            progress(f"{len(attempts):,} of {len(jobs):,} done{current}")

    def task(job: Job) -> Task[Result]:
        if sharing.is_here(len(jobs)):
            return str(job.model), partial(job.decide, progress=report)
        return str(job.model), (job.with_absolute_paths() if sharing.executor else job).decide

    claims = {id(job.claim): job.claim for job in jobs}.values()
    for claim in claims:
        claim.read_files()  # A fault in them is one error, and not one for each model.
    outputs = [path for job in jobs for path in job.outputs]
    for folder in {Path(path).parent for path in outputs}:
        files.make_folder(folder)
    files.require_writable(*outputs, inputs=[*models, *(x for c in claims for x in c.files)])
    report()
    with closing(sharing.answers(list(map(task, jobs)))) as answers:
        for index, answer in answers:
            result = _answer(jobs[index].written, answer)
            if isinstance(result, RncproofError):
                attempts[index] = Attempt(models[index], error=result)
            else:
                attempts[index] = Attempt(models[index], result)
            report()
    return [attempts[index] for index in range(len(jobs))]


@typed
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
    Where a folder's certificates were made from a folder, each network there must have one. If a
    folder is held against a specification, the networks of its certificates must still be there.
    Up to `jobs` processes share the files, or one large proof. With None the files take turns, and
    a large proof gets every core. `executor` shares the files instead. No result depends on these.
    """
    sharing = Sharing(1 if jobs is None else jobs, executor)
    demand = Demand(model, spec, claim, verified)
    found, skipped = files_among(paths, _is_certificate, "certificate")
    for_one_proof = (jobs or cores()) if sharing.is_here(len(found)) else 1
    results = run_checks([(x, partial(demand.answer, x, for_one_proof)) for x in found], sharing)
    if model is None:
        results = [_checked(x.file, _answer(compared_with_files, x)) for x in results]
        if spec is not None or requirements_of(claim):
            results = [_with_network(x) if found[x.file] else x for x in results]
        if any(found.values()) and not any(result.error for result in results):
            results += _uncertified(results, demand.files)
    return Answers(results, skipped)


def run_checks(tasks: Sequence[Task[Checked]], sharing: Sharing) -> list[Checked]:
    answers = dict(sharing.answers(tasks))
    return [_checked(file, answers[index]) for index, (file, _) in enumerate(tasks)]


def missing_certificate(model: str, file: str) -> Checked:
    message = f"{model} has no certificate; run `rncproof certify`"
    return Checked(file, error=InvalidCertificateError(message, "missing"))


def _checked(file: str, answer: Checked | RncproofError) -> Checked:
    return Checked(file, error=answer) if isinstance(answer, RncproofError) else answer


def _with_network(result: Checked) -> Checked:
    """Once the networks have moved, nothing would notice that they change."""
    if not result.absent:
        return result
    message = (
        f"{result.file}: {result.absent[0]} is not there to be compared; run `certify` again, "
        "delete the certificate, or check it by its own name and not by its folder"
    )
    return Checked(result.file, error=InvalidCertificateError(message, "missing"))


def _uncertified(results: Iterable[Checked], named: Sequence[str]) -> list[Checked]:
    """An error for each network that is in a folder that was certified, and has no certificate."""
    recorded = {path: own for result in results for path, own in recorded_files(result).items()}
    known = {*map(inode, recorded), *map(inode, named)} - {None}
    folders = {path.resolve() for path, own in recorded.items() if not own and is_folder(path)}
    new = {x for folder in folders for x in _below(folder) if inode(x) not in known}
    models = sorted(os.path.relpath(x) for x in new if _is_visible(x) and is_network((), x))
    return [missing_certificate(model, model) for model in models]


def files_among(
    paths: FilePath | Iterable[FilePath], wanted: Callable[[Path], bool], noun: str
) -> tuple[dict[str, str | None], list[str]]:
    """Each file, and in place of a folder the `wanted` files in or below it; then all the others.

    Each file comes with the folder that was searched, if any. Finding none is an error, never a
    success. `noun` says what was looked for.
    """
    given = list(paths) if isinstance(paths, Iterable) and not is_path(paths) else [paths]
    if not given:
        raise InputError(f"no {noun} is given")
    found: dict[str, str | None] = {}
    others: list[str] = []
    for path in given:
        if not is_path(path):
            raise InputError(f"expected the path of a {noun}, not {type(path).__name__}")
        # `Path` would take an empty name, as from an unset variable, for the current folder.
        if not (name := os.fspath(path)):
            raise InputError(f"the name of a {noun} is empty")
        if not is_folder(name):
            found.setdefault(name)
            continue
        entries = list(_below(Path(name)))
        if not (chosen := [str(x) for x in entries if _is_visible(x) and wanted(x)]):
            raise InputError(f"{name}: there is no {noun} in this folder")
        found |= dict.fromkeys(chosen, name)
        others += map(str, entries)
    return found, [other for other in others if other not in found]


def is_folder(path: FilePath) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises on an overlong name)


def _is_visible(path: Path) -> bool:
    return not path.name.startswith(".")


def _below(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, unless they lead back up. A hidden folder is given, and not entered."""
    if (place := folder.resolve()) in ancestors:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    for entry in entries:
        if is_folder(entry) and _is_visible(entry):
            yield from _below(entry, (*ancestors, place))
        else:
            yield entry


def is_network(named: Iterable[FilePath], path: Path) -> bool:
    """Whether a file of a folder is to be certified. Those that the claim has `named` are not."""
    if inode(path) is not None and inode(path) in map(inode, named):
        return False
    if path.suffix.lower() == ".json":
        # One that cannot be read may be a damaged model, so it stays.
        kind: str = files.declared_document(path).get("format", "rncproof-model/")
        return kind.startswith("rncproof-model/") and not path.name.endswith(".cert.json")
    if path.suffix == ".py":  # Only its content tells an export for PyTorch from a script.
        return path.is_file() and file_format("", files.read_bytes(path)) is not None
    return file_format(path.name, b"") is not None


def _is_certificate(path: Path) -> bool:
    if path.name.endswith(".cert.json") or path.suffix.lower() != ".json":
        return path.name.endswith(".cert.json")
    return str(files.declared_document(path).get("format")).startswith("rncproof-certificate/")


@dataclass(frozen=True)
class Sharing:
    """Where tasks run: here, in `jobs` workers, or on an executor."""

    jobs: int = 1
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if integer(self.jobs, "jobs", least=1) > 1 and self.executor is not None:
            raise InputError("give jobs or an executor, not both")

    def is_here(self, tasks: int) -> bool:
        return self.executor is None and min(self.jobs, tasks) == 1

    def answers(self, tasks: Sequence[Task[T]]) -> Generator[tuple[int, T | RncproofError]]:
        """Each task's index, with its result or its error, in the order in which they end."""
        calls = (_call(*task) for task in tasks)
        if self.executor is not None:
            yield from _on_executor(self.executor, calls)
        elif self.is_here(len(tasks)):
            yield from enumerate(call() for call, _ in calls)
        elif tasks:
            from rncproof.prover.scheduling.workers import as_finished

            jobs = min(self.jobs, len(tasks))
            with closing(as_finished((call for call, _ in calls), jobs)) as finished:
                yield from (
                    (index, _answer(methodcaller("result"), answer)) for index, answer in finished
                )


def _call(file: str, work: Callable[[bytes], T]) -> tuple[Callable[[], T | RncproofError], int]:
    """The task as a call that can be pickled, and the bytes that it holds."""
    with files.protecting_inputs():  # A certificate that is checked may be replaced later.
        data = _answer(files.read_bytes, file)
    return partial(_answer, work, data), len(data) if isinstance(data, bytes) else 0


def _answer(step: Callable[[S], T], earlier: S | RncproofError) -> T | RncproofError:
    """The step's result or error. The error of an earlier step is passed on."""
    if isinstance(earlier, RncproofError):
        return earlier
    try:
        return step(earlier)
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
            yield pending.pop(future)[0], _answer(methodcaller("result"), future)

    try:
        for index, (task, size) in enumerate(tasks):
            try:
                pending[executor.submit(task)] = index, size
            except BrokenExecutor as error:
                yield index, InternalError(f"{type(error).__name__}: {error}")
            while sum(size for _, size in pending.values()) > _QUEUED_BYTES:
                yield from collect()
        while pending:
            yield from collect()
    finally:
        for future in pending:
            future.cancel()
