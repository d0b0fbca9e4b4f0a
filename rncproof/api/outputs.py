"""The certificates that a job writes: their names, and losing no earlier proof."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from rncproof.errors import InputError
from rncproof.exact import parse_number
from rncproof.files import FilePath, declared_document, is_input, is_stream, write_files

CERTIFICATE_SUFFIX = ".cert.json"
# What may go beside a certificate, by the mark in its name.
REFUTATION, BOUNDED, UNPROVED = ".refutation", ".bounded", ".unproved.dot"

Document = Mapping[str, Any]


class Destination:
    """A certificate's file, and those beside it.

    Under a name that the user did not choose, nothing that is still of use is replaced.
    """

    def __init__(self, path: FilePath, is_default: bool = False) -> None:
        self.path, self.is_default = path, is_default
        self._folder = None if is_stream(path) else Path(os.path.realpath(path)).parent

    def source(
        self, model: FilePath, content: bytes, others: Mapping[str, str] = {}
    ) -> dict[str, Any] | None:
        """The certificate's record of the model's file, and of other files with their digests."""
        if self._folder is None:
            return None
        records = []
        for file, digest in {os.fspath(model): sha256(content).hexdigest(), **others}.items():
            path = os.path.abspath(file)  # noqa: PTH100 (a link may be pointed elsewhere later)
            with suppress(ValueError):  # Windows has no relative path to another drive.
                path = os.path.relpath(path, self._folder)
            records.append({"path": Path(path).as_posix(), "sha256": digest})
        return records[0] | ({"others": records[1:]} if records[1:] else {})

    def recorded_files(self) -> list[Path]:
        """Those that the network of the certificate in this file was read from."""
        if self._folder is None:
            return []
        return [self._folder / str(path) for path in _digests(self._held(""))]

    def file(self, mark: str) -> FilePath | None:
        """The certificate's for no mark. Nothing goes beside a stream, such as /dev/null."""
        if not mark:
            return self.path
        if is_stream(self.path):
            return None
        name = os.fspath(self.path)
        suffix = CERTIFICATE_SUFFIX if name.endswith(CERTIFICATE_SUFFIX) else Path(name).suffix
        return name.removesuffix(suffix) + mark + ("" if mark == UNPROVED else suffix)

    def write(self, texts: Mapping[str, str]) -> dict[str, Path]:
        """Writes the text of each mark, all or none, and says where."""
        new = {mark: json.loads(text) for mark, text in texts.items() if mark != UNPROVED}
        # It would replace a longer proof, or fail a check of the folder that a full one passes.
        if BOUNDED in new and any(_says_more(self._held(x), new[BOUNDED]) for x in ("", BOUNDED)):
            return {}
        chosen, numbers = self, count(2)
        stem = os.fspath(self.path).removesuffix(CERTIFICATE_SUFFIX)
        while self.is_default and not all(_may_replace(chosen._held(x), new[x]) for x in new):
            chosen = Destination(f"{stem}.{next(numbers)}{CERTIFICATE_SUFFIX}", is_default=True)
        files = {mark: file for mark in texts if (file := chosen.file(mark)) is not None}
        others = {REFUTATION, BOUNDED} - new.keys() if "" in new else ()
        outdated = [chosen.file(mark) for mark in others if chosen._is_outdated(mark, new[""])]
        write_files({file: texts[mark] for mark, file in files.items()})
        for file in outdated:
            if file is not None and not is_input(file):
                with suppress(OSError):
                    Path(file).unlink()
        return {mark: Path(file) for mark, file in files.items()}

    def _held(self, mark: str) -> Document:
        """The certificate in a file, or {}. It is only compared, so it is not checked."""
        if (path := self.file(mark)) is None or is_stream(path):
            return {}
        document = declared_document(Path(path))
        is_certificate = document.get("format", "").startswith("rncproof-certificate/")
        return document if is_certificate and isinstance(document.get("model"), dict) else {}

    def _is_outdated(self, mark: str, new: Document) -> bool:
        """Whether it went beside an earlier verdict on this model or in this file, and is done."""
        if not (old := self._held(mark)) or (self.is_default and not _may_replace(old, new)):
            return False
        # A proof up to a length leaves a longer proof, or a counterexample, as true as it was.
        if "max_length" in new and _is_same_question(old, new) and not _says_as_much(new, old):
            return False
        return any(x and _is_same_file(old, x) for x in (new, self._held("")))


def _may_replace(old: Document, new: Document) -> bool:
    if not old:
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
    unbound = dict.fromkeys(("format", "assumptions", "rounding"))
    return bool(first["model"] | unbound == second["model"] | unbound)


def _is_same_question(first: Document, second: Document) -> bool:
    same = all(first.get(key) == second.get(key) for key in ("automaton", "circuit"))
    return same and _has_same_model(first, second)


def _says_as_much(first: Document, second: Document) -> bool:
    """Whether the first is a proof that implies the second. In doubt, it is not."""
    with suppress(KeyError, TypeError, InputError):
        strengths = zip(_strengths(first), _strengths(second), strict=True)
        at_least = all(own >= other for own, other in strengths)
        return first["verdict"] == "proved" and at_least and _is_same_question(first, second)
    return False


def _says_more(first: Document, second: Document) -> bool:
    return _says_as_much(first, second) and not _says_as_much(second, first)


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
        # The current folder has another name in each clone, and a leading dot would hide the file.
        folder = path.parent.name.lstrip(".")
        longest = f"{folder}-{path.name}" if folder else path.name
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
