"""Reward machines, as in https://github.com/RodrigoToroIcarte/reward_machines.

That project runs each line as Python. Here they are only matched against patterns.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from rncproof.automata.algebra import difference
from rncproof.automata.formula import FALSE, TRUE, Operator, Term, joined, names_in, negated
from rncproof.automata.guards import Guarded
from rncproof.automata.moore import Moore
from rncproof.automata.tables import Arc, Diagram, Vertex
from rncproof.errors import InputError, errors_in
from rncproof.exact import format_number, parse_number, quoted
from rncproof.words import format_letters

_STATE = r"\s*(-?[0-9]{1,18})\s*"
_TERMINALS = re.compile(rf"\[(?:{_STATE},)*(?:{_STATE}|\s*)\]")
_EDGE = re.compile(rf"""\({_STATE},{_STATE},\s*(?:'([^']*)'|"([^"]*)")\s*,(.*)\)""")
_REWARD = re.compile(r"\s*ConstantRewardFunction\s*\((?:\s*c\s*=)?([^()]*)\)\s*")
_LITERAL = re.compile(r"\s*(!?)\s*(\w+)\s*")
_ENDED = "ended"


@dataclass(frozen=True)
class _Ambiguous(Guarded):
    """The machine as written, which is refused over letters on which the library's differs."""

    library: Guarded

    def over(self, letters: Sequence[str]) -> Moore:
        ours, theirs = super().over(letters), self.library.over(letters)
        if (word := difference(ours, theirs)) is not None:
            written, paid = (x.output_on(word) or "none (it has ended)" for x in (ours, theirs))
            raise InputError(
                f"this reward machine has two meanings: after {format_letters(word)} its reward is "
                f"{written} as written, but {paid} in the reward_machines library. Choose with "
                "--rewards written or --rewards library, "
                'or in Python with RewardMachine(path, "library")'
            )
        return ours


def parse_reward_machine(text: str, reading: str | None = None) -> Guarded:
    """A word's output is its last reward; any, if it is empty or goes on after the episode's end.

    The first guard that holds is taken. If none does, the episode ends. `reading` is "written",
    "library", or None to insist that the two agree.
    """
    numbered = enumerate(text.split("\n"), 1)
    lines = [(n, code) for n, line in numbered if (code := re.split("#|//", line)[0].strip())]
    if not lines or not re.fullmatch(_STATE, lines[0][1]):
        raise InputError("a reward machine begins with its initial state, such as 0")
    first, start = lines[0][0], str(int(lines.pop(0)[1]))
    # The oldest files have no list of terminal states.
    listed = lines.pop(0)[1] if lines and _TERMINALS.fullmatch(lines[0][1]) else ""
    terminal = {str(int(state)) for state in re.findall(_STATE, listed)}
    if start in terminal:
        raise InputError(f"line {first}: the initial state is terminal")

    arcs = []
    for number, line in lines:
        with errors_in(f"line {number}"):
            tail, head, guard, reward = _edge(line)
        if tail not in terminal:
            arcs.append(Arc(tail, guard, _ENDED if head in terminal else head, reward))
    rows: dict[Hashable, list[Arc[Term]]] = {start: [], **{arc.head: [] for arc in arcs}}
    for arc in arcs:
        rows.setdefault(arc.tail, []).append(arc)
    rows[_ENDED] = [Arc(_ENDED, TRUE, _ENDED, None)]
    states, atoms = {q: Vertex(str(q)) for q in rows}, names_in(arc.label for arc in arcs)

    def read(as_library: bool) -> Guarded:
        taken = [arc for q, row in rows.items() for arc in _taken(q, row, as_library)]
        return Guarded(Diagram("Mealy", start, states, taken), atoms)

    if reading is None:
        return _Ambiguous(read(as_library=False).diagram, atoms, read(as_library=True))
    return read(as_library=reading == "library")


def _taken(state: Hashable, row: list[Arc[Term]], as_library: bool) -> Iterator[Arc[Term]]:
    """Each edge where no earlier guard holds, and then one that ends the episode with reward 0.

    The library keeps the last edge between two states, in the place of the first, and all
    terminal states are one to it. It pays the reward of the edge to that state if no guard holds.
    """
    fall = Arc(state, TRUE, _ENDED, "0")
    if as_library:
        last = {arc.head: arc for arc in row}
        row, fall = list(last.values()), last.get(_ENDED, fall)._replace(label=TRUE)
    failed: list[Term] = []
    for arc in [*row, fall]:
        yield arc._replace(label=joined(Operator.AND, [arc.label, *failed]))
        failed.append(negated(arc.label))


def _edge(line: str) -> tuple[str, str, Term, str]:
    edge = _EDGE.fullmatch(line)
    if edge is None:
        raise InputError(
            "expected an edge of a reward machine, such as (0,1,'a&!b',ConstantRewardFunction(1)), "
            f"not {quoted(line)}"
        )
    reward = _REWARD.fullmatch(edge[5])
    if reward is None:
        raise InputError(
            f"only a ConstantRewardFunction of a number is read, not {quoted(edge[5].strip())}"
        )
    value = format_number(parse_number(reward[1].strip()))
    return str(int(edge[1])), str(int(edge[2])), _guard(edge[3] or edge[4] or ""), value


def _guard(text: str) -> Term:
    terms = [[_literal(part, text) for part in term.split("&")] for term in text.split("|")]
    return joined(Operator.OR, [joined(Operator.AND, term) for term in terms])


def _literal(text: str, guard: str) -> Term:
    literal = _LITERAL.fullmatch(text)
    if literal is None:
        raise InputError(
            f"{quoted(guard)} is not a guard in disjunctive normal form, such as a&!b|c"
        )
    atom = {"True": TRUE, "False": FALSE}.get(literal[2]) or Term(Operator.ATOM, name=literal[2])
    return negated(atom) if literal[1] else atom
