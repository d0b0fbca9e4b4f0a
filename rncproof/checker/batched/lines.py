"""`forms/lines.py` on arrays. `bound` is at least the magnitude of every end."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..forms import lines
from ..forms.fixed import BITS, U
from ..forms.lines import LAST_NODE, SPACING, SPACING_BITS
from .products import WORD, Array, halve_up, times


class Line(NamedTuple):
    slope: Array  # From 0 to U.
    below: Array
    above: Array
    low: Array
    high: Array


@cache
def tables() -> tuple[Array, Array, Array, Array]:
    """T, Tⱼ₊₁ − Tⱼ, S and −S. All are at most U, so their products with a rest fit."""
    values, slopes = (np.array(table, np.int64) for table in lines.tables())
    return values, np.append(np.diff(values), 0), slopes, -slopes


def around(x: Array) -> tuple[Array, Array]:
    """down(|x|) and up(|x|)."""
    values, rises, slopes, _ = tables()
    x = np.minimum(np.abs(x), LAST_NODE * SPACING)  # The last node has T = U − 1, so up is U there.
    j, rest = x >> SPACING_BITS, x & (SPACING - 1)
    value = values.take(j)
    down = value + (rises.take(j) * rest >> SPACING_BITS)
    return down, np.minimum(U, value + 1 + halve_up((slopes.take(j) + 1) * rest, BITS))


def tanh_line(low: Array, high: Array, bound: int) -> Line:
    ends = np.stack([low, high])
    down, up = around(ends)
    chords = down * np.sign(ends)  # down(0) = 0.
    # Where low = high, the chords are equal too and the slope is 0.
    slope = np.minimum(U, (chords[1] - chords[0]) * U // np.maximum(high - low, 1)) & -4

    ups, mirrored_ups = np.where(ends >= 0, up, -down), np.where(ends <= 0, up, -down)
    above = (ups - times(slope, ends, U * bound)).max(axis=0)
    mirrored = (mirrored_ups - times(-slope, ends, U * bound)).max(axis=0)

    values, _, slopes, falling = tables()
    j = np.searchsorted(falling, -slope, side="right").astype(np.int64) - 1
    node = j << SPACING_BITS  # Below 2³², so its product with a slope fits.
    rise = halve_up((slopes.take(j) + 1 - slope) * SPACING, BITS)
    peak = values.take(j) + 1 - (slope * node >> BITS) + rise
    rising, next_node = slope > 0, node + SPACING
    np.maximum(above, peak, out=above, where=rising & (low <= next_node) & (high >= node))
    np.maximum(mirrored, peak, out=mirrored, where=rising & (-high <= next_node) & (-low >= node))
    return Line(slope, -mirrored, above, np.where(low >= 0, down[0], -up[0]), ups[1])


def sigmoid_line(low: Array, high: Array, bound: int) -> Line:
    half = tanh_line(low >> 1, halve_up(high), bound)
    below, above = U + half.below >> 1, halve_up(U + half.above)
    return Line(half.slope >> 2, below, above, U + half.low >> 1, halve_up(U + half.high))


def relu_line(low: Array, high: Array, bound: int) -> Line:
    least, most = np.maximum(low, 0), np.maximum(high, 0)
    width = np.maximum(high - low, 1)
    if bound * U < WORD:
        ratio = most * U // width
    else:  # In Python's integers. The ratio matters only where it is below U.
        ratio = np.minimum(most.astype(object) * U // width.astype(object), U).astype(np.int64)
    slope = np.where(low >= 0, U, ratio)
    at_low, at_high = times(slope, low, U * bound), times(slope, high, U * bound)
    return Line(slope, np.zeros_like(low), np.maximum(least - at_low, most - at_high), least, most)


LINES: dict[str, Callable[[Array, Array, int], Line]] = {
    "tanh": tanh_line,
    "sigmoid": sigmoid_line,
    "relu": relu_line,
}
