"""What a program computes on a batch of words of unknown letters, number by number.

A traced tensor holds the indices of *nodes* in place of numbers. So an operation that only moves
values is traced by running it on those indices, and just the arithmetic needs rules of its own.

| kind of node                           | operands   | data                       |
|----------------------------------------|------------|----------------------------|
| constant, rational                     |            | its value, or its index    |
| unknown                                |            |                            |
| token, input                           |            | the input's coordinate     |
| sum, difference, negative, copy        | its terms  |                            |
| product, mix, greater, and each curve  | 1 to 3     |                            |
| vector                                 | any number |                            |
| row                                    | a vector   | the index of its weights   |
| logsumexp                              | a vector   |                            |
| softmax, log_softmax, argmax           | a vector   | the coordinate             |
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import Array, Weight, finite, require_few_weights, unsupported
from rncproof.interop.tracing import fingerprints
from rncproof.network.curves import CURVES

FINALS = ("softmax", "log_softmax", "argmax")
KINDS = (
    *("constant", "rational", "unknown", "token", "input", "sum", "difference", "negative", "copy"),
    *("product", "mix", "greater", "vector", "row", *CURVES, *FINALS, "logsumexp"),
)
# The `word` of a node that reads several words of the batch.
SEVERAL_WORDS = 2**31 - 1
MAX_NODES = 10_000_000
# No step looks back further than this.
LONGEST_REACH = 128

_UNREADABLE = {
    **{kind: f"{kind} anywhere but at the very end, as in attention," for kind in FINALS},
    "logsumexp": "logsumexp, but for a final x − logsumexp(x),",
    "token": "arithmetic on a letter's index, in place of an embedding,",
    "unknown": "reading a shifted index, or a normalisation's own statistics,",
    "greater": "comparing values that depend on the word",
}
_IS_UNREADABLE = np.array([kind in _UNREADABLE for kind in KINDS])
_NODE = np.dtype(
    [
        ("kind", np.uint8),
        ("data", np.float64),
        # Where its operands are among the edges, and the call that made it.
        ("first", np.int64),
        ("arity", np.int32),
        ("call", np.int32),
        # The position of the last letter that it reads, and that letter's word. -1 for none.
        ("time", np.int32),
        ("word", np.int32),
        # A hash of how its own step computes it, whatever the earlier steps gave.
        ("pattern", np.uint64),
        ("residue", np.uint64, 2),
    ],
    align=True,
)


_Operator = Callable[["Traced", "Operand"], "Traced"]


def _operators(kind: str) -> tuple[_Operator, _Operator]:
    """For a traced tensor on the left, and for one on the right."""
    return lambda a, b: a.graph.apply(kind, a, b), lambda b, a: b.graph.apply(kind, a, b)


@dataclass(frozen=True, eq=False)
class Traced:
    graph: "Graph"
    nodes: Array

    # NumPy then leaves `array + traced` to this class.
    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.nodes.shape)

    @property
    def ndim(self) -> int:
        return int(self.nodes.ndim)

    def moved(self, move: Callable[[Array], Any]) -> "Traced":
        return Traced(self.graph, np.asarray(move(self.nodes)))

    def reshape(self, *shape: int) -> "Traced":
        return Traced(self.graph, self.nodes.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Traced":
        return Traced(self.graph, self.nodes.swapaxes(first, second))

    def moveaxis(self, old: int, new: int) -> "Traced":
        return Traced(self.graph, np.moveaxis(self.nodes, old, new))

    def __getitem__(self, index: Any) -> "Traced":
        return self.moved(lambda nodes: nodes[index])

    def __neg__(self) -> "Traced":
        return self.graph.apply("negative", self)

    __add__, __radd__ = _operators("sum")
    __sub__, __rsub__ = _operators("difference")
    __mul__, __rmul__ = _operators("product")

    def __matmul__(self, other: "Value") -> "Traced":
        return self.graph.matmul(self, other)

    def __rmatmul__(self, other: "Value") -> "Traced":
        return self.graph.matmul(other, self)


Value = Traced | Array
Operand = Traced | Array | float | Fraction


class Following(Enum):
    """The operations on constants that are traced, in the order in which to try them.

    The first step's `h₀ @ W` reads no letter, so a program computes it as it does any constant,
    and h₀ is lost in a rounded product. But later steps apply the same operation, with the same
    weights, to the state. One trace notes those operations, and the next follows them on h₀ too.
    """

    NONE = auto()
    # Those that another operand identifies, as its weights do a matrix product.
    IDENTIFIED = auto()
    # Also those such as `tanh(h₀)`, which are known only by their width.
    ALL = auto()


class Shared:
    """What all the traces of one program have in common."""

    def __init__(self, skipped: frozenset[int] = frozenset()) -> None:
        """`skipped` has the indices that are never fed."""
        self.skipped = skipped
        self.following = Following.NONE
        self.signatures: defaultdict[str, set[tuple[Hashable, ...]]] = defaultdict(set)
        self.rows: list[Array] = []
        self.rationals: list[Fraction] = []
        self.embedding: Array | None = None
        self._indices: dict[Hashable, int] = {}
        self._weights = 0

    def row(self, weights: Array) -> int:
        key = weights.dtype, weights.tobytes()
        if key not in self._indices:
            self._weights += weights.size
            require_few_weights(self._weights)
            finite(float(np.abs(weights).max(initial=0)))
            self._indices[key] = len(self.rows)
            self.rows.append(np.frombuffer(key[1], key[0]))
        return self._indices[key]

    def rational(self, number: Fraction) -> int:
        if number not in self._indices:
            self._indices[number] = len(self.rationals)
            self.rationals.append(number)
        return self._indices[number]

    def columns(self, table: Array) -> Array:
        """The inputs that hold an embedding. Several tables become the columns of one."""
        key = table.shape, table.tobytes()
        if key not in self._indices:
            known = np.empty((len(table), 0)) if self.embedding is None else self.embedding
            if len(known) != len(table):
                raise unsupported("a pair of embeddings with different numbers of rows")
            self._indices[key] = known.shape[1]
            self.embedding = np.hstack([known, table])
        return self._indices[key] + np.arange(table.shape[1])


class Graph:
    def __init__(self, length: int, shared: Shared) -> None:
        self.length, self.shared = length, shared
        # The least time of a new node, for a program that says which step it is in.
        self.clock = -1
        # How many letters the program looks back, even if the word is too short to show it.
        self.reach = 0
        self._nodes, self._edges = np.empty(1024, _NODE), np.empty(1024, np.int64)
        self._size = self._edge_count = self._calls = 0

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, column: str) -> Array:
        """A field of `_NODE`, for all nodes."""
        return self._nodes[column][: self._size]

    def words(self, batch: int, width: int | None) -> Traced:
        """On the axes (word, time): a token for each letter, or a row of `width` inputs."""
        word, time = np.indices((batch, self.length))
        if width is None:
            return self._letters("token", word, time, np.array(0))
        return self._letters("input", word[..., None], time[..., None], np.arange(width))

    def lookup(self, table: Value, tokens: Value, axis: int = 0) -> Traced:
        """An embedding whose rows lie along `axis`."""
        if isinstance(table, Traced) or not isinstance(tokens, Traced) or table.ndim < 1:
            raise unsupported("indexing by a value that depends on the word")
        if self.kinds(tokens) - {"token"}:
            raise unsupported("an embedding of anything but the letters' own indices")
        axis %= table.ndim
        table = np.moveaxis(_floats(table).astype(np.float64), axis, 0)
        columns = self.shared.columns(table.reshape(len(table), -1))
        word, time = (self[column][tokens.nodes][..., None] for column in ("word", "time"))
        nodes = self._letters("input", word, time, columns).nodes
        nodes, added = nodes.reshape(tokens.shape + table.shape[1:]), tokens.ndim
        return Traced(self, np.moveaxis(nodes, range(added), range(axis, axis + added)))

    def lift(self, value: Operand) -> Traced:
        """A fixed tensor becomes new constants."""
        if isinstance(value, Traced):
            return value
        numbers = np.asarray(value)
        if numbers.dtype != object:
            data = _floats(numbers).astype(np.float64).ravel()
            return Traced(self, self._leaves("constant", data).reshape(numbers.shape))
        exact = [Fraction(number) for number in numbers.ravel().tolist()]
        nodes = self._leaves("rational", np.array([*map(self.shared.rational, exact)], float))
        self["residue"][nodes] = [*map(fingerprints.of_rational, exact)]
        return Traced(self, nodes.reshape(numbers.shape))

    def unreadable(self, shape: tuple[int, ...] = ()) -> Traced:
        """Values that are not traced, and are refused once anything is computed from them."""
        return Traced(self, np.full(shape, self._leaves("unknown", np.zeros(1))[0]))

    def apply(self, kind: str, *operands: Operand) -> Traced:
        """An operation on each number, with broadcasting."""
        arrays = [self.lift(x).nodes for x in operands]
        table = np.empty((*np.broadcast(*arrays).shape, len(arrays)), np.int64)
        for place, nodes in enumerate(arrays):
            table[..., place] = nodes
        return self.add(kind, table)

    def add(self, kind: str, operands: Array, data: Array | float = 0.0) -> Traced:
        """New nodes, whose operands lie along the last axis."""
        data = np.zeros(operands.shape[:-1]) + data
        shape, arity = data.shape, operands.shape[-1]
        data, operands = data.ravel(), np.broadcast_to(operands, (*shape, arity)).reshape(-1, arity)
        read = self._nodes.take(operands)
        if (unreadable := read["kind"][_IS_UNREADABLE[read["kind"]]]).size:
            raise unsupported(_UNREADABLE[KINDS[unreadable[0]]])
        nodes, new = self._allocate(kind, data, operands)

        time = read["time"].max(axis=1, initial=self.clock)
        lag = np.where(read["time"] < 0, 0, time[:, None] - read["time"]).astype(np.uint64)
        word = read["word"].max(axis=1)
        is_mixed = ((read["word"] >= 0) & (read["word"] != word[:, None])).any(axis=1)
        new["time"], new["word"] = time, np.where(is_mixed, SEVERAL_WORDS, word)
        new["pattern"] = fingerprints.hashed(kind, data, np.where(lag, lag, read["pattern"]))
        new["residue"] = fingerprints.residues(kind, data, read["residue"])
        return Traced(self, nodes.reshape(shape))

    def matmul(self, a: Value, b: Value) -> Traced:
        """With the shapes of NumPy's `matmul`."""
        left, right = (x.nodes if isinstance(x, Traced) else _floats(x) for x in (a, b))
        rows, columns = np.atleast_2d(left), right[None] if right.ndim == 1 else right.mT
        if rows.shape[-1] != columns.shape[-1]:
            raise ValueError(f"matrices of the shapes {left.shape} and {right.shape} do not fit")
        if not isinstance(b, Traced):
            nodes = self._weighted(rows, columns)
        elif not isinstance(a, Traced):
            nodes = self._weighted(columns, rows).mT
        else:
            products = Traced(self, rows[..., None, :]) * Traced(self, columns[..., None, :, :])
            nodes = self.total(products).nodes
        lost = [axis for axis, x in ((-2, left), (-1, right)) if x.ndim == 1]
        return Traced(self, nodes.squeeze(tuple(lost)))

    def total(self, x: Traced) -> Traced:
        """The sum along the last axis."""
        return x[..., 0] if x.shape[-1] == 1 else self.add("sum", x.nodes)

    def note_delay(self, x: Traced, axis: int, steps: int) -> None:
        """If this axis of `x` is time, the program looks back so many letters along it."""
        if x.nodes.size and np.ptp(self["time"][x.nodes], axis=axis).any():
            self.reach = max(self.reach, steps)

    def watch(self, x: Traced) -> None:
        """Any operator may shift. The delay is the number of constants before the first letters."""
        times = self["time"][x.nodes]
        if not times.size or times.min() >= 0:
            return
        for axis in range(times.ndim):
            rows = np.moveaxis(times, axis, -1)
            for row in (rows, rows[..., ::-1]):
                is_padding = np.maximum.accumulate(row, axis=-1) < 0
                is_last = is_padding[..., :-2] & (row[..., 1:-1] == 0) & (row[..., 2:] == 1)
                delay = 1 + int(is_last.nonzero()[-1].max(initial=-1))
                if delay > LONGEST_REACH:
                    raise InputError(
                        f"delays the word by {delay:,} letters or more; that is too long to trace"
                    )
                self.reach = max(self.reach, delay)

    def may_read_start(self, operation: str) -> bool:
        return self.shared.following is not Following.NONE and operation in self.shared.signatures

    def with_start(self, operation: str, operands: Sequence[Any]) -> list[Any]:
        """The operands, with a start state among them as nodes. See `Following`."""
        shared, ours = self.shared, tuple(map(_signature, operands))
        starts: set[int] = set()
        if shared.following is not Following.NONE:
            for theirs in shared.signatures.get(operation, ()):
                if len(theirs) == len(ours):
                    differing = {i for i, part in enumerate(theirs) if part != ours[i]}
                    identified = len(differing) < len(ours) or shared.following is Following.ALL
                    if identified and all(_may_be_state(operands[i], theirs[i]) for i in differing):
                        starts |= differing
        elif any(isinstance(x, Traced) for x in operands):
            shared.signatures[operation].add(ours)
        return [self.lift(x) if i in starts else x for i, x in enumerate(operands)]

    def kinds(self, value: Traced) -> set[str]:
        return {KINDS[kind] for kind in np.unique(self["kind"][value.nodes]).tolist()}

    def is_kind(self, *kinds: str) -> Array:
        """For each node."""
        return np.asarray(np.array([kind in kinds for kind in KINDS])[self["kind"]])

    def is_whole(self, value: Traced) -> bool:
        """Whether a cast to integers leaves it as it is: indices, or a one-hot encoding."""
        kinds, table = self.kinds(value), self.shared.embedding
        one_hot = kinds == {"input"} and table is not None and bool(np.isin(table, (0, 1)).all())
        return one_hot or kinds <= {"token", "argmax"}

    def same(self, a: Operand, b: Operand) -> bool:
        """Whether two tensors are one function of the word."""
        first, second = np.broadcast_arrays(self.lift(a).nodes, self.lift(b).nodes)
        return all(np.array_equal(self[x][first], self[x][second]) for x in ("residue", "word"))

    def number(self, node: int) -> Weight:
        """The value of a constant or a rational."""
        data = float(self["data"][node])
        is_rational = KINDS[self["kind"][node]] == "rational"
        return self.shared.rationals[int(data)] if is_rational else finite(data)

    def operands(self, nodes: Array) -> Array:
        """Those of each node, one after the other."""
        first, arity = self["first"][nodes].ravel(), self["arity"][nodes].ravel()
        skipped = np.repeat(first - (np.cumsum(arity) - arity), arity)
        return np.asarray(self._edges[skipped + np.arange(len(skipped))])

    def ancestors(self, roots: Array, ends: Array) -> Array:
        """The roots and all that they read, in order, but not beyond the nodes marked in `ends`."""
        is_found, new = np.zeros(len(self), bool), np.unique(roots)
        while new.size:
            is_found[new] = True
            read = self.operands(new[~ends[new]])
            new = np.unique(read[~is_found[read]])
        return np.flatnonzero(is_found)

    def calls(self, nodes: Array) -> Iterator[tuple[str, Array, Array]]:
        """Ascending nodes, in groups that were made together: their kind, and their operands."""
        for group in np.split(nodes, np.flatnonzero(np.diff(self["call"][nodes])) + 1):
            if group.size:
                operands = self.operands(group).reshape(len(group), -1)
                yield KINDS[self["kind"][group[0]]], group, operands

    def _weighted(self, vectors: Array, weights: Array) -> Array:
        """Each row of the nodes `vectors` times each row of `weights`, with their batch axes."""
        flat = np.ascontiguousarray(weights).reshape(-1, weights.shape[-1])
        rows = np.reshape([*map(self.shared.row, flat)], weights.shape[:-1])
        whole = self.add("vector", vectors).nodes
        return self.add("row", whole[..., None, None], rows[..., None, :]).nodes

    def _letters(self, kind: str, word: Array, time: Array, coordinate: Array) -> Traced:
        """Every word gets the same residues, so that their outputs can be compared."""
        word, time, coordinate = np.broadcast_arrays(word, time, coordinate.astype(np.float64))
        nodes = self._leaves(kind, coordinate.ravel())
        self["word"][nodes], self["time"][nodes] = word.ravel(), time.ravel()
        self["residue"][nodes] = fingerprints.of_input(time.ravel(), coordinate.ravel())
        return Traced(self, nodes.reshape(word.shape))

    def _leaves(self, kind: str, data: Array) -> Array:
        none = np.empty((len(data), 0), np.int64)
        nodes, new = self._allocate(kind, data, none)
        new["time"] = new["word"] = -1
        new["pattern"] = fingerprints.hashed(kind, data, none)
        new["residue"] = fingerprints.of_floats(data)
        return nodes

    def _allocate(self, kind: str, data: Array, operands: Array) -> tuple[Array, Array]:
        """The indices of the new nodes, and their records."""
        (count, arity), size, edges = operands.shape, self._size, self._edge_count
        if size + count > MAX_NODES:
            raise InputError(f"takes more than the limit of {MAX_NODES:,} operations to trace")
        self._size, self._edge_count = size + count, edges + operands.size
        self._nodes = _with_room(self._nodes, self._size)
        self._edges = _with_room(self._edges, self._edge_count)
        self._edges[edges : self._edge_count] = operands.ravel()
        self._calls += 1
        new = self._nodes[size : self._size]
        new["kind"], new["data"], new["call"] = KINDS.index(kind), data, self._calls
        new["first"], new["arity"] = edges + arity * np.arange(count), arity
        return np.arange(size, self._size), new


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return larger


def _floats(array: Array) -> Array:
    array = np.asarray(array)
    if array.dtype.kind in "cOSU":
        raise unsupported(f"a tensor of type {array.dtype}")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def _signature(operand: object) -> Hashable:
    """The width of a traced operand, and enough to recognise any other."""
    if isinstance(operand, Traced):
        return "traced", operand.shape[-1:]
    if isinstance(operand, np.ndarray):
        return operand.shape, operand.flat[:64].tobytes()
    return repr(operand)


def _may_be_state(operand: object, signature: Hashable) -> bool:
    if not isinstance(operand, np.ndarray):
        return False
    return operand.dtype.kind == "f" and signature == ("traced", operand.shape[-1:])
