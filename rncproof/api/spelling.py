"""Writing a specification for the checker, with each letter spelt as a certificate spells it."""

import json
from contextlib import suppress
from functools import lru_cache, partial

from rncproof import checker
from rncproof.api.certificates import Speller
from rncproof.api.specifications import (
    SpecificationSource,
    Written,
    load_specification,
    specification_name,
)
from rncproof.automata.algebra import align
from rncproof.automata.files import automaton_document
from rncproof.automata.letters import UnknownLettersError
from rncproof.automata.moore import Moore
from rncproof.errors import InputError


def speller(spec: SpecificationSource, identity: str | None) -> Speller:
    """Reads any file now. The result can be pickled."""
    if isinstance(spec, Written) and spec.letters is None:
        return partial(_read_over, type(spec), spec.text, identity)
    machine = load_specification(spec, identity=identity)
    return partial(_respell, machine, specification_name(spec), identity)


def _respell(machine: Moore, source: str, identity: str | None, letters: tuple[str, ...]) -> str:
    # Letters that do not fit, and labels that the model lacks, are for the checker to find.
    with suppress(InputError):
        machine = align(machine, letters, lambda _: True, identity, source)
    return json.dumps(automaton_document(machine))


@lru_cache(maxsize=8)
def _read_over(
    kind: type[Written], text: str, identity: str | None, letters: tuple[str, ...]
) -> str:
    try:
        machine = kind(text).automaton(letters, identity)
    except UnknownLettersError as error:
        # The certificate is about something else, so it is at fault and the text is not.
        unknown = sorted(set(error.names))
        message = f"the specification and the model do not share the letters {unknown}"
        raise checker.Rejected("binding", message) from None
    return json.dumps(automaton_document(machine))
