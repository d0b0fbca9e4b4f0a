"""Floats, and boxes of floats.

A box is one vector of *bounds*, (high₀, −low₀, high₁, −low₁, …). In that form interval arithmetic
is a monotone map with non-negative matrices, a hull is a maximum, and containment is ≤.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Sums of products of such numbers stay finite.
LARGEST = 1e100


def to_float(number: Fraction) -> float:
    """The nearest float, but at most `LARGEST` in magnitude."""
    try:
        value = number.numerator / number.denominator
    except OverflowError:
        return LARGEST if number > 0 else -LARGEST
    return value if -LARGEST < value < LARGEST else LARGEST if value > 0 else -LARGEST


def as_bounds(points: Floats) -> Floats:
    """Points as boxes of no width."""
    bounds = np.empty((*points.shape[:-1], 2 * points.shape[-1]))
    bounds[..., 0::2] = points
    np.negative(points, out=bounds[..., 1::2])
    return bounds


def magnitudes(bounds: Floats) -> Floats:
    return np.maximum(bounds[..., 0::2], bounds[..., 1::2])


def centres(bounds: Floats) -> Floats:
    return (bounds[..., 0::2] - bounds[..., 1::2]) / 2


def widths(bounds: Floats) -> Floats:
    return bounds[..., 0::2] + bounds[..., 1::2]


def ends(bounds: Floats) -> tuple[Floats, Floats]:
    """The low and the high end of each coordinate, twice over, to line up with bounds."""
    return np.repeat(-bounds[..., 1::2], 2, axis=-1), np.repeat(bounds[..., 0::2], 2, axis=-1)


def scaled(bounds: Floats, factors: Floats) -> Floats:
    """Boxes times numbers of either sign, which are given twice over."""
    negated = np.empty_like(bounds)
    negated[..., 0::2], negated[..., 1::2] = bounds[..., 1::2], bounds[..., 0::2]
    return np.where(factors >= 0, bounds, negated) * np.abs(factors)


def run_starts(values: Indices) -> Mask:
    """Marks the first of each run of equal values."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts
