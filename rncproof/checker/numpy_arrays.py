"""The arrays of `arrays.py` in NumPy, for many images at once. They give the very same integers.

This file and `numpy_matrices.py` are imported only under `use_numpy`, and may be deleted.

NumPy's integers wrap round in silence. So each array carries a bound on its entries, and each
operation works out a bound on its result first. Only if that is below 2⁶³ does it use `int64`.
Otherwise it splits its operands, or uses Python's integers.
"""

import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import BITS, Array, Shape, Table, U, conditional, product_down, product_up

WORD = 1 << 63
CHUNK = 1 << 15  # Entries. Two such pieces of arrays stay in a core's own cache.

Values = NDArray[Any]  # The axes are letter, state, column and row.
Operation = tuple[Callable[..., Values], Callable[..., int]]


def compared(comparison: np.ufunc) -> Operation:
    return lambda a, b: comparison(a, b).astype(np.int64), lambda *_: 1


# For a function of entries: the same on arrays, and its bound from the bounds of its arguments.
OPERATIONS: dict[Callable[..., int], Operation] = {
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
    operator.lt: compared(np.less),
    operator.le: compared(np.less_equal),
    operator.gt: compared(np.greater),
    operator.ge: compared(np.greater_equal),
    conditional: (np.where, max),
}


class Buffers:
    """Memory for generators. New pages from the system would take a third of the time."""

    def __init__(self) -> None:
        self.spare: dict[int, list[Values]] = defaultdict(list)

    def empty(self, shape: Sequence[int]) -> Values:
        """Its memory is used again only once the array and all views of it are gone."""
        count = prod(shape)
        if count < CHUNK // 4:
            return np.empty(shape, np.int64)
        size = 1 << (count - 1).bit_length()
        try:
            memory = self.spare[size].pop()
        except IndexError:
            memory = np.empty(size, np.int64)
        owner: Values = np.frombuffer(memory.data, np.int64, count)  # The base of every view.
        weakref.finalize(owner, self.spare[size].append, memory)
        return owner.reshape(shape)


BUFFERS = Buffers()


