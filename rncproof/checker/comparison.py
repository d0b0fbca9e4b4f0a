"""Whether two specifications agree, where either is a circuit: by structure, or by search."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from .errors import Rejected
from .formats.circuit import Circuit, Cone, Latch, letters_over
from .formats.machine import Allowed, Machine, implies, output_text

MAX_SEARCH = 1 << 22

Pair = tuple[Any, Any]  # A state of the certificate's side, and one of the user's.


def compare(
    certified: Circuit | Machine,
    asked: Circuit | Machine,
    signals: Sequence[str],
    ignore_empty: bool,
    bits: bool,
) -> None:
    """Two circuits rule by rule, or a circuit and an automaton over all of the model's signals."""
    if isinstance(certified, Circuit) and isinstance(asked, Circuit):
        compare_circuits(certified, asked, ignore_empty)
    else:
        Search(ignore_empty, bits).compare(side_of(certified), side_of(asked), signals, "the label")


def compare_circuits(certified: Circuit, asked: Circuit, ignore_empty: bool) -> None:
    if len(certified.outputs) != len(asked.outputs):
        counts = f"the certificate has {len(certified.outputs)}, and yours {len(asked.outputs)}"
        raise Rejected("binding", f"the rules differ in number: {counts}")
    descriptions, search = dict[Hashable, int](), Search(ignore_empty, bits=False)
    own_numbers, asked_numbers = numbered(certified, descriptions), numbered(asked, descriptions)
    for own, wanted, name in zip(certified.outputs, asked.outputs, asked.names, strict=True):
        if own_numbers[own] != asked_numbers[wanted]:
            first, second = Cone(certified, [own]), Cone(asked, [wanted])
            signals = sorted({*first.signals.values(), *second.signals.values()})
            search.compare(side_of(first), side_of(second), signals, name)


def numbered(circuit: Circuit, descriptions: dict[Hashable, int]) -> dict[int, int]:
    """A number for each literal. Literals with the same number always have the same value."""
    numbers: dict[int, int] = {}

    def describe(wire: int, *description: Hashable) -> None:
        number = descriptions.setdefault(description, len(descriptions) + 1)
        numbers[wire], numbers[-wire] = number, -number

    for wire, name in enumerate(circuit.signals, 1):
        describe(wire, "signal", name)
    for wire, gate in circuit.gates.items():
        if isinstance(gate, Latch):
            describe(gate.old, "old", numbers[gate.set], numbers[gate.keep])
            describe(wire, "new", numbers[gate.set], numbers[gate.keep])
        else:
            describe(wire, "and", frozenset(numbers[literal] for literal in gate.operands))
    return numbers


class Side(NamedTuple):
    """One side of a search."""

    initial: Any
    size: int  # Its wires.
    successor: Callable[[Any, str], Any]
    output: Callable[[Any], Allowed]


def side_of(specification: Circuit | Cone | Machine) -> Side:
    if isinstance(specification, Machine):
        if not specification.is_automaton:
            raise Rejected("binding", "a machine cannot be compared with a circuit")
        table, outputs = specification.next, specification.output
        return Side(specification.initial, 0, lambda q, a: table[q][a], outputs.__getitem__)
    if isinstance(specification, Circuit):
        return side_of(Cone(specification, specification.outputs))
    cone = specification
    return Side(cone.initial, cone.size, cone.successor, lambda x: frozenset([cone.label_at(x)]))


class Search:
    """The searches of one binding, which share a budget."""

    def __init__(self, ignore_empty: bool, bits: bool) -> None:
        self.ignore_empty, self.bits, self.spent = ignore_empty, bits, 0

    def compare(self, certified: Side, asked: Side, signals: Sequence[str], what: str) -> None:
        """Judges every pair of states that a word reaches, the shortest words first."""
        start = certified.initial, asked.initial
        reached_by: dict[Pair, tuple[Pair, str]] = {}  # By a non-empty word: its last step.

        def judge(pair: Pair, last_step: tuple[Pair, str] | None) -> None:
            found, wanted = certified.output(pair[0]), asked.output(pair[1])
            if not implies(found, wanted, self.bits):
                word = word_text(last_step, reached_by, start)
                values = (
                    f"{output_text(found)} in the certificate and {output_text(wanted)} in yours"
                )
                raise Rejected("binding", f"the rules differ: on {word}, {what} is {values}")

        if not self.ignore_empty:
            judge(start, None)
        pending = deque([start])
        while pending:
            pair = pending.popleft()
            self.spend((certified.size + asked.size) << len(signals), what)
            for letter in letters_over(signals):
                after = certified.successor(pair[0], letter), asked.successor(pair[1], letter)
                if after not in reached_by:
                    reached_by[after] = pair, letter
                    judge(after, (pair, letter))
                    if after != start:
                        pending.append(after)

    def spend(self, cost: int, what: str) -> None:
        self.spent += cost
        if self.spent > MAX_SEARCH:
            raise Rejected(
                "binding",
                f"the checker cannot tell whether {what} means the same in the certificate as in "
                "your specification, since it is spelt differently and too large to search; "
                "certify the model against these very rules",
            )


def word_text(
    step: tuple[Pair, str] | None, reached_by: dict[Pair, tuple[Pair, str]], start: Pair
) -> str:
    """The word that ends with this step, for a message."""
    letters = []
    while step is not None:
        pair, letter = step
        letters.append(letter)
        step = None if pair == start else reached_by[pair]
    return f"the word {' '.join(reversed(letters))!r}" if letters else "the empty word"
