"""Reward machines, as in https://github.com/RodrigoToroIcarte/reward_machines.

That project runs each line as Python. Here they are only matched against patterns.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rncproof.automata.algebra import difference
from rncproof.automata.formula import FALSE, TRUE, Operator, Term, joined, names_in, negated
from rncproof.automata.guards import Guarded, Transition, disjoint, guarded_mealy
from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.exact import format_number, parse_number, quoted
from rncproof.words import format_letters

_STATE = r"\s*(-?[0-9]{1,18})\s*"
_TERMINALS = re.compile(rf"\[(?:{_STATE},)*(?:{_STATE}|\s*)\]")
_EDGE = re.compile(rf"""\({_STATE},{_STATE},\s*(?:'([^']*)'|"([^"]*)")\s*,(.*)\)""")
_REWARD = re.compile(r"\s*ConstantRewardFunction\s*\((?:\s*c\s*=)?([^()]*)\)\s*")
_LITERAL = re.compile(r"\s*(!?)\s*(\w+)\s*")
_ENDED = "ended"


_Rows = dict[str, list[Transition[str]]]


@dataclass(frozen=True)
class _Ambiguous(Guarded):
    """The machine as written, which is refused over letters on which the library's differs."""

    library: Guarded

    def automaton(self, letters: Sequence[str] | None, identities: Sequence[str] = ()) -> Moore:
        ours, theirs = (Guarded.automaton(x, letters, identities) for x in (self, self.library))
        if (word := difference(ours, theirs)) is not None:
            written, paid = (x.output_on(word) or "none (it has ended)" for x in (ours, theirs))
            raise InputError(
                f"{self.name}: this reward machine has two meanings: after {format_letters(word)} "
                f"its reward is {written} as written, but {paid} in the reward_machines library. "
                "Choose with --rewards written or --rewards library, or in Python with "
                'RewardMachine(path, "library")'
            )
        return ours


def parse_reward_machine(text: str, source: str, reading: str | None = None) -> Guarded:
    """A word's output is its last reward; any, if it is empty or goes on after the episode's end.

    The first guard that holds is taken. If none does, the episode ends. `reading` is "written",
    "library", or None to insist that the two agree.
    """
    numbered = enumerate(re.split(r"\r\n?|\n", text), 1)
    lines = [(n, code) for n, line in numbered if (code := re.split("#|//", line)[0].strip())]
    if not lines or not re.fullmatch(_STATE, lines[0][1]):
        raise InputError(f"{source}: a reward machine begins with its initial state, such as 0")
    first, start = lines[0][0], str(int(lines.pop(0)[1]))
    # The oldest files have no list of terminal states.
    listed = lines.pop(0)[1] if lines and _TERMINALS.fullmatch(lines[0][1]) else ""
    terminal = {str(int(state)) for state in re.findall(_STATE, listed)}
    if start in terminal:
        raise InputError(f"{source}: line {first}: the initial state is terminal")

    rows: _Rows = {start: []}
    for number, line in lines:
        try:
            tail, head, guard, reward = _edge(line)
        except InputError as error:
            raise InputError(f"{source}: line {number}: {error}") from None
        if tail not in terminal:
            head = _ENDED if head in terminal else head
            rows.setdefault(tail, []).append(Transition(guard, head, number, reward))
            rows.setdefault(head, [])
    arcs = sorted((arc for row in rows.values() for arc in row), key=lambda arc: arc.line)
    atoms = names_in(arc.guard for arc in arcs)
    written, library = (
        guarded_mealy(atoms, start, _completed(rows, as_library, source), source)
        for as_library in (False, True)
    )
    if reading is None:
        return _Ambiguous(**vars(written), library=library)
    return library if reading == "library" else written


def _completed(rows: _Rows, as_library: bool, source: str) -> _Rows:
    """With an edge that ends the episode where no guard holds. As written, its reward is 0.

    The library keeps the last edge between two states, in the place of the first, and all
    terminal states are one to it. It pays the reward of the edge to that state if no guard holds.
    """
    completed = {}
    for state, row in rows.items():
        fall = Transition(TRUE, _ENDED, 0, "0")
        if as_library:
            last = {arc.target: arc for arc in row}
            row, fall = list(last.values()), replace(last.get(_ENDED, fall), guard=TRUE)
        completed[state] = disjoint([*row, fall], state, source, first_wins=True)
    return completed | {_ENDED: [Transition(TRUE, _ENDED, 0, None)]}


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
