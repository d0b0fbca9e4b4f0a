"""mix(z, a, b) = z·a + (1 − z)·b."""

from collections.abc import Sequence

import numpy as np

from rncproof.network.arrays import Floats, ends, scaled
from rncproof.network.operators.gate import GateOperator, Scaled


class Mix(GateOperator):
    """Once z is at one of its ends, a and b are independent. That covers the eight corners."""

    name = "mix"

    def value(self, operands: Sequence[Floats]) -> Floats:
        z, a, b = operands
        return z * a + (1 - z) * b

    def derivatives(self, operands: Sequence[Floats]) -> Sequence[Floats]:
        z, a, b = operands
        return a - b, z, 1 - z

    def bounds(self, operands: Sequence[Floats]) -> Floats:
        z, a, b = operands
        first, second = (scaled(a, end) + scaled(b, 1 - end) for end in ends(z))
        return np.maximum(first, second)

    def extremes(self, lows: Sequence[Floats], highs: Sequence[Floats]) -> tuple[Floats, Floats]:
        least, most = [], []
        for z in (lows[0], highs[0]):
            a_ends, b_ends = (z * lows[1], z * highs[1]), ((1 - z) * lows[2], (1 - z) * highs[2])
            least.append(np.minimum(*a_ends) + np.minimum(*b_ends))
            most.append(np.maximum(*a_ends) + np.maximum(*b_ends))
        return np.minimum(*least), np.maximum(*most)

    def remainder(self, radii: Sequence[Floats]) -> Floats:
        z, a, b = radii
        return z * (a + b)

    def float32_error(self, sizes: Sequence[Floats]) -> Floats:
        z, a, b = sizes
        error: Floats = 2.0**-20 * (1 + z) * (a + b) + 2.0**-122 * (z + a + b + 2)
        return error

    def enclose(self, operands: Sequence[Scaled]) -> Scaled:
        (z_low, z_high, one), (a_low, a_high, scale), (b_low, b_high, b_scale) = operands
        if scale != b_scale:
            a_low, a_high = a_low * b_scale, a_high * b_scale
            b_low, b_high, scale = b_low * scale, b_high * scale, b_scale * scale
        lows, highs = [], []
        for z in (z_low, z_high):
            a_least, a_most = (a_low, a_high) if z >= 0 else (a_high, a_low)
            b_least, b_most = (b_low, b_high) if z <= one else (b_high, b_low)
            lows.append(z * a_least + (one - z) * b_least)
            highs.append(z * a_most + (one - z) * b_most)
        return min(lows), max(highs), one * scale
