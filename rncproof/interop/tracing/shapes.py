"""Recognising a node in another step of a word."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from rncproof.interop.tracing.nodes import Node


class Shapes:
    """Numbers nodes by how their own step computes them, whatever the earlier steps gave."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of(self, nodes: Sequence[Node], indices: Iterable[int]) -> dict[int, int]:
        """`indices` ascend, and with each node come the sources of its own step."""
        shapes: dict[int, int] = {}
        readings: dict[tuple[int, int], int] = {}
        for index in indices:
            node = nodes[index]
            key = id(node.sources), node.time
            if key not in readings:
                parts = (
                    shapes[i] if nodes[i].time == node.time else _from_before(nodes[i])
                    for i in node.sources
                )
                readings[key] = self._number(tuple(parts))
            shapes[index] = self._number((node.kind, node.value, node.row, readings[key]))
        return shapes

    def _number(self, form: Hashable) -> int:
        return self._numbers.setdefault(form, len(self._numbers))


def twins(nodes: Sequence[Node], time: int) -> dict[int, int]:
    """From nodes of the step before `time` to those of the same shape and rank at `time`."""
    recent = (i for i, node in enumerate(nodes) if time - 1 <= node.time <= time)
    ranks: Counter[tuple[int, int]] = Counter()
    parts: dict[tuple[int, int, int], int] = {}
    for index, shape in Shapes().of(nodes, recent).items():
        key = nodes[index].time, shape
        parts[*key, ranks[key]] = index
        ranks[key] += 1
    return {
        index: parts[time, shape, rank]
        for (own, shape, rank), index in parts.items()
        if own < time and (time, shape, rank) in parts
    }


def _from_before(node: Node) -> Hashable:
    return (node.value,) if node.kind == "constant" else None
