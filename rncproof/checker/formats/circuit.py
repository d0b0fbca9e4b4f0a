"""Signals, whose sets are letters, and circuits of gates and latches over them (section 12)."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import compress, product
from typing import NamedTuple

from ..boxes import Bounds, point
from ..errors import limit
from .document import Node, repeats
from .machine import reachable

MAX_LISTED_SIGNALS = 16
MAX_SIGNAL_LENGTH = 256

Values = dict[int, bool]  # By wire.
Contents = tuple[bool, ...]  # What the latches of a cone hold.


def read_signals(node: Node) -> tuple[str, ...]:
    signals = []
    for item in node.items():
        name = item.string()
        limit(len(name), MAX_SIGNAL_LENGTH, "the length of a signal's name")
        plain = name != "" and not any(c in ",{}" or c.isspace() for c in name)
        item.need(plain, "a name without commas, braces or white space")
        signals.append(name)
    if again := repeats(signals):
        node.fail(f"repeats {again[0]!r}")
    return tuple(signals)


def spell(signals: Iterable[str]) -> str:
    return "{" + ",".join(sorted(signals)) + "}"


def signals_in(letter: str) -> frozenset[str]:
    """The inverse of `spell`."""
    return frozenset(letter[1:-1].split(",")) - {""}


def letters_over(signals: Sequence[str]) -> Iterator[str]:
    for chosen in product((False, True), repeat=len(signals)):
        yield spell(compress(signals, chosen))


@dataclass(frozen=True)  # So two are compared by their signals, and not letter by letter.
class SignalAlphabet(Mapping[str, Bounds]):
    """Each letter's input box. Any letter can be looked up, but only few can be listed."""

    signals: tuple[str, ...]

    def __getitem__(self, letter: str) -> Bounds:
        present = signals_in(letter)
        if spell(present) != letter or not present.issubset(self.signals):
            raise KeyError(letter)
        return point(Fraction(signal in present) for signal in self.signals)

    def __iter__(self) -> Iterator[str]:
        return letters_over(self.few_signals())

    def __len__(self) -> int:
        return 1 << len(self.few_signals())

    def few_signals(self) -> tuple[str, ...]:
        limit(len(self.signals), MAX_LISTED_SIGNALS, "with an automaton, the number of signals")
        return self.signals


def holds(literal: int, values: Mapping[int, bool]) -> bool:
    return values[literal] if literal > 0 else not values[-literal]


class And(NamedTuple):
    operands: tuple[int, ...]

    def value(self, values: Values) -> bool:
        return all(holds(literal, values) for literal in self.operands)


class Latch(NamedTuple):
    """As a gate, it computes its new wire."""

    set: int
    keep: int
    old: int

    @property
    def operands(self) -> tuple[int, ...]:
        return self.set, self.keep, self.old

    def value(self, values: Values) -> bool:
        return holds(self.set, values) or (holds(self.keep, values) and values[self.old])


class Circuit:
    def __init__(self, node: Node) -> None:
        keys = "format", "signals", "gates", "outputs"
        _, signals, entries, outputs = node.fields(*keys, optional=["names"])
        node.version("circuit")
        self.signals = read_signals(signals)
        self.size = len(self.signals)  # The wires are 1, …, size.
        self.gates: dict[int, And | Latch] = {}  # By the wire that each computes, in order.
        self.new: dict[int, int] = {}  # For each latch's old wire, its new one.
        for entry in entries.items():
            self.add(entry)
        self.outputs = self.read_outputs(outputs)
        self.names = [f"output {i}" for i in range(len(self.outputs))]
        if node.has("names"):
            names = node.get("names").items(len(self.outputs))
            self.names = [f"the rule {name.string()!r}" for name in names]

    def add(self, entry: Node) -> None:
        if entry.has("and"):
            (operands,) = entry.fields("and")
            self.gates[self.size + 1] = And(tuple(map(self.read_literal, operands.items())))
            self.size += 1
        else:
            setter, keeper = map(self.read_literal, entry.fields("set", "keep"))
            old, new = self.size + 1, self.size + 2
            self.gates[new] = Latch(setter, keeper, old)
            self.new[old] = new
            self.size = new

    def read_literal(self, node: Node) -> int:
        """One of the wires that are made so far, or its negation."""
        if type(node.value) is not int or not 1 <= abs(node.value) <= self.size:
            node.fail(f"must be a literal of the first {self.size} wires")
        return int(node.value)

    def read_outputs(self, node: Node) -> list[int]:
        of_latches = set(self.new)  # What the old wires determine.
        for wire, gate in self.gates.items():
            if all(abs(literal) in of_latches for literal in gate.operands):
                of_latches.add(wire)
        outputs = []
        for item in node.some_items():
            literal = self.read_literal(item)
            item.need(abs(literal) in of_latches, "determined by the latches' old wires")
            outputs.append(literal)
        return outputs

    def sources(self, wire: int) -> list[int]:
        """The wires that give it its value: its operands, or the new wire of an old wire."""
        if wire in self.gates:
            return list(map(abs, self.gates[wire].operands))
        return [self.new[wire]] if wire in self.new else []

    def derivation(self, literal: int, given: Collection[int]) -> set[int] | None:
        """The gates that compute a literal from the given wires, if those determine it."""
        gates = set[int]()
        wires = [abs(literal)]
        for wire in wires:  # The list grows, so the nearest wires come first.
            if wire not in given and wire not in gates:
                if wire not in self.gates:  # A signal, or an old wire.
                    return None
                gates.add(wire)
                wires += self.sources(wire)
        return gates

    def compute(self, gates: Iterable[int], values: Values) -> Values:
        """Adds the values of these gates, which are in order."""
        for wire in gates:
            values[wire] = self.gates[wire].value(values)
        return values

    def label(self, word: Iterable[str]) -> str:
        cone = Cone(self, self.outputs)
        successor = lru_cache(256)(cone.successor)  # A long power soon repeats its contents.
        return cone.label_at(reduce(successor, word, cone.initial))


class Cone:
    """The automaton whose states are contents of latches, and whose labels are these outputs."""

    def __init__(self, circuit: Circuit, outputs: Sequence[int]) -> None:
        self.circuit, self.outputs = circuit, outputs
        wires = sorted(reachable(map(abs, outputs), circuit.sources))
        self.size = len(wires)
        self.signals = {w: circuit.signals[w - 1] for w in wires if w <= len(circuit.signals)}
        self.old = [wire for wire in wires if wire in circuit.new]
        self.gates = [wire for wire in wires if wire in circuit.gates]
        self.initial: Contents = (False,) * len(self.old)

    def values(self, contents: Contents, letter: str) -> Values:
        present = signals_in(letter)
        values = {wire: name in present for wire, name in self.signals.items()}
        values.update(zip(self.old, contents, strict=True))
        return self.circuit.compute(self.gates, values)

    def successor(self, contents: Contents, letter: str) -> Contents:
        values = self.values(contents, letter)
        return tuple([values[self.circuit.new[old]] for old in self.old])

    def label_at(self, contents: Contents) -> str:
        values = self.values(contents, "{}")  # No output depends on the letter.
        return label_of(self.outputs, values)


def label_of(outputs: Iterable[int], values: Values) -> str:
    return "".join("1" if holds(literal, values) else "0" for literal in outputs)
