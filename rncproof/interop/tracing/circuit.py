"""What a program computes on a word of unknown letters, scalar by scalar.

A traced tensor holds the indices of nodes in place of numbers. So an operation that only moves
values is traced by running it on those indices, and just the arithmetic needs rules of its own.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import Array, Final, Weight, exact, finite, unsupported
from rncproof.network.model import AnyUnit, GateUnit

# The node for any value that depends on another word of the batch.
FOREIGN = 0
FINALS = ("softmax", "log_softmax", "argmax")
_MAX_TERMS = 20_000_000


class Node(NamedTuple):
    """`kind` is an activation, one of `FINALS`, foreign, constant, token or input."""

    kind: str
    # The position of the last letter that it reads; -1 if it reads none.
    time: int
    biases: tuple[Weight, ...] = ()
    terms: tuple[tuple[int, Weight], ...] = ()
    # A constant's value; the coordinate of an input or a softmax.
    value: Weight = 0


@dataclass(frozen=True)
class Traced:
    nodes: Array


Value = Traced | Array


class TracedGraph:
    def __init__(self, length: int, skipped: frozenset[int] = frozenset()) -> None:
        self.length = length
        self.nodes = [Node("foreign", -1)]
        self.embedding: Array | None = None
        self._skipped = skipped
        self._columns: dict[tuple[tuple[int, ...], bytes], int] = {}
        self._terms = 0

    def word(self, width: int | None) -> Array:
        """The word's nodes: one token for each letter, or a row of `width` inputs."""
        if width is None:
            return np.array([self._new(Node("token", t)) for t in range(self.length)])
        return np.array([self.inputs(t, range(width)) for t in range(self.length)])

    def inputs(self, time: int, coordinates: Iterable[int]) -> list[int]:
        return [self._new(Node("input", time, value=i)) for i in coordinates]

    def constant(self, value: Weight) -> int:
        return self._new(Node("constant", -1, value=value))

    def lift(self, value: Value) -> Array:
        """The nodes of a tensor, which are new constants if it is not traced."""
        if isinstance(value, Traced):
            return value.nodes
        nodes = [self.constant(x) for x in _floats(value).ravel().tolist()]
        return np.array(nodes, dtype=np.int64).reshape(np.shape(value))

    def kinds(self, value: Traced) -> set[str]:
        return {self.nodes[i].kind for i in value.nodes.ravel().tolist()} - {"foreign"}

    def is_whole(self, value: Traced) -> bool:
        """Whether a cast to integers leaves it as it is: indices, or a one-hot encoding."""
        kinds, table = self.kinds(value), self.embedding
        one_hot = kinds == {"input"} and table is not None and bool(np.isin(table, (0, 1)).all())
        return one_hot or kinds <= {"token", "argmax"}

    def is_recurrent(self) -> bool:
        nodes = self.nodes
        return any(0 <= nodes[i].time < node.time for node in nodes for i, _ in node.terms)

    def unit(
        self,
        kind: str,
        biases: Iterable[Weight],
        terms: Iterable[tuple[int, Weight]],
        time: int = -1,
    ) -> int:
        """Zero weights are kept: they show which step a unit belongs to."""
        terms = tuple(terms)
        for source, _ in terms:
            node = self.nodes[source]
            if source == FOREIGN:
                return FOREIGN
            if node.kind in FINALS:
                raise unsupported(f"{node.kind} anywhere but at the very end")
            if node.kind == "token":
                raise unsupported("arithmetic on a letter's index, in place of an embedding,")
            time = max(time, node.time)
        self._terms += len(terms)
        if self._terms > _MAX_TERMS:
            raise InputError(f"takes more than the limit of {_MAX_TERMS:,} products to trace")
        return self._new(Node(kind, time, tuple(biases), terms))

    def apply(self, units: Sequence[AnyUnit], values: dict[str, int], time: int) -> None:
        """Add the node of each unit to `values`, which holds those of their sources."""
        for unit in units:
            if isinstance(unit, GateUnit):
                raise unsupported(f"tracing a {unit.kind} unit")
            terms = ((values[source], weight) for source, weight in unit.weights.items())
            values[unit.name] = self.unit(unit.activation, unit.biases, terms, time)

    def lookup(self, table: Value, tokens: Value) -> Traced:
        """An embedding. Several tables become the columns of one."""
        if isinstance(table, Traced) or not isinstance(tokens, Traced) or table.ndim != 2:
            raise unsupported("indexing by a value that depends on the word")
        if self.kinds(tokens) - {"token"}:
            raise unsupported("an embedding of anything but the letters' own indices")
        table = _floats(table)
        key = (table.shape, table.tobytes())
        if key not in self._columns:
            known = np.empty((len(table), 0)) if self.embedding is None else self.embedding
            if len(known) != len(table):
                raise unsupported("a pair of embeddings with different numbers of rows")
            self._columns[key] = known.shape[1]
            self.embedding = np.hstack([known, table])
        columns = range(self._columns[key], self._columns[key] + table.shape[1])
        rows = [
            [FOREIGN] * len(columns) if i == FOREIGN else self.inputs(self.nodes[i].time, columns)
            for i in tokens.nodes.ravel().tolist()
        ]
        return Traced(np.array(rows, dtype=np.int64).reshape(*tokens.nodes.shape, len(columns)))

    def equal(self, a: Value, b: Value) -> Value:
        """A one-hot encoding; or a test for padding, which fails once padding is no letter."""
        tokens, other = (a, b) if isinstance(a, Traced) else (b, a)
        fixed = not isinstance(other, Traced)
        if not isinstance(tokens, Traced) or not fixed or self.kinds(tokens) - {"token"}:
            raise unsupported("comparing values that depend on the word")
        other = np.asarray(other)
        row = other.size > 1 and other.shape[-1] == other.size and other.ndim <= tokens.nodes.ndim
        if row and tokens.nodes.shape[-1] == 1 and np.all(other == np.arange(other.size)):
            return self.lookup(np.eye(other.size), Traced(tokens.nodes[..., 0]))
        for index in other.ravel().tolist():
            if index not in self._skipped:
                raise InputError(
                    f"treats the index {index} specially, as a mask does; "
                    "leave its letter out with --skip-letters"
                )
        return np.zeros(np.broadcast_shapes(tokens.nodes.shape, other.shape), dtype=bool)

    def add(self, a: Value, b: Value) -> Traced:
        def both(i: int, j: int) -> int:
            (biases, terms), (more_biases, more_terms) = self._summands(i), self._summands(j)
            if {x for x, w in terms if w} & {x for x, w in more_terms if w}:
                # Merging two weights of one source would hide a rounding error of float32.
                return self.unit("linear", (), ((i, 1.0), (j, 1.0)))
            return self.unit("linear", biases + more_biases, terms + more_terms)

        return _each(both, self.lift(a), self.lift(b))

    def multiply(self, a: Value, b: Value) -> Traced:
        traced, factor = self._traced_and_fixed(a, b)
        return _each(self._scaled, traced, factor)

    def divide(self, a: Value, b: Value) -> Traced:
        if isinstance(b, Traced) or not np.all(b):
            raise unsupported("division by zero or by a value that depends on the word")
        return _each(lambda i, x: self._scaled(i, Fraction(1) / exact(x)), self.lift(a), _floats(b))

    def scale(self, a: Value, factor: float) -> Value:
        return a if factor == 1 else self.multiply(a, np.array(factor))

    def matmul(self, a: Value, b: Value) -> Traced:
        """With the shapes of NumPy's `matmul`."""
        traced, fixed = self._traced_and_fixed(a, b)
        traced_first = not isinstance(b, Traced)
        left, right = (traced, fixed) if traced_first else (fixed, traced)
        shape = np.matmul(np.zeros(left.shape), np.zeros(right.shape)).shape
        rows = np.atleast_2d(left)[..., :, None, :]
        columns = (right[None] if right.ndim == 1 else right.swapaxes(-1, -2))[..., None, :, :]
        sources, weights = np.broadcast_arrays(*((rows, columns)[:: 1 if traced_first else -1]))
        nodes = [
            self.unit("linear", (), zip(sources[at].tolist(), weights[at].tolist(), strict=True))
            for at in np.ndindex(sources.shape[:-1])
        ]
        return Traced(np.array(nodes, dtype=np.int64).reshape(shape))

    def total(self, a: Value, axes: Sequence[int]) -> Traced:
        """The sum over `axes`, which are left out of the result."""
        nodes = np.moveaxis(self.lift(a), axes, range(len(axes)))
        return reduce(self.add, map(Traced, nodes.reshape(-1, *nodes.shape[len(axes) :])))

    def activate(self, kind: str, a: Value) -> Traced:
        return _each(lambda i: self.unit(kind, *self._summands(i)), self.lift(a))

    def finish(self, kind: Final, a: Value, axis: int) -> Traced:
        """A softmax along `axis`, or an argmax, which leaves that axis with one entry."""

        def along(group: Array) -> list[int]:
            whole = self.unit(kind, (), ((i, 1.0) for i in group.tolist()))
            if kind == "argmax":
                return [whole]
            node = self.nodes[whole]
            return [whole and self._new(node._replace(value=i)) for i in range(len(group))]

        return Traced(np.apply_along_axis(along, axis, self.lift(a)))

    def _new(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _summands(self, index: int) -> tuple[tuple[Weight, ...], tuple[tuple[int, Weight], ...]]:
        node = self.nodes[index]
        if node.kind == "constant":
            return (finite(node.value),), ()
        return (node.biases, node.terms) if node.kind == "linear" else ((), ((index, 1.0),))

    def _scaled(self, index: int, factor: Weight) -> int:
        return self.unit("linear", (), ((index, factor),))

    def _traced_and_fixed(self, a: Value, b: Value) -> tuple[Array, Array]:
        """Of two fixed operands, the first is taken for a start state and keeps its values."""
        traced, other = (b, a) if isinstance(b, Traced) else (a, b)
        if isinstance(other, Traced):
            raise unsupported("a product of two values that depend on the word, as in a gate,")
        fixed = _floats(other)
        finite(float(np.abs(fixed).max(initial=0)))
        return self.lift(traced), fixed


def require_whole_word(bounds: Iterable[int], size: int) -> None:
    """A slice that reaches past a short word would cut a long one, which no trace would show."""
    for bound in bounds:
        # Exporters write the largest integers for "to the end".
        if size < abs(bound) < 2**31 - 1:
            raise unsupported(f"cutting the word at {abs(bound)} letters")


def _floats(array: Array) -> Array:
    array = np.asarray(array)
    if array.dtype.kind in "cOSU":
        raise unsupported(f"a tensor of type {array.dtype}")
    return array.astype(np.float64)


def _each(rule: Callable[..., int], *arrays: Array) -> Traced:
    spread = np.broadcast_arrays(*arrays)
    nodes = list(map(rule, *(array.ravel().tolist() for array in spread)))
    return Traced(np.array(nodes, dtype=np.int64).reshape(spread[0].shape))
