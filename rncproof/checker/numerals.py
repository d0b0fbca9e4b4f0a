"""Numbers and lists as they appear in messages. Nothing is decided from these."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice

MAX_SHOWN = 8


def decimal(x: Fraction | int, scale: int = 1) -> str:
    """x/scale to about ten digits, with "…" where more follow."""
    x = Fraction(x, scale)
    bits = x.numerator.bit_length() - x.denominator.bit_length()
    shift = 9 - bits * 30103 // 100000  # log₁₀ 2 ≈ 0.30103
    shifted = abs(x) * Fraction(10) ** shift
    digits = str(int(shifted))
    point, exponent = len(digits) - shift, ""
    if x and not -6 < point < 9:
        point, exponent = 1, f"e{point - 1}"
    if point < 1:
        digits, point = "0" * (1 - point) + digits, 1
    text = f"{'-' if x < 0 else ''}{digits[:point]}.{digits[point:]}"
    if shifted.denominator == 1:
        return text.rstrip("0").rstrip(".") + exponent
    return text + "…" + exponent


def interval(low: Fraction | int, high: Fraction | int, scale: int = 1) -> str:
    return f"[{decimal(low, scale)}, {decimal(high, scale)}]"


def first_few(names: Iterable[str]) -> str:
    shown = [repr(name) for name in islice(names, MAX_SHOWN + 1)]
    return f"[{', '.join(shown if len(shown) <= MAX_SHOWN else [*shown[:-1], '…'])}]"
