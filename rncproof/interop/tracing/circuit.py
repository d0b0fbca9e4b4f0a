"""What a program computes on a word of unknown letters, scalar by scalar.

A traced tensor holds the indices of nodes in place of numbers. So an operation that only moves
values is traced by running it on those indices, and just the arithmetic needs rules of its own.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import Array, Final, Weight, exact, finite, unsupported
from rncproof.interop.tracing.nodes import FINALS, FOREIGN, NO_ROW, Node, Row, Traced, Value
from rncproof.interop.tracing.residues import NodeResidues, RowResidues
from rncproof.interop.tracing.starts import StateOperations

__all__ = ["FOREIGN", "Shared", "Traced", "TracedGraph", "Value"]

_MAX_NODES = 5_000_000


class Shared:
    """What all the traces of one program have in common."""

    def __init__(self) -> None:
        self.operations = StateOperations()
        self.residues = RowResidues()
        self._rows: dict[Hashable, Row] = {}

    def row(
        self, weights: Sequence[Weight], biases: Sequence[Weight] = (), merges: bool = False
    ) -> Row:
        # Hashing a `Fraction` is slow.
        key = merges, len(biases), *(x.as_integer_ratio() for x in (*biases, *weights))
        return self._rows.setdefault(key, Row(tuple(weights), tuple(biases), merges))

    def matrix_row(self, weights: Array) -> Row:
        key = weights.tobytes()
        if key not in self._rows:
            self._rows[key] = Row(tuple(weights.tolist()))
        return self._rows[key]


class TracedGraph:
    def __init__(self, length: int, skipped: frozenset[int], shared: Shared) -> None:
        self.length, self.shared = length, shared
        self.nodes = [Node("foreign", -1)]
        self.residues = NodeResidues(self.nodes, shared.residues)
        self.embedding: Array | None = None
        self._skipped = skipped
        self._columns: dict[tuple[tuple[int, ...], bytes], int] = {}
        self._negation = shared.row([-1])
        self._signs: dict[tuple[int, ...], Row] = {}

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
        distinct = {(id(node.sources), node.time): node for node in nodes}.values()
        return any(0 <= nodes[i].time < node.time for node in distinct for i in node.sources)

    def with_start(self, operation: str, operands: Sequence[Any]) -> list[Any]:
        """The operands, with a start state among them as nodes. See `starts.py`."""
        starts = self.shared.operations.starts(operation, operands)
        return [Traced(self.lift(x)) if i in starts else x for i, x in enumerate(operands)]

    def same(self, a: Value, b: Value) -> bool:
        """Whether two tensors are one function of the word."""
        first, second = (
            x.ravel().tolist() for x in np.broadcast_arrays(self.lift(a), self.lift(b))
        )
        return self.residues.of(first) == self.residues.of(second)

    def node(self, kind: str, sources: tuple[int, ...], row: Row = NO_ROW, time: int = -1) -> int:
        """Sources of weight zero are kept: they show which step a unit belongs to."""
        latest = self._time(sources)
        return FOREIGN if latest is None else self._new(Node(kind, max(time, latest), sources, row))

    def lookup(self, table: Value, tokens: Value, axis: int = 0) -> Traced:
        """An embedding whose rows lie along `axis`. Several tables become the columns of one."""
        if isinstance(table, Traced) or not isinstance(tokens, Traced) or table.ndim < 1:
            raise unsupported("indexing by a value that depends on the word")
        if self.kinds(tokens) - {"token"}:
            raise unsupported("an embedding of anything but the letters' own indices")
        axis %= table.ndim
        table = np.moveaxis(table, axis, 0)
        shape, added = table.shape[1:], tokens.nodes.ndim
        table = _floats(table).reshape(len(table), -1)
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
        nodes = np.array(rows, dtype=np.int64).reshape(tokens.nodes.shape + shape)
        return Traced(np.moveaxis(nodes, range(added), range(axis, axis + added)))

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
            if index >= 0 and index not in self._skipped:
                raise InputError(
                    f"treats the index {index} specially, as a mask does; "
                    "leave its letter out with --skip-letters"
                )
        return np.zeros(np.broadcast_shapes(tokens.nodes.shape, other.shape), dtype=bool)

    def add(self, a: Value, b: Value) -> Traced:
        return _each(self._sum, self.lift(a), self.lift(b))

    def subtract(self, a: Value, b: Value) -> Traced:
        return self.add(a, self.scale(b, -1))

    def multiply(self, a: Value, b: Value) -> Traced:
        return _each(lambda *pair: self.node("product", pair), self.lift(a), self.lift(b))

    def mix(self, z: Value, a: Value, b: Value) -> Traced:
        return _each(lambda *three: self.node("mix", three), *map(self.lift, (z, a, b)))

    def divide(self, a: Value, b: Value) -> Traced:
        if isinstance(b, Traced) or not np.all(b):
            raise unsupported("division by zero or by a value that depends on the word")
        return self.multiply(a, _each(lambda x: self.constant(1 / exact(x)), _floats(b)))

    def scale(self, a: Value, factor: Weight) -> Value:
        if factor == -1:
            return _each(lambda i: self.node("linear", (i,), self._negation), self.lift(a))
        return a if factor == 1 else self.multiply(a, self._scalar(factor))

    def matmul(self, a: Value, b: Value) -> Traced:
        """With the shapes of NumPy's `matmul`. If neither is traced, `a` is a start state."""
        fixed = [not isinstance(x, Traced) for x in (a, b)]
        left = _floats(a) if fixed == [True, False] else self.lift(a)  # type: ignore[arg-type]
        right = b.nodes if isinstance(b, Traced) else _floats(b)
        rows, columns = np.atleast_2d(left), right[None] if right.ndim == 1 else right.mT
        if rows.shape[-1] != columns.shape[-1]:
            raise ValueError(f"matrices of the shapes {left.shape} and {right.shape} do not fit")
        if fixed[1]:
            nodes = self._weighted(rows, columns)
        elif fixed[0]:
            nodes = self._weighted(columns, rows).mT
        else:
            pairs = Traced(rows[..., :, None, :]), Traced(columns[..., None, :, :])
            nodes = self.total(self.multiply(*pairs), [-1]).nodes
        lost = [axis for axis, x in ((-2, left), (-1, right)) if x.ndim == 1]
        return Traced(nodes.squeeze(tuple(lost)))

    def total(self, a: Value, axes: Sequence[int]) -> Traced:
        """The sum over `axes`, which are left out of the result."""
        nodes = np.moveaxis(self.lift(a), axes, range(len(axes)))
        summands = nodes.reshape(-1, *nodes.shape[len(axes) :])
        return (
            Traced(np.asarray(summands[0])) if len(summands) == 1 else _each(self._sum, *summands)
        )

    def activate(self, kind: str, a: Value) -> Traced:
        row = self._signed((1,))
        return _each(lambda i: self.node(kind, (i,), row), self.lift(a))

    def clip(self, a: Value, low: Weight | None, high: Weight | None) -> Value:
        """With ReLUs that read `a` once, so that intervals stay exact."""
        low, high = None if low == -np.inf else low, None if high == np.inf else high
        if low is not None and high is not None and low > high:
            raise unsupported("clipping to an empty range")
        if low is not None:
            a = self.activate("relu", self.add(a, self._scalar(-low)))
        if high is not None:
            room = self._scalar(exact(high) - exact(low or 0))
            return self.subtract(self._scalar(high), self.activate("relu", self.subtract(room, a)))
        return self.add(a, self._scalar(low)) if low else a

    def hard_sigmoid(self, a: Value, slope: Weight, offset: Weight) -> Value:
        return self.clip(self.add(self.scale(a, slope), self._scalar(offset)), 0, 1)

    def finish(self, kind: Final, a: Value, axis: int) -> Traced:
        """A softmax along `axis`, or an argmax, which leaves that axis with one entry."""

        def along(group: Array) -> list[int]:
            whole = self.node(kind, tuple(group.tolist()))
            if kind == "argmax":
                return [whole]
            node = self.nodes[whole]
            return [whole and self._new(node._replace(value=i)) for i in range(len(group))]

        return Traced(np.apply_along_axis(along, axis, self.lift(a)))

    def _new(self, node: Node) -> int:
        if len(self.nodes) > _MAX_NODES:
            raise InputError(f"takes more than the limit of {_MAX_NODES:,} operations to trace")
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _time(self, sources: Iterable[int]) -> int | None:
        """That of the last letter that they read, or None if one belongs to another word."""
        time = -1
        for source in sources:
            node = self.nodes[source]
            if source == FOREIGN:
                return None
            if node.kind in FINALS:
                raise unsupported(f"{node.kind} anywhere but at the very end")
            if node.kind == "token":
                raise unsupported("arithmetic on a letter's index, in place of an embedding,")
            time = max(time, node.time)
        return time

    def _scalar(self, value: Weight) -> Traced:
        return Traced(np.array(self.constant(value)))

    def _signed(self, signs: tuple[int, ...]) -> Row:
        if signs not in self._signs:
            self._signs[signs] = self.shared.row(signs, merges=True)
        return self._signs[signs]

    def _sum(self, *operands: int) -> int:
        """Negation is exact, so a negated operand is one of weight −1."""
        nodes = self.nodes
        signs = tuple(
            -1 if nodes[i].row is self._negation and nodes[i].kind == "linear" else 1
            for i in operands
        )
        pairs = zip(operands, signs, strict=True)
        sources = tuple(i if sign > 0 else nodes[i].sources[0] for i, sign in pairs)
        return self.node("linear", sources, self._signed(signs))

    def _weighted(self, vectors: Array, weights: Array) -> Array:
        """Each row of the nodes `vectors` times each row of `weights`, with their batch axes."""
        finite(float(np.abs(weights).max(initial=0)))
        batch = np.broadcast_shapes(vectors.shape[:-2], weights.shape[:-2])
        vectors, weights = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (vectors, weights))
        nodes = np.full((*batch, vectors.shape[-2], weights.shape[-2]), FOREIGN)
        for at in np.ndindex(batch):
            rows = [*map(self.shared.matrix_row, weights[at])]
            for vector, sums in zip(vectors[at].tolist(), nodes[at], strict=True):
                sources = tuple(vector)
                if (time := self._time(sources)) is not None:
                    sums[:] = [self._new(Node("linear", time, sources, row)) for row in rows]
        return nodes


def _floats(array: Array) -> Array:
    array = np.asarray(array)
    if array.dtype.kind in "cOSU":
        raise unsupported(f"a tensor of type {array.dtype}")
    return array.astype(np.float64, copy=False)


def _each(rule: Callable[..., int], *arrays: Array) -> Traced:
    spread = np.broadcast_arrays(*arrays)
    nodes = list(map(rule, *(array.ravel().tolist() for array in spread)))
    return Traced(np.array(nodes, dtype=np.int64).reshape(spread[0].shape))
