"""From a network and a specification to a verdict that the checker has accepted."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeVar

from rncproof import checker
from rncproof.automata.documents import automaton_document
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import Cascade, Counterexample, Evidence
from rncproof.certificate.file import Certificate, Conditions, format_certificate
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InternalError
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.prover.cascade.evidence import attach_cascade
from rncproof.prover.cascade.tables import NoCascadeError
from rncproof.prover.checking import checked
from rncproof.prover.counterexamples.causes import diagnose
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.decide import LargestLength, Proof, Solver, climb
from rncproof.prover.extraction import Extraction, Obstacle, Pair
from rncproof.prover.options import Options, Progress
from rncproof.prover.problem import FoundInvariant, LongestProof, Shortfall
from rncproof.prover.scheduling.schedule import (
    SECOND,
    Clock,
    OutOfTimeError,
    Work,
    search_arithmetic,
    within,
)
from rncproof.time_limit import TimeLimit, TimeLimitError, seconds_left
from rncproof.words import length

T = TypeVar("T")
Specification = Moore | Machine

_CASCADE_RULES = ("trap", "settle", "digits", "order")
_ROUNDED_RULES = ("step", "output")
_GAVE_UP = (
    "Every search gave up: the output may come too near a tie for floats to tell its side, "
    "or a proof may be larger than the searches allow."
)
_UNCONFIRMED = "The checker does not confirm what floats suggested"
# The one step that fits each cause of a shortfall.
_NEXT_STEPS = {
    "time": "The boxes were still converging: try a longer --timeout.",
    "size": "A proof would take too long to check: a longer --timeout raises that limit.",
    "slow": "Slow units may drift on long words: --max-length N proves the words that you need.",
    "margin": "The output comes near a tie: `repair` widens its margin.",
    "contraction": "Nearby states do not draw together: `repair`, or train with state noise.",
}
_MOST_NAMED = 4
# The search for the largest length stops to have its best checked, each time with this share of
# the time that then remains. The earlier results stand if a later check takes too long.
_TIME_SPARED = (0.95, 0.7, 0.4)
_COMPACTION = 0.04 * SECOND
# At worst, a check takes about so many times the search's work, and so long for each character.
_CHECK_PER_WORK, _CHECK_PER_CHARACTER = 30 / SECOND, 5e-6
_LEAST_NOISE, _MOST_NOISE = Fraction(1, 10**9), Fraction(1000)


def certify(
    model: Model,
    specification: Specification | None,
    options: Options,
    progress: Progress | None = None,
    model_source: str | bytes | None = None,
    keep: Callable[[Outcome], None] = lambda _: None,
) -> Outcome:
    """`specification` is aligned with the model. `model_source` is the model's file, if any.

    `keep` gets what to answer if the job is stopped before it has anything better.
    """
    solver = Solver(model, options, Clock(options.timeout, progress))
    document = automaton_document(specification) if specification else None
    certifier = Certifier(model, model_source or model_text(model), document, options, solver.clock)
    with search_arithmetic():
        return _Prover(solver, certifier, keep).answer(specification)


class _Prover:
    """Turns what the searches find into a checked outcome, or into the reason for none."""

    def __init__(self, solver: Solver, certifier: "Certifier", keep: Callable[[Outcome], None]):
        self.solver, self.certifier, self.keep = solver, certifier, keep
        self.options, self.clock = solver.options, solver.clock
        self.extraction = Extraction(solver)
        self.state_names: Sequence[str] = ()

    def answer(self, specification: Specification | None) -> Outcome:
        if isinstance(specification, Machine):
            self.state_names = specification.names or ()
        try:
            if specification is None:
                return self._extracted()
            if self.options.largest_length:
                return self._as_far_as_possible(specification)
            if outcome := self._decided(specification, self.solver):
                return outcome
            unknown = self._unknown(_GAVE_UP)
        except OutOfTimeError:
            reason = f"The search stopped at its limit of {self.options.timeout:g} s."
            unknown = self._unknown(reason, timed_out=True)
        except checker.CheckError as error:
            unknown = self._unknown(unconfirmed(error))
        if specification is None or self.options.largest_length:
            return unknown
        return self._with_weaker_claims(unknown, specification)

    def _extracted(self) -> Outcome:
        found = self.clock.finish(self.extraction.run())
        if isinstance(found, Obstacle):
            return self._unknown(found.reason)
        if isinstance(found, Pair):
            return self.certifier.refutation(None, found)
        late = "A proof was found, but the time ran out before it was checked."
        self.keep(self._unknown(late, timed_out=True))
        return self._proved(found)

    def _decided(self, automaton: Specification, solver: Solver) -> Outcome | None:
        noise = self.options.noise
        found = self.clock.finish(solver.decide(automaton, noise))
        if not isinstance(found, FoundInvariant):
            return None if found is None else self.certifier.refutation(automaton, found)
        try:
            return self._proved(Proof(automaton, found, noise))
        except checker.Rejected as error:
            if solver is not self.solver or error.rule not in _ROUNDED_RULES:
                raise
        # Very rarely the checker's enclosure is a little outside the search's. Other boxes mend it.
        options = replace(self.options, seed=self.options.seed + 1)
        return self._decided(automaton, Solver(solver.model, options, self.clock))

    def _as_far_as_possible(self, automaton: Specification) -> Outcome:
        noise = self.options.noise
        problem = self.solver.problem(automaton, noise)
        search = LargestLength(problem, self.options.seed, self.clock)
        proof = refutation = reason = None

        def until_refuted() -> Work[bool]:
            """Whether the search is over. The first counterexample is checked at once."""
            is_first = search.witness is None
            for work in running:
                yield work
                if is_first and search.witness is not None:
                    return False
            return True

        clocks = map(self.clock.sparing, _TIME_SPARED)
        clock = next(clocks, None)
        with closing(search.run()) as running:
            while clock is not None:
                try:
                    if clock.finish(until_refuted()):
                        clock, reason = None, _GAVE_UP
                except OutOfTimeError:
                    clock = next(clocks, None)
                found, witness = search.proofs.best, search.witness
                try:
                    if witness and (refutation is None or refutation.words != (witness.word,)):
                        refutation = self.certifier.refutation(automaton, witness)
                        self.keep(self._both_sides(proof, refutation))
                    if found and found.max_length is None:
                        return self._proved(Proof(automaton, found, noise))
                    if found and (proof is None or proof.max_length != found.max_length):
                        check = partial(self.certifier.proof, Proof(automaton, found, noise))
                        longer = check() if clock is None else _in_half_the_time(check)
                        proof = longer if _shows_something(longer) else proof
                except checker.CheckError as error:
                    reason = unconfirmed(error)
                if proof or refutation:
                    self.keep(self._both_sides(proof, refutation))
        if proof or refutation:
            return self._both_sides(proof, refutation)
        if reason is None:
            raise OutOfTimeError
        return self._unknown(reason)

    def _both_sides(self, proof: Outcome | None, refutation: Outcome | None) -> Outcome:
        """A network with a counterexample is refuted, however far it is right."""
        if refutation is None:
            assert proof is not None, "one side is known"
            return proof
        letters = length(refutation.words[0])
        if proof is None:
            return replace(refutation, shortest=letters == self.options.ignore_empty)
        return replace(
            proof,
            verdict="refuted",
            refutation=refutation,
            words=refutation.words,
            shortest=proof.max_length == letters - 1,
        )

    def _proved(self, proof: Proof) -> Outcome:
        notes = []
        if self.options.largest_noise:
            proof, note = self._with_most_noise(proof)
            notes.append(note)
        is_full = proof.invariant.max_length is None
        outcome = self._with_cascade(proof) if is_full else self.certifier.proof(proof)
        return replace(outcome, notes=(*notes, *outcome.notes))

    def _with_most_noise(self, proof: Proof) -> tuple[Proof, str]:
        clock = self.clock.sparing(0.15)  # For the cascade.
        budget = 0.6 * SECOND + 2 * clock.work

        def attempt(noise: Fraction) -> Proof | str:
            clock.status["noise"] = f"noise {float(noise):g}"
            found = clock.finish(within(budget, self.solver.decide(proof.automaton, noise, clock)))
            if isinstance(found, FoundInvariant):
                return replace(proof, invariant=found, noise=noise)
            return "not proved" if found is None else "refuted"

        return largest_noise(proof, attempt)

    def _with_cascade(self, proof: Proof) -> Outcome:
        if self.options.question:
            return self.certifier.proof(proof)
        try:
            # The proof matters more than its cascade, and has yet to be checked.
            clock = self.clock if self.options.require_cascade else self.clock.sparing(0.3)
            full, precision, cascade = clock.finish(attach_cascade(self.solver, proof))
            return self.certifier.proof(full, cascade, precision)
        except NoCascadeError as error:
            reason = str(error)
        except OutOfTimeError:
            reason = "the time ran out"
        except checker.Rejected as error:
            if error.rule not in _CASCADE_RULES:
                raise
            reason = f"the checker does not confirm the one that floats suggested ({error})"
        if self.options.require_cascade:
            advice = "An invariant was found: try again without --require-cascade."
            return Outcome("unknown", notes=(f"No cascade: {reason}.", advice))
        note = f"The proof needs no cascade, and has none: {reason}."
        return replace(self.certifier.proof(proof), notes=(note,), why_no_cascade=note)

    def _unknown(self, reason: str, timed_out: bool = False) -> Outcome:
        reached, learned = self.clock.summary(), self.extraction.learned()
        advice = ["a longer --timeout", "another --seed"] if timed_out else []
        advice += ["less --noise"] if self.options.noise else []
        advice += [f"a proof {self._exactly}"] if self.options.float32 else []
        advice += ["training with state noise, which widens margins"]
        facts = [f"It reached {reached}."] if reached else []
        step = f"Try {', or '.join(advice)}."
        if (shortfall := self.clock.shortfall) is not None:
            facts = list(_shortfall_sentences(shortfall, self.state_names))
            step = _NEXT_STEPS[shortfall.cause]
        notes = [reason, *facts, *([learned.sentence()] if learned else []), step]
        automaton = learned.automaton if learned else None
        is_diagnosed = shortfall is not None
        return Outcome(
            "unknown", automaton=automaton, notes=tuple(notes), is_diagnosed=is_diagnosed
        )

    @property
    def _exactly(self) -> str:
        return "with --exact" if self.solver.model.rounding else "without --float32"

    def _with_weaker_claims(self, unknown: Outcome, automaton: Specification) -> Outcome:
        """Brief tries for less, in the time that was kept for checking a proof."""
        self.keep(unknown)
        budget = self.clock.work / 10 + (0 if self.clock.is_nearly_over() else SECOND / 4)
        failures = OutOfTimeError, TimeLimitError, checker.CheckError
        with suppress(*failures):
            if self.options.float32 and self._holds_exactly(automaton, budget):
                note = (
                    "The claim is proved in exact arithmetic, but not for float32, where rounding "
                    f"or overflow may change a label. Certify {self._exactly} if that is enough."
                )
                unknown = replace(unknown, notes=(note, *unknown.notes[:-1]), is_diagnosed=True)
                self.keep(unknown)
        with suppress(*failures):
            return self._up_to_a_length(unknown, automaton, budget)
        return unknown

    def _holds_exactly(self, automaton: Specification, budget: float) -> bool:
        options = replace(self.options, float32=False)
        exact = Solver(self.solver.model, options, self._brief_clock())
        found = exact.clock.finish(within(budget, exact.decide(automaton, options.noise)))
        if not isinstance(found, FoundInvariant):
            return False
        certifier = replace(self.certifier, options=options, clock=exact.clock)
        return certifier.proof(Proof(automaton, found, options.noise)).verdict == "proved"

    def _up_to_a_length(self, unknown: Outcome, automaton: Specification, budget: float) -> Outcome:
        """Adds the longest proof to be had for `budget`. That search may yet decide the claim."""
        # The timeout bounds the proof's size, and its check must fit in the time that is left.
        timeout = min(6 * budget / SECOND, seconds_left() / 2)
        options = replace(self.options, largest_length=True, timeout=timeout)
        brief = Solver(self.solver.model, options, self._brief_clock())
        problem, proofs = brief.problem(automaton, options.noise), LongestProof(None, brief.clock)
        with suppress(OutOfTimeError):
            climbing = climb(problem, options.seed, brief.clock, proofs)
            if witness := brief.clock.finish(within(budget, climbing)):
                return self.certifier.refutation(automaton, witness)
        if proofs.best is None or proofs.best.max_length == 0:
            return unknown
        certifier = replace(self.certifier, options=options, clock=brief.clock)
        proof = certifier.proof(Proof(automaton, proofs.best, options.noise))
        if not _shows_something(proof):
            return unknown
        asked = math.inf if options.max_length is None else options.max_length
        is_enough = proof.max_length is None or proof.max_length >= asked
        return (
            proof if is_enough and not options.require_cascade else replace(unknown, bounded=proof)
        )

    def _brief_clock(self) -> Clock:
        return self.clock.until(time.monotonic() + seconds_left() / 3)


def _shortfall_sentences(shortfall: Shortfall, names: Sequence[str]) -> Iterator[str]:
    """How near the search came, and what held it back."""
    yield f"{shortfall.closed_boxes:,} of the search's {shortfall.boxes:,} boxes had closed."
    if states := [names[q] if q < len(names) else f"q{q}" for q in shortfall.open_states]:
        yield f"States of the specification that did not close: {_first_few(states)}."
    if slow := [f"{name} keeps {share:.1%}" for name, share in shortfall.slow_units]:
        yield f"Slow units, by their share per letter: {_first_few(slow)}."
    large = [
        f"{name} has no bound" if bound == math.inf else f"{name} reaches {bound:.3g}"
        for name, bound in shortfall.large_units
    ]
    if large:
        yield f"Units that grow large: {_first_few(large)}."


def _first_few(items: Sequence[str]) -> str:
    more = f", and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _shows_something(proof: Outcome | None) -> bool:
    return proof is not None and proof.theorem is not None and not proof.theorem.asks_nothing


def _in_half_the_time(check: Callable[[], Outcome]) -> Outcome | None:
    """One slow check must leave time to search on."""
    if seconds_left() == math.inf:
        return check()
    with suppress(TimeLimitError):
        return TimeLimit(max(0, seconds_left() / 2)).run(check)
    return None


def unconfirmed(error: checker.CheckError, what: str = _UNCONFIRMED) -> str:
    """A sentence on a rejection. Floats may mislead a search, but any other fault is a bug."""
    if error.rule in ("shape", "binding", "unreadable"):
        raise InternalError(f"the checker rejects our own certificate: {error}") from error
    return f"{what}: {error}"


def largest_noise(proof: T, attempt: Callable[[Fraction], T | str]) -> tuple[T, str]:
    """Bisects from a proof without noise. Gives the best proof, and a sentence on its bound.

    `attempt` gives a proof, or else its verdict.
    """
    proved, failed, note = Fraction(0), None, "More noise was not tried."
    try:
        while (noise := _next_noise(proved, failed)) is not None:
            if isinstance(found := attempt(noise), str):
                failed, note = noise, f"Noise {float(noise):g} is {found}."
            else:
                proof, proved = found, noise
    except (OutOfTimeError, TimeLimitError):
        note = "The time ran out, so more noise may be provable."
    return proof, note


def _next_noise(proved: Fraction, failed: Fraction | None) -> Fraction | None:
    """A number of two digits between these, until they are within a twentieth."""
    if failed is None:
        attempt = 4 * proved if proved else Fraction(1, 10)
        return attempt if attempt <= _MOST_NOISE else None
    if not proved:
        return failed / 10 if failed > _LEAST_NOISE else None
    attempt = Fraction(f"{math.sqrt(proved * failed):.1e}")
    return attempt if proved < attempt < failed and failed > proved * 21 / 20 else None


@dataclass(frozen=True)
class Certifier:
    """Writes a finding as a certificate. It gives checked outcomes, or raises `CheckError`."""

    model: Model
    # The user's own model and specification, to which the checker binds each certificate.
    model_source: str | bytes
    specification: Mapping[str, Any] | None
    options: Options
    clock: Clock

    def proof(self, proof: Proof, cascade: Cascade | None = None, precision: int = 0) -> Outcome:
        found = proof.invariant
        budget = min(_COMPACTION + self.clock.work / 8, 40 * _COMPACTION)
        with suppress(OutOfTimeError):
            found = self.clock.finish(found.compacted(budget))
        certificate = self.certificate(
            proof.automaton, proof.noise, max(precision, found.precision), found.written()
        )
        own = self
        if self.options.largest_length:
            own = replace(own, options=replace(self.options, max_length=found.max_length))
        if self.specification is None and self.options.assumption is not None:
            # The checker takes a proof under an assumption only for a stated specification.
            own = replace(own, specification=automaton_document(proof.automaton))
        return own.checked(replace(certificate, cascade=cascade, max_length=found.max_length))

    def refutation(self, automaton: Specification | None, found: Witness | Pair) -> Outcome:
        evidence = Counterexample(found.word) if isinstance(found, Witness) else found.evidence
        certificate = self.certificate(automaton, self.options.noise, found.precision, evidence)
        outcome = replace(self.checked(certificate), words=evidence.words)
        if isinstance(found, Witness):
            outcome = replace(outcome, survives_rounding=found.survives_rounding)
        with suppress(OutOfTimeError):
            diagnosis = diagnose(self.model, outcome.words[-1], found.wanted)
            if cause := self.clock.finish(diagnosis):
                return replace(outcome, cause=cause, notes=(cause.sentence(),))
        return outcome

    def certificate(
        self, automaton: Specification | None, noise: Fraction, precision: int, evidence: Evidence
    ) -> Certificate:
        return Certificate(
            model=self.model,
            automaton=automaton,
            conditions=Conditions(noise, self.options.float32, self.options.ignore_empty),
            precision=precision,
            coordinates=self.model.coordinates,
            evidence=evidence,
            source=self.options.source,
            question=self.options.question,
        )

    def checked(self, certificate: Certificate) -> Outcome:
        self.clock.announce("checking the certificate")
        text, options = format_certificate(certificate), self.options
        question = checker.Question(
            model=self.model_source,
            specification=None if self.specification is None else json.dumps(self.specification),
            identity=options.identities or None,
            noise=options.noise,
            float32=options.float32,
            ignore_empty=options.ignore_empty,
            max_length=options.max_length,
        )
        worst = _CHECK_PER_WORK * self.clock.work + _CHECK_PER_CHARACTER * len(text)
        theorem = checked(text, question, may_be_late=worst >= seconds_left())
        return Outcome(
            theorem.verdict, text, theorem, certificate.automaton, max_length=theorem.max_length
        )
