"""Writing a specification for the checker, with each letter spelt as a certificate spells it."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from rncproof import checker
from rncproof.api.certificates import Speller
from rncproof.api.sources import Identities, identity_tuple
from rncproof.api.specifications import (
    Formula,
    Rules,
    SpecificationSource,
    Written,
    own_machine,
    read_specification,
    specification_name,
)
from rncproof.automata.algebra import align
from rncproof.automata.documents import automaton_document
from rncproof.automata.letters import UnknownLettersError
from rncproof.automata.moore import Moore
from rncproof.errors import InputError

if TYPE_CHECKING:
    from rncproof.automata.guards import Guarded


def speller(
    spec: SpecificationSource, identity: Identities, outputs: Sequence[str] | None = None
) -> Speller:
    """Reads any file now. The result can be pickled. `outputs` are the user's model's names."""
    read, identities = read_specification(spec), identity_tuple(identity)
    if isinstance(read, Formula | Rules) and read.letters is None:
        return partial(_spell_formulas, read, identities, outputs)
    if isinstance(read, Written) and read.letters is None:
        return partial(_over_letters, partial(_read_over, read, identities))
    name = specification_name(spec)
    if not isinstance(read, Written | Moore):
        return partial(_over_letters, partial(_spell_out, read, identities))
    machine = own_machine(read, identities, name)
    return partial(_over_letters, partial(_respell, machine, name, identities))


def _over_letters(spell: Callable[[tuple[str, ...]], str], claim: checker.Claim) -> str:
    return spell(claim.letters)


def _spell_formulas(
    read: Formula | Rules,
    identity: tuple[str, ...],
    outputs: Sequence[str] | None,
    claim: checker.Claim,
) -> str:
    """As a circuit if the certificate has one, since their automaton may be far too large."""
    if claim.signals is not None:
        from rncproof.api.monitors import circuit_text, misplaced_rule

        if fault := misplaced_rule(read, claim.output_names if outputs is None else outputs):
            raise checker.Rejected("binding", fault)
        if claim.has_circuit and not identity:
            return circuit_text(read, claim.signals)
    return _read_over(read, identity, claim.letters)


def _respell(
    machine: Moore, source: str, identity: tuple[str, ...], letters: tuple[str, ...]
) -> str:
    # Letters that do not fit, and labels that the model lacks, are for the checker to find.
    with suppress(InputError):
        machine = align(machine, letters, lambda _: True, identity, source)
    return json.dumps(automaton_document(machine))


def _spell_out(guarded: "Guarded", identity: tuple[str, ...], letters: tuple[str, ...]) -> str:
    return _respell(guarded.automaton(letters, identity), guarded.name, identity, letters)


@lru_cache(maxsize=8)
def _read_over(read: Written, identity: tuple[str, ...], letters: tuple[str, ...]) -> str:
    try:
        machine = read.automaton(letters, identity)
    except UnknownLettersError as error:
        # The certificate is about something else, so it is at fault and the text is not.
        unknown = sorted(set(error.names))
        message = f"the specification and the model do not share the letters {unknown}"
        raise checker.Rejected("binding", message) from None
    return json.dumps(automaton_document(machine))
