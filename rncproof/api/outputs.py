"""The files that a job writes: refusing bad ones before it starts, and losing no earlier proof."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from rncproof.api.sources import FilePath, is_path
from rncproof.errors import InputError
from rncproof.exact import parse_number
from rncproof.files import inode, protected_inputs, write_files

CERTIFICATE_SUFFIX = ".cert.json"
# What may go beside a certificate, by the mark in its name.
REFUTATION, BOUNDED, UNPROVED = ".refutation", ".bounded", ".unproved.dot"

Document = Mapping[str, Any]


def require_writable(path: FilePath, inputs: Iterable[object]) -> None:
    require_outputs([path], inputs)


def require_outputs(paths: Iterable[FilePath | None], inputs: Iterable[object]) -> None:
    """Refuse an output that cannot be written, is an input, or is named twice. Changes nothing."""
    protected, taken = protected_inputs(input_files(inputs)), set()
    for name in (os.fspath(path) for path in paths if path is not None):
        if not name:
            raise InputError("the name of the output file is empty")
        try:
            obstacle = _obstacle(name, protected.get(inode(name)))
        except (OSError, ValueError) as error:
            obstacle = (getattr(error, "strerror", None) or str(error)).lower()
        if obstacle:
            raise InputError(f"{name}: cannot be written: {obstacle}")
        # Writing replaces a name, so two hard links to one file do not collide.
        if (place := os.path.normcase(os.path.realpath(name))) in taken:
            raise InputError(f"{name}: cannot hold both outputs")
        taken.add(place)


def input_files(inputs: Iterable[object]) -> list[str]:
    """The inputs that are files, with any that they name in turn, such as a model's alphabet."""
    files = [source for source in inputs if is_path(source)]
    companions = [other for file in files for other in getattr(file, "companions", ())]
    return [os.fspath(file) for file in (*files, *companions)]


def _obstacle(path: str, overwritten: str | None) -> str | None:
    target = Path(path)
    with suppress(FileNotFoundError, NotADirectoryError):
        target.stat()  # Since Python 3.14 the tests below hide errors, such as too long a name.
    if target.is_dir() or path.endswith(("/", os.sep)):
        return "it is a directory, not a file"
    if _is_stream(target):
        return None
    if overwritten is not None:
        return f"that would overwrite the input {overwritten}"
    folder = Path(os.path.realpath(target)).parent
    if not folder.is_dir():
        return "its folder does not exist"
    needed = [folder, target] if target.exists() else [folder]
    return None if all(os.access(x, os.W_OK) for x in needed) else "permission denied"


def _is_stream(path: FilePath) -> bool:
    """A pipe or a device, which is written in place."""
    return os.path.exists(path) and inode(path) is None  # noqa: PTH110 (`Path.exists` may raise)


def make_folder(path: FilePath) -> None:
    if not os.fspath(path):
        raise InputError("the name of the output folder is empty")
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"{path}: is a file, and several certificates need a folder") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: the folder cannot be made: {cause}") from None


@dataclass(frozen=True)
class Destination:
    """A certificate's file, and those beside it.

    Under a name that the user did not choose, nothing that is still of use is replaced.
    """

    path: FilePath
    is_default: bool = False

    def file(self, mark: str) -> FilePath | None:
        """The certificate's for no mark. Nothing goes beside a stream, such as /dev/null."""
        if not mark:
            return self.path
        if _is_stream(self.path):
            return None
        name = os.fspath(self.path)
        suffix = CERTIFICATE_SUFFIX if name.endswith(CERTIFICATE_SUFFIX) else Path(name).suffix
        return name.removesuffix(suffix) + mark + ("" if mark == UNPROVED else suffix)

    @property
    def folder(self) -> Path | None:
        """The paths that a certificate records are relative to this."""
        return None if _is_stream(self.path) else Path(os.path.realpath(self.path)).parent

    def write(self, texts: Mapping[str, str]) -> dict[str, Path]:
        """Writes the text of each mark, all or none, and says where."""
        new = {mark: json.loads(text) for mark, text in texts.items() if mark != UNPROVED}
        # Beside a proof that says more, it would only fail a check of the whole folder.
        if BOUNDED in new and _says_as_much(_certificate_at(self.path), new[BOUNDED]):
            return {}
        chosen = next(x for x in self._candidates() if not self.is_default or x._has_room(new))
        files = {mark: file for mark in texts if (file := chosen.file(mark)) is not None}
        outdated = list(chosen._outdated(new))
        write_files({file: texts[mark] for mark, file in files.items()})
        for file in outdated:
            with suppress(OSError):
                Path(file).unlink()
        return {mark: Path(file) for mark, file in files.items()}

    def _candidates(self) -> Iterator["Destination"]:
        yield self
        stem = os.fspath(self.path).removesuffix(CERTIFICATE_SUFFIX)
        yield from (Destination(f"{stem}.{number}{CERTIFICATE_SUFFIX}") for number in count(2))

    def _has_room(self, new: Mapping[str, Document]) -> bool:
        return all(_may_replace(_certificate_at(self.file(mark)), new[mark]) for mark in new)

    def _outdated(self, new: Mapping[str, Document]) -> Iterator[FilePath]:
        """The certificates that went beside an earlier verdict on this model, or in this file."""
        if "" not in new:
            return
        verdicts = [x for x in (new[""], _certificate_at(self.path)) if x is not None]
        for mark in {REFUTATION, BOUNDED} - new.keys():
            file = self.file(mark)
            old = _certificate_at(file)
            if file is None or old is None or inode(file) in protected_inputs():
                continue
            if self.is_default and not _may_replace(old, new[""]):
                continue
            if any(_is_same_file(old, verdict) for verdict in verdicts):
                yield file


