"""Chooses the identity letter, and if need be the automaton, for a proof's cascade."""

from dataclasses import replace

from rncproof.automata.algebra import identity_letters
from rncproof.automata.moore import Moore
from rncproof.certificate.cascade import Cascade
from rncproof.exact import quoted
from rncproof.prover.cascade.evidence import cascade_of
from rncproof.prover.cascade.tables import NoCascadeError
from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.scheduling.schedule import SECOND, Work, within

_TRIED_LETTERS = 8


def attach_cascade(investigation: Investigation, proof: Proof) -> Work[tuple[Proof, int, Cascade]]:
    """The proof that carries the cascade, the precision that this needs, and the cascade."""
    if not investigation.structure.is_rnc_plus:
        raise NoCascadeError(f"the network is no RNC₊, since {investigation.structure.reason}")
    automaton = proof.automaton
    named = [proof.identity] if proof.identity else []
    letters = list(dict.fromkeys([*named, *investigation.options.identities]))
    letters = letters or list(identity_letters(automaton))
    if not letters and None in automaton.output:
        letters = list(automaton.letters)
    failure = NoCascadeError("the automaton has no identity letter")
    for letter in letters[:_TRIED_LETTERS]:
        try:
            tables = yield from investigation.tables(letter)
            carrier = replace(proof, identity=letter)
            if tables.homomorphism(automaton) is None and None in automaton.output:
                carrier = (yield from _prove_extracted(investigation, proof, letter)) or carrier
            if (maps_to := tables.homomorphism(carrier.automaton)) is None:
                raise NoCascadeError(
                    f"the tables for {quoted(letter)} do not map onto the automaton"
                )
            return carrier, *(yield from cascade_of(tables, maps_to))
        except NoCascadeError as error:
            failure = error
    raise failure


def _prove_extracted(
    investigation: Investigation, proof: Proof, identity: str
) -> Work[Proof | None]:
    """The network need not keep apart the states in which a specification asks for no output."""
    extracted = yield from investigation.limit_automaton(identity)
    if extracted is None or not _agrees(
        extracted, proof.automaton, investigation.options.ignore_empty
    ):
        return None
    found = yield from within(5 * SECOND, investigation.decide(extracted, proof.noise))
    if isinstance(found, FoundInvariant) and found.max_length is None:
        return Proof(extracted, found, proof.noise, identity)
    return None


def _agrees(automaton: Moore, specification: Moore, ignore_empty: bool) -> bool:
    def successors(state: int, wanted: int) -> set[tuple[int, int]]:
        return set(zip(automaton.next[state], specification.next[wanted], strict=True))

    start = automaton.initial, specification.initial
    seen = successors(*start) if ignore_empty else {start}
    queue = list(seen)
    for state, wanted in queue:
        if specification.output[wanted] not in (None, automaton.output[state]):
            return False
        fresh = successors(state, wanted) - seen
        seen |= fresh
        queue += fresh
    return True
