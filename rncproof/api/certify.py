"""Proving or refuting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from rncproof.api.claims import search_options
from rncproof.api.destinations import Destinations
from rncproof.api.models import ModelSource, load_with_options, option_files
from rncproof.api.outputs import require_outputs
from rncproof.api.replay import replayed
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    name_of,
    require_import_options,
)
from rncproof.api.specifications import (
    SpecificationSource,
    naming_advice,
    read_specification,
    specification_for,
    specification_name,
)
from rncproof.automata.letters import spelling
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import protecting_inputs
from rncproof.interop.caveats import require_float32
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.prover.scheduling.limit import TimeLimit, TimeLimitError
from rncproof.prover.task import Options, Progress
from rncproof.report.verdict import (
    EMPTY_WORD_ADVICE,
    REPAIR_ADVICE,
    length_advice,
    outcome_text,
    stopped_notes,
)
from rncproof.words import length

if TYPE_CHECKING:
    from rncproof.api.cascade import Cascade


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Outcome):
    """The prover's answer. `str` gives what the command prints."""

    # None only if the time ran out while it was being read; `Any` spares every caller that case.
    model: Model | Any
    path: Path | None = None
    refutation_path: Path | None = None
    automaton_path: Path | None = None

    @cached_property
    def cascade(self) -> "Cascade | None":
        """The proved cascade, if the certificate has one. `notes` says why a proof has none."""
        if self.certificate is None or self.theorem is None or not self.theorem.cascade_states:
            return None
        from rncproof.api.cascade import cascade_in
        from rncproof.certificate.read import parse_certificate

        return cascade_in(parse_certificate(self.certificate))

    def __str__(self) -> str:
        files = self.path, self.refutation_path, self.automaton_path
        return outcome_text(self, self._assumptions, *files)

    def __repr__(self) -> str:
        # The generated one would hold the whole certificate.
        length = "" if self.max_length is None else f" up to length {self.max_length}"
        return f"<Result {self.verdict}{length}>"

    def _repr_html_(self) -> str:
        from rncproof.report.notebook import outcome_html

        return outcome_html(self, self._assumptions)

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert certify(...)` means what it seems to."""
        return self.verdict == "proved"

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return () if self.model is None else self.model.assumptions


def certify(
    model: ModelSource,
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
    progress: Progress | None = None,
    **import_options: Unpack[ImportOptions],
) -> Result:
    """Prove or refute that the network agrees with `spec` on all words, or up to `max_length`.

    Without `spec`, extract the network's automaton and prove that. The checker has accepted the
    certificate of any verdict but unknown, and only then is it written to `output`.
    `noise="max"` and `max_length="max"` prove as much as they can. `timeout` bounds the whole
    call. The other keywords are those of `convert`.
    """
    require_import_options("certify", import_options)
    limit = TimeLimit(timeout)
    options = search_options(
        spec is not None,
        identity=identity,
        ignore_empty=ignore_empty,
        noise=noise,
        float32=float32,
        require_cascade=require_cascade,
        max_length=max_length,
        timeout=timeout,
        seed=seed,
    )
    destinations = Destinations.beside(output, options.largest_length, extracting=spec is None)
    require_outputs(destinations.paths, [model, spec, *option_files(import_options)])
    job = _Job(model, import_options, spec, options, destinations, progress)
    with protecting_inputs():
        try:
            outcome = limit.run(lambda: job.decide(limit))
        except TimeLimitError:
            outcome = _stopped(limit)
        written = destinations.write(outcome)
    outcome = replace(outcome, notes=(*outcome.notes, *job.advice(outcome)))
    return Result(
        **vars(outcome),
        model=job.network,
        path=written.certificate,
        refutation_path=written.refutation,
        automaton_path=written.automaton,
    )


def _stopped(limit: TimeLimit) -> Outcome:
    """The best that the prover had before it was stopped, or else where it was."""
    if isinstance(limit.kept, Outcome):
        return limit.kept
    return Outcome("unknown", notes=stopped_notes(limit.seconds, limit.stage))


@dataclass
class _Job:
    """All that takes time, and what remains known of it if it is stopped."""

    model: ModelSource
    import_options: ImportOptions
    spec: SpecificationSource | None
    options: Options
    destinations: Destinations
    progress: Progress | None
    network: Model | None = None
    searched: bool = False

    def decide(self, limit: TimeLimit) -> Outcome:
        self._enter(limit, "reading the network")
        loaded = load_with_options(self.model, self.import_options)
        self.network = network = loaded.model
        if self.options.float32:
            require_float32(network.assumptions, name_of(self.model, "model"))
        outcome = self._search(limit, network, loaded.text())
        if loaded.source is None or not outcome.words:
            return outcome
        limit.kept = outcome
        self._enter(limit, "running the counterexample through your network")
        return replayed(outcome, loaded.source)

    def advice(self, outcome: Outcome) -> Iterator[str]:
        """What to try next, where the network is wrong on some word or is not proved."""
        if any(length(word) == 0 for word in outcome.words):
            yield EMPTY_WORD_ADVICE
        if self.spec is None or not self.searched:
            return
        if outcome.verdict != "proved" and not self.options.largest_length:
            yield from length_advice(outcome)
        # A missing cascade is a matter of the architecture or the automaton, which `repair` keeps.
        if outcome.words or (outcome.verdict == "unknown" and not self.options.require_cascade):
            yield REPAIR_ADVICE

    def _search(self, limit: TimeLimit, network: Model, text: str | bytes) -> Outcome:
        identities = tuple(dict.fromkeys(self._letter(network, x) for x in self.options.identities))
        machine = None
        if self.spec is not None:
            self._enter(limit, "reading the specification")
            read = read_specification(self.spec)
            if network.signals is not None:
                from rncproof.api.monitors import certify_signals

                require_outputs(self.destinations.paths, [])
                announce = partial(self._enter, limit)
                tied = certify_signals(network, text, read, self.options, announce)
                if tied is not None:
                    return tied
            machine = specification_for(network, read, identities, specification_name(self.spec))
        # Again, now that more inputs may be known, such as the weights beside an ONNX file.
        require_outputs(self.destinations.paths, [])

        self._enter(limit, "searching")
        # Here, since loading it is part of the time.
        import rncproof.prover.certify as prover

        self.searched = True
        options = replace(self.options, identities=identities)
        return prover.certify(network, machine, options, self.progress, text)

    def _enter(self, limit: TimeLimit, stage: str) -> None:
        limit.stage = stage
        if self.progress is not None:
            self.progress(stage)

    def _letter(self, network: Model, identity: str) -> str:
        letter = spelling(identity, network.letters)
        if letter is None:
            raise InputError(
                f"{name_of(self.model, 'model')}: the identity {quoted(identity)} is not one of "
                f"its letters, which are {', '.join(map(quoted, network.letters))}"
                f"{naming_advice(network)}"
            )
        return letter
