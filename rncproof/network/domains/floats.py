"""Batches of points and of boxes, in floats. The last axis of an array is the vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from rncproof.network.arrays import Floats, as_bounds, centres, ends, magnitudes, scaled, widths
from rncproof.network.curves import CurveKind
from rncproof.network.program import (
    FLOAT32_ROOM,
    Affine,
    Columns,
    Mix,
    Product,
)

# The bound of a curve whose argument may leave its domain. No proof survives it.
_UNBOUNDED = 1e30
# A matrix that acts on bounds needs the fewest passes, but is four times as large.
_MOST_DOUBLED_WEIGHTS = 20_000


class Points:
    """In float64 or float32, whichever the operands are."""

    def select(self, value: Floats, columns: Columns) -> Floats:
        return value[..., columns]

    def join(self, values: Sequence[Floats]) -> Floats:
        batches = {value.shape[:-1] for value in values}
        if len(batches) > 1:
            batch = np.broadcast_shapes(*batches)
            values = [np.broadcast_to(value, (*batch, value.shape[-1])) for value in values]
        return np.concatenate(values, axis=-1)

    def affine(self, operation: Affine, x: Floats, offset: Floats | None = None) -> Floats:
        sums = operation.weights.times(x)
        if operation.biases:
            sums += operation.bias
        return sums if offset is None else sums + offset

    def curve(self, kind: CurveKind, x: Floats) -> Floats:
        values: Floats = kind.formula(np, x)
        return values

    def product(self, a: Floats, b: Floats) -> Floats:
        return a * b

    def mix(self, z: Floats, a: Floats, b: Floats) -> Floats:
        return z * a + (1 - z) * b


POINTS = Points()


@dataclass(frozen=True)
class Boxes:
    """Boxes as the bounds of `arrays`. With `float32` they hold every float32 run too."""

    float32: bool = False

    def select(self, value: Floats, columns: Columns) -> Floats:
        return value[..., _doubled(columns)]

    def join(self, values: Sequence[Floats]) -> Floats:
        return POINTS.join(values)

    def affine(self, operation: Affine, x: Floats, offset: Floats | None = None) -> Floats:
        weights = operation.weights
        if len(weights.values) <= _MOST_DOUBLED_WEIGHTS:
            sums = weights.on_bounds.times(x)
        else:
            radii = weights.magnitudes.times(widths(x) / 2)
            sums = _widened(as_bounds(weights.times(centres(x))), radii)
        if operation.biases or operation.spread:
            sums += as_bounds(operation.bias) + operation.spread
        if self.float32 and operation.rounding is not None:
            sums = _widened(sums, operation.rounding.error(magnitudes(x)))
        return sums if offset is None else sums + offset

    def curve(self, kind: CurveKind, x: Floats) -> Floats:
        if kind.shape == "odd":  # It takes −low to −f(low).
            bounds = POINTS.curve(kind, x)
        else:
            low, high, bounds = -x[..., 1::2], x[..., 0::2], np.empty_like(x)
            most = POINTS.curve(kind, high)
            if kind.turn > -inf:
                most = np.maximum(most, POINTS.curve(kind, low))
            if kind.domain != (-inf, inf):
                most[(low <= kind.domain[0]) | (high >= kind.domain[1])] = _UNBOUNDED
            least = POINTS.curve(kind, np.maximum(low, np.minimum(high, kind.turn)))
            bounds[..., 0::2], bounds[..., 1::2] = most, -least
        if self.float32:
            return _widened(bounds, FLOAT32_ROOM * kind.float32_error(magnitudes(bounds)))
        return bounds

    def product(self, a: Floats, b: Floats) -> Floats:
        low, high = ends(a)
        bounds = np.maximum(scaled(b, low), scaled(b, high))
        if self.float32:
            return _widened(bounds, Product.float32_error(*map(magnitudes, (a, b))))
        return bounds

    def mix(self, z: Floats, a: Floats, b: Floats) -> Floats:
        """Once z is at one of its ends, a and b are independent. That covers the eight corners."""
        first, second = (scaled(a, end) + scaled(b, 1 - end) for end in ends(z))
        bounds = np.maximum(first, second)
        if self.float32:
            return _widened(bounds, Mix.float32_error(*map(magnitudes, (z, a, b))))
        return bounds


def _widened(bounds: Floats, by: Floats | float) -> Floats:
    return bounds + (np.repeat(by, 2, axis=-1) if isinstance(by, np.ndarray) else by)


def _doubled(columns: Columns) -> Columns:
    """The columns of the bounds of these values."""
    if isinstance(columns, slice):
        return slice(2 * columns.start, 2 * columns.stop)
    return (2 * columns[:, None] + np.arange(2)).ravel()
