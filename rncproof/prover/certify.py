"""From a network and a specification to a verdict that the checker has accepted."""

import json
from contextlib import closing, suppress
from dataclasses import replace

from rncproof import checker
from rncproof.automata.files import automaton_document
from rncproof.automata.moore import Moore
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InternalError
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.prover.bounded.meeting import Meeting
from rncproof.prover.cascade.attachment import attach_cascade
from rncproof.prover.cascade.tables import NoCascadeError
from rncproof.prover.checking import Certifier
from rncproof.prover.counterexamples.pairs import Pair
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.extraction.search import Extraction, Obstacle
from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.noise import largest_noise
from rncproof.prover.scheduling.arithmetic import search_arithmetic
from rncproof.prover.scheduling.schedule import Clock, OutOfTimeError, slowed
from rncproof.prover.task import Options, Progress
from rncproof.words import length

_CASCADE_RULES = ("trap", "settle", "digits", "order")
# The searches do not say why they give up.
_GAVE_UP = (
    "Every search gave up: the output may come too near a tie for floats to tell its side, "
    "or a proof may be larger than the searches allow."
)
# The search for the largest length stops twice to have its best checked, each time with this
# share of the time that then remains. The first result stands if the second takes too long.
_TIME_SPARED = (0.65, 0.4)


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
        identity=options.identities or None,
        noise=options.noise,
        float32=options.float32,
        ignore_empty=options.ignore_empty,
        max_length=options.max_length,
    )
    with search_arithmetic():
        return _Conclusion(investigation, question).reach(specification)


class _Conclusion:
    """Turns what the searches find into a checked outcome, or into the reason for none."""

    def __init__(self, investigation: Investigation, question: checker.Question):
        self.investigation, self.certifier = investigation, Certifier(investigation, question)
        self.options, self.clock = investigation.options, investigation.clock
        self.extraction = Extraction(investigation)

    def reach(self, specification: Moore | None) -> Outcome:
        try:
            if specification is None:
                return self._extracted()
            if self.options.largest_length:
                return self._as_far_as_possible(specification)
            return self._decided(specification)
        except OutOfTimeError:
            reason = f"The search stopped at its limit of {self.options.timeout:g} s."
            return self._unknown(reason, timed_out=True)
        except checker.CheckError as error:
            return self._unknown(_unconfirmed(error))

    def _extracted(self) -> Outcome:
        found = self.clock.finish(self.extraction.run())
        if isinstance(found, Obstacle):
            return self._unknown(found.reason)
        if isinstance(found, Pair):
            return self.certifier.pair(found)
        late = "A proof was found, but the time ran out before it was checked."
        self.clock.keep(self._unknown(late, timed_out=True))
        return self._proved(found)

    def _decided(self, automaton: Moore) -> Outcome:
        noise = self.options.noise
        found = self.clock.finish(self.investigation.decide(automaton, noise))
        if isinstance(found, FoundInvariant):
            return self._proved(Proof(automaton, found, noise))
        if isinstance(found, Witness):
            return self.certifier.counterexample(automaton, found)
        return self._unknown(_GAVE_UP)

    def _as_far_as_possible(self, automaton: Moore) -> Outcome:
        noise = self.options.noise
        problem = self.investigation.problem(automaton, noise)
        meeting = Meeting(problem, self.options.seed, self.clock)
        proof = refutation = None
        reason, is_over = None, False
        with closing(meeting.run()) as search:
            for share in _TIME_SPARED:
                with suppress(OutOfTimeError):
                    # Closing the wrapper leaves the search itself open.
                    self.clock.sparing(share).finish(slowed(1, search))
                    is_over, reason = True, _GAVE_UP
                found, witness = meeting.ladder.best, meeting.witness
                try:
                    if witness and (refutation is None or refutation.words != (witness.word,)):
                        refutation = self.certifier.counterexample(automaton, witness)
                        self.clock.keep(self._both_sides(proof, refutation))
                    if found and found.max_length is None:
                        return self._proved(Proof(automaton, found, noise))
                    if found and (proof is None or proof.max_length != found.max_length):
                        proof = self.certifier.proof(Proof(automaton, found, noise))
                        self.clock.keep(self._both_sides(proof, refutation))
                except checker.CheckError as error:
                    reason = _unconfirmed(error)
                if is_over:
                    break
        if outcome := self._both_sides(proof, refutation):
            return outcome
        if reason is None:
            raise OutOfTimeError
        return self._unknown(reason)

    def _both_sides(self, proof: Outcome | None, refutation: Outcome | None) -> Outcome | None:
        if refutation is None:
            return proof
        letters = length(refutation.words[0])
        if proof is None:
            return replace(refutation, shortest=letters == self.options.ignore_empty)
        shortest = proof.max_length == letters - 1
        return replace(proof, refutation=refutation, words=refutation.words, shortest=shortest)

    def _proved(self, proof: Proof) -> Outcome:
        notes = []
        if self.options.largest_noise:
            proof, note = largest_noise(self.investigation, proof)
            notes.append(note)
        is_full = proof.invariant.max_length is None
        outcome = self._with_cascade(proof) if is_full else self.certifier.proof(proof)
        return replace(outcome, notes=(*notes, *outcome.notes))

    def _with_cascade(self, proof: Proof) -> Outcome:
        try:
            # The proof matters more than its cascade, and has yet to be checked.
            clock = self.clock if self.options.require_cascade else self.clock.sparing(0.3)
            full, precision, cascade = clock.finish(attach_cascade(self.investigation, proof))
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
        return replace(self.certifier.proof(proof), notes=(note,))

    def _unknown(self, reason: str, timed_out: bool = False) -> Outcome:
        reached, learned = self.clock.summary(), self.extraction.learned()
        advice = ["a longer --timeout", "another --seed"] if timed_out else []
        advice += ["less --noise"] if self.options.noise else []
        advice += ["a proof without --float32"] if self.options.float32 else []
        advice += ["training with state noise, which widens margins"]
        notes = [
            reason,
            *([f"It reached {reached}."] if reached else []),
            *([learned.sentence()] if learned else []),
            f"Try {', or '.join(advice)}.",
        ]
        automaton = learned.automaton if learned else None
        return Outcome("unknown", automaton=automaton, notes=tuple(notes))


def _unconfirmed(error: checker.CheckError) -> str:
    if error.rule in ("shape", "binding", "unreadable"):
        raise InternalError(f"the checker rejects our own certificate: {error}") from error
    return f"The checker does not confirm what floats suggested: {error}"
