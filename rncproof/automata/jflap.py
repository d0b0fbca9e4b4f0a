"""JFLAP's `.jff` files: finite automata, and Moore and Mealy machines."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring

from rncproof.automata.letters import SILENT
from rncproof.automata.moore import Moore
from rncproof.automata.tables import from_mealy, from_partial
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

# For each state and letter, the next state and a Mealy machine's output.
_Rows = dict[str, dict[str, tuple[str, str | None]]]


def parse_jflap(text: str, source: str) -> Moore:
    try:
        structure = fromstring(text.lstrip())
    except ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}") from None
    kind = structure.findtext("type", "").strip()
    if structure.tag != "structure" or not kind:
        raise InputError(f"{source}: expected a <structure> with a <type>, as JFLAP 7 saves it")
    if kind not in ("fa", "moore", "mealy"):
        raise InputError(
            f"{source}: this JFLAP file holds {_OTHER_TYPES.get(kind, quoted(kind))}; "
            "only finite automata and Moore and Mealy machines are read"
        )
    states = _states(structure, source)
    starts = [key for key, state in states.items() if state.find("initial") is not None]
    if len(starts) != 1:
        raise InputError(f"{source}: one state must be initial, and {len(starts)} are")
    letters, rows = _transitions(structure, states, kind, source)
    outputs: dict[str, str | None] = {}
    for key, state in states.items():
        if kind == "fa":
            outputs[key] = "0" if state.find("final") is None else "1"
            continue
        outputs[key] = state.findtext("output", "")
        if missing := [letter for letter in letters if letter not in rows[key]]:
            raise InputError(
                f"{source}: {_named(state)} has no transition for {quoted(missing[0])}, "
                "and a machine with outputs needs one"
            )
    if kind == "mealy":
        return from_mealy(letters, starts[0], rows, source)
    targets = {key: {x: arc[0] for x, arc in row.items()} for key, row in rows.items()}
    return from_partial(letters, starts[0], targets, outputs, source)


def _named(state: Element) -> str:
    return f"the state {quoted(state.get('name') or state.get('id', ''))}"


def _states(structure: Element, source: str) -> dict[str, Element]:
    states: dict[str, Element] = {}
    for state in structure.iter("state"):
        if states.setdefault(state.get("id", "").strip(), state) is not state:
            raise InputError(f"{source}: {_named(state)} has the id of an earlier one")
    return states


def _transitions(
    structure: Element, states: dict[str, Element], kind: str, source: str
) -> tuple[list[str], _Rows]:
    rows: _Rows = {key: {} for key in states}
    letters: dict[str, None] = {}
    for number, transition in enumerate(structure.iter("transition"), 1):
        tail, head = (transition.findtext(end, "").strip() for end in ("from", "to"))
        place = f"{source}: transition {number}"
        if unknown := [end for end in (tail, head) if end not in states]:
            raise InputError(f"{place}: no state has the id {quoted(unknown[0])}")
        place += f", from {_named(states[tail])}"
        arc = head, transition.findtext("transout", "") if kind == "mealy" else None
        for letter in _letters(transition.findtext("read", ""), kind, place):
            if rows[tail].setdefault(letter, arc) != arc:
                raise InputError(
                    f"{place}: the automaton is nondeterministic: "
                    f"an earlier transition also reads {quoted(letter)}"
                )
            letters[letter] = None
    if not letters:
        raise InputError(f"{source}: there is no transition, so the automaton has no letters")
    return list(letters), rows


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
