"""The sums and activations of `forms/units.py`, for several units at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ..arithmetic.float32 import ROUNDING_BITS
from ..forms.fixed import U
from ..forms.program import Sum
from .blocks import Block, mid_rad, tightened
from .lines import LINES
from .products import (
    MAX_RESULT,
    Array,
    Term,
    TooLargeError,
    halve_up,
    times,
    times_up,
    weighted,
)

MAX_MATRIX = 1 << 22  # Entries. A small file can state a sparse matrix that would fill the memory.

# The slots that a stage reads in one block. If each unit reads just one, they are listed unit by
# unit, and the weights are a vector. Otherwise the weights are a matrix with a row for each unit.
Source = tuple[list[int], bool]  # The slots, and whether they are listed unit by unit.


class Weights:
    """Those of a stage's units on one source."""

    def __init__(self, values: Array) -> None:
        self.values = values
        rows = np.abs(values).reshape(len(values), -1)
        # Rows of small weights are added by NumPy, and others in Python's integers.
        small = int(rows.max()) * rows.shape[1] < MAX_RESULT
        self.norm = int(rows.sum(axis=1).max()) if small else max(map(sum, rows.tolist()))
        self.copies = values.ndim == 1 and bool((values == U).all())

    def apply(self, x: Array, fresh: tuple[int, Array] | None = None) -> Array:
        if self.values.ndim == 1:
            return self.values * x
        if fresh is None:
            sums: Array = np.einsum("...j,kj->...k", x, self.values)
            return sums
        # A new symbol has a generator in one column only, so its sum has one term.
        first, symbols = fresh
        sums = np.empty((*x.shape[:-1], len(self.values)), np.int64)
        np.einsum("...j,kj->...k", x[:first], self.values, out=sums[:first])
        sums[first:] = 0
        diagonal = x[symbols, :, :, np.arange(len(symbols))]
        sums[symbols] = diagonal[..., None] * self.values.T[:, None, None, :]
        return sums


class Combination:
    """The weights of a stage's units on all of its sources."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self.parts = [(i, Weights(values)) for i, values in enumerate(arrays) if values.any()]

    def terms(self, blocks: Sequence[Block], field: Callable[[Block], Array]) -> list[Term]:
        return [
            Term(w.apply, w.norm, w.copies, field(blocks[i]), blocks[i].bound)
            for i, w in self.parts
        ]

    def generators(self, blocks: Sequence[Block]) -> Array | None:
        terms = [
            Term(partial(w.apply, fresh=blocks[i].fresh), w.norm, w.copies, x, blocks[i].widest)
            for i, w in self.parts
            if (x := blocks[i].generators) is not None
        ]
        return weighted(terms) if terms else None


def arrays_of(rows: Sequence[Mapping[int, int]], sources: Sequence[Source]) -> list[Array]:
    """From each unit's weights by slot. They are below 2⁶⁰, by the rule `range`."""
    return [
        np.array([row.get(slot, 0) for row, slot in zip(rows, slots, strict=True)], np.int64)
        if by_unit
        else np.array([[row.get(slot, 0) for slot in slots] for row in rows], np.int64)
        for slots, by_unit in sources
    ]


def vector(numbers: Sequence[int]) -> Array:
    """With the axes of a block."""
    if max(map(abs, numbers)) >= MAX_RESULT:
        raise TooLargeError
    return np.array([[numbers]], np.int64)


class Sums:
    """Units that have the same activation, and as many roundings."""

    def __init__(self, units: Sequence[Sum], sources: Sequence[Source]) -> None:
        if any(len(units) * len(slots) > MAX_MATRIX for slots, by_unit in sources if not by_unit):
            raise TooLargeError
        self.activation, self.blur = units[0].activation, units[0].blur
        self.bias_low = vector([unit.bias_low for unit in units])
        self.bias_high = vector([unit.bias_high for unit in units])
        arrays = arrays_of([unit.weights for unit in units], sources)
        self.signed, self.absolute = Combination(arrays), Combination(map(np.abs, arrays))
        self.positive = Combination(np.maximum(values, 0) for values in arrays)
        self.negative = Combination(np.minimum(values, 0) for values in arrays)
        inexact = [dict.fromkeys(unit.inexact, 1) for unit in units]
        self.inexact = Combination(arrays_of(inexact, sources))
        self.roundings = [
            (
                Combination(arrays_of([rounding.weights for rounding in same], sources)),
                vector([rounding.bias for rounding in same]),
                vector([rounding.k for rounding in same]),
            )
            for same in zip(*(unit.roundings for unit in units), strict=True)
        ]

    def __call__(self, blocks: Sequence[Block], m: int) -> Block:
        total = self.weighted_sum(blocks, m)
        return total if self.activation == "linear" else self.activated(total, m)

    def weighted_sum(self, blocks: Sequence[Block], m: int) -> Block:
        """A ceiling is taken as ⌈x⌉ = −⌊−x⌋."""
        positive, negative = self.positive.terms, self.negative.terms
        least = positive(blocks, lambda x: x.low) + negative(blocks, lambda x: x.high)
        most = positive(blocks, lambda x: -x.high) + negative(blocks, lambda x: -x.low)
        low, high = self.bias_low + weighted(least), self.bias_high - weighted(most)
        centre = self.bias_low + weighted(self.signed.terms(blocks, lambda x: x.centre))
        error = m + 2 - weighted(self.absolute.terms(blocks, lambda x: -x.error))
        error = error + np.zeros_like(centre)  # Even a sum without weights has a column per unit.
        widening = halve_up(-weighted(self.inexact.terms(blocks, lambda x: -x.size)))
        for weights, bias, k in self.roundings:
            size = bias - weighted(weights.terms(blocks, lambda x: -x.size))
            divisor = (1 << ROUNDING_BITS) - k  # It is above k.
            whole, rest = np.divmod(size, divisor)
            widening = widening + whole * k - (-rest * k // divisor) + 1
        return tightened(low, high, centre, error, self.signed.generators(blocks), widening)

    def activated(self, x: Block, m: int) -> Block:
        line, bound = LINES[self.activation](x.low, x.high, x.bound), U * x.bound
        offset, radius = mid_rad(line.below, line.above)
        centre = times(line.slope, x.centre, bound) + offset
        error = times_up(line.slope, x.error, bound) + radius + (m + 1 + self.blur)
        generators = None if x.generators is None else times(line.slope, x.generators, U * x.widest)
        spread = times_up(line.slope, x.spread, bound) + m  # Each floor adds less than 1.
        low, high = line.low - self.blur, line.high + self.blur
        return Block(low, high, centre, error, generators, spread).checked()
