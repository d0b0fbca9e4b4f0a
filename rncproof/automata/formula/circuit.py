"""Formulas as one flat list of gates, with windows unrolled and equal parts shared."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rncproof.automata.formula.tree import Node, Operator, Window
from rncproof.errors import InputError

MAX_GATES = 2_000_000


class Gate(NamedTuple):
    """A `Node` without a window, whose operands are the positions of earlier gates."""

    operator: Operator
    operands: tuple[int, ...] = ()
    name: str = ""


@dataclass(frozen=True)
class FormulaCircuit:
    """After any letter, formula i has the value of gate `outputs[i]`; before, `on_empty_trace[i]`.

    Each temporal gate remembers one bit, which starts as `TEMPORAL` says.
    """

    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]
    on_empty_trace: tuple[bool, ...]

    @property
    def atoms(self) -> tuple[str, ...]:
        """In the order in which the formulas first name them."""
        return tuple(gate.name for gate in self.gates if gate.operator is Operator.ATOM)


def circuit_of(formulas: Iterable[Node]) -> FormulaCircuit:
    """Linear in the formulas, where a window that ends b letters ago counts b times."""
    formulas = tuple(formulas)
    builder = _Builder()
    outputs = tuple(map(builder.formula, formulas))
    return FormulaCircuit(tuple(builder.gates), outputs, tuple(f.on_empty_trace for f in formulas))


class _Builder:
    def __init__(self) -> None:
        self.gates: dict[Gate, int] = {}

    def formula(self, node: Node) -> int:
        operands = tuple(map(self.formula, node.operands))
        if node.window is None:
            return self.gate(node.operator, *operands, name=node.name)
        return self.unrolled(node.operator, operands, node.window)

    def gate(self, operator: Operator, *operands: int, name: str = "") -> int:
        if len(self.gates) > MAX_GATES:
            raise InputError(f"too large: its windows unroll to more than {MAX_GATES:,} gates")
        return self.gates.setdefault(Gate(operator, operands, name), len(self.gates))

    def unrolled(self, operator: Operator, operands: tuple[int, ...], window: Window) -> int:
        """Widen the window from [0,0] to [0,b−a], then move it a letters into the past.

        The delays of the first part hold a count in unary, so they add few states.
        """
        target = operands[-1]
        if window.high is None:
            value = self.gate(operator, *operands)
        else:
            value = target
            join = Operator.AND if operator is Operator.HISTORICALLY else Operator.OR
            for _ in range(window.high - window.low):
                value = self.gate(join, target, self.moved(operator, operands, value))
        for _ in range(window.low):
            value = self.moved(operator, operands, value)
        return value

    def moved(self, operator: Operator, operands: tuple[int, ...], value: int) -> int:
        """From the operator's value over [a,b], that over [a+1,b+1]."""
        if operator is Operator.HISTORICALLY:
            return self.gate(Operator.WEAK_YESTERDAY, value)
        before = self.gate(Operator.YESTERDAY, value)
        return before if operator is Operator.ONCE else self.gate(Operator.AND, operands[0], before)
