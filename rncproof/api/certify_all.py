"""Asking one question of many networks."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

from rncproof.api.certify import Result, certify
from rncproof.api.claims import search_options
from rncproof.api.destinations import CERTIFICATE_SUFFIX, Destinations, certificate_names
from rncproof.api.folders import files_among
from rncproof.api.models import option_files
from rncproof.api.outputs import input_files, require_outputs
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    identity_tuple,
    positive_integer,
    require_import_options,
)
from rncproof.api.specifications import SpecificationSource, refuse_text_as_path
from rncproof.errors import InputError, InternalError, RncproofError
from rncproof.files import read_bytes, same_file
from rncproof.interop.formats import file_format
from rncproof.interop.options import ImportOptions
from rncproof.prover.scheduling.limit import TimeLimit, when_stuck
from rncproof.prover.task import Progress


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


def certify_all(
    paths: FilePath | Iterable[FilePath],
    spec: SpecificationSource | None = None,
    *,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | Literal["max"] | None = None,
    timeout: float = 60.0,
    seed: int = 0,
    output: FilePath | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
    **import_options: Unpack[ImportOptions],
) -> list[Attempt]:
    """`certify` each file, and each network in or below each folder, with `timeout` for each.

    A bad file does not stop the others. The certificates go into the folder `output`, which is
    made if need be. Up to `jobs` processes share the files; the order does not depend on that.
    """
    require_import_options("certify_all", import_options)
    claim: dict[str, Any] = {
        "identity": identity_tuple(identity),
        "ignore_empty": ignore_empty,
        "noise": noise,
        "float32": float32,
        "require_cascade": require_cascade,
        "max_length": max_length,
        "timeout": TimeLimit(timeout).seconds,
        "seed": seed,
    }
    # A fault in the question is one error, and not one for each file.
    options = search_options(spec is not None, **claim)
    positive_integer(jobs, "jobs")
    refuse_text_as_path(spec)
    shared = input_files([spec, *option_files(import_options)])
    for file in shared:
        _require_rereadable(file)
    files = _networks(paths, shared)

    outputs: list[FilePath | None] = [None] * len(files)
    if output is not None:
        outputs = [Path(output, name) for name in certificate_names(files)]
        _make_folder(output)
        places = (Destinations.beside(o, options.largest_length, spec is None) for o in outputs)
        require_outputs((path for place in places for path in place.paths), [*files, *shared])

    jobs = min(jobs, len(files))
    ask = partial(certify, spec=spec, **claim, **import_options)
    tasks = [partial(_attempt, ask, *pair) for pair in zip(files, outputs, strict=True)]

    def report(done: int, status: str | None = None) -> None:
        if progress is not None:
            current = "" if status is None else f"; {files[done]}: {status}"
            progress(f"{done:,} of {len(files):,} done{current}")

    if jobs == 1:
        return [task(partial(report, done)) for done, task in enumerate(tasks)]
    from rncproof.prover.scheduling.pool import in_parallel

    report(0)
    return in_parallel(
        tasks, jobs, lost=lambda index, error: Attempt(files[index], error=error), done=report
    )


def _attempt(
    ask: Callable[..., Result],
    file: str,
    output: FilePath | None,
    progress: Progress | None = None,
) -> Attempt:
    try:
        # One slow file must not end the whole process.
        with when_stuck(None):
            return Attempt(file, ask(file, output=output, progress=progress))
    except RncproofError as error:
        # Its traceback and context would keep the whole network alive.
        error.__context__ = error.__cause__ = None
        return Attempt(file, error=error.with_traceback(None))
    except Exception as error:
        return Attempt(file, error=InternalError(f"{type(error).__name__}: {error}"))


def _networks(paths: FilePath | Iterable[FilePath], shared: list[str]) -> list[str]:
    def is_network(path: Path) -> bool:
        if path.name.startswith(".") or any(same_file(path, other) for other in shared):
            return False
        if path.suffix.lower() != ".json":
            return file_format(path.name, b"") is not None
        return not path.name.endswith(CERTIFICATE_SUFFIX) and not _is_another_of_ours(path)

    kinds = ".json, .safetensors, .pt, .onnx, .keras or .h5 model"
    files = files_among(paths, is_network, "model", kinds)
    # A file that is named twice is certified once.
    return list(dict.fromkeys(files))


def _is_another_of_ours(path: Path) -> bool:
    """An automaton or a certificate. A file that cannot be read may be a model, so it stays."""
    with suppress(ValueError, RecursionError):
        match json.loads(read_bytes(path)):
            case {"format": str(name)}:
                return name.startswith(("rncproof-automaton/", "rncproof-certificate/"))
    return False


def _require_rereadable(file: str) -> None:
    read_bytes(file)
    if not Path(file).is_file():
        raise InputError(f"{file}: is read once for each model, so it must be a file and no pipe")


def _make_folder(path: FilePath) -> None:
    if not os.fspath(path):
        raise InputError("the name of the output folder is empty")
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"{path}: is a file, and several certificates need a folder") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: the folder cannot be made: {cause}") from None
