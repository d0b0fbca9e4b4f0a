"""Guards on edges, such as `a & ~b`, and the machines that have them. Their letters are sets."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import and_, or_
from typing import Generic, TypeVar

from lark import Lark, Token, Tree

from rncproof.automata.algebra import explore, listing, with_required_identity
from rncproof.automata.formula import FALSE, TRUE, Operator, Term, joined, names_in, negated
from rncproof.automata.letters import all_sets, atoms_of, set_letter, true_atoms
from rncproof.automata.moore import Moore
from rncproof.automata.parsing import Text, subtrees
from rncproof.automata.tables import require_room
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.time_limit import check_time

# In Unicode, Spot negates an atom of one letter by a line above it.
_GRAMMAR = r"""
start: any
?any: all (("|" | "||" | "∨") all)*
?all: _literal (("&" | "&&" | "∧") _literal)*
_literal: atom | negation | "(" any ")"
negation: ("~" | "!" | "¬") _literal | atom _OVERLINE
atom: /[^\W\d][\w.]*|[01⊤⊥]/ | QUOTED
QUOTED: /"(?:[^"\\]|\\.)+"/
_OVERLINE: "\u0305"
%ignore /\s+/
"""
_CONSTANTS = {"true": TRUE, "1": TRUE, "⊤": TRUE, "false": FALSE, "0": FALSE, "⊥": FALSE}


def has_operator(text: str) -> bool:
    return re.search("[&|~!∧∨¬\u0305]", text) is not None


@lru_cache(maxsize=1 << 14)
def parse_guard(text: str) -> Term | None:
    """None if the text is no guard."""
    try:
        return _term(Text(text, "guard").parse(_parser(), lambda _: ""))
    except InputError:
        return None


def truth_table(guard: Term, atoms: dict[str, int], true: int) -> int:
    """A truth table is an integer with one bit for each case; `true` has them all."""
    parts = [truth_table(operand, atoms, true) for operand in guard.operands]
    match guard.operator:
        case Operator.ATOM:
            return atoms[guard.name]
        case Operator.NOT:
            return true ^ parts[0]
        case Operator.AND | Operator.TRUE:
            return reduce(and_, parts, true)
        case _:
            return reduce(or_, parts, 0)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _term(tree: Tree[Token]) -> Term:
    first = tree.children[0]
    if isinstance(first, Token):
        if first.type == "QUOTED":
            return Term(Operator.ATOM, name=re.sub(r"\\(.)", r"\1", first[1:-1]))
        return _CONSTANTS.get(first.lower()) or Term(Operator.ATOM, name=str(first))
    parts = [_term(child) for child in subtrees(tree)]
    if tree.data == "negation":
        return negated(parts[0])
    return joined(Operator.AND if tree.data == "all" else Operator.OR, parts)


# For all their sets to be listed as letters, and for the guards of one state to be compared.
MAX_ATOMS = 12
MAX_ATOMS_OF_A_STATE = 22

State = TypeVar("State", bound=Hashable)


@dataclass(frozen=True)
class Guarded:
    """A Moore machine: for any set of atoms, just one (guard, target) of `edges[q]` holds.

    `atoms` are in the file's order, and `name` is what messages call the file.
    """

    name: str
    atoms: tuple[str, ...]
    initial: int
    edges: tuple[tuple[tuple[Term, int], ...], ...]
    output: tuple[str | None, ...]

    def automaton(self, letters: Sequence[str] | None, identities: Sequence[str] = ()) -> Moore:
        """Over a model's `letters` if they fit, and otherwise over all sets of the atoms."""
        read = [x for x in letters or () if not (x in identities and self._is_foreign(x))]
        machine = self._over(read if self._fits(read) else self._all_sets())
        for letter in identities:
            machine = with_required_identity(machine, letter, self.name)
        return machine

    def _is_foreign(self, letter: str) -> bool:
        return bool(true_atoms(letter)) and true_atoms(letter).isdisjoint(self.atoms)

    def _fits(self, letters: Sequence[str]) -> bool:
        """A name among sets is most likely padding, which should not be taken for `{}`."""
        alike = len({atoms_of(letter) is None for letter in letters}) == 1
        return alike and not set(self.atoms).difference(*map(true_atoms, letters))

    def _all_sets(self) -> list[str]:
        if len(self.atoms) > MAX_ATOMS:
            raise InputError(
                f"{self.name}: the guards have {len(self.atoms)} atoms; every set of atoms is a "
                f"letter, so the limit is {MAX_ATOMS} unless a model has letters for them all"
            )
        return all_sets(sorted(self.atoms))

    def _over(self, letters: Sequence[str]) -> Moore:
        require_room(len(self.edges), letters, self.name)
        sets = list(map(true_atoms, letters))
        atoms = {a: sum(1 << i for i, held in enumerate(sets) if a in held) for a in self.atoms}

        @cache
        def columns(guard: Term) -> list[int]:
            table = truth_table(guard, atoms, (1 << len(sets)) - 1)
            return [i for i, bit in enumerate(reversed(f"{table:b}")) if bit == "1"]

        rows = []
        for edges in self.edges:
            check_time()
            targets = {i: target for guard, target in edges for i in columns(guard)}
            rows.append(tuple(map(targets.__getitem__, range(len(sets)))))
        return Moore(tuple(letters), self.initial, tuple(rows), self.output)


