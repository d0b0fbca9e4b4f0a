"""Automata and machines (section 3). An automaton is a machine that uses less of the format."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from .document import FORMATS, Node

Allowed = frozenset[str] | None  # The labels of an output. None asks nothing.
Vertex = TypeVar("Vertex")


class Case(NamedTuple):
    label: str | None  # None applies to every answer.
    states: frozenset[int]


def matches(answer: str | None, label: str, bits: bool) -> bool:
    """The answer None is "no label". A `?` in an answer is matched only by a `?`."""
    if not bits or answer is None:
        return answer == label
    pairs = zip(answer, label, strict=False)
    return len(answer) == len(label) and all(wanted in (found, "?") for found, wanted in pairs)


def allows(allowed: Allowed, answer: str | None, bits: bool) -> bool:
    return allowed is None or any(matches(answer, label, bits) for label in allowed)


def implies(found: Allowed, wanted: Allowed, bits: bool) -> bool:
    """Whether each label of one output lies within one of the other's."""
    if found is None:
        return wanted is None
    return all(allows(wanted, label, bits) for label in found)


def is_single(allowed: Allowed, bits: bool) -> bool:
    return allowed is not None and len(allowed) == 1 and not (bits and "?" in min(allowed))


def output_text(allowed: Allowed) -> str:
    if allowed is None:
        return "any label"
    return " or ".join(map(repr, sorted(allowed))) or "no label"


def reachable(
    starts: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]
) -> Collection[Vertex]:
    """The starts and all that they lead to, the nearest first."""
    found: dict[Vertex, None] = {}
    pending = deque(starts)
    while pending:
        if (vertex := pending.popleft()) not in found:
            found[vertex] = None
            pending += successors(vertex)
    return found


class Machine:
    def __init__(self, node: Node, alphabet: Collection[str] | None = None) -> None:
        """Its letters must be those of `alphabet`, or without one, any that are distinct."""
        keys = "format", "letters", "initial", "next", "output"
        self.is_automaton = node.get("format").value not in FORMATS["machine"]
        if self.is_automaton:
            _, letters, initial, rows, outputs = node.fields(*keys)
        else:
            _, letters, initial, rows, outputs, _ = node.fields(*keys, "then", optional=["names"])
        self.version = node.version("automaton") if self.is_automaton else 2  # Of an automaton.
        if alphabet is None:
            alphabet = sorted({item.string() for item in letters.items()} - {""})
        self.letters = letters.permutation(alphabet)
        self.output = [self.read_output(item) for item in outputs.items()]
        self.size = size = len(self.output)
        self.initial = initial.index(size)
        self.next = [self.read_row(row) for row in rows.items(size)]  # By the letters it offers.
        self.then = [self.read_then(item) for item in node.get("then", [None] * size).items(size)]
        for name in node.get("names").items(size) if node.has("names") else ():
            name.string()

    def read_output(self, node: Node) -> Allowed:
        if node.is_null():
            return None
        if not node.is_list():
            return frozenset([node.string()])
        node.since(2, self.version)
        return frozenset(map(Node.string, node.some_items() if self.is_automaton else node.items()))

    def read_row(self, node: Node) -> dict[str, int]:
        entries = zip(self.letters, node.items(len(self.letters)), strict=True)
        return {a: x.index(self.size) for a, x in entries if self.is_automaton or not x.is_null()}

    def read_then(self, node: Node) -> list[Case] | None:
        if node.is_null():
            return None
        cases = []
        for label, states in (case.items(2) for case in node.items()):
            indices = frozenset(state.index(self.size) for state in states.items())
            cases.append(Case(None if label.is_null() else label.string(), indices))
        return cases

    @property
    def has_then(self) -> bool:
        return any(cases is not None for cases in self.then)

    def cases(self, q: int) -> list[Case]:
        """Without a `then`, every answer goes on from q itself."""
        cases = self.then[q]
        return [Case(None, frozenset([q]))] if cases is None else cases

    def continuations(self, q: int) -> set[int]:
        return {s for case in self.cases(q) for s in case.states}

    def reads_answers(self, q: int) -> bool:
        """Whether it has a case with a label."""
        return any(case.label is not None for case in self.cases(q))

    @cached_property
    def live(self) -> set[int]:
        """The least set with each s that offers a letter into a state that `matters`."""
        entered_from: list[list[int]] = [[] for _ in range(self.size)]
        continues: list[list[int]] = [[] for _ in range(self.size)]
        for q, row in enumerate(self.next):
            for successor in row.values():
                entered_from[successor].append(q)
            for s in self.continuations(q):
                continues[s].append(q)
        live = set[int]()
        pending = [q for q, allowed in enumerate(self.output) if allowed is not None]
        while pending:
            for s in entered_from[q := pending.pop()]:
                if s not in live:
                    live.add(s)
                    pending += continues[s]
            entered_from[q] = []
        return live

    def matters(self, q: int) -> bool:
        """Whether q asks something or has a live continuation."""
        return self.output[q] is not None or not self.live.isdisjoint(self.continuations(q))

    def arrivals(self, ignore_empty: bool, max_length: int | None = None) -> set[int]:
        """The states that words of these lengths can arrive at, whatever the answers are."""
        latest, length = {self.initial}, 0
        reached = set() if ignore_empty else {self.initial}
        while latest and length != max_length:
            sources = {s for q in latest for s in self.continuations(q)}
            latest = {q for s in sources for q in self.next[s].values()} - reached
            reached |= latest
            length += 1
        return reached

    def output_on(self, word: Iterable[str]) -> Allowed:
        """What is asked of a word, if there is no `then`."""
        q = self.initial
        for letter in word:
            if letter not in self.next[q]:
                return None
            q = self.next[q][letter]
        return self.output[q]

    def moved_by(self, letter: str) -> list[int]:
        """The states that the letter does not fix: all of them, if it is no letter."""
        return [q for q, row in enumerate(self.next) if row.get(letter) != q]
