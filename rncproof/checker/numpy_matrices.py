"""Exact matrix products in NumPy, which is quick at them only in `float64`.

A product uses `float64` only where Σ |weight|·|entry| < 2⁵³. Then every product and partial sum is
an integer that `float64` holds, so nothing is rounded, in whatever order the terms are added.
Larger numbers are split into parts that are small enough. Small or sparse products use `int64`,
where that sum is below 2⁶³.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, reduce
from itertools import chain, product
from math import isqrt
from operator import add, itemgetter

import numpy as np

from .arrays import BITS, Backend, Pattern, U
from .numpy_arrays import BUFFERS, CHUNK, WORD, Batch, Renewed, Values, as_index
from .program import Row

EXACT_FLOAT = 1 << 53
MAX_FILL = 64  # A matrix is dense if that takes at most so many entries for each weight.
MAX_PART_BITS = 20
MAX_INTEGER_WORK = 1 << 16  # So few multiplications are quicker in `int64` than in parts.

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
    def integers(self) -> Values:
        return self.table(self.places, len(self.used))

    @cached_property
    def floats(self) -> Values:
        return self.table(self.places, len(self.used)).astype(np.float64)

    @cached_property
    def in_units(self) -> Values:
        """W/U. Scaling by a power of 2 changes no digit, here or in a product."""
        return np.ldexp(self.floats, self.shift - BITS)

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
        in_floats = self.is_dense and x.values.size * len(self.lengths) > MAX_INTEGER_WORK
        room = EXACT_FLOAT if in_floats else WORD
        if self.norm * max(x.bound, 1) < room or self.norm * max(x.measured(), 1) < room:
            multiply = self.float_product if in_floats else self.product
            return [(Batch(multiply(x.values, which), self.norm * x.bound), self.shift)]
        k = x.bound.bit_length() // 2
        if self.bits > min(MAX_PART_BITS, 2 * k):
            pieces = [(half, x, i + self.shift) for half, i in self.halves]
        else:
            pieces = [(self, x >> k, k), (self, x & (1 << k) - 1, 0)]
        return [(y, i + j) for matrix, own, i in pieces for y, j in matrix.parts(own, which)]

    def product(self, x: Values, which: Values) -> Values:
        result: Values
        if self.is_dense:
            result = np.einsum("shc,lscr->lshr", chosen(self.integers, which), x)
        elif self.is_diagonal:
            result = x * chosen(self.weights, which)[..., None]
        else:
            terms = x[:, :, self.places] * chosen(self.weights, which)[..., None]
            result = np.add.reduceat(terms, self.starts, 2)
        return result

    def float_product(self, x: Values, which: Values) -> Values:
        result: Values
        if x.shape[3] == 1 and len(self.weights) == 1:
            result = (x[..., 0].astype(np.float64) @ self.floats[0].T)[..., None]
        else:
            result = chosen(self.floats, which) @ x.astype(np.float64)
        return result.astype(np.int64)


def chosen(stack: Values, which: Values) -> Values:
    """The matrix of each state, or the only one."""
    return stack if len(stack) == 1 else stack[which]


Terms = Sequence[tuple[BatchMatrix, Batch]]


def weighted(terms: Terms, choices: Sequence[int] = ()) -> Batch:
    """⌊Σ W·x / U⌋. A term whose weights are multiples of U can be added after the floor."""
    ((matrix, x), *others), which = terms, np.array(choices)
    if isinstance(x, Renewed) and matrix.is_dense and not others and bound_of(terms) < WORD // 2:
        return Batch(of_renewed(matrix, x.old, x.errors, which), bound_of(terms))
    terms = [(matrix, x.pick(matrix.used)) for matrix, x in terms]
    if terms[0][1].values.shape[3] == 1:
        return in_parts(terms, which)
    whole = [(matrix, x) for matrix, x in terms if matrix.shift >= BITS and not matrix.is_dense]
    dense = [(matrix, x) for matrix, x in terms if matrix.is_dense]
    if len(whole) + len(dense) < len(terms) or bound_of(dense) >= WORD // 2:
        return in_parts(terms, which)
    sums = [in_parts([term], which) for term in whole]
    if dense:
        shapes = [x.values[:, :, 0].shape for _, x in dense]
        letters, states, rows = np.broadcast_shapes(*shapes)
        result = BUFFERS.empty((letters, states, len(matrix.lengths), rows))
        at_once(dense, which, result)
        sums.append(Batch(result, bound_of(dense)))
    return reduce(plus, sums)


def bound_of(terms: Terms) -> int:
    """On ⌊Σ W·x / U⌋."""
    return sum((matrix.norm << matrix.shift) * max(x.bound, 1) for matrix, x in terms) // U + 1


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


def of_renewed(matrix: BatchMatrix, old: Batch | None, errors: Batch, which: Values) -> Values:
    """A new symbol has a generator in just one column, so its sum has one term."""
    (_, states, n, _), (_, _, height, read) = errors.values.shape, matrix.entries.values.shape
    m = 0 if old is None else old.values.shape[3]
    result = BUFFERS.empty((1, states, height, m + n))
    if old is not None:
        at_once([(matrix, old.pick(matrix.used))], which, result[..., :m])
    diagonal = Batch(errors.values.swapaxes(2, 3)[..., :read], errors.bound)
    entries = Batch(chosen(matrix.entries.values[0], which)[None], matrix.entries.bound)
    result[..., m : m + read] = Batch.scaled([(diagonal, entries)]).values
    result[..., m + read :] = 0
    return result


def at_once(terms: Terms, which: Values, result: Values) -> None:
    """Dense matrices on generators, most of which need no parts. `bound_of(terms)` is below 2⁶².

    For one symbol, Σ |W|·|g| ≤ √(Σ W²)·√(Σ g²). That is estimated in floats, which err by far less
    than the factor of 2 to spare. Symbols that fail the test are computed again, in parts.
    """
    letters, states, height, rows = result.shape
    sources = [np.broadcast_to(x.values, (letters, states, x.width, rows)) for _, x in terms]
    count = max(CHUNK // (rows * max(height, *(x.width for _, x in terms))), 1)
    loads = np.zeros((letters, states, rows))
    for at in product(range(letters), (slice(i, i + count) for i in range(0, states, count))):
        products = []
        for (matrix, _), source in zip(terms, sources, strict=True):
            floats = source[at].astype(np.float64)
            loads[at] += np.sqrt(np.einsum("scr,scr->sr", floats, floats)) * float(matrix.length)
            products.append(chosen(matrix.in_units, which[at[1]]) @ floats)
        total = reduce(add, products)
        result[at] = np.floor(total, out=total)

    letter, state, symbol = np.nonzero(loads >= EXACT_FLOAT // 2)
    if len(symbol):
        columns = [Batch(source[letter, state, :, symbol][None, :, :, None]) for source in sources]
        large = [(matrix, x) for (matrix, _), x in zip(terms, columns, strict=True)]
        own = which[state] if len(which) else which
        result[letter, state, :, symbol] = in_parts(large, own).values[0, :, :, 0]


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
