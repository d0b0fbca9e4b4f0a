"""Taking a folder for the files in it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rncproof.api.sources import FilePath, is_path
from rncproof.errors import InputError


def is_folder(path: FilePath) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises on an overlong name)


def files_among(
    paths: FilePath | Iterable[FilePath], wanted: Callable[[Path], bool], noun: str, kinds: str
) -> list[str]:
    """Each file, and in place of a folder the `wanted` files in or below it, sorted.

    Finding none is an error, never a success. `noun` and `kinds` say what was looked for.
    """
    given = [paths] if is_path(paths) else list(paths)  # type: ignore[arg-type]
    if not given:
        raise InputError(f"no {noun} is given")
    files = []
    for path in given:
        if not is_path(path):
            raise InputError(f"expected the path of a {noun}, not {type(path).__name__}")
        # `Path` would take an empty name, as from an unset variable, for the current folder.
        if not os.fspath(path):
            raise InputError(f"the name of a {noun} is empty")
        if not is_folder(path):
            files.append(os.fspath(path))
        elif found := sorted(filter(wanted, _below(path))):
            files += map(str, found)
        else:
            raise InputError(f"{os.fspath(path)}: there is no {kinds} file in this folder")
    return files


def _below(folder: FilePath) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    # Not `rglob`, which would pass over a folder that it cannot read.
    for root, _, names in os.walk(folder, onerror=refuse):
        yield from (Path(root, name) for name in names)
