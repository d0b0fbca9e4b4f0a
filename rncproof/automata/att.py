"""Acceptors in AT&T text, as OpenFst, foma and HFST print them.

The format is a table: `source target letter [letter] [weight]` or `state [weight]` on each line.
"""

import re
from functools import cache

from rncproof.automata.letters import SILENT
from rncproof.automata.moore import Moore
from rncproof.automata.tables import Arc, Diagram, Vertex, error_at
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.time_limit import check_time

_COMMENT = ("#", "//")
_SILENT = SILENT | {"<epsilon>", "@0@", "@_EPSILON_SYMBOL_@"}
_ESCAPED = {"@_SPACE_@": " ", "@_TAB_@": "\t"}
_SPECIAL = re.compile(r"@_(?:IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\..+@")
_STATE = re.compile(r"[0-9]{1,18}")
_ZERO = re.compile(r"[-+]?(?:0+\.?0*|\.0+)(?:[eE][-+]?[0-9]+)?")
_INFINITY = {"Infinity", "inf"}
_AMBIGUOUS = {
    ("final 0", "final"): "this is an arc without its letter, or an accepting state with a weight, "
    "which the one on line {} does not have",
    ("weighted", "repeated"): "the fourth column is 0, but on line {} it repeats the letter; "
    "this is a transducer",
}


def parse_att(text: str) -> Moore:
    # Whether each state accepts, or None if no line says.
    accepts: dict[int, bool | None] = {}
    arcs: list[Arc[str]] = []
    # The first line of each form that is ambiguous beside another.
    forms: dict[str, int] = {}
    state, letter = cache(_state), cache(_letter)
    for number, line in enumerate(text.split("\n"), start=1):
        check_time()
        try:
            match _columns(line):
                case [tail, head, name, *more]:
                    accepts.setdefault(state(tail))
                    accepts.setdefault(state(head))
                    forms.setdefault(_form_of_arc(name, more), number)
                    arcs.append(Arc(state(tail), letter(name), state(head), None, number))
                case [final, *weight]:
                    q, verdict = state(final), _accepts("".join(weight))
                    if accepts.get(q) not in (None, verdict):
                        raise InputError(f"state {q} is listed both as accepting and as rejecting")
                    accepts[q] = verdict
                    forms.setdefault(" ".join(["final", *weight]), number)
        except InputError as error:
            raise error_at(number, str(error)) from None
    if not arcs:
        raise InputError("there is no arc, so the automaton has no letters")
    if arcs[0].tail != (start := next(iter(accepts))):
        raise error_at(
            arcs[0].line,
            f"the start is unclear: the file begins with state {start}, but this first arc "
            f"leaves state {arcs[0].tail}; put an arc of the start first",
        )
    for (one, other), cause in _AMBIGUOUS.items():
        if one in forms and other in forms:
            raise error_at(forms[one], cause.format(forms[other]))
    states = {q: Vertex(str(q), "1" if verdict else "0") for q, verdict in accepts.items()}
    return Diagram("acceptor", start, states, arcs).machine(sorted({arc.label for arc in arcs}))


def _columns(line: str) -> list[str]:
    """The columns before any comment. Where a letter belongs, `#` is a letter."""
    columns = line.split("\t")
    # Only a repeated column shows that its spaces are part of a letter.
    if not (
        len(columns) in (4, 5)
        and columns[2] == columns[3] != ""
        and columns[0].isdigit()
        and columns[1].isdigit()
    ):
        columns = line.split()
    if "#" in line or "//" in line:
        for i, column in enumerate(columns):
            is_letter = i == 2 or (i == 3 and (column == columns[2] or len(columns) == 4))
            if column.strip().startswith(_COMMENT) and not is_letter:
                return columns[:i]
    return columns


def _form_of_arc(letter: str, more: list[str]) -> str:
    """What the columns after the letter are."""
    if len(more) > 2:
        raise InputError(f"an arc has at most 5 columns, not {len(more) + 3}")
    if not more:
        return "plain"
    if more[0] != letter:
        if more[1:] or not _ZERO.fullmatch(more[0]):
            raise InputError(
                f"the letter {quoted(letter)} has the output or weight {quoted(more[0])}, but only "
                "unweighted acceptors are read from AT&T text; write a Mealy machine in DOT"
            )
        return "weighted"
    if more[1:] and not _ZERO.fullmatch(more[1].strip() or "0"):
        raise InputError(f"the arc has the weight {quoted(more[1])}, and only 0 is allowed")
    # `0 0` is a repeated letter as much as a letter and its weight.
    return "plain" if letter == "0" else "repeated"


def _accepts(weight: str) -> bool:
    if weight not in _INFINITY and not _ZERO.fullmatch(weight or "0"):
        raise InputError(
            f"two columns are an accepting state and its weight, which must be 0, not "
            f"{quoted(weight)}; an arc needs a letter, and each accepting state its own line"
        )
    return weight not in _INFINITY


def _state(column: str) -> int:
    if column == "--":
        raise InputError("a second automaton begins here; a file must hold only one")
    if not _STATE.fullmatch(column):
        raise InputError(
            f"expected the number of a state, not {quoted(column)}; "
            "a line is `source target letter` or `state`, with tabs or spaces between"
        )
    return int(column)


def _letter(column: str) -> str:
    name = column.strip() or column
    if name in _SILENT:
        raise InputError(f"{quoted(name)} marks a silent move; the automaton must be deterministic")
    if _SPECIAL.fullmatch(name):
        raise InputError(f"{quoted(name)} is a wildcard or a flag; give each letter its own arc")
    return _ESCAPED.get(name, name)
