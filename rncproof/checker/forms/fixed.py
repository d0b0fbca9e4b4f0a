"""Fixed point: every quantity is an integer that counts units of 1/U."""

from fractions import Fraction

from ..boxes import Bounds, Box, box_of, sides
from ..scales import ceil_div

BITS = 28
U = 1 << BITS
RANGE_BITS = 30  # The rule `range` keeps every value below 2³⁰.


def floor_units(x: Fraction) -> int:
    return x.numerator * U // x.denominator


def ceil_units(x: Fraction) -> int:
    return ceil_div(x.numerator * U, x.denominator)


def outward(bounds: Bounds) -> Box:
    return box_of((floor_units(low), ceil_units(high)) for low, high in sides(bounds))


def times(a: int, b: int) -> int:
    """a ⊗ b."""
    return a * b >> BITS


def times_up(a: int, b: int) -> int:
    """a ⊗⁺ b."""
    return -(-a * b >> BITS)


def mid_rad(low: int, high: int) -> tuple[int, int]:
    mid = (low + high) // 2
    return mid, high - mid
