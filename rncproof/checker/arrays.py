"""Arrays of exact integers, in which the arithmetic of forms is written, and their plain backend.

An array has one column for each unit. It has one row of them, or one for each symbol if it holds
generators. These are lists, for one image. `numpy_arrays.py` holds them for many at once.
"""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, Self, TypeVar

BITS = 28
U = 1 << BITS  # Forms count units of 1/U.

PACKED_BITS = 96  # Up to this size of an entry, a dense matrix is quicker with packed columns.
MIN_PACKED_ROWS = MIN_PACKED_USES = 16

Rows = Sequence[tuple[Sequence[int], Sequence[int]]]  # Of a matrix: the columns and the weights.
Pattern = Sequence[Sequence[int]]  # Of a matrix: the columns alone.
Entries = TypeVar("Entries", int, "Array")


@dataclass(eq=False)
class Table:
    values: list[int]


class Shape(NamedTuple):
    """A batch has an image of each of its states under each of its letters."""

    letters: int
    states: int
    rows: int


class Array:
    """Operators act on each entry. An integer or a single row is repeated as needed."""

    batches = False  # Whether it can hold more than one image.

    def __init__(self, values: Any) -> None:
        self.values = values

    @cached_property
    def bound(self) -> int:
        """At least the magnitude of every entry."""
        return max(map(abs, chain.from_iterable(self.values)), default=0)

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], letters: bool = False) -> "Array":
        """From one row for each state of a batch, or for each letter."""
        (row,) = rows
        return Array([row])

    @classmethod
    def join(cls, parts: Sequence[Any], shape: Shape) -> "Array":
        """Their columns side by side."""
        rows = zip(*(part.repeated(shape.rows) for part in parts), strict=True)
        return Array([list(chain.from_iterable(row)) for row in rows])

    @classmethod
    def gather(cls, images: Sequence[tuple[Any, Sequence[int]]]) -> "Array":
        """Some images of each of these joined arrays, as the states of a new batch."""
        ((array, (_,)),) = images
        return Array(array.values)

    @classmethod
    def scaled(cls, terms: Sequence[tuple[Any, Any]]) -> "Array":
        """Σ factor ⊗ x, over one or more terms."""
        return reduce(operator.add, [times(factor, x) for factor, x in terms])

    def repeated(self, rows: int) -> Any:
        return self.values if len(self.values) == rows else self.values * rows

    def each(self, function: Callable[..., int], *others: Any) -> Self:
        count = len(self.values)
        operands: list[Iterable[Iterable[int]]] = []
        for x in others:
            if type(x) is int:
                operands.append(repeat(repeat(x)))
            else:
                count = max(count, len(x.values))
                operands.append(x.values if len(x.values) > 1 else repeat(x.values[0]))
        rows = zip(self.repeated(count), *operands, strict=False)
        return type(self)([list(map(function, *row)) for row in rows])

    def look_up(self, table: Table) -> "Array":
        return self.each(table.values.__getitem__)

    def rank(self, table: Table) -> "Array":
        """How many entries of an increasing table are at most this one."""
        return self.each(lambda x: bisect_right(table.values, x))

    def pick(self, columns: Sequence[int]) -> "Array":
        return Array(list(map(picker(columns), self.values)))

    def column(self, which: Sequence[int]) -> "Array":
        """The column that `which` gives each state, as an operand for every column."""
        (i,) = which
        return Array([[row[i]] * len(row) for row in self.values])

    def row(self, which: Sequence[int]) -> "Array":
        """The row that `which` gives each state."""
        (j,) = which
        return Array([self.values[j]])

    def with_row(self, which: Sequence[int], row: Any) -> "Array":
        """A copy in which that row is replaced."""
        (j,) = which
        return Array([*self.values[:j], *row.values, *self.values[j + 1 :]])

    def spread(self) -> "Array":
        """Σ |gᵢ| over the rows."""
        return Array([[sum(map(abs, column)) for column in zip(*self.values, strict=True)]])

    def renewed(self, generators: Any) -> "Array":
        """The rows of the generators, if any, and then the diagonal matrix of this one row."""
        (row,), n = self.values, len(self.values[0])
        fresh = [[0] * i + [x] + [0] * (n - 1 - i) for i, x in enumerate(row)]
        return Array(fresh if generators is None else [*generators.values, *fresh])

    def rows(self) -> list[list[int]]:
        """Its one row for each image: for the first letter on each state, then for the second."""
        return list(map(list, self.values))

    def largest(self) -> list[int]:
        """The greatest entry of each column."""
        return list(map(max, zip(*self.values, strict=True)))

    def __add__(self, other: Self | int) -> Self:
        return self.each(operator.add, other)

    def __sub__(self, other: Self | int) -> Self:
        return self.each(operator.sub, other)

    def __mul__(self, other: Self | int) -> Self:
        return self.each(operator.mul, other)

    def __floordiv__(self, other: Self | int) -> Self:
        return self.each(operator.floordiv, other)

    def __rshift__(self, bits: int) -> Self:
        return self.each(operator.rshift, bits)

    def __and__(self, other: Self | int) -> Self:
        return self.each(operator.and_, other)

    def __neg__(self) -> Self:
        return self.each(operator.neg)

    def __abs__(self) -> Self:
        return self.each(abs)

    def __lt__(self, other: Self | int) -> Self:
        return self.each(operator.lt, other)

    def __le__(self, other: Self | int) -> Self:
        return self.each(operator.le, other)

    def __gt__(self, other: Self | int) -> Self:
        return self.each(operator.gt, other)

    def __ge__(self, other: Self | int) -> Self:
        return self.each(operator.ge, other)


