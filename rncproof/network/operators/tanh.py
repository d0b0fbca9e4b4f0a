"""tanh, with rigorous bounds at rational points as multiples of 2^-precision."""

from contextlib import AbstractContextManager

import numpy as np
from flint import arb, ctx

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator

# With these extra bits a bound is hardly more than one unit in the last place from the truth.
_GUARD_BITS = 24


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


def tanh_floor(numerator: int, denominator: int, precision: int) -> int:
    """An integer n in [−2^precision, 2^precision] with n/2^precision ≤ tanh(numerator/denominator).

    It is ≥ 0 for an argument ≥ 0. As tanh is odd, −tanh_floor(−x) is an upper bound.
    """
    if not numerator:
        return 0
    one = 1 << precision
    if abs(numerator) > precision * denominator:
        # 1 − tanh x < 2·e^(−2x) ≤ 2^−precision. Arb would get a uselessly wide ball.
        return one - 1 if numerator > 0 else -one
    mantissa, exponent = (arb(numerator) / denominator).tanh().lower().man_exp()
    shift = int(exponent) + precision
    bound = int(mantissa) << shift if shift >= 0 else int(mantissa) >> -shift
    return max(bound, 0 if numerator > 0 else -one)


def tanh_bounds(low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
    """Encloses 2^precision·tanh on [low, high]/denominator. Arb is given only the two ends."""
    return tanh_floor(low, denominator, precision), -tanh_floor(-high, denominator, precision)
