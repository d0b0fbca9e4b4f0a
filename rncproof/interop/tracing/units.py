"""From the single operations of a cell to as few units as keep its rounding errors in view.

The checker's float32 bound holds for a sum in any order. So additions are merged into one sum, but
no weight is multiplied by another, and none is added to another.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import count, permutations
from typing import NamedTuple

import numpy as np

from rncproof.interop.network import Array, Weight, exact
from rncproof.interop.tracing.cell import Cell
from rncproof.interop.tracing.graph import Graph

Mix = tuple[int, int, int]
Signed = tuple[int, int]
Indices = Array | Sequence[int]
Weights = Array | Sequence[Weight]

GATES = ("product", "mix")
# Sums over different vectors of this size or more go into different layers, which stay dense.
_WIDE = 32
# The curves that version 2 of the format lacks.
_NEWER_CURVES = ("erf", "exp", "softplus", "rsqrt")


class Node(NamedTuple):
    kind: str
    operands: tuple[int, ...]
    # A constant's value, or else the node's data.
    value: Weight


class Unit(NamedTuple):
    """It reads nodes. A gate has no weights."""

    kind: str
    sources: Array
    weights: Array = np.zeros(0, np.float32)
    biases: tuple[Weight, ...] = ()
    # Units are gathered into one layer only if they agree in this.
    family: tuple[object, ...] = ()


def affine(sources: Indices, weights: Weights, biases: tuple[Weight, ...] = ()) -> Unit:
    family = (int(sources[0]),) if len(sources) >= _WIDE else ()
    return Unit("linear", np.asarray(sources, np.int64), as_array(weights), biases, family)


def _listed(graph: Graph, indices: Array) -> dict[int, Node]:
    nodes: dict[int, Node] = {}
    for kind, group, operands in graph.calls(indices):
        if kind in ("constant", "rational"):
            nodes |= {i: Node("constant", (), graph.number(i)) for i in group.tolist()}
        else:
            rows = zip(
                group.tolist(), operands.tolist(), graph["data"][group].tolist(), strict=True
            )
            nodes |= {i: Node(kind, tuple(read), data) for i, read, data in rows}
    return nodes


class Merger:
    def __init__(self, cell: Cell, indices: Array, kept: Container[int]) -> None:
        """These nodes are to be computed, and the `kept` ones stay units of their own."""
        graph, nodes = cell.graph, _listed(cell.graph, indices)
        self._rows, self._nodes, self._kept = graph.shared.rows, nodes, kept
        self._mixes = _MixFinder(nodes)
        self._units: dict[int, Unit] = {}
        self._unused = count(len(graph))
        # A certificate of version 2 has x·x as a product, and must still bind to its network.
        self._has_squares = graph.is_kind(*_NEWER_CURVES)[cell.nodes].any()
        # An embedding that is looked up twice has two nodes for each input.
        inputs = {i: node.value for i, node in nodes.items() if node.kind == "input"}
        one_for = {coordinate: i for i, coordinate in inputs.items()}
        self._as_named = np.arange(len(graph))
        self._as_named[[*inputs]] = [one_for[coordinate] for coordinate in inputs.values()]
        self._is_constant = graph.is_kind("constant", "rational")
        # The rows of one matrix product share their sources.
        self._entries = cache(lambda vector: np.array(nodes[vector].operands))

    def units(self, results: Sequence[int]) -> dict[int, Unit]:
        """The units that the results need, in order. No sum reads a source twice."""
        for index, node in self._nodes.items():
            if node.kind not in ("input", "vector"):
                self._units[index] = self._unit(index, node)
        is_needed = np.isin(np.arange(len(self._as_named)), results)
        for index, unit in reversed(self._units.items()):
            if is_needed[index]:
                is_needed[unit.sources] = True
        return dict(pair for i in self._units if is_needed[i] for pair in self._with_copies(i))

    def _unit(self, index: int, node: Node) -> Unit:
        kind, operands = node.kind, node.operands
        match kind:
            case "constant":
                return affine((), (), (node.value,))
            case "row":
                return self._weighted(self._entries(operands[0]), self._rows[int(node.value)])
            case "copy" | "negative":
                return self._weighted(operands, (1 if kind == "copy" else -1,))
            case "product":
                return self._product(*operands)
            case "mix":
                return Unit("mix", np.array(operands))
            case "sum" | "difference" if mix := self._mixes.at(index):
                return Unit("mix", np.array(mix))
            case "sum" | "difference":
                return self._sum(_signed(self._nodes, node))
            case _:
                return self._summand(1, operands[0])._replace(kind=kind)

    def _product(self, a: int, b: int) -> Unit:
        for factor, other in ((b, a), (a, b)):
            if self._is_constant[factor]:
                return self._weighted((other,), (self._nodes[factor].value,))
        if a == b and self._has_squares:
            return self._summand(1, a)._replace(kind="square")
        return Unit("product", np.array([a, b]))

    def _sum(self, summands: Sequence[Signed]) -> Unit:
        signs, sources = zip(*summands, strict=True)
        if signs == (1, 1) and sources[0] == sources[1]:
            # x + x is 2·x without rounding.
            return self._weighted(sources[:1], (2,))
        parts = [self._summand(sign, source) for sign, source in summands]
        biases = tuple(bias for part in parts for bias in part.biases)
        parts = [part for part in parts if part.sources.size] or parts[:1]
        if len(parts) == 1:
            return parts[0]._replace(biases=biases)
        read = np.concatenate([part.sources for part in parts])
        if _repeats(read) and _repeats([i for x in parts for i in {*x.sources[x.weights != 0]}]):
            return self._weighted(sources, signs)
        weights = np.concatenate([part.weights for part in parts])
        return Unit("linear", read, weights, biases, tuple(x for y in parts for x in y.family))

    def _summand(self, sign: int, index: int) -> Unit:
        unit = self._units.get(index)
        if unit is not None and unit.kind == "linear" and index not in self._kept:
            if sign == 1:
                return unit
            if not unit.sources.size:
                return unit._replace(biases=tuple(-bias for bias in unit.biases))
        return self._weighted((index,), (sign,))

    def _weighted(self, sources: Indices, weights: Weights) -> Unit:
        """A term whose source is a constant becomes a summand of the bias."""
        sources, weights = np.asarray(sources), as_array(weights)
        if not (is_fixed := self._is_constant[sources]).any():
            return affine(sources, weights)
        fixed = zip(sources[is_fixed].tolist(), weights[is_fixed].tolist(), strict=True)
        biases = tuple(exact(weight) * exact(self._nodes[i].value) for i, weight in fixed)
        return affine(sources[~is_fixed], weights[~is_fixed].tolist(), biases)

    def _with_copies(self, index: int) -> Iterator[tuple[int, Unit]]:
        """One weight in place of two would hide a rounding error, so the second reads a copy."""
        unit = self._units[index]
        unit = unit._replace(sources=self._as_named[unit.sources])
        if unit.kind not in GATES and _repeats(unit.sources):
            weights: dict[int, Weight] = {}
            for source, weight in zip(unit.sources.tolist(), unit.weights.tolist(), strict=True):
                if weight and source in weights:
                    copy = next(self._unused)
                    yield copy, affine([source], [1])
                    weights[copy] = weight
                elif weight:
                    weights[source] = weight
            unit = affine([*weights], [*weights.values()], unit.biases)._replace(kind=unit.kind)
        yield index, unit


def _repeats(sources: Indices) -> bool:
    return not np.diff(np.sort(sources)).all()


def as_array(numbers: Weights) -> Array:
    """In floats, unless one of the numbers is no float."""
    if isinstance(numbers, np.ndarray):
        return numbers
    are_floats = all(not isinstance(x, Fraction) or x == float(x) for x in numbers)
    return np.array(numbers, np.float64 if are_floats else object)


def _signed(nodes: Mapping[int, Node], node: Node) -> list[Signed]:
    """The terms of a sum or a difference. Negation is exact, so it is only a sign."""
    if node.kind == "difference":
        return [_with_sign(nodes, node.operands[0]), (-1, node.operands[1])]
    return [_with_sign(nodes, index) for index in node.operands]


def _with_sign(nodes: Mapping[int, Node], index: int) -> Signed:
    node = nodes.get(index)
    return (-1, node.operands[0]) if node and node.kind == "negative" else (1, index)


class _MixFinder:
    """Finds z·a + (1 − z)·b, in the spellings whose rounding the checker's float32 bound covers."""

    def __init__(self, nodes: Mapping[int, Node]) -> None:
        self._nodes = nodes
        self._same = cache(self._are_same)

    def at(self, index: int) -> Mix | None:
        """The nodes z, a and b, if this node is their mix."""
        summands = self._summands(index)
        if not any(self._factors(source) for _, source in summands):
            return None
        for z, a, b in self._spellings(summands):
            complement = self._complement(z, 1)
            return (z, a, b) if complement is None else (complement, b, a)
        return None

    def _spellings(self, summands: Sequence[Signed]) -> Iterator[Mix]:
        for first, second in permutations(summands, 2):
            if first[0] > 0:
                yield from self._weighed(first[1], second)
                yield from self._stepped(first[1], second)
                for three in permutations([*self._summands(first[1]), second], 3):
                    yield from self._expanded(*three)

    def _weighed(self, first: int, second: Signed) -> Iterator[Mix]:
        """z·a + (1 − z)·b."""
        for z, a in self._factors(first):
            for rest, b in self._factors(second[1]):
                complement = self._complement(rest, second[0])
                if complement is not None and self._same(complement, z):
                    yield z, a, b

    def _stepped(self, base: int, step: Signed) -> Iterator[Mix]:
        """b + z·(a − b)."""
        for z, change in self._factors(step[1]):
            ends = self._difference(change, step[0])
            if ends is not None and self._same(ends[1], base):
                yield z, ends[0], base

    def _expanded(self, first: Signed, base: Signed, last: Signed) -> Iterator[Mix]:
        """z·a + b − z·b."""
        if (first[0], base[0], last[0]) == (1, 1, -1):
            for z, a in self._factors(first[1]):
                for gate, b in self._factors(last[1]):
                    if self._same(gate, z) and self._same(b, base[1]):
                        yield z, a, b

    def _summands(self, index: int) -> list[Signed]:
        """The two operands of an addition or a subtraction."""
        node = self._nodes.get(index)
        if node is None or node.kind not in ("sum", "difference") or len(node.operands) != 2:
            return []
        return _signed(self._nodes, node)

    def _factors(self, index: int) -> list[tuple[int, ...]]:
        node = self._nodes.get(index)
        return [node.operands, node.operands[::-1]] if node and node.kind == "product" else []

    def _difference(self, index: int, sign: int) -> tuple[int, int] | None:
        """(p, q), if sign·node is p − q."""
        by_sign = {own * sign: source for own, source in self._summands(index)}
        return (by_sign[1], by_sign[-1]) if len(by_sign) == 2 else None

    def _complement(self, index: int, sign: int) -> int | None:
        """z, if sign·node is 1 − z."""
        ends = self._difference(index, sign)
        return ends[1] if ends and self._nodes.get(ends[0]) == Node("constant", (), 1) else None

    def _are_same(self, i: int, j: int) -> bool:
        """A program may compute its gate twice."""
        a, b = self._nodes.get(i), self._nodes.get(j)
        if i == j or a is None or b is None:
            return i == j
        is_alike = (a.kind, a.value, len(a.operands)) == (b.kind, b.value, len(b.operands))
        return is_alike and all(map(self._same, a.operands, b.operands))
