"""Writes what the searches find as a certificate, and has the checker confirm it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from rncproof import checker
from rncproof.automata.moore import Moore
from rncproof.certificate.cascade import Cascade
from rncproof.certificate.contents import Certificate, Conditions, Evidence
from rncproof.certificate.outcome import Outcome
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.certificate.write import format_certificate
from rncproof.prover.counterexamples.diagnosis import diagnose
from rncproof.prover.counterexamples.pairs import Pair
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.scheduling.cores import cores
from rncproof.prover.scheduling.schedule import SECOND, OutOfTimeError
from rncproof.words import steps

_COMPACTION = 0.04 * SECOND
# The checker may round twice as far as Arb did.
_SPARE_BITS = 16


class Certifier:
    """Its methods give checked outcomes, or raise `checker.CheckError`."""

    def __init__(self, investigation: Investigation, question: checker.Question):
        self.investigation, self.question = investigation, question
        self.model, self.options = investigation.model, investigation.options
        self.clock = investigation.clock

    def proof(self, proof: Proof, cascade: Cascade | None = None, precision: int = 0) -> Outcome:
        found = proof.invariant
        budget = min(_COMPACTION + self.clock.work / 8, 40 * _COMPACTION)
        with suppress(OutOfTimeError):
            found = self.clock.finish(found.compacted(budget))
        precision = max(precision, found.precision)
        certificate = self._certificate(proof.automaton, proof.noise, precision, found.written())
        question = self.question
        if self.options.largest_length:
            question = replace(question, max_length=found.max_length)
        certificate = replace(certificate, cascade=cascade, max_length=found.max_length)
        return self._checked(certificate, question)

    def counterexample(self, automaton: Moore, witness: Witness) -> Outcome:
        wanted = automaton.output_on(step.letter for step in steps(witness.word))
        evidence = Counterexample(witness.word)
        return self._refutation(automaton, wanted, evidence, witness.run.precision)

    def pair(self, pair: Pair) -> Outcome:
        plain, padded = pair.plain, pair.padded
        evidence = WordPair((plain.word, padded.word), pair.identity)
        precision = max(plain.run.precision, padded.run.precision)
        return self._refutation(None, plain.run.label, evidence, precision)

    def _refutation(
        self,
        automaton: Moore | None,
        wanted: str | None,
        evidence: Counterexample | WordPair,
        precision: int,
    ) -> Outcome:
        words, noise = evidence.words, self.options.noise
        certificate = self._certificate(automaton, noise, precision + _SPARE_BITS, evidence)
        outcome = replace(self._checked(certificate, self.question), words=words)
        with suppress(OutOfTimeError):
            diagnosis = diagnose(self.model, self.investigation.structure, words[-1], wanted)
            if cause := self.clock.finish(diagnosis):
                return replace(outcome, cause=cause, notes=(cause.sentence(),))
        return outcome

    def _certificate(
        self, automaton: Moore | None, noise: Fraction, precision: int, evidence: Evidence
    ) -> Certificate:
        return Certificate(
            model=self.model,
            automaton=automaton,
            conditions=Conditions(noise, self.options.float32, self.options.ignore_empty),
            precision=precision,
            coordinates=self.model.coordinates,
            evidence=evidence,
        )

    def _checked(self, certificate: Certificate, question: checker.Question) -> Outcome:
        self.clock.announce("checking the certificate")
        text = format_certificate(certificate)
        theorem = checker.check(text, question, checker.Workers(cores(), _shared), use_numpy=True)
        return Outcome(
            theorem.verdict, text, theorem, certificate.automaton, max_length=theorem.max_length
        )


def _shared(tasks: list[Callable[[], Any]]) -> list[Any]:
    # Only a large proof is shared, so only that waits for loky to load.
    from rncproof.prover.scheduling.pool import in_parallel

    return in_parallel(tasks, min(cores(), len(tasks)))
