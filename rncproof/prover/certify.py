"""From a network and a specification to a verdict that the checker has accepted."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rncproof import checker
from rncproof.automata.files import automaton_document
from rncproof.automata.moore import Moore
from rncproof.certificate.boxes import BoxInvariant
from rncproof.certificate.cascade import Cascade
from rncproof.certificate.contents import Certificate, Conditions, Evidence
from rncproof.certificate.outcome import Outcome
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.certificate.write import format_certificate
from rncproof.errors import InternalError
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.prover.cascade.attachment import attach_cascade
from rncproof.prover.cascade.tables import NoCascadeError
from rncproof.prover.counterexamples.diagnosis import diagnose
from rncproof.prover.counterexamples.pairs import Pair
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.extraction.search import Obstacle, extract
from rncproof.prover.invariants.compaction import compact
from rncproof.prover.invariants.growth import Growth
from rncproof.prover.invariants.writing import box_invariant
from rncproof.prover.noise import largest_noise
from rncproof.prover.scheduling.schedule import SECOND, Clock, OutOfTimeError
from rncproof.prover.subject import Investigation, Proof
from rncproof.prover.task import Options, Progress
from rncproof.words import steps

_PRECISION = 64
_COMPACTION = 0.04 * SECOND
# The checker may round twice as far as Arb did.
_SPARE_BITS = 16
_CASCADE_RULES = ("trap", "settle", "digits", "order")


def certify(
    model: Model,
    specification: Moore | None,
    options: Options,
    progress: Progress | None = None,
    model_source: str | bytes | None = None,
) -> Outcome:
    """`specification` is aligned with the model. `model_source` is the model's file, if any."""
    subject = Investigation(model, options, Clock(options.timeout, progress))
    question = checker.Question(
        model=model_source or model_text(model),
        specification=json.dumps(automaton_document(specification)) if specification else None,
        identity=options.identity,
        noise=options.noise,
        float32=options.float32,
        ignore_empty=options.ignore_empty,
    )
    # An unbounded neuron may overflow; the searches treat what results as a failure.
    with np.errstate(all="ignore"):
        try:
            return _Conclusion(subject, specification, question).reach()
        except OutOfTimeError:
            return _unknown(
                subject, f"The search stopped at its limit of {options.timeout:g} s.", True
            )
        except checker.CheckError as error:
            if error.rule in ("shape", "binding", "unreadable"):
                raise InternalError(f"the checker rejects our own certificate: {error}") from error
            return _unknown(subject, f"The checker does not confirm what floats suggested: {error}")


def _unknown(subject: Investigation, reason: str, timed_out: bool = False) -> Outcome:
    options, reached = subject.options, subject.clock.summary()
    advice = ["a longer --timeout", "another --seed"] if timed_out else []
    advice += ["less --noise"] if options.noise else []
    advice += ["a proof without --float32"] if options.float32 else []
    advice += ["training with state noise, which widens margins"]
    notes = [
        reason,
        *([f"It reached {reached}."] if reached else []),
        f"Try {', or '.join(advice)}.",
    ]
    return Outcome("unknown", notes=tuple(notes))


class _Conclusion:
    def __init__(
        self, subject: Investigation, specification: Moore | None, question: checker.Question
    ):
        self.subject, self.specification, self.question = subject, specification, question
        self.finish = subject.clock.finish

    def reach(self) -> Outcome:
        subject, automaton = self.subject, self.specification
        if automaton is None:
            extracted = self.finish(extract(subject))
            if isinstance(extracted, Obstacle):
                return _unknown(subject, extracted.reason)
            if isinstance(extracted, Pair):
                return self._refuted(
                    None, extracted.plain.run.label, extracted.plain, extracted.padded
                )
            return self._proved(extracted)
        found = self.finish(subject.decide(automaton))
        if isinstance(found, Growth):
            return self._proved(Proof(automaton, found, subject.options.identity))
        if isinstance(found, Witness):
            wanted = automaton.output_on(step.letter for step in steps(found.word))
            return self._refuted(automaton, wanted, found)
        return _unknown(subject, "The output comes so near a tie that floats cannot tell its side.")

    def _checked(
        self,
        automaton: Moore | None,
        precision: int,
        evidence: Evidence,
        cascade: Cascade | None = None,
    ) -> Outcome:
        model, options = self.subject.model, self.subject.options
        self.subject.clock.announce("checking the certificate")
        text = format_certificate(
            Certificate(
                model=model,
                automaton=automaton,
                conditions=Conditions(options.noise, options.float32, options.ignore_empty),
                precision=precision,
                coordinates=model.coordinates,
                evidence=evidence,
                cascade=cascade,
            )
        )
        theorem = checker.check(text, self.question)
        return Outcome(theorem.verdict, text, theorem, automaton)

    def _refuted(self, automaton: Moore | None, wanted: str | None, *witnesses: Witness) -> Outcome:
        subject, words = self.subject, tuple(witness.word for witness in witnesses)
        try:
            notes = self.finish(diagnose(subject.model, subject.structure, words[-1], wanted))
        except OutOfTimeError:
            notes = []
        outcome = self._checked(
            automaton,
            max(witness.run.precision for witness in witnesses) + _SPARE_BITS,
            Counterexample(words[0])
            if automaton
            else WordPair((words[0], words[1]), subject.options.identity or ""),
        )
        return replace(outcome, words=words, notes=tuple(notes))

    def _proved(self, proof: Proof) -> Outcome:
        if not self.subject.options.largest_noise:
            return self._with_cascade(proof)
        proof, note = largest_noise(self.subject, proof)
        outcome = self._with_cascade(proof)
        return replace(outcome, notes=(note, *outcome.notes))

    def _invariant(self, proof: Proof) -> BoxInvariant:
        growth, ignore_empty = proof.growth, self.subject.options.ignore_empty
        budget = min(_COMPACTION + self.subject.clock.work / 8, 40 * _COMPACTION)
        with suppress(OutOfTimeError):
            growth = self.finish(compact(growth, ignore_empty, budget))
        return box_invariant(growth, ignore_empty)

    def _with_cascade(self, proof: Proof) -> Outcome:
        try:
            full, precision, cascade = self.finish(attach_cascade(self.subject, proof))
            invariant = self._invariant(full)
            return self._checked(full.automaton, precision, invariant, cascade)
        except NoCascadeError as error:
            reason = str(error)
        except OutOfTimeError:
            reason = "the time ran out"
        except checker.Rejected as error:
            if error.rule not in _CASCADE_RULES:
                raise
            reason = f"the checker does not confirm the one that floats suggested ({error})"
        note = f"No cascade: {reason}."
        if self.subject.options.require_cascade:
            advice = "An invariant was found: try again without --require-cascade."
            return Outcome("unknown", notes=(note, advice))
        invariant = self._invariant(proof)
        return replace(self._checked(proof.automaton, _PRECISION, invariant), notes=(note,))
