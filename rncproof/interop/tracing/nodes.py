"""The scalars of a trace, each with the one operation that computed it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rncproof.interop.network import Array, Weight

# The node for any value that depends on another word of the batch.
FOREIGN = 0
FINALS = ("softmax", "log_softmax", "argmax")


@dataclass(frozen=True, eq=False)
class Row:
    """The numbers of a sum. Equal rows are one object, which all steps share."""

    weights: tuple[Weight, ...] = ()
    biases: tuple[Weight, ...] = ()
    # An addition or an activation, whose unit may take in the terms of its operands.
    merges: bool = False


NO_ROW = Row()


class Node(NamedTuple):
    """`kind` is an activation, product, mix, one of `FINALS`, foreign, constant, token or input."""

    kind: str
    # The position of the last letter that it reads; -1 if it reads none.
    time: int
    # The sums of one matrix product share this tuple, so that work on it is done once.
    sources: tuple[int, ...] = ()
    row: Row = NO_ROW
    # A constant's value; the coordinate of an input or a softmax.
    value: Weight = 0


@dataclass(frozen=True)
class Traced:
    nodes: Array


Value = Traced | Array


def ancestors(
    nodes: Sequence[Node], roots: Iterable[int], keep: Callable[[int], bool]
) -> list[int]:
    """The nodes that the roots reach through kept nodes, in the order of their computing."""
    found: set[int] = set()
    followed: set[int] = set()
    pending = list(roots)
    while pending:
        index = pending.pop()
        if index not in found and keep(index):
            found.add(index)
            sources = nodes[index].sources
            if id(sources) not in followed:
                followed.add(id(sources))
                pending += sources
    return sorted(found)
