"""The arrays of `arrays.py` in NumPy, for many images at once. They give the very same integers.

This file is imported only under `use_numpy`, and may be deleted.

NumPy's integers wrap round in silence. So each array carries a bound on its entries, and each
operation works out a bound on its result first. Only if that is below 2⁶³ does it use `int64`.
Otherwise it splits its operands, or uses Python's integers.

A matrix product uses `float64` only if Σ |weight|·|entry| < 2⁵³ in each row. Then every product and
partial sum is an integer that `float64` holds, so nothing is rounded, in any order of the terms.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import BITS, Array, Rows, Shape, Table, U, conditional, fixed_product

WORD = 1 << 63
EXACT_FLOAT = 1 << 53
MAX_FILL = 64  # A matrix is dense if that takes at most so many entries for each weight.

Values = NDArray[Any]  # The axes are letter, state, column and row.


def compared(comparison: np.ufunc) -> Callable[[Values, Values], Values]:
    return lambda a, b: comparison(a, b).astype(np.int64)


def shifted_product(a: Values, b: Values) -> Values:
    product: Values = a * b
    product >>= BITS
    return product


# For a function of entries: the same on arrays, and its bound from the bounds of its arguments.
OPERATIONS: dict[Callable[..., int], tuple[Callable[..., Values], Callable[..., int]]] = {
    operator.add: (np.add, operator.add),
    operator.sub: (np.subtract, operator.add),
    operator.mul: (np.multiply, operator.mul),
    operator.floordiv: (np.floor_divide, lambda a, _: a),
    operator.rshift: (np.right_shift, lambda a, bits: (a >> bits) + 1),
    operator.and_: (np.bitwise_and, operator.add),
    operator.neg: (np.negative, abs),
    abs: (np.abs, abs),
    min: (np.minimum, max),
    max: (np.maximum, max),
    operator.lt: (compared(np.less), lambda *_: 1),
    operator.le: (compared(np.less_equal), lambda *_: 1),
    operator.gt: (compared(np.greater), lambda *_: 1),
    operator.ge: (compared(np.greater_equal), lambda *_: 1),
    conditional: (np.where, max),
}


class Batch(Array):
    """Its values are `int64` if its bound is below 2⁶³, and Python's integers otherwise."""

    batches = True

    def __init__(self, values: Values, bound: int | None = None) -> None:
        self.values, self.is_measured = values, False
        self.bound = self.measured() if bound is None else bound
        self.known_spread: Self | None = None

    def measured(self) -> int:
        """Makes the bound the least that holds."""
        if not self.is_measured:
            self.bound = max(int(self.values.max(initial=0)), -int(self.values.min(initial=0)))
            self.values = self.values.astype(np.int64 if self.bound < WORD else object, copy=False)
            self.is_measured = True
        return self.bound

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], letters: bool = False) -> Self:
        values = np.array(rows, object)[:, :, None]
        return cls(values[:, None] if letters else values[None])

    def each(self, function: Callable[..., int], *others: Self | int) -> Self:
        if function is fixed_product:
            return self.times(*others)
        operands: list[Self | int] = [self, *others]
        if function in OPERATIONS:
            operation, bound_of = OPERATIONS[function]
            bounds = [abs(x) if isinstance(x, int) else x.bound for x in operands]
            if bound_of(*bounds) >= WORD:
                bounds = [abs(x) if isinstance(x, int) else x.measured() for x in operands]
            if max(bound := bound_of(*bounds), *bounds) < WORD:
                values = [x if isinstance(x, int) else x.values for x in operands]
                return type(self)(operation(*values), bound)
        objects = [np.asarray(x if isinstance(x, int) else x.values, object) for x in operands]
        return type(self)(np.frompyfunc(function, len(objects), 1)(*objects))

    def times(self, other: Self | int) -> Self:
        """If a·b may not fit, write the larger factor as a₁·U + a₀. Then a ⊗ b = a₁·b + a₀ ⊗ b."""
        a, b = self, self.of([[other]]) if isinstance(other, int) else other
        bound = a.bound * b.bound
        if bound >= WORD:
            bound = a.measured() * b.bound
        if bound >= WORD:
            bound = a.measured() * b.measured()
        if max(bound, a.bound, b.bound) < WORD:
            return type(self)(shifted_product(a.values, b.values), (bound >> BITS) + 1)
        if a.measured() < b.measured():
            a, b = b, a
        return (a >> BITS) * b + (a & U - 1).times(b)

    @classmethod
    def scaled(cls, terms: Sequence[tuple[Self, Self]]) -> Self:
        for factor, _ in terms:
            factor.measured()  # That is cheap, and saves measuring the generators.
        return super().scaled(terms)

    @classmethod
    def matrix(cls, rows: Rows) -> "Matrix":
        rows = [(columns, weights) if columns else ((0,), (0,)) for columns, weights in rows]
        columns = np.fromiter(chain.from_iterable(columns for columns, _ in rows), np.int64)
        weights = np.fromiter(chain.from_iterable(weights for _, weights in rows), np.int64)
        return Matrix(np.array([len(weights) for _, weights in rows]), columns, weights)

    @classmethod
    def weighted(cls, terms: Sequence[tuple["Matrix", Self]]) -> Self:
        """Adds the parts from the lowest place up, as ⌊(a + b·2ᵏ)/2ᵏ⌋ = ⌊a/2ᵏ⌋ + b."""
        parts = [part for matrix, x in terms for part in matrix.parts(x.pick(matrix.used))]
        parts = [(x * (1 << k - BITS), BITS) if k > BITS else (x, k) for x, k in parts]
        (total, place), *higher = sorted(parts, key=operator.itemgetter(1))
        for x, k in higher:
            total, place = (total >> k - place if k > place else total) + x, k
        return total >> BITS - place if place < BITS else total

    @classmethod
    def join(cls, parts: Sequence[Self], shape: Shape) -> Self:
        letters, states, rows = shape
        if len(parts) == 1 and parts[0].values.shape == (letters, states, parts[0].width, rows):
            return parts[0]
        full = [np.broadcast_to(x.values, (letters, states, x.width, rows)) for x in parts]
        return cls(np.concatenate(full, axis=2), max(x.bound for x in parts))

    @classmethod
    def gather(cls, images: Sequence[tuple[Self, Sequence[int]]]) -> Self:
        parts = [x.values.reshape(-1, *x.values.shape[2:])[as_index(own)] for x, own in images]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return cls(values[None], max(x.bound for x, _ in images))

    @property
    def width(self) -> int:
        return int(self.values.shape[2])

    def look_up(self, table: Table) -> Self:
        values, bound = as_array(table)
        return type(self)(values.take(self.values), bound)

    def rank(self, table: Table) -> Self:
        values, _ = as_array(table)
        return type(self)(values.searchsorted(self.values, "right").astype(np.int64), len(values))

    def pick(self, columns: Sequence[int]) -> Self:
        if columns == range(self.width):
            return self
        return type(self)(self.values[:, :, as_index(columns)], self.bound)

    def spread(self) -> Self:
        if self.known_spread is None:
            rows = self.values.shape[3]
            fits = self.bound * rows < WORD or self.measured() * rows < WORD
            magnitudes = np.abs(self.values if fits else self.values.astype(object))
            self.known_spread = type(self)(magnitudes.sum(axis=3, keepdims=True))
            if fits:
                self.bound = min(self.bound, self.known_spread.bound)
        return self.known_spread

    def renewed(self, generators: Self | None) -> Self:
        diagonal = self.values * np.eye(self.width, dtype=np.int64)
        if generators is None:
            return type(self)(diagonal, self.bound)
        values = np.concatenate([generators.values, diagonal], axis=3)
        return type(self)(values, max(self.measured(), generators.bound))

    def rows(self) -> list[list[int]]:
        rows: list[list[int]] = self.values.reshape(-1, self.width).tolist()
        return rows

    def largest(self) -> list[int]:
        largest: list[int] = self.values.max(axis=(0, 1, 3)).tolist()
        return largest

    @cached_property
    def floats(self) -> Values:
        return self.values.astype(np.float64)