@dataclass(frozen=True)
class Transition(Generic[State]):
    """An edge as a file has it. Only a Mealy machine's has an `output`."""

    guard: Term
    target: State
    line: int
    output: str | None = None


Rows = Mapping[State, Sequence[Transition[State]]]


def guarded_moore(
    atoms: Sequence[str],
    start: State,
    rows: Rows[State],
    outputs: Mapping[State, str | None],
    source: str,
) -> Guarded:
    """Where no guard holds, an edge leads to one more state, which rejects."""
    _require_names(atoms, source)
    index = {state: q for q, state in enumerate(rows)}
    sink, labels, edges = len(rows), [outputs[state] for state in rows], []
    for state, row in rows.items():
        arcs = [(arc.guard, index[arc.target]) for arc in disjoint(row, str(state), source)]
        if uncovered(row, source) is not None:
            arcs.append((otherwise(row), sink))
        edges.append(tuple(arcs))
    if any(arcs[-1][1] == sink for arcs in edges):
        edges.append(((otherwise([]), sink),))
        labels.append("0")
    return Guarded(source, tuple(atoms), index[start], tuple(edges), tuple(labels))


def guarded_mealy(atoms: Sequence[str], start: State, rows: Rows[State], source: str) -> Guarded:
    """A state for each pair of a Mealy state and the last output. The rows must be complete."""
    _require_names(atoms, source)
    rows = {state: disjoint(row, str(state), source) for state, row in rows.items()}

    def successors(pair: tuple[State, str | None]) -> list[tuple[State, str | None]]:
        return [(arc.target, arc.output) for arc in rows[pair[0]]]

    first: tuple[State, str | None] = start, None
    edges, outputs = [], []
    for (state, output), targets in explore(first, successors):
        edges.append(tuple(zip((arc.guard for arc in rows[state]), targets, strict=True)))
        outputs.append(output)
    return Guarded(source, tuple(atoms), 0, tuple(edges), tuple(outputs))


def otherwise(row: Iterable[Transition[State]]) -> Term:
    """The guard that holds where none of these does."""
    return joined(Operator.AND, [negated(arc.guard) for arc in row])


def uncovered(row: Sequence[Transition[State]], source: str) -> str | None:
    """A letter for which no guard holds, if there is one."""
    cases = _Cases(row, source)
    left = cases.table(otherwise(row))
    return cases.first(left) if left else None


def disjoint(
    row: Sequence[Transition[State]], state: str, source: str, first_wins: bool = False
) -> list[Transition[State]]:
    """The edges with no overlap. Unless the first wins, those that overlap must do the same."""
    cases = _Cases(row, source)
    kept: list[Transition[State]] = []
    tables: list[int] = []
    covered = 0
    for arc in row:
        check_time()
        table, guard = cases.table(arc.guard), arc.guard
        if table & covered:
            earlier = [(row[i], both) for i, other in enumerate(tables) if (both := table & other)]
            for other, both in earlier:
                if not first_wins and (other.target, other.output) != (arc.target, arc.output):
                    raise InputError(
                        f"{source}: line {arc.line}: the automaton is nondeterministic: "
                        f"{quoted(state)} has another edge for the letter "
                        f"{quoted(cases.first(both))} on line {other.line}"
                    )
            guard = joined(Operator.AND, [guard, otherwise(other for other, _ in earlier)])
        if table & ~covered:
            kept.append(Transition(guard, arc.target, arc.line, arc.output))
        tables.append(table)
        covered |= table
    return kept


class _Cases:
    """Every set of the atoms in one state's guards. Case i holds atom j if bit j of i is set."""

    def __init__(self, row: Sequence[Transition[State]], source: str) -> None:
        atoms = names_in([arc.guard for arc in row])
        if len(atoms) > MAX_ATOMS_OF_A_STATE:
            raise InputError(
                f"{source}: line {row[0].line}: the guards of this state have {len(atoms)} atoms, "
                f"and the limit is {MAX_ATOMS_OF_A_STATE}"
            )
        self.atoms: dict[str, int] = {}
        self.true = 1
        for j, atom in enumerate(atoms):
            self.atoms = {name: table | table << (1 << j) for name, table in self.atoms.items()}
            self.atoms[atom] = self.true << (1 << j)
            self.true |= self.atoms[atom]

    def table(self, guard: Term) -> int:
        return truth_table(guard, self.atoms, self.true)

    def first(self, table: int) -> str:
        return set_letter(atom for atom, holds in self.atoms.items() if holds & table & -table)


def _require_names(atoms: Sequence[str], source: str) -> None:
    for atom in atoms:
        if atoms_of(set_letter([atom])) != frozenset([atom]):
            raise InputError(
                f"{source}: the atom {listing([atom])} cannot stand in a set such as {{p,q}}; "
                "give it a name without commas or outer spaces"
            )
