"""Batches of points and of boxes, in floats. The last axis of an array is the vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import inf

import numpy as np

from rncproof.network.arrays import Floats, as_bounds, centres, ends, magnitudes, scaled, widths
from rncproof.network.curves import CurveKind
from rncproof.network.program import (
    FIRST_RESULT,
    FLOAT32_ROOM,
    Affine,
    Columns,
    Curve,
    Mix,
    Product,
    Program,
    all_blocks,
    fetch,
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


BOXES = Boxes()


def _widened(bounds: Floats, by: Floats | float) -> Floats:
    return bounds + (np.repeat(by, 2, axis=-1) if isinstance(by, np.ndarray) else by)


def _doubled(columns: Columns) -> Columns:
    """The columns of the bounds of these values."""
    if isinstance(columns, slice):
        return slice(2 * columns.start, 2 * columns.stop)
    return (2 * columns[:, None] + np.arange(2)).ravel()


# A batch of boxes, and a point in each.
_Pointed = tuple[Floats, Floats]
# The value of each gate, and its derivatives.
_GATES: dict[type, tuple[Callable[..., Floats], Callable[..., Sequence[Floats]]]] = {
    Product: (POINTS.product, lambda a, b: (b, a)),
    Mix: (POINTS.mix, lambda z, a, b: (a - b, z, 1 - z)),
}


def blame(program: Program, state: _Pointed, inputs: _Pointed, weights: Floats) -> list[Floats]:
    """Carries weights on the result's bounds back to the bounds of the state and of the input.

    This is reverse-mode differentiation. Its slopes are secants between box and point, so the
    weighted excess of the result over the point's is that of the state and input.
    """
    boxes = all_blocks(program, BOXES, state[0], inputs[0])
    points = all_blocks(program, POINTS, state[1], inputs[1])
    tape = np.zeros((2 * program.starts[-1], len(weights)))
    blamed = [tape[2 * start : 2 * end].T for start, end in pairwise(program.starts)]
    # Not `+=`, since columns may repeat.
    np.add.at(tape, np.asarray(_doubled(program.result.flat)), weights.T)
    for block, operation in reversed(list(enumerate(program.operations, FIRST_RESULT))):
        shares: Sequence[Floats]
        if isinstance(operation, Affine):
            shares = blamed[block] @ operation.weights.on_bounds.floats, blamed[block]
        else:
            read = [(fetch(BOXES, boxes, x), fetch(POINTS, points, x)) for x in operation.operands]
            rise = boxes[block] - as_bounds(points[block])
            if isinstance(operation, Curve):
                shares = [_curve_share(operation.kind, read[0], rise, blamed[block])]
            else:
                shares = _gate_shares(operation, read, rise, blamed[block])
        for operand, share in zip(operation.operands, shares, strict=False):
            np.add.at(tape, np.asarray(_doubled(operand.flat)), share.T)
    return blamed[:FIRST_RESULT]


def _curve_share(kind: CurveKind, operand: _Pointed, rise: Floats, weights: Floats) -> Floats:
    """The weights on the operand's bounds. `rise` is the excess of the curve's own."""
    bounds, points = operand
    if kind.turn > -inf:  # Where it falls, each bound comes from the opposite one.
        falls = np.repeat(points < kind.turn, 2, axis=-1)
        opposite = np.arange(rise.shape[-1]) ^ 1
        weights, rise = (np.where(falls, y[..., opposite], y) for y in (weights, rise))
    return weights * _secants(rise, bounds - as_bounds(points))


def _gate_shares(
    gate: Product | Mix, operands: Sequence[_Pointed], rise: Floats, weights: Floats
) -> list[Floats]:
    """A bound is met at a corner. The degree is 2, so the derivatives halfway to that corner
    split its excess exactly. Operands that lessen it get no blame, and the others less.
    """
    value, derivatives = _GATES[type(gate)]
    signs = np.tile([1.0, -1.0], rise.shape[-1] // 2)
    corners = np.array(list(product(*(ends(bounds) for bounds, _ in operands))))
    best = np.array([signs * value(*corner) for corner in corners]).argmax(axis=0)
    point = np.repeat([points for _, points in operands], 2, axis=-1)
    way = np.take_along_axis(corners, best[None, None], 0)[0] - point
    slopes = np.maximum(signs * np.sign(way) * derivatives(*(point + way / 2)), 0)
    slopes *= weights * _secants(rise, (slopes * np.abs(way)).sum(axis=0))
    shares = np.empty_like(slopes)
    for side, blamed in enumerate((slopes * (way > 0), slopes * (way < 0))):
        shares[..., side::2] = blamed[..., 0::2] + blamed[..., 1::2]
    return list(shares)


def _secants(rise: Floats, run: Floats) -> Floats:
    slopes: Floats = np.maximum(rise, 0) / np.maximum(run, 1e-13)
    return slopes