@cache
def as_array(table: Table) -> tuple[Values, int]:
    return np.array(table.values, np.int64), max(map(abs, table.values))


@lru_cache(maxsize=1024)
def as_index(numbers: Sequence[int]) -> slice | Values:
    """A slice makes no copy."""
    return slice(numbers.start, numbers.stop) if isinstance(numbers, range) else np.array(numbers)


class Matrix:
    """Its rows have `lengths` entries, of at least one. Those are `weights` times 2 to `shift`."""

    def __init__(self, lengths: Values, columns: Values, weights: Values) -> None:
        self.lengths, self.columns = lengths, columns
        self.starts = np.cumsum(lengths) - lengths
        bits = int(np.bitwise_or.reduce(weights)) or U
        self.shift = (bits & -bits).bit_length() - 1  # The zeros that end every weight.
        self.weights = weights >> self.shift
        self.bits = int(np.abs(self.weights).max()).bit_length()
        self.norm = int(np.add.reduceat(np.abs(self.weights).astype(object), self.starts).max())

        self.is_diagonal = len(weights) == len(lengths)  # One entry in each row.
        used = columns if self.is_diagonal else np.unique(columns)
        run = range(int(used[0]), int(used[0]) + len(used))
        self.used: Sequence[int] = run if np.array_equal(used, run) else tuple(used.tolist())
        self.copies = self.is_diagonal and bool((self.weights == 1).all())
        self.places = None if self.is_diagonal else np.searchsorted(used, columns)
        self.dense: Values | None = None
        if not self.is_diagonal and len(lengths) * len(used) <= MAX_FILL * len(weights):
            self.dense = np.zeros((len(lengths), len(used)))
            self.dense[np.repeat(np.arange(len(lengths)), lengths), self.places] = self.weights

    @cached_property
    def halves(self) -> list[tuple["Matrix", int]]:
        """W = W₁·2ᵏ + W₀."""
        k = self.bits // 2
        parts = (self.weights >> k, k), (self.weights & (1 << k) - 1, 0)
        return [(Matrix(self.lengths, self.columns, weights), place) for weights, place in parts]

    def parts(self, x: Any) -> list[tuple[Any, int]]:
        """Pairs (y, k) whose Σ y·2ᵏ is the product with x, which has only the columns `used`."""
        if self.copies:
            return [(x, self.shift)]
        room = WORD if self.dense is None else EXACT_FLOAT
        norm = max(self.norm, 1)
        if norm * max(x.bound, 1) < room or norm * max(x.measured(), 1) < room:
            return [(Batch(self.product(x), norm * x.bound), self.shift)]
        k = x.bound.bit_length() // 2
        if self.bits > 20 or self.bits > 2 * k:
            return [(y, j + i + self.shift) for half, i in self.halves for y, j in half.parts(x)]
        return [(y, j + k) for y, j in self.parts(x >> k)] + self.parts(x & (1 << k) - 1)

    def product(self, x: Batch) -> Values:
        result: Values
        if self.is_diagonal:
            result = x.values * self.weights[:, None]
        elif self.dense is None:
            terms = x.values[:, :, self.places] * self.weights[:, None]
            result = np.add.reduceat(terms, self.starts, axis=2)
        elif x.values.shape[3] == 1:
            result = (x.floats[..., 0] @ self.dense.T)[..., None]
        else:
            result = self.dense @ x.floats
        return result.astype(np.int64, copy=False)
