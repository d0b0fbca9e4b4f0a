"""For each activation, an interval that holds it and two parallel lines that it lies between."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from operator import neg
from typing import NamedTuple

from ..arithmetic.tanh import tanh
from ..scales import ceil_div
from .fixed import BITS, U, times, times_up

SPACING_BITS = 19
SPACING = 1 << SPACING_BITS
LAST_NODE = 5632
TABLE_PRECISION = 64


class Line(NamedTuple):
    """On the sum's interval, below ≤ U·f(X/U) − slope·X/U ≤ above and low ≤ U·f(X/U) ≤ high."""

    slope: int
    below: int
    above: int
    low: int
    high: int


def exact_floor(low: int, high: int, bits: int) -> int:
    """⌊x/2ᵇⁱᵗˢ⌋, for an x in [low, high]."""
    if low >> bits != high >> bits:
        raise AssertionError("the tables need more precision")
    return low >> bits


@cache
def tables() -> tuple[list[int], list[int]]:
    """T and S: the floors of U·tanh and of U·(1 − tanh²) at each node."""
    p, values, slopes = TABLE_PRECISION, [], []
    for j in range(LAST_NODE + 1):
        low, high = tanh(j * SPACING, U, p)
        values.append(exact_floor(low, high, p - BITS))
        slopes.append(exact_floor(4**p - high**2, 4**p - low**2, 2 * p - BITS))
    return values, slopes


def down(x: int) -> int:
    """At most U·tanh(x/U), which for x ≥ 0 lies above its chords."""
    if x < 0:
        return -up(-x)
    values, _ = tables()
    j, rest = divmod(x, SPACING)
    if j >= LAST_NODE:
        return values[LAST_NODE]
    return values[j] + (values[j + 1] - values[j]) * rest // SPACING


def up(x: int) -> int:
    """At least U·tanh(x/U), which for x ≥ 0 lies below its tangents."""
    if x < 0:
        return -down(-x)
    values, slopes = tables()
    j, rest = divmod(x, SPACING)
    if j >= LAST_NODE:
        return U
    return min(U, values[j] + 1 + times_up(slopes[j] + 1, rest))


def chord(x: int) -> int:
    return down(x) if x >= 0 else -down(-x)


def top(low: int, high: int, slope: int) -> int:
    """At least U·tanh(X/U) − slope·X/U on [low, high]: at its ends, and at a local maximum."""
    candidates = [up(low) - times(slope, low), up(high) - times(slope, high)]
    values, slopes = tables()
    j = bisect_right(slopes, -slope, key=neg) - 1  # The greatest with Sⱼ ≥ slope.
    node = j * SPACING
    if slope > 0 and low <= node + SPACING and high >= node:
        rise = times_up(slopes[j] + 1 - slope, SPACING)
        candidates.append(values[j] + 1 - times(slope, node) + rise)
    return max(candidates)


def tanh_line(low: int, high: int) -> Line:
    slope = 0 if low == high else min(U, (chord(high) - chord(low)) * U // (high - low))
    slope -= slope % 4  # So that sigmoid's is exact.
    return Line(slope, -top(-high, -low, slope), top(low, high, slope), down(low), up(high))


def sigmoid_line(low: int, high: int) -> Line:
    """sigmoid x = (1 + tanh(x/2))/2."""
    half = tanh_line(low // 2, ceil_div(high, 2))
    below, above = (U + half.below) // 2, ceil_div(U + half.above, 2)
    return Line(half.slope // 4, below, above, (U + half.low) // 2, ceil_div(U + half.high, 2))


def relu_line(low: int, high: int) -> Line:
    if low >= 0:
        slope = U
    elif high <= 0:
        slope = 0
    else:
        slope = high * U // (high - low)
    above = max(max(x, 0) - times(slope, x) for x in (low, high))
    return Line(slope, 0, above, max(low, 0), max(high, 0))


LINES: dict[str, Callable[[int, int], Line]] = {
    "tanh": tanh_line,
    "sigmoid": sigmoid_line,
    "relu": relu_line,
}
