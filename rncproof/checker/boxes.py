"""Boxes, and fractions as integers: x is kept as x·scale, for a common denominator `scale`."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from math import gcd, lcm
from typing import Any, TypeVar

from .errors import Rejected, decimal, interval, limit

MAX_BITS = 32768

# The absent ends of section 10. They compare exactly with integers and fractions, at any scale.
NO_LOW: Any = Decimal("-Infinity")
NO_HIGH: Any = Decimal("Infinity")

End = TypeVar("End", int, Fraction)
Sides = tuple[tuple[End, End], ...]
Interval = tuple[int, int]  # Low and high, over a scale.
Box = tuple[Interval, ...]
Range = tuple[Fraction, Fraction]  # An interval as it is written.
Bounds = tuple[Range, ...]


def common(denominators: Iterable[int]) -> int:
    """The least common multiple, refused as soon as it is past the limit."""
    scale = 1
    for denominator in denominators:
        if scale % denominator:
            scale = lcm(scale, denominator)
            limit(scale.bit_length(), MAX_BITS, "a denominator's bit count")
    return scale


def scale_of(boxes: Iterable[Bounds]) -> int:
    return common(end.denominator for box in boxes for side in box for end in side)


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def floor_at(x: Fraction, scale: int) -> int:
    return x.numerator * scale // x.denominator


def ceil_at(x: Fraction, scale: int) -> int:
    return ceil_div(x.numerator * scale, x.denominator)


def outward(bounds: Bounds, scale: int) -> Box:
    """The least box over this scale that holds the bounds."""
    sides: list[tuple[Any, Any]] = []
    for low, high in bounds:
        floor = NO_LOW if low is NO_LOW else floor_at(low, scale)
        ceiling = NO_HIGH if high is NO_HIGH else ceil_at(high, scale)
        sides.append((floor, ceiling))
    return tuple(sides)


def rescaled(box: Box, old: int, new: int) -> Box:
    """From one scale to another, rounded outward."""
    if old == new:
        return box
    shared = gcd(old, new)
    old, new = old // shared, new // shared
    return tuple([(low * new // old, -(-high * new // old)) for low, high in box])


def point(vector: Iterable[Fraction]) -> Bounds:
    """The box that holds nothing else."""
    return tuple([(x, x) for x in vector])


def midpoint(box: Bounds) -> Bounds:
    return point(Fraction(low + high, 2) for low, high in box)


def halves(box: Sides[End], axis: int, at: End) -> tuple[Sides[End], Sides[End]]:
    """The closed parts below and above `at`, whose union is the box."""
    below, above = list(box), list(box)
    below[axis], above[axis] = (box[axis][0], at), (at, box[axis][1])
    return tuple(below), tuple(above)


def check_inside(
    inner: Box, outer: Box, names: Sequence[str], scale: int, rule: str, place: str
) -> None:
    for name, (low, high), (floor, ceiling) in zip(names, inner, outer, strict=True):
        if low < floor or high > ceiling:
            found = f"{name!r} is in {interval(low, high, scale)}"
            allowed = interval(floor, ceiling, scale)
            gaps = [b - a for a, b in ((low, floor), (ceiling, high)) if a < b]  # Never ∞ − ∞.
            gap = decimal(max(gaps), scale)
            raise Rejected(rule, f"{place}: {found}, which leaves {allowed} by {gap}")
