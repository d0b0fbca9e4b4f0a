"""The minimal machine of past-LTL formulas."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_

from rncproof.automata.algebra import listing
from rncproof.automata.formula.circuit import circuit_of
from rncproof.automata.formula.tree import TEMPORAL, Node, Operator
from rncproof.automata.letters import (
    Letters,
    UnknownLettersError,
    all_sets,
    atoms_of,
    each,
    set_letter,
    true_atoms,
)
from rncproof.automata.moore import Moore
from rncproof.automata.reachable import by_classes, minimal_reachable
from rncproof.errors import InputError

MAX_ATOMS = 10
# States times gates. A short formula with windows can have very many of both.
_MAX_WORK = 10_000_000

_DELAYS = (Operator.YESTERDAY, Operator.WEAK_YESTERDAY)


def formula_automaton(
    tree: Node,
    letters: Sequence[str] | None = None,
    identity: Letters = None,
    source: str = "formula",
) -> Moore:
    """The minimal acceptor over `formula_letters`, in which `identity` fixes every state."""
    return rules_automaton([tree], letters, identity, source)


def rules_automaton(
    trees: Sequence[Node], letters: Sequence[str] | None, identity: Letters, source: str
) -> Moore:
    """The same for several formulas. An output has one character for each, `0` or `1`."""
    together = Node(Operator.AND, tuple(trees))
    letters, _ = formula_letters(together, letters, None, source)
    identities = []
    for given in each(identity):
        letters, spelt = formula_letters(together, letters, given, source)
        identities.append(spelt or given)
    skipped = {skipped_letter(together, letter) for letter in identities}
    kinds = {x: true_atoms(x).intersection(together.atoms) for x in letters if x not in skipped}
    has_windows = any(node.window for node in together.subformulas)

    def build(stand_ins: list[str]) -> Moore:
        monitor = Monitor(list(map(_factored, trees)), [kinds[letter] for letter in stand_ins])
        most = _MAX_WORK // len(monitor.program) if has_windows else None
        return minimal_reachable(stand_ins, monitor.start, monitor.successors, monitor.label, most)

    return by_classes(letters, kinds, build, identities, source)


def formula_letters(
    tree: Node,
    letters: Sequence[str] | None = None,
    identity: str | None = None,
    source: str = "formula",
) -> tuple[tuple[str, ...], str | None]:
    """The alphabet, by default every set of the atoms, and the identity as it is spelt there."""
    letters = list(_every_set(tree.atoms, source) if letters is None else letters)
    if missing := set(tree.atoms).difference(*map(true_atoms, letters)):
        raise UnknownLettersError(
            f"{source}: no letter makes {listing(sorted(missing))} true; "
            f"the letters are {listing(letters)}",
            sorted(missing),
        )
    if identity is not None and identity not in letters:
        same = [letter for letter in letters if true_atoms(letter) == true_atoms(identity)]
        if same:
            identity = same[0]
        else:
            letters.append(identity)
    return tuple(letters), identity


def skipped_letter(tree: Node, identity: str | None) -> str | None:
    """The identity, if it has none of the formula's atoms: then it is no step of the trace."""
    return identity if identity and true_atoms(identity).isdisjoint(tree.atoms) else None


def _every_set(atoms: Sequence[str], source: str) -> list[str]:
    if len(atoms) > MAX_ATOMS:
        raise InputError(
            f"{source}: {len(atoms)} atoms are too many; every set of atoms is a letter, "
            f"so at most {MAX_ATOMS} are allowed unless the letters are given"
        )
    for atom in atoms:
        if atoms_of(set_letter([atom])) != frozenset([atom]):
            raise InputError(
                f"{source}: the atom {listing([atom])} cannot stand in a set, so give the letters"
            )
    return all_sets(atoms)


def _factored(tree: Node) -> Node:
    """The same formula with `Y a & Y b` as `Y(a & b)`, and likewise for WY and `|`.

    A window such as `a & Y a & Y Y a & …` then needs a state per length, not one per history.
    """
    operands = tuple(map(_factored, tree.operands))
    if tree.operator in (Operator.AND, Operator.OR):
        return _joined(tree.operator, operands)
    return replace(tree, operands=operands)


def _joined(operator: Operator, parts: Sequence[Node]) -> Node:
    flat = [x for part in parts for x in (part.operands if part.operator is operator else [part])]
    joined = [part for part in flat if part.operator not in _DELAYS]
    for delay in _DELAYS:
        if inner := [part.operands[0] for part in flat if part.operator is delay]:
            joined.append(Node(delay, (_joined(operator, inner) if inner[1:] else inner[0],)))
    return Node(operator, tuple(joined)) if joined[1:] else joined[0]


class Monitor:
    """A state has the value of formula i as bit i, and above those one bit per temporal gate.

    A gate is evaluated on all letters at once, as an integer with one bit for each.
    """

    def __init__(self, formulas: Node | Sequence[Node], letters: list[frozenset[str]]) -> None:
        circuit = circuit_of([formulas] if isinstance(formulas, Node) else formulas)
        self.outputs = circuit.outputs
        temporal = [i for i, gate in enumerate(circuit.gates) if gate.operator in TEMPORAL]
        self.memory = len(temporal)
        self.width = len(letters)
        places = {i: place for place, i in enumerate(temporal, len(self.outputs))}
        start = (*circuit.on_empty_trace, *(TEMPORAL[circuit.gates[i].operator] for i in temporal))
        self.start = int("".join("01"[bit] for bit in reversed(start)), 2)
        truth = {
            atom: sum(1 << i for i, atoms in enumerate(letters) if atom in atoms)
            for atom in circuit.atoms
        }
        self.program = [
            (gate.operator, gate.operands, places.get(i, 0), truth.get(gate.name, 0))
            for i, gate in enumerate(circuit.gates)
        ]

    def label(self, state: int) -> str:
        return "".join("01"[state >> i & 1] for i in range(len(self.outputs)))

    def successors(self, state: int) -> list[int]:
        true = (1 << self.width) - 1
        values: list[int] = []
        kept: list[int] = []
        for operator, operands, place, atom in self.program:
            given = [values[i] for i in operands]
            before = true if place and state >> place & 1 else 0
            values.append(
                atom if operator is Operator.ATOM else _value(operator, given, before, true)
            )
            if place:
                kept.append(given[0] if operator in _DELAYS else values[-1])
        # Transpose: from a table for each bit to a state for each letter.
        kept[:0] = (values[i] for i in self.outputs)
        tables = [format(table, f"0{self.width}b") for table in reversed(kept)]
        return [int("".join(bits), 2) for bits in zip(*tables, strict=True)][::-1]


def _value(operator: Operator, given: list[int], before: int, true: int) -> int:
    match operator:
        case Operator.NOT:
            return true ^ given[0]
        case Operator.AND | Operator.TRUE:
            return reduce(and_, given, true)
        case Operator.IFF:
            return true ^ given[0] ^ given[1]
        case Operator.YESTERDAY | Operator.WEAK_YESTERDAY:
            return before
        case Operator.ONCE:
            return given[0] | before
        case Operator.HISTORICALLY:
            return given[0] & before
        case Operator.SINCE:
            return given[1] | (given[0] & before)
        case Operator.RELEASE:
            return given[1] & (given[0] | before)
        case _:
            return reduce(or_, given, 0)