def product_down(a: int, b: int) -> int:
    return a * b >> BITS


def product_up(a: int, b: int) -> int:
    return -(-a * b >> BITS)


def conditional(condition: int, a: int, b: int) -> int:
    return a if condition else b


def times(a: Array, b: Array | int) -> Array:
    """a ⊗ b."""
    return a.each(product_down, b)


def times_up(a: Array, b: Array | int) -> Array:
    """a ⊗⁺ b."""
    return a.each(product_up, b)


def ceil_shift(x: Entries, bits: int) -> Entries:
    """⌈x/2ᵇⁱᵗˢ⌉."""
    return x + ((1 << bits) - 1) >> bits


def minimum(a: Array, b: Array | int) -> Array:
    return a.each(min, b)


def maximum(a: Array, b: Array | int) -> Array:
    return a.each(max, b)


def choose(condition: Array, a: Array | int, b: Array | int) -> Array:
    return condition.each(conditional, a, b)


def picker(columns: Sequence[int]) -> Callable[[Sequence[int]], Sequence[int]]:
    """x ↦ the entries of x in these columns."""
    if isinstance(columns, range):
        return operator.itemgetter(slice(columns.start, columns.stop, columns.step))
    if len(columns) > 1:  # Only then does `itemgetter` give a tuple.
        return operator.itemgetter(*columns)
    return lambda x: [x[i] for i in columns]


class Matrix:
    """Exact products with a vector."""

    def __init__(self, rows: Rows) -> None:
        self.written = rows
        self.rows = [(picker(columns), weights) for columns, weights in rows]
        self.is_dense = len(rows) >= MIN_PACKED_ROWS and all(x[0] == rows[0][0] for x in rows)
        self.packed: dict[int, list[int]] = {}  # The columns, by the bytes for an entry.
        self.uses = 0

    @cached_property
    def norm(self) -> int:
        """The greatest Σ |weight| of a row."""
        return max(sum(map(abs, weights)) for _, weights in self.rows)

    def absolute(self) -> "Matrix":
        return Matrix([(columns, list(map(abs, weights))) for columns, weights in self.written])

    def product(self, x: Sequence[int]) -> list[int]:
        if not any(x):
            return [0] * len(self.rows)
        self.uses += 1
        if self.is_dense and self.uses > MIN_PACKED_USES:
            bits = max(map(abs, x)).bit_length()
            if bits <= PACKED_BITS:
                return self.packed_product(x, (self.norm.bit_length() + bits) // 32 * 4 + 4)
        return [sum(map(operator.mul, weights, pick(x))) for pick, weights in self.rows]

    def packed_product(self, x: Sequence[int], size: int) -> list[int]:
        """Takes one multiplication for each column, if all weights and results are below B/2.

        With B = 256 to the power `size`, a column c is packed as Σ cᵢ·Bⁱ, which is linear in c.
        Adding B/2 to each entry makes the entries its digits, so they can be written and read.
        """
        half, count = 1 << 8 * size - 1, len(self.rows)
        halves = int.from_bytes(half.to_bytes(size) * count)
        if size not in self.packed:
            columns = zip(*(weights for _, weights in self.rows), strict=True)
            written = (b"".join([(w + half).to_bytes(size) for w in column]) for column in columns)
            self.packed[size] = [int.from_bytes(digits) - halves for digits in written]
        pick, _ = self.rows[0]
        digits = sum(map(operator.mul, self.packed[size], pick(x)), halves).to_bytes(size * count)
        return [int.from_bytes(digits[i : i + size]) - half for i in range(0, len(digits), size)]


def stack(pattern: Pattern, weights: Array) -> list[Matrix]:
    """Matrices with the same pattern, from their weights: matrix by matrix, and row by row."""
    (entries,) = weights.values
    rest, count = iter(entries), len(entries) // sum(map(len, pattern))
    return [Matrix([(at, list(islice(rest, len(at)))) for at in pattern]) for _ in range(count)]


def weighted(terms: Sequence[tuple[list[Matrix], Array]], which: Sequence[int] = ()) -> Array:
    """⌊Σ W·x / U⌋. Each state takes the W of a stack that `which` gives it, or the only one."""
    (i,) = which or [0]
    products = [Array(list(map(matrices[i].product, x.values))) for matrices, x in terms]
    return reduce(operator.add, products) >> BITS


class Backend(NamedTuple):
    arrays: type[Array]
    stack: Callable[[Pattern, Any], Any]
    weighted: Callable[[Sequence[tuple[Any, Any]], Sequence[int]], Array]


PLAIN = Backend(Array, stack, weighted)
