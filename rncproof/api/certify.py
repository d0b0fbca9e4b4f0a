"""Proving or refuting."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from rncproof import files
from rncproof.api import models
from rncproof.api.outputs import BOUNDED, REFUTATION, UNPROVED, Destination
from rncproof.api.requirements import Requirements, trace_of
from rncproof.api.sources import (
    ClaimOptions,
    imports_of,
    integer,
    name_of,
    question_of,
    requirements_of,
    typed,
)
from rncproof.api.specifications import SpecificationSource, identity_letter
from rncproof.automata.files import writer_for
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore, allows
from rncproof.automata.traces import ErrorTrace, failing_trace
from rncproof.certificate.file import parse_certificate
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InputError
from rncproof.files import FilePath
from rncproof.interop.formats import require_suffix
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Bits, Model
from rncproof.prover import certify as prover
from rncproof.prover.fading import why_no_weights_help
from rncproof.prover.options import Options, Progress
from rncproof.report import verdict as wording
from rncproof.time_limit import TimeLimit, TimeLimitError, check_time
from rncproof.words import length, steps

if TYPE_CHECKING:
    from rncproof.api.cascade import Cascade
    from rncproof.interop.replay import Source

# Hears a job's stage, its model, and each result that stands if the job is stopped.
Report = Callable[[Any], None]

# Replaying every prefix of a word takes quadratic time.
_MOST_PREFIXES = 300
_UNPROVED_WARNING = (
    "// Unproved: learned from runs of the network, which may differ on other words.\n"
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Outcome):
    """The prover's answer. `str` gives what the command prints."""

    # None only if the time ran out while it was being read; `Any` spares every caller that case.
    model: Model | Any
    # The run that breaks a requirement, or ends badly in an environment.
    trace: ErrorTrace | None = None
    path: Path | None = None
    refutation_path: Path | None = None
    bounded_path: Path | None = None
    automaton_path: Path | None = None

    @cached_property
    def cascade(self) -> "Cascade | None":
        """The proved cascade, if the certificate has one. `notes` says why a proof has none."""
        if self.certificate is None or self.theorem is None or not self.theorem.cascade_states:
            return None
        from rncproof.api.cascade import cascade_in

        return cascade_in(parse_certificate(self.certificate))

    def __str__(self) -> str:
        files = self.path, self.refutation_path, self.bounded_path, self.automaton_path
        return wording.outcome_text(self._shown, self._assumptions, self.trace, files)

    def __repr__(self) -> str:
        # The generated one would hold the whole certificate.
        if self.verdict == "proved" and self.max_length is not None:
            return f"<Result proved up to length {self.max_length}>"
        return f"<Result {self.verdict}>"

    def _repr_html_(self) -> str:
        from rncproof.report.notebook import outcome_html

        return outcome_html(self._shown, self._assumptions)

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert certify(...)` means what it seems to."""
        return self.verdict == "proved"

    @property
    def _shown(self) -> Self:
        """A proof is whole without a cascade, so the text does not say why it has none."""
        return replace(self, notes=tuple(x for x in self.notes if x != self.why_no_cascade))

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return () if self.model is None else self.model.assumptions


@typed
def certify(
    model: models.ModelSource,
    spec: SpecificationSource | None = None,
    *,
    timeout: float = 60.0,
    seed: int = 0,
    output: FilePath | None = None,
    progress: Progress | None = None,
    **claim: Unpack[ClaimOptions],
) -> Result:
    """Prove or refute that the network agrees with `spec` on all words, or up to `max_length`.

    `require` and `env` ask for a requirement or a safe policy instead, and `assume` narrows the
    words. With nothing to meet, extract the network's automaton and prove that. A network from a
    framework is proved for float32 too, unless `exact`. Only a certificate that the checker has
    accepted is written to `output`. `noise="max"` and `max_length="max"` prove as much as they
    can. `timeout` bounds the whole call. `docs/api.md` lists the keywords of `claim`.
    """
    destination = None if output is None else Destination(output)
    return Job(model, Claim.of(spec, claim, timeout, seed), destination).run(progress)


@dataclass(frozen=True)
class Claim:
    """What is asked of a network, and how to read that network."""

    asked: Requirements
    options: Options
    imports: ImportOptions

    @classmethod
    def of(cls, spec: Any, keywords: Mapping[str, Any], timeout: float, seed: int) -> Self:
        """From the arguments of `certify`. What cannot apply is refused."""
        largest = [key for key in ("noise", "max_length") if str(keywords.get(key)) == "max"]
        question = question_of({key: keywords[key] for key in keywords if key not in largest})
        asked = Requirements(spec, **requirements_of(keywords))
        if len(largest) == 2:
            raise InputError("--max-length and --noise cannot both be max: give a number for one")
        if question.require_cascade and requirements_of(keywords):
            raise InputError("--require-cascade cannot go with --assume, --require or --env")
        if keywords.get("max_length") is not None and asked.extracts:
            raise InputError("--max-length cannot apply without a specification")
        if keywords.get("max_length") is not None and question.require_cascade:
            raise InputError("--max-length cannot go with --require-cascade, which has no length")
        options = Options(
            identities=question.identities,
            ignore_empty=question.ignore_empty,
            noise=question.noise or Fraction(0),
            largest_noise="noise" in largest,
            float32=question.float32,
            require_cascade=question.require_cascade,
            max_length=question.max_length,
            largest_length="max_length" in largest,
            timeout=TimeLimit(timeout).seconds,
            seed=integer(seed, "seed", least=0),
        )
        return cls(asked, options, imports_of(keywords))

    @property
    def exact(self) -> bool:
        return bool(self.imports.get("exact"))

    @property
    def files(self) -> list[FilePath]:
        return [*self.asked.files, *models.option_files(self.imports)]

    def read_files(self) -> None:
        """Before the claim is put to several models."""
        self.asked.read()
        for file in models.option_files(self.imports):
            files.read_bytes(file)
            if files.is_stream(file):
                raise InputError(f"{file}: is read once for each model, so it cannot be a pipe")

    def options_for(self, model: Model, name: str) -> Options:
        """The claim about what the user runs: in float32, and on the words that it can run on."""
        options = self.options
        if options.max_length == 0 and not model.empty_word:
            raise InputError(f"{name}: cannot run on the empty word: --max-length 0 leaves no word")
        identities = (identity_letter(model, x, name) for x in options.identities)
        return replace(
            options,
            identities=tuple(dict.fromkeys(identities)),
            float32=models.needs_float32(model, self.exact, name) or options.float32,
            ignore_empty=options.ignore_empty or not model.empty_word,
        )


@dataclass
class _Standing:
    """What remains known of a job if it is stopped."""

    progress: Progress | None
    stage: str = ""
    model: Model | None = None
    kept: Result | None = None

    def hear(self, news: str | Model | Result) -> None:
        if isinstance(news, Model):
            self.model = news
        elif isinstance(news, Result):
            self.kept = news
        else:
            self.stage = news
            if self.progress is not None:
                self.progress(news)

    def best(self, why_stopped: tuple[str, ...]) -> Result:
        return Result("unknown", notes=why_stopped, model=None) if self.kept is None else self.kept


@dataclass(frozen=True)
class Job:
    """One claim about one network. If that is a file, the job can be sent to another process."""

    model: models.ModelSource
    claim: Claim
    destination: Destination | None = None
    # The folder that was searched for the model. From its record, `check` finds new models there.
    folder: str | None = None

    def run(self, progress: Progress | None = None, in_worker: bool = False) -> Result:
        files.require_writable(*self.outputs, inputs=[self.model, *self.claim.files])
        if self.destination is not None:
            require_suffix(self.destination.path, "json", "a certificate is JSON")
        return self.written(self.decide(None, progress, in_worker))

    @property
    def outputs(self) -> list[FilePath]:
        if self.destination is None:
            return []
        beside = REFUTATION if self.claim.options.largest_length else BOUNDED
        marks = "", UNPROVED if self.claim.asked.extracts else beside
        return [file for file in map(self.destination.file, marks) if file is not None]

    def with_absolute_paths(self) -> Self:
        """For a worker that has another current folder."""

        def absolute(path: Any) -> Any:
            return os.fspath(Path(path).absolute()) if files.is_path(path) else path

        imports: Any = dict(self.claim.imports)
        imports |= {x: absolute(imports[x]) for x in imports.keys() & models.FILE_OPTIONS}
        claim = replace(self.claim, imports=imports)
        return replace(self, model=absolute(self.model), claim=claim, folder=absolute(self.folder))

    def decide(
        self, data: bytes | None = None, progress: Progress | None = None, in_worker: bool = False
    ) -> Result:
        """The best answer within the time limit. `data` is the model's file, if it has been read.

        `in_worker` also bounds the reading of files, wherever a worker starts at no cost.
        """
        limit, standing = TimeLimit(self.claim.options.timeout), _Standing(progress)
        task = partial(self._decide, data, limit)
        try:
            result = _forked(task, limit, standing) if in_worker else task(standing.hear)
        except TimeLimitError:
            result = standing.best(wording.stopped_notes(limit.seconds, standing.stage))
        return replace(result, model=standing.model)

    def written(self, result: Result) -> Result:
        """The result, with the files that now hold it."""
        if self.destination is None:
            return result
        parts = {"": result, REFUTATION: result.refutation, BOUNDED: result.bounded}
        texts = {
            mark: x.certificate for mark, x in parts.items() if x is not None and x.certificate
        }
        if result.verdict == "unknown" and isinstance(result.automaton, Moore):
            texts[UNPROVED] = _UNPROVED_WARNING + writer_for(UNPROVED)(result.automaton)
        paths = self.destination.write(texts)
        notes = result.notes
        if paths.get("", own := Path(self.destination.path)) != own:
            notes += (f"{own} stays, as it says more or is about another file; -o replaces it.",)
        return replace(
            result,
            notes=notes,
            path=paths.get(""),
            refutation_path=paths.get(REFUTATION),
            bounded_path=paths.get(BOUNDED),
            automaton_path=paths.get(UNPROVED),
        )

    def _decide(self, data: bytes | None, limit: TimeLimit, report: Report) -> Result:
        with files.protecting_inputs():
            return limit.run(self._read_and_search, data, report)

    def _read_and_search(self, data: bytes | None, report: Report) -> Result:
        asked, name = self.claim.asked, name_of(self.model, "model")
        report("reading the network")
        loaded, source = self._load(data)
        model, text, machine = loaded.model, loaded.text(), None
        report(model)
        if len(text) > (most := files.MAX_FILE_BYTES):
            raise InputError(f"{name}: a certificate of it would be past {most >> 20} MiB")
        options = replace(self.claim.options_for(model, name), source=source)

        def finished(outcome: Outcome) -> Result:
            if options.max_length is not None and outcome.theorem and outcome.theorem.asks_nothing:
                raise InputError(
                    f"nothing is asked of any word within --max-length {options.max_length}"
                )
            if outcome.words:
                outcome = _as_run(outcome, loaded, self.claim.exact)
            advice = _advice(outcome, self.claim, model, machine)
            outcome = replace(outcome, notes=(*outcome.notes, *advice))
            return Result(**vars(outcome), model=None, trace=_trace(outcome, model))

        def keep(outcome: Outcome) -> None:
            report(finished(outcome))

        report("reading the specification")
        check_time()
        asked.read()
        # Again, now that all inputs are known, such as the weights beside an ONNX file.
        files.require_writable(*filter(files.is_input, self.outputs))
        asked.require_rule_order(model.output.sources)
        if model.signals is not None and asked.is_plain:
            from rncproof.api.monitors import certify_signals

            tied = certify_signals(model, text, asked.specification, options, report)
            if tied is not None:
                return finished(tied)
        machine, assumption = asked.for_model(model, options.identities, options.ignore_empty)
        options = replace(options, assumption=assumption, question=asked.question)
        report("searching")
        return finished(prover.certify(model, machine, options, report, text, keep))

    def _load(self, data: bytes | None) -> tuple[models.Loaded, dict[str, Any] | None]:
        """The network, and what a certificate records of the files that it was read from."""
        if not files.is_path(self.model) or self.destination is None:
            return models.load(self.model, self.claim.imports, data), None
        data = files.read_bytes(self.model) if data is None else data
        read_before = len(files.noted_inputs())
        loaded = models.load(self.model, self.claim.imports, data)
        others = files.input_digests(read_before)
        if self.folder is not None:
            others[self.folder] = ""
        return loaded, self.destination.source(self.model, data, others)


def _advice(
    outcome: Outcome, claim: Claim, model: Model, machine: Moore | Machine | None
) -> Iterator[str]:
    """What to try next, where the network is wrong on some word or is not proved."""
    if any(length(word) == 0 for word in outcome.words):
        yield wording.EMPTY_WORD_ADVICE
    if claim.asked.extracts or outcome.is_diagnosed or outcome.verdict == "proved":
        return
    if not claim.options.largest_length:
        yield from wording.length_advice(outcome)
    # A missing cascade is a matter of the architecture or the automaton, which `repair` keeps.
    if outcome.words or not claim.options.require_cascade:
        for_ever = claim.options.max_length is None
        obstacle = for_ever and machine and why_no_weights_help(model, Machine.of(machine))
        yield obstacle or wording.REPAIR_ADVICE


def _forked(task: Callable[[Report], Result], limit: TimeLimit, standing: _Standing) -> Result:
    from rncproof.prover.scheduling.workers import WorkerLostError, can_fork, in_worker

    if not can_fork():
        return task(standing.hear)
    try:
        return limit.run(in_worker, task, standing.hear)
    except WorkerLostError as error:
        return standing.best((f"The search did not end: {error}.",))


def _trace(outcome: Outcome, model: Model) -> ErrorTrace | None:
    if outcome.theorem is None or outcome.automaton is None or not outcome.words:
        return None
    is_plain = outcome.theorem.question.keys() <= {"assume"}
    return None if is_plain else trace_of(model, outcome.automaton, outcome.words[0])


def _as_run(outcome: Outcome, loaded: models.Loaded, exact: bool) -> Outcome:
    """The outcome, with what the user's own network says on its counterexample.

    If that network is right there, it is not refuted, unless the claim is about exact arithmetic.
    """
    if outcome.refutation is not None:
        refutation = _as_run(outcome.refutation, loaded, exact)
        outcome = replace(outcome, holds_in_source=refutation.holds_in_source)
        if refutation.verdict == "refuted":
            return replace(outcome, refutation=refutation)
        proof = replace(outcome, verdict="proved", refutation=None, words=(), shortest=False)
        return replace(refutation, bounded=proof)
    if loaded.source is not None:
        outcome = _replayed(outcome, loaded.source, isinstance(loaded.model.output, Bits))
    holds = (
        outcome.survives_rounding if outcome.holds_in_source is None else outcome.holds_in_source
    )
    if holds or exact or loaded.model.rounding is None:
        return outcome
    notes = wording.hidden_by_rounding_notes(outcome.words)
    return Outcome(
        "unknown", notes=notes, is_diagnosed=True, holds_in_source=outcome.holds_in_source
    )


def _replayed(refutation: Outcome, source: "Source", bits: bool) -> Outcome:
    from rncproof.interop.replay import NotReplayedError

    holds: bool | None
    try:
        labels = [source.label(word) for word in refutation.words]
        holds = _is_wrong_too(refutation, source, labels, bits)
    except NotReplayedError as error:
        holds, note = None, wording.not_replayed_note(str(error))
    else:
        note = wording.replayed_note(source.name, labels, holds)
    return replace(refutation, notes=(*refutation.notes, note), holds_in_source=holds)


def _is_wrong_too(
    refutation: Outcome, source: "Source", labels: Sequence[str | None], bits: bool
) -> bool:
    assert refutation.theorem is not None
    if len(labels) == 2:
        return labels[0] != labels[1]
    machine, word = refutation.automaton, tuple(steps(refutation.words[0]))
    if machine is None or isinstance(machine, Moore) or len(word) > _MOST_PREFIXES:
        return not allows(refutation.theorem.allowed, labels[0], bits=bits)
    # The earlier labels decide which run the word belongs to.
    said = [source.label(word[:end]) for end in range(1, len(word) + 1)]
    answers = [[], *([] if label is None else [label] for label in said)]
    return None in said or failing_trace(machine, word, answers, bits) is not None
