"""Batches of affine forms in floats: `docs/certificate.md`, section 10. Nothing here is trusted.

A value is known as centre + Σ generators·ε ± error, with each ε in [−1, 1], and also to lie in
[low, high]. Arrays have the axes (unit, move, member of the batch), and generators one more for
the symbols ε. What all moves share has length 1 on their axis, and so is computed once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rncproof.network.arrays import Floats, Indices

# The generators are nearly all of the work, and need few bits.
Singles = NDArray[np.float32]
Rows = slice | Indices
T = TypeVar("T", bound=np.generic)


class Generators(NamedTuple):
    """scale·matrix, not yet multiplied out. `radius` is the sum of its magnitudes."""

    scale: Floats
    matrix: Singles
    radius: Floats

    @classmethod
    def of(cls, matrix: Singles) -> "Generators":
        *shape, symbols = matrix.shape
        flat = np.abs(matrix).reshape(np.prod(shape), symbols)
        radius = (flat @ np.ones(symbols, np.float32)).reshape(shape).astype(np.float64)
        return cls(np.ones((len(matrix), 1, 1)), matrix, radius)

    def rows(self, rows: Rows) -> "Generators":
        return Generators(self.scale[rows], self.matrix[rows], self.radius[rows])

    def times(self, factors: Floats) -> "Generators":
        return Generators(self.scale * factors, self.matrix, self.radius * np.abs(factors))

    def multiplied_out(self) -> Singles:
        if self.scale.size == len(self.scale) and (self.scale == 1).all():
            return self.matrix
        return self.matrix * self.scale.astype(np.float32)[..., None]

    def picked(self, moves: Indices, members: Indices, out: Singles) -> None:
        """Writes those of each pair (move, member) to `out`."""
        scale = _picked(self.scale, moves, members).astype(np.float32)
        np.multiply(_picked(self.matrix, moves, members), scale[..., None], out=out)


def summed(terms: Sequence[Generators]) -> Generators:
    if len(terms) == 1:
        return terms[0]
    first, second, *others = (term.multiplied_out() for term in terms)
    total = first + second
    for other in others:
        total = np.add(total, other, out=total if total.size >= other.size else None)
    return Generators.of(total)


@dataclass(frozen=True)
class Forms:
    """`generators` come in consecutive groups of rows, which saves copying them into one array."""

    low: Floats
    high: Floats
    centre: Floats
    error: Floats
    generators: tuple[Generators, ...]

    @classmethod
    def of_boxes(cls, bounds: Floats) -> "Forms":
        """With no symbols."""
        high, low = bounds.T[0::2, None], -bounds.T[1::2, None]
        none = Generators.of(np.zeros((*high.shape, 0), np.float32))
        return cls(low, high, (low + high) / 2, (high - low) / 2, (none,))

    @property
    def symbols(self) -> int:
        return int(self.generators[0].matrix.shape[-1])

    def bounds(self) -> Floats:
        """The intervals as boxes, with the axes (move, member, bound)."""
        bounds = np.empty((*self.low.shape[1:], 2 * len(self.low)))
        bounds[..., 0::2] = self.high.transpose(1, 2, 0)
        bounds[..., 1::2] = -self.low.transpose(1, 2, 0)
        return bounds

    def rows(self, rows: Rows) -> "Forms":
        [generators] = self.generators
        scalars = self.low[rows], self.high[rows], self.centre[rows], self.error[rows]
        return Forms(*scalars, (generators.rows(rows),))

    def widened(self, amount: Floats | float) -> "Forms":
        low, high, error = self.low - amount, self.high + amount, self.error + amount
        return Forms(low, high, self.centre, error, self.generators)

    def picked(self, moves: Indices, members: Indices, renew: bool = False) -> "Forms":
        """A batch of the pairs (move, member). Renewing gives each error a symbol of its own."""
        low, high, centre, error = (
            _picked(array, moves, members)[:, None]
            for array in (self.low, self.high, self.centre, self.error)
        )
        size, symbols, first = len(low), self.symbols, 0
        matrix = np.empty((size, 1, len(members), symbols + renew * size), np.float32)
        radii = []
        for group in self.generators:
            last = first + len(group.matrix)
            group.picked(moves, members, out=matrix[first:last, 0, :, :symbols])
            radii.append(_picked(group.radius, moves, members)[:, None])
            first = last
        radius = np.concatenate(radii)
        if renew:
            each = np.arange(size)
            matrix[..., symbols:] = 0
            matrix[each, 0, :, symbols + each] = error[:, 0]
            radius, error = radius + error, np.zeros_like(error)
        return Forms(low, high, centre, error, (Generators(np.ones((size, 1, 1)), matrix, radius),))


def _picked(array: NDArray[T], moves: Indices, members: Indices) -> NDArray[T]:
    units, move_count, member_count, *rest = array.shape
    pairs = moves % move_count * member_count + members % member_count
    picked: NDArray[T] = array.reshape(units, move_count * member_count, *rest).take(pairs, axis=1)
    return picked
