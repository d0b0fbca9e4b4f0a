"""Reward machines, as in https://github.com/RodrigoToroIcarte/reward_machines.

That project runs each line as Python. Here they are only matched against patterns.
"""

import re

from rncproof.automata.formula.tree import Node, Operator
from rncproof.automata.guarded import Guarded, Transition, disjoint, guarded_mealy, otherwise
from rncproof.automata.guards import FALSE, TRUE, atoms_in, joined, negated
from rncproof.errors import InputError
from rncproof.exact import format_number, parse_number, quoted

_STATE = r"\s*(-?[0-9]{1,18})\s*"
_TERMINALS = re.compile(rf"\[(?:{_STATE},)*(?:{_STATE}|\s*)\]")
_EDGE = re.compile(rf"""\({_STATE},{_STATE},\s*(?:'([^']*)'|"([^"]*)")\s*,(.*)\)""")
_REWARD = re.compile(r"\s*ConstantRewardFunction\s*\((?:\s*c\s*=)?([^()]*)\)\s*")
_LITERAL = re.compile(r"\s*(!?)\s*(\w+)\s*")
_ENDED = "ended"


def parse_reward_machine(text: str, source: str) -> Guarded:
    """A word's output is its last reward; any, if it is empty or goes on after the episode's end.

    The first guard that holds is taken. If none does, the episode ends with the reward 0.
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

    rows: dict[str, list[Transition[str]]] = {start: []}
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
    for state, row in rows.items():
        fall = Transition(otherwise(row), _ENDED, first, "0")
        rows[state] = disjoint([*row, fall], state, source, first_wins=True)
    rows[_ENDED] = [Transition(TRUE, _ENDED, first, None)]
    return guarded_mealy(atoms_in([arc.guard for arc in arcs]), start, rows, source)


def _edge(line: str) -> tuple[str, str, Node, str]:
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


def _guard(text: str) -> Node:
    terms = [[_literal(part, text) for part in term.split("&")] for term in text.split("|")]
    return joined(Operator.OR, [joined(Operator.AND, term) for term in terms])


def _literal(text: str, guard: str) -> Node:
    literal = _LITERAL.fullmatch(text)
    if literal is None:
        raise InputError(
            f"{quoted(guard)} is not a guard in disjunctive normal form, such as a&!b|c"
        )
    atom = {"True": TRUE, "False": FALSE}.get(literal[2]) or Node(Operator.ATOM, name=literal[2])
    return negated(atom) if literal[1] else atom
