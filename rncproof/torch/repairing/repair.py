"""Trying the network as it is, and then training until the prover succeeds."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import torch
from torch import Tensor

from rncproof.api.certify import Result, certify
from rncproof.api.claims import search_options
from rncproof.api.models import ModelSource, option_files
from rncproof.api.outputs import require_outputs
from rncproof.api.sources import FilePath, Identities, Number, require_import_options
from rncproof.api.specifications import (
    SpecificationSource,
    Written,
    read_specification,
    specification_name,
)
from rncproof.errors import InputError
from rncproof.files import protecting_inputs, write_atomically
from rncproof.interop.options import ImportOptions
from rncproof.network.faults import counted
from rncproof.prover.task import Options, Progress
from rncproof.report.verdict import EMPTY_WORD_ADVICE
from rncproof.time_limit import TimeLimit, TimeLimitError
from rncproof.torch.repairing.checkpoint import CheckpointWeights
from rncproof.torch.repairing.module import ModuleWeights
from rncproof.torch.repairing.result import Repaired, distances
from rncproof.torch.repairing.sources import Opened, automaton_for, open_source
from rncproof.torch.repairing.training import Training
from rncproof.words import length

# The prover gets at most this share of the time limit at once, and for a long shot at most this.
_PROVER_SHARE, _BRIEF_SECONDS = 0.25, 5.0
_PROOF_NOT_KEPT = "The proof was not saved: --certificate CERT (`certificate=`) writes it."


def repair(
    model: ModelSource,
    spec: SpecificationSource,
    *,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | None = None,
    timeout: float = 300.0,
    seed: int = 0,
    output: FilePath | None = None,
    certificate: FilePath | None = None,
    progress: Progress | None = None,
    **import_options: Unpack[ImportOptions],
) -> Repaired:
    """Retrain a network until it is proved to agree with `spec`, keeping its architecture.

    A module is changed in place; any other source is left as it is. The repaired network is
    written to `output`, in the source's file type, and its proof to `certificate`. Without a
    proof nothing is changed or written. The other keywords are those of `certify`.
    """
    require_import_options("repair", import_options)
    if str(max_length) == "max":
        raise InputError("--max-length max sets no goal to repair for: give a number, or none")
    limit = TimeLimit(timeout)
    options = search_options(
        True,
        identity=identity,
        ignore_empty=ignore_empty,
        noise=noise,
        float32=float32,
        require_cascade=require_cascade,
        max_length=max_length,
        timeout=timeout,
        seed=seed,
    )
    prove = partial(
        certify,
        identity=options.identities,
        ignore_empty=ignore_empty,
        noise=noise,
        float32=float32,
        require_cascade=require_cascade,
        max_length=max_length,
        seed=seed,
    )
    files = [output, certificate]
    require_outputs(files, [model, spec, *option_files(import_options)])
    job = _Job(prove, options, limit, progress)
    with protecting_inputs(), _training_arithmetic():
        try:
            found = limit.run(lambda: job.run(model, import_options, spec, files))
        except TimeLimitError:
            return job.failure()
        return _delivered(found, output, certificate)


@dataclass(frozen=True)
class _Found:
    source: Opened
    tensors: Sequence[Tensor]
    proof: Result
    steps: int
    history: tuple[str, ...]


@dataclass
class _Job:
    """All that takes time, and what remains known of it if it is stopped."""

    prove: Callable[..., Result]
    options: Options
    limit: TimeLimit
    progress: Progress | None
    before: Result | None = None
    training: Training | None = None

    def run(
        self,
        model: ModelSource,
        import_options: ImportOptions,
        spec: SpecificationSource,
        files: list[FilePath | None],
    ) -> _Found:
        self._enter("reading the network")
        source = open_source(model, import_options, output=files[0])
        read, name = read_specification(spec), specification_name(spec)
        require_outputs(files, [])  # Again, now that all inputs are known.
        automaton = partial(automaton_for, source.model, read, self.options.identities, name)
        # A formula may be proved without its automaton, which can be huge.
        question = read if isinstance(read, Written) else automaton()
        patient = _PROVER_SHARE * self.options.timeout
        brief = min(_BRIEF_SECONDS, patient)

        self._enter("trying the network as it is")
        self.before = self.prove(source.model, question, timeout=brief)
        if self.before:
            return _Found(source, source.weights.tensors, self.before, 0, ())

        self._enter("preparing to train")
        self.training = Training(source.weights, source.model, automaton(), self.options)
        candidates = self.training.candidates(self._enter)
        while True:
            tensors, closes = next(candidates)
            self._enter(f"proving, after {counted(self.training.steps, 'step')} of training")
            written = source.weights.written_model(tensors)
            if proof := self.prove(written, question, timeout=patient if closes else brief):
                return _Found(source, tensors, proof, self.training.steps, self._history())

    def failure(self) -> Repaired:
        steps = 0 if self.training is None else self.training.steps
        advice = ["a longer --timeout", "another --seed", "a network with more neurons"]
        notes = (
            f"The time ran out before a repair was proved, after {counted(steps, 'step')} of "
            "training. Nothing was changed or written.",
            *self._history(),
            f"Try {', or '.join(advice)}.",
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
        if time.monotonic() >= self.limit.deadline:
            raise self.limit.error()
        self.limit.stage = stage
        if self.progress is not None:
            self.progress(stage)


def _delivered(found: _Found, output: FilePath | None, certificate: FilePath | None) -> Repaired:
    """Files come first, so that a module is changed only if all else has gone well."""
    source, tensors, proof = found.source, found.tensors, found.proof
    weights = source.weights
    if output is not None:
        unchanged = None if found.steps else source.data
        write_atomically(output, unchanged or weights.file(tensors))
    if certificate is not None and proof.certificate is not None:
        write_atomically(certificate, proof.certificate)
    if isinstance(weights, ModuleWeights) and found.steps:
        weights.assign(tensors)

    moved, largest = distances(weights.tensors, tensors)
    note = "The network is proved as it is, so no weight moved."
    if found.steps:
        note = (
            f"Repaired in {counted(found.steps, 'step')} of training. The weights moved by "
            f"{moved:.1%} of their norm, and none by more than {largest:.3g}."
        )
    state_dict = None
    if isinstance(weights, CheckpointWeights) and source.data is None:
        state_dict = weights.checkpoint(tensors)
    unsaved = [_PROOF_NOT_KEPT] if output is not None and certificate is None else []
    proof = replace(
        proof,
        notes=(*proof.notes, *found.history, note, *unsaved),
        path=None if certificate is None else Path(certificate),
    )
    return Repaired(
        **vars(proof),
        steps=found.steps,
        moved=moved,
        largest_change=largest,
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
