"""A block: the forms of several units, for several states and several input boxes.

Its arrays have the axes (input box, state, unit), and generators have the symbols before those. An
axis that a block does not depend on has length 1, and that is how letters come to share work.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .products import Array, TooLargeError

MAX_ENTRY = 1 << 55

Columns: TypeAlias = slice | Array


def columns_at(indices: Sequence[int]) -> Columns:
    """A slice where that is possible, since it makes no copy."""
    run = range(indices[0], indices[0] + len(indices))
    return slice(run.start, run.stop) if list(run) == indices else np.array(indices, np.int64)


def picked(array: Array, columns: Columns) -> Array:
    """Unlike indexing by an array, `take` keeps the units next to each other in memory."""
    return array[..., columns] if isinstance(columns, slice) else array.take(columns, axis=-1)


@dataclass
class Block:
    low: Array
    high: Array
    centre: Array
    error: Array
    generators: Array | None  # None if they are all 0.
    spread: Array  # At least Σ |gᵢ|.
    # For states that were just renewed: the first new symbol, and the new symbol of each column.
    # A column has 0 for the other new symbols.
    fresh: tuple[int, Array] | None = None

    @cached_property
    def size(self) -> Array:
        return np.maximum(-self.low, self.high)

    @cached_property
    def bound(self) -> int:
        """At least every size, and every |c| + Σ |gᵢ| + e."""
        reach = np.abs(self.centre) + self.spread + self.error
        return int(max(self.size.max(initial=0), reach.max(initial=0)))

    @cached_property
    def widest(self) -> int:
        """At least every Σ |gᵢ|."""
        return int(self.spread.max(initial=0))

    def checked(self) -> "Block":
        if self.bound >= MAX_ENTRY:
            raise TooLargeError
        return self

    def pick(self, columns: Columns) -> "Block":
        """Some of the units. They get bounds of their own."""
        if isinstance(columns, slice) and columns == slice(0, self.low.shape[-1]):
            return self
        arrays = self.low, self.high, self.centre, self.error, self.spread
        low, high, centre, error, spread = (picked(array, columns) for array in arrays)
        generators = None if self.generators is None else picked(self.generators, columns)
        fresh = None if self.fresh is None else (self.fresh[0], self.fresh[1][columns])
        return Block(low, high, centre, error, generators, spread, fresh)


def tightened(
    low: Array, high: Array, centre: Array, error: Array, generators: Array | None, by: Array | int
) -> Block:
    """The block of these forms, widened by `by` and then tightened."""
    spread = np.zeros_like(centre) if generators is None else np.abs(generators).sum(axis=0)
    error = error + by
    radius = error + spread
    low, high = np.maximum(low - by, centre - radius), np.minimum(high + by, centre + radius)
    return Block(low, high, centre, error, generators, spread).checked()


def mid_rad(low: Array, high: Array) -> tuple[Array, Array]:
    mid = low + high >> 1
    return mid, high - mid
