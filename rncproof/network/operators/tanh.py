"""tanh, with rigorous bounds at rational points as multiples of 2^-precision."""

from contextlib import AbstractContextManager

import numpy as np
from flint import arb, ctx, fmpz

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ZERO, ActivationOperator, Line, power_of_two

# With these extra bits a bound is hardly more than one unit in the last place from the truth.
_GUARD_BITS = 24
# A bound may be looser still, by about 2^-_SPARE_BITS of the argument's width.
_SPARE_BITS = 64
# Up to here tanh has a slope above 2^-_SPARE_BITS.
_FLAT = 20
# For forms the checker reads tanh from a table. It is off by less than this, times tanh's slope,
_TABLE_ERROR = 4e-6
# and this.
_TABLE_ROUNDING = 2.0**-26


class Tanh(ActivationOperator):
    name = "tanh"
    range = (-1.0, 1.0)
    rounds = True
    float32_error = 2.0**-20

    def value(self, sums: Floats) -> Floats:
        return np.tanh(sums)

    def bounds(self, sums: Floats) -> Floats:
        return np.tanh(sums)  # It is odd, so it takes −low to −tanh(low).

    def line(self, low: Floats, high: Floats) -> Line:
        return tanh_line(low, high)

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return power_of_two(precision)

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        return tanh_bounds(low, high, denominator, precision)


def tanh_line(low: Floats, high: Floats) -> Line:
    """tanh x − slope·x is the same at both ends, and extreme where tanh has that slope."""
    least, most = np.tanh(low), np.tanh(high)
    slope = np.clip((most - least) / (high - low), 1e-15, 1)
    height = np.sqrt(1 - slope)
    place = np.arctanh(height)
    at_ends, peak = least - slope * low, height - slope * place
    top = np.where((low < place) & (place < high), peak, at_ends)
    bottom = np.where((low < -place) & (-place < high), -peak, at_ends)
    below, above = (_TABLE_ERROR * (1 - end * end) + _TABLE_ROUNDING for end in (least, most))
    error = np.abs(top - bottom) / 2 + (below + above) / 2 + _TABLE_ERROR / 2 * slope
    least, most = np.maximum(least - below, -1), np.minimum(most + above, 1)
    return Line(slope, (top + bottom) / 2, error, least, most)


def working_precision(precision: int) -> AbstractContextManager[object]:
    """The setting of Arb under which the bounds below are tight. They are sound under any."""
    return ctx.workprec(precision + _GUARD_BITS)


def tanh_bounds(low: fmpz, high: fmpz, denominator: fmpz, precision: int) -> tuple[fmpz, fmpz]:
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


def _narrow_bounds(low: fmpz, width: fmpz, denominator: fmpz, precision: int) -> tuple[fmpz, fmpz]:
    """One tanh for both ends, which have one sign: tanh(x + w) ≤ t + w·(1 − t² + w) for t = tanh x.

    This is Taylor's theorem, with |tanh″| < 1.
    """
    one = power_of_two(precision)
    t, w = (arb(low) / denominator).tanh(), arb(width) / denominator
    floor, ceiling = _rounded_down(t, precision), -_rounded_down(w * (t * t - 1 - w) - t, precision)
    return max(floor, ZERO if low > 0 else -one), min(ceiling, one if low > 0 else ZERO)


def _floor(numerator: fmpz, denominator: fmpz, precision: int) -> fmpz:
    """A lower bound on 2^precision·tanh. As tanh is odd, −_floor(−x) is an upper bound."""
    if not numerator:
        return ZERO
    one = power_of_two(precision)
    if abs(numerator) > denominator * precision:
        # 1 − tanh x < 2·e^(−2x) ≤ 2^−precision. Arb would get a uselessly wide ball.
        return one - 1 if numerator > 0 else -one
    bound = _rounded_down((arb(numerator) / denominator).tanh(), precision)
    return max(bound, ZERO if numerator > 0 else -one)


def _rounded_down(ball: arb, precision: int) -> fmpz:
    mantissa, exponent = ball.lower().man_exp()
    shift = int(exponent) + precision
    return mantissa << shift if shift >= 0 else mantissa >> -shift
