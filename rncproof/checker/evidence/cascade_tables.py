"""A cascade as it is written (section 4)."""

from collections.abc import Iterator
from fractions import Fraction

from ..formats.automaton import Automaton
from ..formats.node import Node
from ..limits import MAX_SETTLE, limit


class Cascade:
    def __init__(self, node: Node, names: tuple[str, ...], automaton: Automaton) -> None:
        order, pivots, settle, states = node.fields("order", "pivots", "settle", "states")
        self.order = order.permutation(names)
        self.settle = read_settle(settle)
        self.pivots = {
            x: None if pivot.is_null() else pivot.interval()
            for x, pivot in zip(names, pivots.fields(*names), strict=True)
        }
        items = states.some_items()
        self.states = [CascadeState(item, names, automaton, len(items)) for item in items]

    def numbers(self) -> Iterator[Fraction]:
        for pivot in self.pivots.values():
            yield from pivot or ()
        for state in self.states:
            yield from state.trap + state.fixpoint


class CascadeState:
    def __init__(self, node: Node, names: tuple[str, ...], automaton: Automaton, size: int) -> None:
        keys = "digits", "trap", "fixpoint", "next", "settle", "maps_to"
        digits, trap, fixpoint, successors, counts, maps_to = node.fields(*keys)
        letters = automaton.letters
        self.digits = dict(zip(names, map(read_digit, digits.items(len(names))), strict=True))
        self.trap = trap.box(len(names))
        self.fixpoint = fixpoint.box(len(names))
        indices = [item.index(size) for item in successors.fields(*letters)]
        self.next = dict(zip(letters, indices, strict=True))
        self.settle = dict(zip(letters, map(read_settle, counts.fields(*letters)), strict=True))
        self.maps_to = maps_to.index(len(automaton.output))


def read_digit(node: Node) -> int:
    digit = node.natural(1)
    node.need(digit <= 3, "1, 2 or 3")
    return digit


def read_settle(node: Node) -> int:
    return limit(node.natural(), MAX_SETTLE, "a settle count")
