"""tanh, with rigorous bounds at rational points as multiples of 2^-precision."""

from contextlib import AbstractContextManager

import numpy as np
from flint import arb, ctx

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator

# With these extra bits a bound is hardly more than one unit in the last place from the truth.
_GUARD_BITS = 24
# A bound may be looser still, by about 2^-_SPARE_BITS of the argument's width.
_SPARE_BITS = 64
# Up to here tanh has a slope above 2^-_SPARE_BITS.
_FLAT = 20


class Tanh(ActivationOperator):
    name = "tanh"
    range = (-1.0, 1.0)
    rounds = True
    float32_error = 2.0**-20

    def value(self, sums: Floats) -> Floats:
        return np.tanh(sums)

    def bounds(self, sums: Floats) -> Floats:
        return np.tanh(sums)  # It is odd, so it takes −low to −tanh(low).

    def scale(self, denominator: int, precision: int) -> int:
        return 1 << precision

    def enclose(self, low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
        return tanh_bounds(low, high, denominator, precision)


def working_precision(precision: int) -> AbstractContextManager[object]:
    """The setting of Arb under which the bounds below are tight. They are sound under any."""
    return ctx.workprec(precision + _GUARD_BITS)


def tanh_bounds(low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
    """Integers that enclose 2^precision·tanh on [low, high]/denominator.

    They lie in [−2^precision, 2^precision], and do not cross 0 unless the argument does.
    """
    width = high - low
    known = denominator.bit_length() - width.bit_length()
    if precision <= _SPARE_BITS or not width:
        return _floor(low, denominator, precision), -_floor(-high, denominator, precision)
    # Bits far below the interval's own width would cost time and tell nothing.
    setting = ctx.prec
    ctx.prec = min(setting, max(known, 0) + _SPARE_BITS + _GUARD_BITS)
    try:
        if known > _SPARE_BITS and (low > 0 or high < 0) and abs(low) < _FLAT * denominator:
            return _narrow_bounds(low, width, denominator, precision)
        return _floor(low, denominator, precision), -_floor(-high, denominator, precision)
    finally:
        ctx.prec = setting


def _narrow_bounds(low: int, width: int, denominator: int, precision: int) -> tuple[int, int]:
    """One tanh for both ends, which have one sign: tanh(x + w) ≤ t + w·(1 − t² + w) for t = tanh x.

    This is Taylor's theorem, with |tanh″| < 1.
    """
    divisor, one = arb(denominator), 1 << precision
    t, w = (low / divisor).tanh(), width / divisor
    floor, ceiling = _rounded_down(t, precision), -_rounded_down(w * (t * t - 1 - w) - t, precision)
    return max(floor, 0 if low > 0 else -one), min(ceiling, one if low > 0 else 0)


def _floor(numerator: int, denominator: int, precision: int) -> int:
    """A lower bound on 2^precision·tanh. As tanh is odd, −_floor(−x) is an upper bound."""
    if not numerator:
        return 0
    one = 1 << precision
    if abs(numerator) > precision * denominator:
        # 1 − tanh x < 2·e^(−2x) ≤ 2^−precision. Arb would get a uselessly wide ball.
        return one - 1 if numerator > 0 else -one
    bound = _rounded_down((arb(numerator) / denominator).tanh(), precision)
    return max(bound, 0 if numerator > 0 else -one)


def _rounded_down(ball: arb, precision: int) -> int:
    mantissa, exponent = ball.lower().man_exp()
    shift = int(exponent) + precision
    return int(mantissa) << shift if shift >= 0 else int(mantissa) >> -shift
