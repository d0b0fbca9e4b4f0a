"""Fractions as integers: x is kept as x·scale, where the scale is a common denominator."""

from collections.abc import Iterable
from fractions import Fraction
from math import lcm

from .limits import MAX_BITS, limit


def common(denominators: Iterable[int]) -> int:
    """The least common multiple, refused as soon as it is past the limit."""
    scale = 1
    for denominator in denominators:
        if scale % denominator:
            scale = lcm(scale, denominator)
            limit(scale.bit_length(), MAX_BITS, "a denominator's bit count")
    return scale


def scale_of(numbers: Iterable[Fraction]) -> int:
    return common(x.denominator for x in numbers)


def scaled(x: Fraction, scale: int) -> int:
    """x·scale, which must be an integer: nothing is ever rounded here."""
    numerator, denominator = x.as_integer_ratio()
    factor, rest = divmod(scale, denominator)
    if rest:
        raise AssertionError("a denominator is missing from the scale")
    return numerator * factor


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
