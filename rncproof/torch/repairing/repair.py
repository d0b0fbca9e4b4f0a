"""Trying the network as it is, and then training until the prover succeeds."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import torch
from torch import Tensor

from rncproof.api.certify import Claim, Job, Result
from rncproof.api.models import ModelSource
from rncproof.api.outputs import Destination
from rncproof.api.run import expand_word, word_for, word_length
from rncproof.api.sources import ClaimOptions, name_of, typed
from rncproof.api.specifications import SpecificationSource
from rncproof.certificate.file import format_certificate, parse_certificate
from rncproof.errors import InputError, errors_in
from rncproof.exact import quoted
from rncproof.files import (
    FilePath,
    is_path,
    protecting_inputs,
    read_text,
    require_writable,
    write_files,
)
from rncproof.interop.formats import require_suffix
from rncproof.interop.options import flag
from rncproof.network.faults import counted
from rncproof.network.model import Model
from rncproof.prover.options import Progress
from rncproof.report.layout import printable
from rncproof.report.verdict import EMPTY_WORD_ADVICE
from rncproof.time_limit import TimeLimit, TimeLimitError, check_time
from rncproof.torch.repairing.fidelity import MAIN
from rncproof.torch.repairing.network import flattened
from rncproof.torch.repairing.places import game_for
from rncproof.torch.repairing.sources import CheckpointWeights, Opened, open_source
from rncproof.torch.repairing.training import Training
from rncproof.torch.repairing.weights import ModuleWeights
from rncproof.words import length

# A file with a word on each line; or words, each as text or as a list of letters.
Data = FilePath | Iterable[str | Sequence[str]]

_LONGEST_SAMPLE = 1_000
# The prover gets at most this share of the time limit at once, and for a long shot at most this.
_PROVER_SHARE, _BRIEF_SECONDS = 0.25, 5.0
_PROOF_NOT_KEPT = "The proof was not saved: --certificate CERT (`certificate=`) writes it."


@dataclass(frozen=True, kw_only=True, repr=False)
class Repaired(Result):
    """Proved, with `model` the repaired network; or unknown, with nothing changed or written."""

    # Of training. With 0 the network was proved as it was.
    steps: int = 0
    # For each output, its mean change over its mean size, on samples where the original is right.
    changes: Mapping[str, float] = field(default_factory=dict)
    # The Euclidean length of the change of all weights over that of the old ones, if proved.
    moved: float | None = None
    largest_change: float | None = None
    # The repaired network's file.
    output: Path | None = None
    # For a state dict or checkpoint that was given as an object: its repaired copy.
    state_dict: Any = None

    def __str__(self) -> str:
        text = super().__str__()
        return text if self.output is None else f"{text}\nWrote {printable(str(self.output))}."


@typed
def repair(
    model: ModelSource,
    spec: SpecificationSource | None = None,
    *,
    data: Data | None = None,
    timeout: float = 300.0,
    seed: int = 0,
    output: FilePath | None = None,
    certificate: FilePath | None = None,
    progress: Progress | None = None,
    **keywords: Unpack[ClaimOptions],
) -> Repaired:
    """Retrain a network until it is proved to do what is asked, keeping its architecture.

    All its outputs are held near the original's, on the words `data` or on random ones. A module
    is changed in place; any other source is left as it is. The repaired network is written to
    `output`, in the source's file type, and its proof to `certificate`. Without a proof nothing is
    changed or written. The other keywords are those of `certify`.
    """
    for key in ("max_length", "noise"):
        if keywords.get(key) == "max":
            raise InputError(f"{flag(key)} max sets no goal to repair for: give a number, or none")
    limit, claim = TimeLimit(timeout), Claim.of(spec, keywords, timeout, seed)
    if claim.asked.extracts:
        raise InputError("repair needs a specification, a requirement or an environment")
    files = [output, certificate]
    require_writable(*files, inputs=[model, data, *claim.files])
    require_suffix(certificate, "json", "a certificate is JSON")
    job = _Repair(claim, data, progress)
    with protecting_inputs(), _training_arithmetic():
        try:
            found = limit.run(job.run, model, files)
        except TimeLimitError:
            return job.failure()
        return _delivered(found, output, certificate)


@dataclass(frozen=True)
class _Found:
    source: Opened
    tensors: Sequence[Tensor]
    proof: Result
    steps: int = 0
    changes: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass
class _Repair:
    """All that takes time, and what remains known of it if it is stopped."""

    claim: Claim
    data: Data | None
    progress: Progress | None
    before: Result | None = None
    training: Training | None = None

    def run(self, model: ModelSource, files: list[FilePath | None]) -> _Found:
        self._enter("reading the network")
        source = open_source(model, self.claim.imports, output=files[0])
        options = self.claim.options_for(source.model, name_of(model, "model"))
        samples = [] if self.data is None else _samples(self.data, source.model)
        self.claim.asked.read()
        require_writable(*files)  # Again, now that all inputs are known.
        patient = _PROVER_SHARE * options.timeout
        brief = min(_BRIEF_SECONDS, patient)

        def prove(network: Model, seconds: float) -> Result:
            briefly = replace(options, timeout=seconds)
            claim = Claim(self.claim.asked, briefly, {"exact": self.claim.exact})
            return Job(network, claim).decide()

        self._enter("trying the network as it is")
        self.before = prove(source.model, brief)
        if self.before:
            return _Found(source, source.weights.tensors, self.before)

        self._enter("preparing to train")
        game = game_for(source.model, self.claim.asked, options.identities, options.ignore_empty)
        self.training = training = Training(source.weights, source.model, game, options, samples)
        candidates = training.candidates(self._enter)
        while True:
            tensors, closes, changes = next(candidates)
            self._enter(f"proving, after {counted(training.steps, 'step')} of training")
            if proof := prove(source.weights.written_model(tensors), patient if closes else brief):
                return _Found(source, tensors, proof, training.steps, changes, self._history())

    def failure(self) -> Repaired:
        steps = 0 if self.training is None else self.training.steps
        notes = (
            f"The time ran out at the limit of {self.claim.options.timeout:g} s, before a repair "
            f"was proved, after {counted(steps, 'step')} of training.",
            "Nothing was changed or written.",
            *self._history(),
            "Try a longer --timeout, or another --seed, or a network with more neurons.",
        )
        model = None if self.before is None else self.before.model
        return Repaired("unknown", notes=notes, model=model, steps=steps)

    def _history(self) -> tuple[str, ...]:
        if self.before is None or not self.before.words:
            return ()
        letters = length(self.before.words[0])
        if letters == 0:
            return "The network as given is wrong on the empty word.", EMPTY_WORD_ADVICE
        return (f"The network as given is wrong on a word of {counted(letters, 'letter')}.",)

    def _enter(self, stage: str) -> None:
        check_time()
        if self.progress is not None:
            self.progress(stage)


def _samples(data: Data, model: Model) -> list[list[int]]:
    """The indices of each word's letters."""
    source = os.fspath(data) if is_path(data) else "data"
    words = read_text(data).splitlines() if is_path(data) else data
    index, samples = {letter: i for i, letter in enumerate(model.letters)}, []
    for number, word in enumerate(words, 1):  # type: ignore[arg-type]
        with errors_in(f"{source}: word {number}"):
            if isinstance(word, str) and word_length(word) > _LONGEST_SAMPLE:
                raise InputError(f"is past the limit of {_LONGEST_SAMPLE:,} letters")
            letters = expand_word(word_for(model, word))
            if unknown := [letter for letter in letters if letter not in index]:
                raise InputError(f"{quoted(unknown[0])} is not a letter of the model")
        samples.append([index[letter] for letter in letters])
    if not any(samples):
        raise InputError(f"{source}: has no word")
    return [sample for sample in samples if sample]


