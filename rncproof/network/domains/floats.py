"""Batches of points and of boxes, in floats. The last axis of an array is the vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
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
    Program,
    interpret,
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


def blame(
    program: Program,
    boxes: Boxes,
    state: tuple[Floats, Floats],
    inputs: tuple[Floats, Floats],
    weights: Floats,
) -> tuple[Floats, Floats]:
    """Carries weights on the result's bounds back to the bounds of the state and of the input.

    Each of those two is a batch of boxes, with a point in each. Slopes are secants between box and
    point, so the weighted excess of the result over the point's is that of the state and input.
    """
    secants = _Secants(boxes)
    first, second = _Blamed(*state), _Blamed(*inputs)
    interpret(program, secants, first, second).weights += weights
    for value, pass_back in reversed(secants.steps):
        pass_back(value.weights)
    return first.weights, second.weights


class _Blamed:
    def __init__(self, bounds: Floats, points: Floats) -> None:
        self.bounds, self.points, self.weights = bounds, points, np.zeros_like(bounds)

    @property
    def excess(self) -> Floats:
        return self.bounds - as_bounds(self.points)


class _Secants:
    """Reverse-mode differentiation, with secants for derivatives."""

    def __init__(self, boxes: Boxes) -> None:
        self.boxes = boxes
        self.steps: list[tuple[_Blamed, Callable[[Floats], None]]] = []

    def _made(self, bounds: Floats, points: Floats, pass_back: Callable[[Floats], None]) -> _Blamed:
        self.steps.append((_Blamed(bounds, points), pass_back))
        return self.steps[-1][0]

    def select(self, value: _Blamed, columns: Columns) -> _Blamed:
        def pass_back(weights: Floats) -> None:
            chosen = np.arange(value.bounds.shape[-1])[_doubled(columns)]
            np.add.at(value.weights.T, chosen, weights.T)  # Columns may repeat.

        bounds = self.boxes.select(value.bounds, columns)
        return self._made(bounds, value.points[..., columns], pass_back)

    def join(self, values: Sequence[_Blamed]) -> _Blamed:
        def pass_back(weights: Floats) -> None:
            cuts = np.cumsum([value.bounds.shape[-1] for value in values[:-1]])
            for value, share in zip(values, np.split(weights, cuts, axis=-1), strict=True):
                value.weights += share

        bounds = POINTS.join([value.bounds for value in values])
        return self._made(bounds, POINTS.join([value.points for value in values]), pass_back)

    def affine(self, operation: Affine, x: _Blamed, offset: _Blamed | None = None) -> _Blamed:
        def pass_back(weights: Floats) -> None:
            x.weights += weights @ operation.weights.on_bounds.floats
            if offset is not None:
                offset.weights += weights

        bounds = self.boxes.affine(operation, x.bounds, offset.bounds if offset else None)
        points = POINTS.affine(operation, x.points, offset.points if offset else None)
        return self._made(bounds, points, pass_back)

    def curve(self, kind: CurveKind, x: _Blamed) -> _Blamed:
        bounds, points = Boxes().curve(kind, x.bounds), POINTS.curve(kind, x.points)

        def pass_back(weights: Floats) -> None:
            rise = bounds - as_bounds(points)
            if kind.turn > -inf:  # Where it falls, each bound comes from the opposite one.
                falls = np.repeat(x.points < kind.turn, 2, axis=-1)
                opposite = np.arange(rise.shape[-1]) ^ 1
                weights, rise = (np.where(falls, y[..., opposite], y) for y in (weights, rise))
            x.weights += weights * _secants(rise, x.excess)

        return self._made(bounds, points, pass_back)

    def product(self, a: _Blamed, b: _Blamed) -> _Blamed:
        bounds = Boxes().product(a.bounds, b.bounds)
        return self._gate(bounds, (a, b), POINTS.product, lambda a, b: (b, a))

    def mix(self, z: _Blamed, a: _Blamed, b: _Blamed) -> _Blamed:
        bounds = Boxes().mix(z.bounds, a.bounds, b.bounds)
        return self._gate(bounds, (z, a, b), POINTS.mix, lambda z, a, b: (a - b, z, 1 - z))

    def _gate(
        self,
        bounds: Floats,
        operands: Sequence[_Blamed],
        value: Callable[..., Floats],
        derivatives: Callable[..., Sequence[Floats]],
    ) -> _Blamed:
        """A bound is met at a corner. The degree is 2, so the derivatives halfway to that corner
        split its excess exactly. Operands that lessen it get no blame, and the others less.
        """
        points = [operand.points for operand in operands]

        def pass_back(weights: Floats) -> None:
            signs = np.tile([1.0, -1.0], points[0].shape[-1])
            corners = np.array(list(product(*(ends(operand.bounds) for operand in operands))))
            best = np.array([signs * value(*corner) for corner in corners]).argmax(axis=0)
            point = np.repeat(points, 2, axis=-1)
            way = np.take_along_axis(corners, best[None, None], 0)[0] - point
            slopes = np.maximum(signs * np.sign(way) * derivatives(*(point + way / 2)), 0)
            rise = bounds - as_bounds(value(*points))
            slopes *= weights * _secants(rise, (slopes * np.abs(way)).sum(axis=0))
            for side, blamed in enumerate((slopes * (way > 0), slopes * (way < 0))):
                for operand, share in zip(operands, blamed, strict=True):
                    operand.weights[..., side::2] += share[..., 0::2] + share[..., 1::2]

        return self._made(bounds, value(*points), pass_back)


def _secants(rise: Floats, run: Floats) -> Floats:
    slopes: Floats = np.maximum(rise, 0) / np.maximum(run, 1e-13)
    return slopes
