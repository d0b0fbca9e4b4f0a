"""A circuit of gates and latches, and what a set of its wires determines."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ..formats.document import read_version
from ..formats.node import Node
from .alphabet import read_signals

Values = dict[int, bool]  # By wire.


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
        form, signals, entries, outputs = node.fields(*keys, optional=["names"])
        read_version(form, "circuit")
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

    def derivation(self, literal: int, given: Collection[int]) -> set[int] | None:
        """The gates that compute a literal from the given wires, if those determine it."""
        gates = set[int]()
        wires = [abs(literal)]
        for wire in wires:  # The list grows, so the nearest wires come first.
            if wire not in given and wire not in gates:
                if wire not in self.gates:  # A signal, or an old wire.
                    return None
                gates.add(wire)
                wires += map(abs, self.gates[wire].operands)
        return gates

    def compute(self, gates: Iterable[int], values: Values) -> Values:
        """Adds the values of these gates, which are in order."""
        for wire in gates:
            values[wire] = self.gates[wire].value(values)
        return values
