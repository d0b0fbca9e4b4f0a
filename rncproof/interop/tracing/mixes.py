"""Finding z·a + (1 − z)·b among a trace's sums and products.

Only the spellings whose rounding the checker's float32 bound covers are taken, up to the order of
operands and to signs, which are exact. Anything else stays the sums and products that it is.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import permutations

from rncproof.interop.tracing.nodes import Node

Mix = tuple[int, int, int]
Signed = tuple[int, int]


class MixFinder:
    def __init__(self, nodes: Sequence[Node], given: Container[int]) -> None:
        """It does not look into the `given` nodes."""
        self._nodes, self._given = nodes, given
        self._compared: dict[tuple[int, int], bool] = {}

    def at(self, index: int) -> Mix | None:
        """The nodes z, a and b, if this node is their mix."""
        for z, a, b in self._spellings(index):
            complement = self._complement(z, 1)
            return (z, a, b) if complement is None else (complement, b, a)
        return None

    def _spellings(self, index: int) -> Iterator[Mix]:
        for first, second in permutations(self._summands(index), 2):
            yield from self._weighed(first, second)
            yield from self._stepped(first, second)
            if first[0] > 0:
                for three in permutations([*self._summands(first[1]), second], 3):
                    yield from self._expanded(*three)

    def _weighed(self, first: Signed, second: Signed) -> Iterator[Mix]:
        """z·a + (1 − z)·b."""
        for z, a in self._factors(first[1]) if first[0] > 0 else ():
            for rest, b in self._factors(second[1]):
                complement = self._complement(rest, second[0])
                if complement is not None and self._same(complement, z):
                    yield z, a, b

    def _stepped(self, base: Signed, step: Signed) -> Iterator[Mix]:
        """b + z·(a − b)."""
        for z, change in self._factors(step[1]) if base[0] > 0 else ():
            ends = self._difference(change, step[0])
            if ends is not None and self._same(ends[1], base[1]):
                yield z, ends[0], base[1]

    def _expanded(self, first: Signed, base: Signed, last: Signed) -> Iterator[Mix]:
        """z·a + b − z·b."""
        if (first[0], base[0], last[0]) == (1, 1, -1):
            for z, a in self._factors(first[1]):
                for gate, b in self._factors(last[1]):
                    if self._same(gate, z) and self._same(b, base[1]):
                        yield z, a, b

    def _summands(self, index: int) -> list[Signed]:
        """The two operands of an addition or a subtraction."""
        node = self._nodes[index]
        is_sum = node.kind == "linear" and node.row.merges and len(node.sources) == 2
        if not is_sum or index in self._given:
            return []
        return [*zip(map(int, node.row.weights), node.sources, strict=True)]

    def _factors(self, index: int) -> list[tuple[int, int]]:
        node = self._nodes[index]
        if node.kind != "product" or index in self._given:
            return []
        a, b = node.sources
        return [(a, b), (b, a)]

    def _difference(self, index: int, sign: int) -> tuple[int, int] | None:
        """(p, q), if sign·node is p − q."""
        by_sign = {own * sign: source for own, source in self._summands(index)}
        return (by_sign[1], by_sign[-1]) if len(by_sign) == 2 else None

    def _complement(self, index: int, sign: int) -> int | None:
        """z, if sign·node is 1 − z."""
        ends = self._difference(index, sign)
        if ends is None:
            return None
        one = self._nodes[ends[0]]
        return ends[1] if one.kind == "constant" and one.value == 1 else None

    def _same(self, i: int, j: int) -> bool:
        """A program may compute its gate twice."""
        a, b = self._nodes[i], self._nodes[j]
        if i == j or a._replace(sources=()) != b._replace(sources=()):
            return i == j
        if (i, j) not in self._compared:
            self._compared[i, j] = len(a.sources) == len(b.sources) and all(
                map(self._same, a.sources, b.sources)
            )
        return self._compared[i, j]