def chunks(shape: Sequence[int]) -> Iterator[tuple[int, slice, slice]]:
    """Indices that divide an array of this shape into pieces of about CHUNK entries."""
    letters, states, columns, rows = shape
    width, height = max(CHUNK // rows, 1), max(CHUNK // (columns * rows), 1)
    for state in range(0, states, height):
        for column in range(0, columns, width):
            for letter in range(letters):
                yield letter, np.s_[state : state + height], np.s_[column : column + width]


def add_magnitudes(chunk: Values, scratch: Values, out: Values) -> None:
    magnitudes = np.abs(chunk, out=scratch[: chunk.size].reshape(chunk.shape))
    np.einsum("scr->sc", magnitudes, out=out[..., 0])


def concatenated(parts: Sequence[Values], axis: int) -> Values:
    if any(part.dtype == object for part in parts):
        return np.concatenate(parts, axis)
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return np.concatenate(parts, axis, out=BUFFERS.empty(shape))


@cache
def as_array(table: Table) -> tuple[Values, int]:
    return np.array(table.values, np.int64), max(map(abs, table.values))


@lru_cache(maxsize=1024)
def as_index(numbers: Sequence[int]) -> slice | Values:
    """A slice makes no copy."""
    if isinstance(numbers, range):
        return slice(numbers.start, numbers.stop, numbers.step)
    return np.array(numbers)


class Batch(Array):
    """Its values are `int64` if its bound is below 2⁶³, and Python's integers otherwise."""

    batches = True
    is_measured = False
    known_spread: "Batch | None" = None

    def __init__(self, values: Values, bound: int | None = None) -> None:
        self.values = values
        self.bound = self.measured() if bound is None else bound

    def measured(self) -> int:
        """Makes the bound the least that holds."""
        if not self.is_measured:
            self.bound = max(int(self.values.max(initial=0)), -int(self.values.min(initial=0)))
            self.values = self.values.astype(np.int64 if self.bound < WORD else object, copy=False)
            self.is_measured = True
        return self.bound

    @property
    def width(self) -> int:
        return int(self.values.shape[2])

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], letters: bool = False) -> "Batch":
        values = np.array(rows, object)[:, :, None]
        return Batch(values[:, None] if letters else values[None])

    def each(self, function: Callable[..., int], *others: Any) -> "Batch":
        values: list[Any] = [self.values]
        bounds = [self.bound]
        for x in others:
            values.append(x if type(x) is int else x.values)
            bounds.append(abs(x) if type(x) is int else x.bound)
        if function in OPERATIONS:
            operation, bound_of = OPERATIONS[function]
            if max(bound := bound_of(*bounds), *bounds) < WORD:
                return Batch(operation(*values), bound)
        if function in (product_down, product_up) and max(prod(bounds) + U, *bounds) < WORD:
            product = np.multiply(*values)
            if function is product_up:
                product += U - 1
            product >>= BITS
            return Batch(product, (prod(bounds) >> BITS) + 1)
        return self.each_large(function, *others)

    def each_large(self, function: Callable[..., int], *others: Any) -> "Batch":
        """Where the bounds so far do not show that the result fits."""
        operands = [self, *(Batch.of([[x]]) if type(x) is int else x for x in others)]
        if loose := [x for x in operands if not x.is_measured]:
            min(loose, key=lambda x: x.values.size).measured()
            return self.each(function, *others)
        if function in (product_down, product_up):
            # Write the larger factor as a₁·U + a₀. Then a ⊗ b = a₁·b + a₀ ⊗ b, and so for ⊗⁺.
            b, a = sorted(operands, key=Batch.measured)
            return (a >> BITS) * b + (a & U - 1).each(function, b)
        objects = [x.values.astype(object) for x in operands]
        return Batch(np.frompyfunc(function, len(objects), 1)(*objects))

    @classmethod
    def scaled(cls, terms: Sequence[tuple["Batch", "Batch"]]) -> "Batch":
        """The same as `Array.scaled`, a chunk at a time."""
        products = []  # Of a factor and generators, to be shifted by so many bits.
        for a, x in terms:
            if a.measured() * x.bound < WORD or a.bound * x.measured() < WORD:
                products.append((a, x, BITS))
            else:
                products += [(a & U - 1, x, BITS), (a >> BITS, x, 0)]
        sizes = [max(a.measured(), 1) * max(x.bound, 1) for a, x, _ in products]
        bound = sum((size >> bits) + 1 for size, (_, _, bits) in zip(sizes, products, strict=True))
        if max(bound, *sizes) >= WORD:
            return reduce(operator.add, [a.each(product_down, x) for a, x in terms])

        shape = np.broadcast_shapes(*(y.values.shape for term in terms for y in term))
        arrays = [
            (np.broadcast_to(a.values, shape), np.broadcast_to(x.values, shape), bits)
            for a, x, bits in products
        ]
        result, spread = BUFFERS.empty(shape), np.empty((*shape[:3], 1), np.int64)
        is_spread = len(terms) > 1 and bound * shape[3] < WORD  # Gates are tightened at once.
        scratch = BUFFERS.empty([max(CHUNK, shape[3])])
        with np.errstate():
            np.setbufsize(16)  # With a larger one, NumPy copies each factor for each row.
            for at in chunks(shape):
                total = result[at]
                term = scratch[: total.size].reshape(total.shape)
                for i, (factors, generators, bits) in enumerate(arrays):
                    product = np.multiply(factors[at], generators[at], out=term if i else total)
                    product >>= bits
                    if i:
                        total += product
                if is_spread:
                    add_magnitudes(total, scratch, spread[at])
        return Batch(result, bound).with_spread(spread) if is_spread else Batch(result, bound)

    def spread(self) -> "Batch":
        if self.known_spread is None:
            shape = self.values.shape
            if self.bound * shape[3] >= WORD and self.measured() * shape[3] >= WORD:
                return Batch(np.abs(self.values.astype(object)).sum(3, keepdims=True))
            spread = np.empty((*shape[:3], 1), np.int64)
            scratch = BUFFERS.empty([max(CHUNK, shape[3])])
            for at in chunks(shape):
                add_magnitudes(self.values[at], scratch, spread[at])
            self.with_spread(spread)
        assert self.known_spread is not None
        return self.known_spread

    def with_spread(self, spread: Values) -> "Batch":
        self.known_spread = Batch(spread)
        self.bound = min(self.bound, self.known_spread.bound)
        return self

    @classmethod
    def join(cls, parts: Sequence["Batch"], shape: Shape) -> "Batch":
        letters, states, rows = shape
        if len(parts) == 1 and parts[0].values.shape == (letters, states, parts[0].width, rows):
            return parts[0]
        full = [np.broadcast_to(x.values, (letters, states, x.width, rows)) for x in parts]
        joined = Batch(concatenated(full, axis=2), max(x.bound for x in parts))
        spreads = [x.known_spread for x in parts if x.known_spread is not None]
        if len(spreads) == len(parts):
            joined.known_spread = cls.join(spreads, Shape(letters, states, 1))
        return joined

    @classmethod
    def gather(cls, images: Sequence[tuple["Batch", Sequence[int]]]) -> "Batch":
        parts = [taken(x.values.reshape(-1, *x.values.shape[2:]), own, 0) for x, own in images]
        values = parts[0] if len(parts) == 1 else concatenated(parts, axis=0)
        return Batch(values[None], max(x.bound for x, _ in images))

    def pick(self, columns: Sequence[int]) -> "Batch":
        if columns == range(self.width):
            return self
        if columns not in self.picked:  # So that what is found out about them is kept.
            part = self.picked[columns] = Batch(taken(self.values, columns, 2), self.bound)
            part.known_spread = self.known_spread and self.known_spread.pick(columns)
        return self.picked[columns]

    @cached_property
    def picked(self) -> dict[Sequence[int], "Batch"]:
        return {}

    def column(self, which: Sequence[int]) -> "Batch":
        return Batch(self.values[:, np.arange(len(which)), which][:, :, None], self.bound)

    def row(self, which: Sequence[int]) -> "Batch":
        (values,) = self.values
        return Batch(values[np.arange(len(which)), :, which][None, :, :, None], self.bound)

    def with_row(self, which: Sequence[int], row: "Batch") -> "Batch":
        """Copies that differ in one row share the work on Σ |gᵢ|."""
        spread = self.spread() - abs(self.row(which)) + abs(row)
        bound = max(self.bound, row.measured())
        shape = self.values.shape
        values = BUFFERS.empty(shape) if bound < WORD else np.empty(shape, object)
        values[...] = self.values
        values[0][np.arange(len(which)), :, which] = row.values[0, :, :, 0]
        copy = Batch(values, bound)
        copy.known_spread = spread
        return copy

    def renewed(self, generators: "Batch | None") -> "Batch":
        return Renewed(generators, self)

    def look_up(self, table: Table) -> "Batch":
        values, bound = as_array(table)
        return Batch(values.take(self.values), bound)

    def rank(self, table: Table) -> "Batch":
        values, _ = as_array(table)
        return Batch(values.searchsorted(self.values, "right").astype(np.int64), len(values))

    def rows(self) -> list[list[int]]:
        rows: list[list[int]] = self.values.reshape(-1, self.width).tolist()
        return rows

    def largest(self) -> list[int]:
        largest: list[int] = self.values.max(axis=(0, 1, 3)).tolist()
        return largest


class Renewed(Batch):
    """Generators with a new symbol for each error. They are written out only when needed."""

    def __init__(self, old: Batch | None, errors: Batch) -> None:
        self.old, self.errors = old, errors
        self.bound = max(errors.measured(), 0 if old is None else old.bound)

    @cached_property
    def values(self) -> Values:
        _, states, n, _ = self.errors.values.shape
        m = 0 if self.old is None else self.old.values.shape[3]
        values = BUFFERS.empty((1, states, n, m + n))  # The rule `range` keeps states in `int64`.
        if self.old is not None:
            values[..., :m] = self.old.values
        values[..., m:] = 0
        values[:, :, np.arange(n), np.arange(m, m + n)] = self.errors.values[..., 0]
        return values


def taken(values: Values, numbers: Sequence[int], axis: int) -> Values:
    index = as_index(numbers)
    if isinstance(index, slice) or values.dtype == object or values.shape[-1] == 1:
        return values[(slice(None),) * axis + (index,)]
    shape = list(values.shape)
    shape[axis] = len(index)
    return values.take(index, axis, BUFFERS.empty(shape), "wrap")  # That mode makes no copy.
