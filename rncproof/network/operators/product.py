"""product(a, b) = a·b."""

from collections.abc import Sequence

import numpy as np

from rncproof.network.arrays import Floats, ends, scaled
from rncproof.network.operators.gate import GateOperator, Scaled


class Product(GateOperator):
    name = "product"

    def value(self, operands: Sequence[Floats]) -> Floats:
        a, b = operands
        return a * b

    def derivatives(self, operands: Sequence[Floats]) -> Sequence[Floats]:
        a, b = operands
        return b, a

    def bounds(self, operands: Sequence[Floats]) -> Floats:
        a, b = operands
        low, high = ends(a)
        return np.maximum(scaled(b, low), scaled(b, high))

    def extremes(self, lows: Sequence[Floats], highs: Sequence[Floats]) -> tuple[Floats, Floats]:
        corners = np.array([a * b for a in (lows[0], highs[0]) for b in (lows[1], highs[1])])
        return corners.min(axis=0), corners.max(axis=0)

    def remainder(self, radii: Sequence[Floats]) -> Floats:
        a, b = radii
        return a * b

    def float32_error(self, sizes: Sequence[Floats]) -> Floats:
        a, b = sizes
        error: Floats = 2.0**-21 * a * b + 2.0**-124 * (a + b + 2)
        return error

    def enclose(self, operands: Sequence[Scaled]) -> Scaled:
        (a_low, a_high, a_scale), (b_low, b_high, b_scale) = operands
        corners = a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high
        return min(corners), max(corners), a_scale * b_scale
