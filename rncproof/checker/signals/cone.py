"""Running a circuit: only the wires that some of its outputs depend on."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

from .alphabet import signals_in
from .circuit import Circuit, Values, holds

Contents = tuple[bool, ...]  # What the cone's latches hold.


def wires_behind(circuit: Circuit, outputs: Sequence[int]) -> list[int]:
    wires, pending = set[int](), list(outputs)
    while pending:
        wire = abs(pending.pop())
        if wire not in wires:
            wires.add(wire)
            if wire in circuit.gates:
                pending += circuit.gates[wire].operands
            if wire in circuit.new:
                pending.append(circuit.new[wire])
    return sorted(wires)


class Cone:
    """The automaton whose states are contents of latches, and whose labels are these outputs."""

    def __init__(self, circuit: Circuit, outputs: Sequence[int]) -> None:
        self.circuit, self.outputs = circuit, outputs
        wires = wires_behind(circuit, outputs)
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


def run(circuit: Circuit, word: Iterable[str]) -> str:
    """The circuit's label for a word."""
    cone = Cone(circuit, circuit.outputs)
    successor = lru_cache(256)(cone.successor)  # A long power soon repeats its contents.
    return cone.label_at(reduce(successor, word, cone.initial))
