"""Proving or refuting."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from rncproof.api.models import (
    Loaded,
    ModelFile,
    ModelSource,
    content_of,
    load_read,
    needs_float32,
    option_files,
    with_absolute_files,
)
from rncproof.api.outputs import (
    BOUNDED,
    REFUTATION,
    UNPROVED,
    Destination,
    input_files,
    require_outputs,
)
from rncproof.api.requirements import (
    AssumeSource,
    EnvironmentSource,
    Requirements,
    RequireSource,
    trace_of,
)
from rncproof.api.sources import (
    FilePath,
    Identities,
    Number,
    identity_tuple,
    is_path,
    length_bound,
    name_of,
    noise_bound,
    require_import_options,
)
from rncproof.api.specifications import SpecificationSource, naming_advice
from rncproof.automata.files import writer_for
from rncproof.automata.letters import spelling
from rncproof.automata.moore import Moore, allows
from rncproof.automata.traces import ErrorTrace, failing_trace
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import (
    MAX_FILE_BYTES,
    digest,
    inode,
    noted_inputs,
    protecting_inputs,
    read_bytes,
)
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Bits, Model
from rncproof.prover import certify as prover
from rncproof.prover.task import Options, Progress
from rncproof.report import verdict as wording
from rncproof.time_limit import TimeLimit, TimeLimitError, check_time
from rncproof.words import length, steps

if TYPE_CHECKING:
    from rncproof.api.cascade import Cascade
    from rncproof.interop.replay import Source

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
        from rncproof.certificate.file import parse_certificate

        return cascade_in(parse_certificate(self.certificate))

    def __str__(self) -> str:
        files = self.path, self.refutation_path, self.bounded_path, self.automaton_path
        return wording.outcome_text(self, self._assumptions, self.trace, files)

    def __repr__(self) -> str:
        # The generated one would hold the whole certificate.
        if self.verdict == "proved" and self.max_length is not None:
            return f"<Result proved up to length {self.max_length}>"
        return f"<Result {self.verdict}>"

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
    assume: AssumeSource = None,
    require: RequireSource = None,
    env: EnvironmentSource | None = None,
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

    `require` and `env` ask for a requirement or a safe policy instead, and `assume` narrows the
    words. With nothing to meet, extract the network's automaton and prove that. A network from a
    framework is proved for float32 too, unless `exact`. Only a certificate that the checker has
    accepted is written to `output`. `noise="max"` and `max_length="max"` prove as much as they
    can. `timeout` bounds the whole call. The other keywords are those of `convert`.
    """
    require_import_options("certify", import_options)
    claim = Claim.of(
        spec,
        assume,
        require,
        env,
        identity=identity,
        ignore_empty=ignore_empty,
        noise=noise,
        float32=float32,
        require_cascade=require_cascade,
        max_length=max_length,
        timeout=timeout,
        seed=seed,
        **import_options,
    )
    return Job(model, claim, None if output is None else Destination(output)).run(progress)


def search_options(
    has_specification: bool,
    *,
    identity: Identities = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    max_length: int | str | None = None,
    timeout: float = 60.0,
    seed: int = 0,
) -> Options:
    """From a caller's keywords to what the prover is asked. What cannot apply is refused."""
    if seed < 0:
        raise InputError(f"seed: expected an integer ≥ 0, not {seed}")
    if max_length is not None:
        if not has_specification:
            raise InputError("--max-length cannot apply without a specification")
        if require_cascade:
            raise InputError("--max-length cannot go with --require-cascade, which has no length")
        if max_length == "max" and noise == "max":
            raise InputError("--max-length and --noise cannot both be max: give a number for one")
    return Options(
        identities=identity_tuple(identity),
        ignore_empty=bool(ignore_empty),
        noise=noise_bound(0 if noise is None or noise == "max" else noise),
        largest_noise=noise == "max",
        float32=bool(float32),
        require_cascade=bool(require_cascade),
        max_length=None if max_length == "max" else length_bound(max_length, ignore_empty),
        largest_length=max_length == "max",
        timeout=TimeLimit(timeout).seconds,
        seed=seed,
    )


