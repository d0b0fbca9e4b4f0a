"""The syntax tree of a past-LTL formula."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple


class Operator(Enum):
    """There is no `->` or `start`: they are parsed to `!a | b` and `WY false`."""

    ATOM = "atom"
    TRUE = "true"
    FALSE = "false"
    NOT = "!"
    AND = "&"
    OR = "|"
    IFF = "<->"
    YESTERDAY = "Y"
    WEAK_YESTERDAY = "WY"
    ONCE = "O"
    HISTORICALLY = "H"
    SINCE = "S"
    RELEASE = "P"


# The temporal operators, each with its value on the empty trace.
TEMPORAL = {
    Operator.YESTERDAY: False,
    Operator.WEAK_YESTERDAY: True,
    Operator.ONCE: False,
    Operator.HISTORICALLY: True,
    Operator.SINCE: False,
    Operator.RELEASE: True,
}


class Window(NamedTuple):
    """From `low` to `high` letters ago, ends included. Without `high`, back to the first letter."""

    low: int
    high: int | None


@dataclass(frozen=True)
class Node:
    """A formula. AND and OR have two or more operands, and only an ATOM has a `name`.

    `a S b` is `b | (a & Y(a S b))`, and `a P b` is `b & (a | WY(a P b))`.
    ONCE, HISTORICALLY and SINCE may have a `window`, which `circuit_of` unrolls.
    """

    operator: Operator
    operands: tuple["Node", ...] = ()
    name: str = ""
    window: Window | None = None

    @cached_property
    def subformulas(self) -> tuple["Node", ...]:
        """Each distinct subformula once, after its operands; the formula itself is last."""
        found: dict[Node, None] = {}

        def visit(node: Node) -> None:
            if node not in found:
                for operand in node.operands:
                    visit(operand)
                found[node] = None

        visit(self)
        return tuple(found)

    @cached_property
    def atoms(self) -> tuple[str, ...]:
        """The names of the atoms, sorted."""
        return tuple(sorted(f.name for f in self.subformulas if f.operator is Operator.ATOM))

    @property
    def on_empty_trace(self) -> bool:
        """The value before any letter, by ltlf2dfa's convention."""
        if self.operator in TEMPORAL:
            return TEMPORAL[self.operator]
        values = [operand.on_empty_trace for operand in self.operands]
        match self.operator:
            case Operator.NOT:
                return not values[0]
            case Operator.IFF:
                return values[0] == values[1]
            case Operator.AND | Operator.TRUE:
                return all(values)
            case _:
                return any(values)
