"""JFLAP's `.jff` files: finite automata, and Moore and Mealy machines."""

import re
from collections.abc import Hashable, Iterator, Mapping
from xml.etree.ElementTree import Element, ParseError, fromstring

from rncproof.automata.letters import SILENT
from rncproof.automata.moore import Moore
from rncproof.automata.tables import Arc, Diagram, Kind, Vertex
from rncproof.errors import InputError
from rncproof.exact import quoted

_OTHER_TYPES = {
    "pda": "a pushdown automaton",
    "turing": "a Turing machine",
    "turingbb": "a Turing machine",
    "grammar": "a grammar",
    "re": "a regular expression",
    "lsystem": "an L-system",
}
_KINDS: dict[str, Kind] = {"fa": "acceptor", "moore": "Moore", "mealy": "Mealy"}


def parse_jflap(text: str) -> Moore:
    try:
        structure = fromstring(text.lstrip())
    except ParseError as error:
        raise InputError(f"not valid XML: {error}") from None
    kind = structure.findtext("type", "").strip()
    if structure.tag != "structure" or not kind:
        raise InputError("expected a <structure> with a <type>, as JFLAP 7 saves it")
    if kind not in _KINDS:
        raise InputError(
            f"this JFLAP file holds {_OTHER_TYPES.get(kind, quoted(kind))}; "
            "only finite automata and Moore and Mealy machines are read"
        )
    states: dict[Hashable, Vertex] = {}
    starts = []
    for state in structure.iter("state"):
        key, accepts = state.get("id", "").strip(), state.find("final") is not None
        if key in states:
            raise InputError(f"two states have the id {quoted(key)}")
        output = str(int(accepts)) if kind == "fa" else state.findtext("output", "")
        states[key] = Vertex(state.get("name") or key, output)
        if state.find("initial") is not None:
            starts.append(key)
    if len(starts) != 1:
        raise InputError(f"one state must be initial, and {len(starts)} are")
    arcs = list(_arcs(structure, states, kind))
    if not arcs:
        raise InputError("there is no transition, so the automaton has no letters")
    return Diagram(_KINDS[kind], starts[0], states, arcs).machine()


def _arcs(structure: Element, states: Mapping[Hashable, Vertex], kind: str) -> Iterator[Arc[str]]:
    for number, transition in enumerate(structure.iter("transition"), 1):
        tail, head = (transition.findtext(end, "").strip() for end in ("from", "to"))
        place = f"transition {number}"
        if unknown := [end for end in (tail, head) if end not in states]:
            raise InputError(f"{place}: no state has the id {quoted(unknown[0])}")
        place += f", from the state {quoted(states[tail].name)}"
        output = transition.findtext("transout", "") if kind == "mealy" else None
        for letter in _letters(transition.findtext("read", ""), kind, place):
            yield Arc(tail, letter, head, output)


def _letters(read: str, kind: str, place: str) -> list[str]:
    """One character or, in a finite automaton, a range of them such as [0-9]."""
    if read in ("", "λ", *SILENT):
        raise InputError(f"{place}: it reads nothing (λ); the automaton must be deterministic")
    if kind == "fa" and (ends := re.fullmatch(r"\[([ -~])-([ -~])\]", read)) and ends[1] <= ends[2]:
        return [chr(code) for code in range(ord(ends[1]), ord(ends[2]) + 1)]
    if len(read) > 1:
        raise InputError(
            f"{place}: to JFLAP, {quoted(read)} is not one letter or a list of them; "
            "give each character a transition of its own"
        )
    return [read]