def options_for(model: Model, options: Options, exact: bool, name: str) -> Options:
    """The claim about what the user runs: in float32, and on the words that it can run on."""
    if options.max_length == 0 and not model.empty_word:
        raise InputError(f"{name}: cannot run on the empty word, so --max-length 0 leaves no word")
    return replace(
        options,
        identities=tuple(dict.fromkeys(_letter(model, x, name) for x in options.identities)),
        float32=needs_float32(model, options.float32, exact, name),
        ignore_empty=options.ignore_empty or not model.empty_word,
    )


def _letter(model: Model, identity: str, name: str) -> str:
    letter = spelling(identity, model.letters)
    if letter is None:
        raise InputError(
            f"{name}: the identity {quoted(identity)} is not one of its letters, which are "
            f"{', '.join(map(quoted, model.letters))}{naming_advice(model)}"
        )
    return letter


@dataclass(frozen=True)
class Claim:
    """What is asked of a network, and how to read that network."""

    asked: Requirements
    options: Options
    import_options: ImportOptions

    def __post_init__(self) -> None:
        others = self.asked.assume, self.asked.require, self.asked.env
        if self.options.require_cascade and any(other is not None for other in others):
            raise InputError("--require-cascade cannot go with --assume, --require or --env")

    @classmethod
    def of(
        cls, spec: Any = None, assume: Any = None, require: Any = None, env: Any = None, **rest: Any
    ) -> Self:
        """From the keywords of `certify`."""
        asked = Requirements(spec, assume, require, env)
        imports: Any = {key: rest.pop(key) for key in ImportOptions.__annotations__ if key in rest}
        return cls(asked, search_options(not asked.extracts, **rest), imports)

    @property
    def files(self) -> list[str]:
        return input_files([*self.asked.files, *option_files(self.import_options)])

    def read_files(self) -> None:
        """Before the claim is put to several models."""
        self.asked.read()
        for file in option_files(self.import_options):
            read_bytes(file)
            if inode(file) is None:
                raise InputError(f"{file}: is read once for each model, so it cannot be a pipe")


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

    model: ModelSource
    claim: Claim
    destination: Destination | None
    # Where the certificate will be, if it is written elsewhere than where the job runs.
    remote_folder: Path | None = None

    def run(self, progress: Progress | None = None, in_worker: bool = False) -> Result:
        require_outputs(self.outputs, [self.model, *self.claim.files])
        with protecting_inputs():
            return self.written(self.decide(progress, in_worker))

    @property
    def outputs(self) -> list[FilePath | None]:
        if self.destination is None:
            return []
        beside = REFUTATION if self.claim.options.largest_length else BOUNDED
        marks = "", UNPROVED if self.claim.asked.extracts else beside
        return list(map(self.destination.file, marks))

    @property
    def folder(self) -> Path | None:
        return self.remote_folder if self.destination is None else self.destination.folder

    def for_another_machine(self, data: bytes) -> "Job":
        """The job with its model's content, and with no path that depends on the current folder."""
        options = with_absolute_files(self.claim.import_options)
        model = ModelFile(str(Path(name_of(self.model, "")).absolute()), {}, data)
        return Job(model, replace(self.claim, import_options=options), None, self.folder)

    def decide(self, progress: Progress | None = None, in_worker: bool = False) -> Result:
        """The best answer within the time limit.

        `in_worker` also bounds the reading of files, wherever a worker starts at no cost.
        """
        limit, standing = TimeLimit(self.claim.options.timeout), _Standing(progress)
        task = partial(self._decide, limit)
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

    def _decide(self, limit: TimeLimit, report: Callable[[Any], None]) -> Result:
        with protecting_inputs():
            return limit.run(partial(self._read_and_search, report))

    def _read_and_search(self, report: Callable[[Any], None]) -> Result:
        asked, import_options = self.claim.asked, self.claim.import_options
        report("reading the network")
        loaded, source = self._load()
        model = loaded.model
        report(model)
        name, text = name_of(self.model, "model"), loaded.text()
        if len(text) > MAX_FILE_BYTES:
            raise InputError(
                f"{name}: a certificate of it would be past {MAX_FILE_BYTES >> 20} MiB"
            )
        exact = bool(import_options.get("exact"))
        options = options_for(model, self.claim.options, exact, name)
        options = replace(options, source=source)

        def finished(outcome: Outcome) -> Result:
            if options.max_length is not None and outcome.theorem and outcome.theorem.asks_nothing:
                raise InputError(
                    f"nothing is asked of any word within --max-length {options.max_length}"
                )
            if outcome.words:
                outcome = _as_run(outcome, loaded, exact)
            outcome = replace(outcome, notes=(*outcome.notes, *self._advice(outcome)))
            return Result(**vars(outcome), model=None, trace=_trace(outcome, model))

        report("reading the specification")
        check_time()
        if model.signals is not None and asked.is_plain:
            from rncproof.api.monitors import certify_signals

            read = asked.specification
            require_outputs(self.outputs, [])
            if (tied := certify_signals(model, text, read, options, report)) is not None:
                return finished(tied)
        posed = asked.for_model(model, options.identities, options.ignore_empty)
        options = replace(options, assumption=posed.assumption, question=posed.question)
        # Again, now that more inputs may be known, such as the weights beside an ONNX file.
        require_outputs(self.outputs, [])

        def keep(outcome: Outcome) -> None:
            report(finished(outcome))

        report("searching")
        return finished(prover.certify(model, posed.machine, options, report, text, keep))

    def _load(self) -> tuple[Loaded, dict[str, Any] | None]:
        """The network, and what a certificate records of the files that it was read from."""
        data = content_of(self.model)
        read_before = len(noted_inputs())
        loaded = load_read(self.model, data, self.claim.import_options)
        if data is None or (folder := self.folder) is None or not is_path(self.model):
            return loaded, None
        source: dict[str, Any] = _record(self.model, hashlib.sha256(data).hexdigest(), folder)
        others = dict.fromkeys(noted_inputs()[read_before:])
        if records := [_record(x, sha256, folder) for x in others if (sha256 := digest(x))]:
            source["others"] = records
        return loaded, source

    def _advice(self, outcome: Outcome) -> Iterator[str]:
        """What to try next, where the network is wrong on some word or is not proved."""
        options = self.claim.options
        if any(length(word) == 0 for word in outcome.words):
            yield wording.EMPTY_WORD_ADVICE
        if self.claim.asked.extracts or outcome.is_diagnosed:
            return
        if outcome.verdict != "proved" and not options.largest_length:
            yield from wording.length_advice(outcome)
        # A missing cascade is a matter of the architecture or the automaton, which `repair` keeps.
        if outcome.words or (outcome.verdict == "unknown" and not options.require_cascade):
            yield wording.REPAIR_ADVICE


def _forked(task: Callable[[Any], Result], limit: TimeLimit, standing: _Standing) -> Result:
    from rncproof.prover.scheduling.workers import WorkerLostError, can_fork, in_worker

    if not can_fork():
        return task(standing.hear)
    try:
        return limit.run(partial(in_worker, task, standing.hear))
    except WorkerLostError as error:
        return standing.best((f"The search did not end: {error}.",))


def _record(file: FilePath, sha256: str, folder: Path) -> dict[str, str]:
    path = os.path.abspath(file)  # noqa: PTH100 (a link stays one, as it may be pointed elsewhere)
    with suppress(ValueError):  # Windows has no relative path to another drive.
        path = os.path.relpath(path, folder)
    return {"path": Path(path).as_posix(), "sha256": sha256}


def _trace(outcome: Outcome, model: Model) -> ErrorTrace | None:
    if outcome.theorem is None or outcome.automaton is None or not outcome.words:
        return None
    is_plain = outcome.theorem.question.keys() <= {"assume"}
    return None if is_plain else trace_of(model, outcome.automaton, outcome.words[0])


def _as_run(outcome: Outcome, loaded: Loaded, exact: bool) -> Outcome:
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
