"""The invariant of kind `wires`, as it is written. Reading it is the rule `shape`."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ..arithmetic.readout import Range
from ..formats.header import Header
from ..formats.model import Model, primed
from ..formats.node import Node
from ..formats.outputs import Bits
from ..limits import MAX_OVER, limit
from .circuit import Circuit, Latch

Over = tuple[int, ...]
ZERO, ONE = (Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))


class Tie(NamedTuple):
    """A name lies in one interval when the literal is false, and in another when it is true."""

    literal: int
    false: Range
    true: Range


def read_own_circuit(certificate: Node, header: Header) -> Circuit:
    """A certificate's circuit, whose first wires are the model's inputs."""
    node = certificate.get("circuit")
    circuit = Circuit(node)
    same = circuit.signals == header.model.signals
    node.get("signals").need(same, "the model's `signals`, in the same order")
    return circuit


class WireInvariant:
    def __init__(self, node: Node, model: Model, circuit: Circuit) -> None:
        node.get("kind").among(["wires"], "wires, as the certificate has a circuit")
        _, ties, output = node.fields("kind", "ties", "output")
        self.circuit = circuit
        # Of the inputs, the tied units and the states.
        self.ties = {name: Tie(wire, ZERO, ONE) for wire, name in enumerate(model.inputs, 1)}
        self.overs: dict[str, Over] = {}  # Of the tied units.

        step_units = {unit.name for unit in model.step}
        for name, entry in ties.entries().items():
            entry.need(name in step_units, "the tie of a `step` unit")
            literal, false, true, over = entry.fields("wire", "false", "true", "over")
            self.ties[name] = Tie(circuit.read_literal(literal), false.interval(), true.interval())
            self.overs[name] = self.read_over(over)
        for state in model.state:
            self.ties[state] = self.tie_of_state(state, ties)

        count = 1
        if isinstance(model.output, Bits):
            count = len(circuit.outputs)
            if len(model.output.names) != count:
                output.fail(f"is for {count} outputs, but the model has another number of bits")
        self.output_overs = [self.read_over(over) for over in output.items(count)]

    def read_over(self, node: Node) -> Over:
        wires = tuple(map(self.circuit.read_literal, node.items()))
        node.need(all(wire > 0 for wire in wires), "a list of wires, without negations")
        node.need(len(set(wires)) == len(wires), "a list of distinct wires")
        limit(len(wires), MAX_OVER, "the number of wires in an over")
        return wires

    def tie_of_state(self, state: str, ties: Node) -> Tie:
        """x is tied to a latch's old wire as x′ is to its new wire."""
        if primed(state) not in self.overs:
            ties.fail(f"lacks key {primed(state)!r}")
        tie = self.ties[primed(state)]
        latch = self.circuit.gates.get(abs(tie.literal))
        if not isinstance(latch, Latch):
            ties.get(primed(state)).get("wire").fail("must be a latch's new wire or its negation")
        return Tie(latch.old if tie.literal > 0 else -latch.old, tie.false, tie.true)

    def numbers(self) -> Iterator[Fraction]:
        for tie in self.ties.values():
            yield from tie.false + tie.true