def _change_notes(found: _Found) -> Iterator[str]:
    if not found.steps:
        yield "The network is proved as it is, so no weight moved."
        return
    named = (
        f"{'its output' if name == MAIN else f'its output {quoted(name)}'} changed by {change:.1%}"
        for name, change in found.changes.items()
    )
    yield (
        f"Repaired in {counted(found.steps, 'step')} of training. On sample words where the "
        f"original is right, {' and '.join(named)} of its mean size."
    )


def _delivered(found: _Found, output: FilePath | None, certificate: FilePath | None) -> Repaired:
    """Files come first, so that a module is changed only if all else has gone well."""
    source, tensors, proof = found.source, found.tensors, found.proof
    weights, contents = source.weights, dict[FilePath, str | bytes]()
    if output is not None:
        contents[output] = content = (None if found.steps else source.data) or weights.file(tensors)
    if certificate is not None and (text := proof.certificate) is not None:
        if output is not None:
            record = Destination(certificate).source(output, content, source.others)
            text = format_certificate(replace(parse_certificate(text), source=record))
        contents[certificate], proof = text, replace(proof, certificate=text)
    write_files(contents)
    if isinstance(weights, ModuleWeights) and found.steps:
        weights.assign(tensors)

    old = flattened(weights.tensors)
    change = flattened(tensors) - old
    state_dict = None
    if isinstance(weights, CheckpointWeights) and source.data is None:
        state_dict = weights.checkpoint(tensors)
    unsaved = [_PROOF_NOT_KEPT] if output is not None and certificate is None else []
    proof = replace(
        proof,
        notes=(*proof.notes, *found.notes, *_change_notes(found), *unsaved),
        path=None if certificate is None else Path(certificate),
    )
    return Repaired(
        **vars(proof),
        steps=found.steps,
        changes=found.changes,
        moved=float(change.norm()) / (float(old.norm()) or 1),
        largest_change=max(change.abs().tolist(), default=0.0),
        output=None if output is None else Path(output),
        state_dict=state_dict,
    )


@contextmanager
def _training_arithmetic() -> Iterator[None]:
    """The tensors are too small to gain from threads, whose number could also change a sum."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
