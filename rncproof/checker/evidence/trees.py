"""Trees of `split` and `split_input` nodes, which divide a box and an input box into pieces."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Generic, TypeAlias, TypeVar

from ..boxes import Bounds, End, dimension, halves, side
from ..formats.header import Header
from ..formats.node import Node
from ..numerals import decimal, interval

Leaf = TypeVar("Leaf")
Tree: TypeAlias = "Split[Leaf] | Leaf"


class Open:
    """A leaf of a step tree of which nothing is asked (section 11)."""


OPEN = Open()


def is_open(node: Node, header: Header) -> bool:
    return node.value == "open" and header.max_length is not None


class Split(Generic[Leaf]):
    def __init__(
        self, node: Node, box: Bounds, inputs: Bounds, read_leaf: Callable[[Node], Leaf]
    ) -> None:
        self.of_input = not node.has("split")
        key, piece = ("split_input", inputs) if self.of_input else ("split", box)
        axis, at, low, high = node.fields(key, "at", "low", "high")
        self.axis, self.at = axis.index(dimension(piece)), at.number()
        start, end = side(piece, self.axis)
        if not start < self.at < end:
            at.fail(f"is {decimal(self.at)}, not strictly inside {interval(start, end)}")
        below, above = halves(piece, self.axis, self.at)
        if self.of_input:
            self.low: Tree[Leaf] = read_tree(low, box, below, read_leaf)
            self.high: Tree[Leaf] = read_tree(high, box, above, read_leaf)
        else:
            self.low = read_tree(low, below, inputs, read_leaf)
            self.high = read_tree(high, above, inputs, read_leaf)


def read_tree(
    node: Node, box: Bounds, inputs: Bounds, read_leaf: Callable[[Node], Leaf]
) -> "Tree[Leaf]":
    """A `box` or `inputs` that may not be split is given as (), which has no axis."""
    if node.has("split") or node.has("split_input"):
        return Split(node, box, inputs, read_leaf)
    return read_leaf(node)


def leaves(tree: "Tree[Leaf]") -> Iterator[Leaf]:
    pending = [tree]
    while pending:
        tree = pending.pop()
        if isinstance(tree, Split):
            pending += tree.high, tree.low
        else:
            yield tree


def numbers_in(
    tree: "Tree[Leaf]", numbers_in_leaf: Callable[[Leaf], list[Fraction]]
) -> Iterator[Fraction]:
    pending = [tree]
    while pending:
        tree = pending.pop()
        if isinstance(tree, Split):
            yield tree.at
            pending += tree.low, tree.high
        else:
            yield from numbers_in_leaf(tree)


def pieces(
    tree: "Tree[Leaf]",
    box: tuple[End, ...],
    inputs: tuple[End, ...],
    convert: Callable[[Fraction], End],
    place: str,
) -> Iterator[tuple[Leaf, tuple[End, ...], tuple[End, ...], str]]:
    """Each leaf, with its piece of the box, its piece of the inputs, and its place.

    Every pair of a state in `box` and an input in `inputs` lies in the pieces of some leaf.
    `convert` writes the place of a split in the same way as the ends of the boxes.
    """
    pending = [(tree, box, inputs, place)]
    while pending:
        tree, box, inputs, place = pending.pop()
        if not isinstance(tree, Split):
            yield tree, box, inputs, place
        elif tree.of_input:
            below, above = halves(inputs, tree.axis, convert(tree.at))
            pending.append((tree.high, box, above, f"{place}.high"))
            pending.append((tree.low, box, below, f"{place}.low"))
        else:
            below, above = halves(box, tree.axis, convert(tree.at))
            pending.append((tree.high, above, inputs, f"{place}.high"))
            pending.append((tree.low, below, inputs, f"{place}.low"))
