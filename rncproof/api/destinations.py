"""The files that `certify` writes, and their names."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rncproof.api.sources import FilePath
from rncproof.automata.files import writer_for
from rncproof.certificate.outcome import Outcome
from rncproof.files import write_atomically

CERTIFICATE_SUFFIX = ".cert.json"
_REFUTATION, _UNPROVED = ".refutation", ".unproved.dot"
_WARNING = "// Unproved: learned from runs of the network, which may differ on other words.\n"


@dataclass(frozen=True)
class Written:
    certificate: Path | None
    refutation: Path | None
    automaton: Path | None


@dataclass(frozen=True)
class Destinations:
    """The certificate's file, and those beside it that this question may need."""

    certificate: FilePath | None = None
    refutation: str | None = None
    automaton: str | None = None

    @classmethod
    def beside(cls, output: FilePath | None, refuting: bool, extracting: bool) -> "Destinations":
        # Nothing goes beside a pipe or a device, such as /dev/null. Path's tests may raise.
        if output is None or (os.path.exists(output) and not os.path.isfile(output)):  # noqa: PTH110, PTH113
            return cls(output)
        name = os.fspath(output)
        suffix = CERTIFICATE_SUFFIX if name.endswith(CERTIFICATE_SUFFIX) else Path(name).suffix
        stem = name.removesuffix(suffix)
        return cls(
            output,
            stem + _REFUTATION + suffix if refuting else None,
            stem + _UNPROVED if extracting else None,
        )

    @property
    def paths(self) -> list[FilePath | None]:
        return [self.certificate, self.refutation, self.automaton]

    def write(self, outcome: Outcome) -> Written:
        refutation = None if outcome.refutation is None else outcome.refutation.certificate
        learned = None
        if outcome.verdict == "unknown" and outcome.automaton is not None and self.automaton:
            learned = _WARNING + writer_for(self.automaton)(outcome.automaton)
        return Written(*map(_write, self.paths, (outcome.certificate, refutation, learned)))


def _write(path: FilePath | None, text: str | None) -> Path | None:
    if path is None or text is None:
        return None
    write_atomically(path, text)
    return Path(path)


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
            needed = {stem.casefold(), stem.casefold() + _REFUTATION}
            if not needed & taken:
                taken |= needed
                chosen.append(stem + CERTIFICATE_SUFFIX)
                break
    return chosen
