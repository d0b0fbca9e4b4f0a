"""From a network and a specification to a verdict that the checker has accepted."""

import json
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from rncproof import checker
from rncproof.automata.files import automaton_document
from rncproof.automata.moore import Moore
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
from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.noise import largest_noise
from rncproof.prover.scheduling.arithmetic import search_arithmetic
from rncproof.prover.scheduling.schedule import SECOND, Clock, OutOfTimeError
from rncproof.prover.task import Options, Progress
from rncproof.words import steps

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
    investigation = Investigation(model, options, Clock(options.timeout, progress))
    question = checker.Question(
        model=model_source or model_text(model),
        specification=json.dumps(automaton_document(specification)) if specification else None,
        noise=options.noise,
        float32=options.float32,
        ignore_empty=options.ignore_empty,
    )
    with search_arithmetic():
        return _Conclusion(investigation, question).reach(specification)


class _Conclusion:
    """Turns what the searches find into a checked certificate, or into the reason for none."""

    def __init__(self, investigation: Investigation, question: checker.Question):
        self.investigation, self.question = investigation, question
        self.model, self.options = investigation.model, investigation.options
        self.clock = investigation.clock

    def reach(self, specification: Moore | None) -> Outcome:
        try:
            return self._extracted() if specification is None else self._decided(specification)
        except OutOfTimeError:
            reason = f"The search stopped at its limit of {self.options.timeout:g} s."
            return self._unknown(reason, self.options.noise, timed_out=True)

    def _extracted(self) -> Outcome:
        found = self.clock.finish(extract(self.investigation))
        if isinstance(found, Obstacle):
            return self._unknown(found.reason, self.options.noise)
        if isinstance(found, Pair):
            pair = WordPair((found.plain.word, found.padded.word), found.identity)
            return self._refuted(None, found.plain.run.label, pair, found.plain, found.padded)
        return self._proved(found)

    def _decided(self, automaton: Moore) -> Outcome:
        noise = self.options.noise
        found = self.clock.finish(self.investigation.decide(automaton, noise))
        if isinstance(found, FoundInvariant):
            return self._proved(Proof(automaton, found, noise))
        if isinstance(found, Witness):
            wanted = automaton.output_on(step.letter for step in steps(found.word))
            return self._refuted(automaton, wanted, Counterexample(found.word), found)
        reason = "The output comes so near a tie that floats cannot tell its side."
        return self._unknown(reason, noise)

    def _refuted(
        self,
        automaton: Moore | None,
        wanted: str | None,
        evidence: Counterexample | WordPair,
        *witnesses: Witness,
    ) -> Outcome:
        structure, words = self.investigation.structure, evidence.words
        try:
            cause = self.clock.finish(diagnose(self.model, structure, words[-1], wanted))
        except OutOfTimeError:
            cause = None
        precision = max(witness.run.precision for witness in witnesses) + _SPARE_BITS
        try:
            outcome = self._checked(automaton, self.options.noise, precision, evidence)
        except checker.CheckError as error:
            return self._unconfirmed(error, self.options.noise)
        return replace(
            outcome, words=words, cause=cause, notes=(cause.sentence(),) if cause else ()
        )

    def _proved(self, proof: Proof) -> Outcome:
        notes = []
        if self.options.largest_noise:
            proof, note = largest_noise(self.investigation, proof)
            notes.append(note)
        try:
            outcome = self._with_cascade(proof)
        except checker.CheckError as error:
            return self._unconfirmed(error, proof.noise)
        return replace(outcome, notes=(*notes, *outcome.notes))

    def _with_cascade(self, proof: Proof) -> Outcome:
        try:
            full, precision, cascade = self.clock.finish(attach_cascade(self.investigation, proof))
            return self._checked_proof(full, cascade, precision)
        except NoCascadeError as error:
            reason = str(error)
        except OutOfTimeError:
            reason = "the time ran out"
        except checker.Rejected as error:
            if error.rule not in _CASCADE_RULES:
                raise
            reason = f"the checker does not confirm the one that floats suggested ({error})"
        note = f"No cascade: {reason}."
        if self.options.require_cascade:
            advice = "An invariant was found: try again without --require-cascade."
            return Outcome("unknown", notes=(note, advice))
        outcome = self._checked_proof(proof)
        return replace(outcome, notes=(note,))

    def _checked_proof(
        self, proof: Proof, cascade: Cascade | None = None, precision: int = 0
    ) -> Outcome:
        found = proof.invariant
        budget = min(_COMPACTION + self.clock.work / 8, 40 * _COMPACTION)
        with suppress(OutOfTimeError):
            found = self.clock.finish(found.compacted(budget))
        precision = max(precision, found.precision)
        return self._checked(
            proof.automaton, proof.noise, precision, found.written(), cascade, found.max_length
        )

    def _checked(
        self,
        automaton: Moore | None,
        noise: Fraction,
        precision: int,
        evidence: Evidence,
        cascade: Cascade | None = None,
        max_length: int | None = None,
    ) -> Outcome:
        self.clock.announce("checking the certificate")
        certificate = Certificate(
            model=self.model,
            automaton=automaton,
            conditions=Conditions(noise, self.options.float32, self.options.ignore_empty),
            precision=precision,
            coordinates=self.model.coordinates,
            evidence=evidence,
            cascade=cascade,
            max_length=max_length,
        )
        text = format_certificate(certificate)
        claim = checker.validate(text)
        theorem = checker.bind(claim, self.question)
        # A proof must show that each letter is an identity, a refutation that one is not.
        letters = [evidence.identity] if isinstance(evidence, WordPair) else self.options.identities
        for letter in letters:
            checker.bind(claim, replace(self.question, model=None, identity=letter))
        return Outcome(theorem.verdict, text, theorem, automaton, max_length=max_length)

    def _unconfirmed(self, error: checker.CheckError, noise: Fraction) -> Outcome:
        if error.rule in ("shape", "binding", "unreadable"):
            raise InternalError(f"the checker rejects our own certificate: {error}") from error
        return self._unknown(f"The checker does not confirm what floats suggested: {error}", noise)

    def _unknown(self, reason: str, noise: Fraction, timed_out: bool = False) -> Outcome:
        reached = self.clock.summary()
        advice = ["a longer --timeout", "another --seed"] if timed_out else []
        advice += ["less --noise"] if noise else []
        advice += ["a proof without --float32"] if self.options.float32 else []
        advice += ["training with state noise, which widens margins"]
        notes = [
            reason,
            *([f"It reached {reached}."] if reached else []),
            f"Try {', or '.join(advice)}.",
        ]
        return Outcome("unknown", notes=tuple(notes))