def _certificate_at(path: FilePath | None) -> Document | None:
    """It is only compared, so it is not checked."""
    if path is None or _is_stream(path):
        return None
    with suppress(OSError, ValueError, RecursionError):
        match document := json.loads(Path(path).read_bytes()):
            case {"format": str(kind), "model": dict()} if kind.startswith("rncproof-certificate/"):
                return document  # type: ignore[no-any-return]
    return None


def _may_replace(old: Document | None, new: Document) -> bool:
    if old is None:
        return True
    if not _is_same_file(old, new):
        return False
    return old.get("verdict") != "proved" or _is_stale(old, new) or _says_as_much(new, old)


def _is_stale(old: Document, new: Document) -> bool:
    """Whether a file that both were read from has changed, and the model with it."""
    before, now = _digests(old), _digests(new)
    has_changed = any(before[path] != now[path] for path in before.keys() & now.keys())
    return has_changed and not _has_same_model(old, new)


def _digests(certificate: Document) -> dict[str, str]:
    with suppress(KeyError, TypeError, AttributeError):
        source = certificate["source"]
        return {file["path"]: file["sha256"] for file in (source, *source.get("others", ()))}
    return {}


def _is_same_file(old: Document, new: Document) -> bool:
    """Without a record of the file, only the same model shows that."""
    match old, new:
        case {"source": {"path": before}}, {"source": {"path": now}}:
            return bool(before == now)
    return _has_same_model(old, new)


def _has_same_model(first: Document, second: Document) -> bool:
    unbound = {"format": None, "assumptions": None}
    return bool(first["model"] | unbound == second["model"] | unbound)


def _says_as_much(first: Document | None, second: Document) -> bool:
    """Whether the first is a proof that implies the second. In doubt, it is not."""
    if first is None or first.get("verdict") != "proved":
        return False
    try:
        same = all(first.get(key) == second.get(key) for key in ("automaton", "circuit"))
        strengths = zip(_strengths(first), _strengths(second), strict=True)
        at_least = all(own >= other for own, other in strengths)
    except (KeyError, TypeError, InputError):
        return False
    return same and at_least and _has_same_model(first, second)


def _strengths(proof: Document) -> tuple[Any, ...]:
    """Each of these makes a proof say more as it grows."""
    options = proof["options"]
    return (
        parse_number(str(options["noise"])),
        options["float32"],
        not options["ignore_empty"],
        proof.get("max_length", float("inf")),
        "cascade" in proof,
    )


def certificate_names(models: Sequence[str]) -> list[str]:
    """A file name for each model's certificate: NAME.cert.json, or longer where that would collide.

    Case is ignored, as some file systems do, and room is left for the files beside a certificate.
    """
    stems = Counter(Path(model).stem.casefold() for model in models)
    names = Counter(Path(model).name.casefold() for model in models)

    def candidates(path: Path) -> Iterator[str]:
        if stems[path.stem.casefold()] == 1:
            yield path.stem
        if names[path.name.casefold()] == 1:
            yield path.name
        longest = f"{path.absolute().parent.name}-{path.name}"
        yield longest
        yield from (f"{longest}-{number}" for number in count(2))

    taken: set[str] = set()
    chosen = []
    for model in models:
        for stem in candidates(Path(model)):
            needed = {stem.casefold() + mark for mark in ("", REFUTATION, BOUNDED)}
            if not needed & taken:
                taken |= needed
                chosen.append(stem + CERTIFICATE_SUFFIX)
                break
    return chosen
