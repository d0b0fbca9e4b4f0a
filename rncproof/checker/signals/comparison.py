"""Whether two specifications agree, where either is a circuit: by structure, or by search."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

from ..errors import Rejected
from ..formats.automaton import Automaton
from ..limits import MAX_SEARCH
from .alphabet import letters_over
from .circuit import Circuit, Latch
from .cone import Cone, run

Pair = tuple[Any, Any]  # A state of the certificate's side, and one of the user's.


def compare_circuits(certified: Circuit, asked: Circuit, ignore_empty: bool) -> None:
    if len(certified.outputs) != len(asked.outputs):
        counts = f"the certificate has {len(certified.outputs)}, and yours {len(asked.outputs)}"
        raise Rejected("binding", f"the rules differ in number: {counts}")
    descriptions, search = dict[Hashable, int](), Search(ignore_empty)
    own_numbers, asked_numbers = numbered(certified, descriptions), numbered(asked, descriptions)
    for own, wanted, name in zip(certified.outputs, asked.outputs, asked.names, strict=True):
        if own_numbers[own] != asked_numbers[wanted]:
            first, second = Cone(certified, [own]), Cone(asked, [wanted])
            signals = sorted({*first.signals.values(), *second.signals.values()})
            search.compare(first, second, signals, name)


def compare_whole(
    certified: Circuit | Automaton,
    asked: Circuit | Automaton,
    signals: Sequence[str],
    ignore_empty: bool,
) -> None:
    """A circuit and an automaton, either way round, over all of the model's signals."""
    Search(ignore_empty).compare(machine_of(certified), machine_of(asked), signals, "the label")


def label_given(specification: Circuit | Automaton, word: Iterable[str]) -> str | None:
    if isinstance(specification, Circuit):
        return run(specification, word)
    return specification.label(word)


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


class Machine(Protocol):
    """One side of a search."""

    initial: Any
    size: int  # Its wires.

    def successor(self, state: Any, letter: str, /) -> Any: ...

    def label_at(self, state: Any, /) -> str | None: ...


class Table:
    size = 0

    def __init__(self, automaton: Automaton) -> None:
        self.automaton, self.initial = automaton, automaton.initial

    def successor(self, state: int, letter: str) -> int:
        return self.automaton.next[state][letter]

    def label_at(self, state: int) -> str | None:
        return self.automaton.output[state]


def machine_of(specification: Circuit | Automaton) -> Machine:
    if isinstance(specification, Circuit):
        return Cone(specification, specification.outputs)
    return Table(specification)


class Search:
    """The searches of one binding, which share a budget."""

    def __init__(self, ignore_empty: bool) -> None:
        self.ignore_empty, self.spent = ignore_empty, 0

    def compare(
        self, certified: Machine, asked: Machine, signals: Sequence[str], what: str
    ) -> None:
        """Judges every pair of states that a word reaches, the shortest words first."""
        start = certified.initial, asked.initial
        reached_by: dict[Pair, tuple[Pair, str]] = {}  # By a non-empty word: its last step.

        def judge(pair: Pair, last_step: tuple[Pair, str] | None) -> None:
            found, wanted = certified.label_at(pair[0]), asked.label_at(pair[1])
            if wanted is not None and found != wanted:
                word = word_text(last_step, reached_by, start)
                values = f"{found!r} in the certificate and {wanted!r} in yours"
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
