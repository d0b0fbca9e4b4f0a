"""Exact matrix products in NumPy, which is quick at them only in `float64`.

A product uses `float64` only where Σ |weight|·|entry| < 2⁵³. Then every product and partial sum is
an integer that `float64` holds, so nothing is rounded, in whatever order the terms are added.
Larger numbers are split into parts that are small enough.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, reduce
from itertools import chain, product
from math import isqrt
from operator import add, itemgetter

import numpy as np

from .arrays import BITS, Backend, Pattern, U
from .numpy_arrays import BUFFERS, CHUNK, WORD, Batch, Values, as_index, concatenated
from .program import Row

EXACT_FLOAT = 1 << 53
MAX_FILL = 64  # A matrix is dense if that takes at most so many entries for each weight.
MAX_PART_BITS = 20

Part = tuple[Batch, int]  # (y, k) stands for y·2ᵏ.


class BatchMatrix:
    """A stack of matrices, whose rows have `lengths` entries, one or more.

    Each row of `weights`, times 2 to the `shift`, has those of one matrix. Bounds cover them all.
    """

    def __init__(self, lengths: Values, columns: Values, weights: Values) -> None:
        self.lengths, self.columns = lengths, columns
        self.starts = np.cumsum(lengths) - lengths
        ones = int(np.bitwise_or.reduce(weights, None)) or U
        self.shift = (ones & -ones).bit_length() - 1  # The zeros that end every weight.
        self.weights = weights >> self.shift
        self.bits = int(np.abs(self.weights).max()).bit_length()
        self.norm = max(self.largest_row(abs(self.flat)), 1)

        self.is_diagonal = len(columns) == len(lengths)  # One entry in each row.
        used = columns if self.is_diagonal else np.flatnonzero(np.bincount(columns))
        run = range(int(used[0]), int(used[0]) + len(used))
        self.used: Sequence[int] = run if np.array_equal(used, run) else tuple(used.tolist())
        self.places = columns if self.is_diagonal else np.searchsorted(used, columns)
        self.copies = self.is_diagonal and bool((self.weights == 1).all())
        self.is_dense = not self.is_diagonal and len(lengths) * len(used) <= MAX_FILL * len(columns)

    @classmethod
    def of(cls, pattern: Pattern, weights: Batch) -> "BatchMatrix":
        """An empty row gets the weight 0 in column 0."""
        lengths = np.array([len(columns) for columns in pattern])
        columns = np.fromiter(chain.from_iterable(pattern), np.int64)
        empty = np.cumsum(lengths)[lengths == 0]
        entries = np.insert(weights.values.reshape(-1, len(columns)), empty, 0, axis=1)
        return BatchMatrix(np.maximum(lengths, 1), np.insert(columns, empty, 0), entries)

    @property
    def flat(self) -> Batch:
        return Batch(self.weights, 1 << self.bits)

    def largest_row(self, entries: Batch) -> int:
        kind = np.int64 if entries.bound * len(self.columns) < WORD else object
        return int(np.add.reduceat(entries.values, self.starts, 1, kind).max())

    def table(self, places: Values, width: int) -> Values:
        table = np.zeros((len(self.weights), len(self.lengths), width), np.int64)
        table[:, np.repeat(np.arange(len(self.lengths)), self.lengths), places] = self.weights
        return table

    @cached_property
    def dense(self) -> Values:
        return self.table(self.places, len(self.used)).astype(np.float64)

    @cached_property
    def in_units(self) -> Values:
        """W/U. Scaling by a power of 2 changes no digit, here or in a product."""
        return np.ldexp(self.dense, self.shift - BITS)

    @cached_property
    def length(self) -> int:
        """At least √(Σ W²) in each row."""
        return isqrt(self.largest_row(self.flat * self.flat)) + 1 << self.shift

    @cached_property
    def entries(self) -> Batch:
        """W, with a row for each column of the block that it multiplies, up to the last used."""
        table = self.table(self.columns, int(self.columns.max()) + 1)
        return Batch(table[None] << self.shift)

    @cached_property
    def halves(self) -> list[tuple["BatchMatrix", int]]:
        """W = W₁·2ᵏ + W₀."""
        k = self.bits // 2
        parts = (self.weights >> k, k), (self.weights & (1 << k) - 1, 0)
        return [(BatchMatrix(self.lengths, self.columns, part), place) for part, place in parts]

    def parts(self, x: Batch, which: Values) -> list[Part]:
        """They add up to the product with x, which has only the columns that are `used`."""
        if self.copies:
            return [(x, self.shift)]
        room = EXACT_FLOAT if self.is_dense else WORD
        if self.norm * max(x.bound, 1) < room or self.norm * max(x.measured(), 1) < room:
            return [(Batch(self.product(x.values, which), self.norm * x.bound), self.shift)]
        k = x.bound.bit_length() // 2
        if self.bits > min(MAX_PART_BITS, 2 * k):
            pieces = [(half, x, i + self.shift) for half, i in self.halves]
        else:
            pieces = [(self, x >> k, k), (self, x & (1 << k) - 1, 0)]
        return [(y, i + j) for matrix, own, i in pieces for y, j in matrix.parts(own, which)]

    def product(self, x: Values, which: Values) -> Values:
        result: Values
        if self.is_diagonal:
            result = x * chosen(self.weights, which)[..., None]
        elif not self.is_dense:
            terms = x[:, :, self.places] * chosen(self.weights, which)[..., None]
            result = np.add.reduceat(terms, self.starts, 2)
        elif x.shape[3] == 1 and len(self.weights) == 1:
            result = (x[..., 0].astype(np.float64) @ self.dense[0].T)[..., None]
        else:
            result = chosen(self.dense, which) @ x.astype(np.float64)
        return result.astype(np.int64, copy=False)


def chosen(stack: Values, which: Values) -> Values:
    """The matrix of each state, or the only one."""
    return stack if len(stack) == 1 else stack[which]


Terms = Sequence[tuple[BatchMatrix, Batch]]


def weighted(terms: Terms, choices: Sequence[int] | Values = ()) -> Batch:
    """⌊Σ W·x / U⌋. A term whose weights are multiples of U can be added after the floor."""
    ((matrix, x), *others), which = terms, np.asarray(choices)
    if x.values.shape[3] == 1:
        return in_parts([(matrix, x.pick(matrix.used)) for matrix, x in terms], which)
    if x.renewal is not None and matrix.is_dense and not others:
        return of_renewed(matrix, *x.renewal, which)
    terms = [(matrix, x.pick(matrix.used)) for matrix, x in terms]
    whole = [(matrix, x) for matrix, x in terms if matrix.shift >= BITS and not matrix.is_dense]
    dense = [(matrix, x) for matrix, x in terms if matrix.is_dense]
    if len(whole) + len(dense) < len(terms):
        return in_parts(terms, which)
    sums = [in_parts([term], which) for term in whole]
    return reduce(plus, [*sums, at_once(dense, which)] if dense else sums)


def plus(a: Batch, b: Batch) -> Batch:
    if a.bound + b.bound >= WORD:
        return a + b
    out = BUFFERS.empty(np.broadcast_shapes(a.values.shape, b.values.shape))
    return Batch(np.add(a.values, b.values, out=out), a.bound + b.bound)


def in_parts(terms: Terms, which: Values) -> Batch:
    """Adds the parts from the lowest place up, as ⌊(a + b·2ᵏ)/2ᵏ⌋ = ⌊a/2ᵏ⌋ + b."""
    parts = [part for matrix, x in terms for part in matrix.parts(x, which)]
    parts = [(y * (1 << k - BITS), BITS) if k > BITS else (y, k) for y, k in parts]
    (total, place), *higher = sorted(parts, key=itemgetter(1))
    for y, k in higher:
        total, place = (total >> k - place if k > place else total) + y, k
    return total >> BITS - place if place < BITS else total


def of_renewed(matrix: BatchMatrix, old: Batch | None, errors: Batch, which: Values) -> Batch:
    """A new symbol has a generator in just one column, so its sum has one term."""
    (_, states, n, _), (_, _, height, read) = errors.values.shape, matrix.entries.values.shape
    diagonal = Batch(errors.values.swapaxes(2, 3)[..., :read], errors.bound)
    parts = [] if old is None else [weighted([(matrix, old)], which)]
    entries = Batch(chosen(matrix.entries.values[0], which)[None], matrix.entries.bound)
    parts.append(Batch.scaled([(diagonal, entries)]))
    unread = np.broadcast_to(np.int64(0), (1, states, height, n - read))
    return Batch(concatenated([*(x.values for x in parts), unread], 3), max(x.bound for x in parts))


def at_once(terms: Terms, which: Values) -> Batch:
    """Dense matrices on generators, most of which are small enough to need no parts.

    For one symbol, Σ |W|·|g| ≤ √(Σ W²)·√(Σ g²). That is estimated in floats, which err by far less
    than the factor of 2 to spare. Symbols that fail the test are computed again, in parts.
    """
    bound = sum((matrix.norm << matrix.shift) * max(x.bound, 1) for matrix, x in terms) // U + 1
    if bound >= WORD // 2 or any(x.bound >= WORD for _, x in terms):
        return in_parts(terms, which)
    letters, states, rows = np.broadcast_shapes(*(x.lengths.shape for _, x in terms))
    result = BUFFERS.empty((letters, states, len(terms[0][0].lengths), rows))
    sources = [np.broadcast_to(x.floats, (letters, states, x.width, rows)) for _, x in terms]
    count = max(CHUNK // result[0, 0].size, 1)
    total = BUFFERS.empty((count, *result.shape[2:]), np.float64)
    for at in product(range(letters), (slice(i, i + count) for i in range(0, states, count))):
        first, *others = (chosen(matrix.in_units, which[at[1]]) for matrix, _ in terms)
        some = np.matmul(first, sources[0][at], out=total[: len(result[at])])
        for weights, source in zip(others, sources[1:], strict=True):
            some += weights @ source[at]
        result[at] = np.floor(some, out=some)

    loads = reduce(add, [x.lengths * float(matrix.length) for matrix, x in terms])
    letter, state, symbol = np.nonzero(loads >= EXACT_FLOAT // 2)
    if len(symbol):
        large = []
        for matrix, x in terms:
            values = np.broadcast_to(x.values, (letters, states, x.width, rows))
            large.append((matrix, Batch(values[letter, state, :, symbol][None, :, :, None])))
        own = which[state] if len(which) else which
        result[letter, state, :, symbol] = in_parts(large, own).values[0, :, :, 0]
    return Batch(result, bound)


class LongMatrix:
    """Products with lists of integers of any size, by long multiplication in digits of 16 bits."""

    def __init__(self, rows: Sequence[Row], width: int, denominator: int) -> None:
        """The weights are float32, and are integers once they are multiplied by `denominator`."""
        rest = np.zeros((len(rows), width))
        for row, (columns, weights) in zip(rest, rows, strict=True):
            if columns:
                row[as_index(columns)] = weights
        rest *= float(denominator)
        self.digits: list[Values] = []  # The lowest first. Each has the sign of its weight.
        while rest.any():
            higher = np.trunc(np.ldexp(rest, -16))
            self.digits.append((rest - np.ldexp(higher, 16)).astype(np.float32))
            rest = higher
        if len(self.digits) * width << 32 >= EXACT_FLOAT:
            raise AssertionError("the matrix is too wide")

    def absolute(self) -> "LongMatrix":
        matrix = copy(self)
        matrix.digits = list(map(np.abs, self.digits))
        return matrix

    def product(self, x: Sequence[int]) -> list[int]:
        places, (height, width) = len(self.digits), self.digits[0].shape
        length = max(map(int.bit_length, x[:width])) // 16 + 1
        data = b"".join([entry.to_bytes(2 * length, "little", signed=True) for entry in x[:width]])
        digits = np.frombuffer(data, "<u2").reshape(width, length).astype(np.float64)
        digits[:, -1] = np.frombuffer(data, "<i2").reshape(width, length)[:, -1]  # With the sign.

        totals = np.zeros((places + length + 2, height))  # Two more digits hold a sum of 2³¹ terms.
        for i, weights in enumerate(self.digits):
            totals[i : i + length] += (weights.astype(np.float64) @ digits).T
        result = totals.astype(np.int64)
        for i in range(len(result) - 1):
            result[i + 1] += result[i] >> 16
        data, size = result.T.astype("<u2").tobytes(), 2 * len(result)  # That keeps the low bits.
        starts = range(0, len(data), size)
        return [int.from_bytes(data[i : i + size], "little", signed=True) for i in starts]


NUMPY = Backend(Batch, BatchMatrix.of, weighted)
