"""relu x = max(x, 0)."""

import math

import numpy as np
from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ZERO, ActivationOperator, Line


class Relu(ActivationOperator):
    name = "relu"
    range = (0.0, math.inf)
    rounds = False
    float32_error = 0.0

    def value(self, sums: Floats) -> Floats:
        return np.maximum(sums, 0)

    def line(self, low: Floats, high: Floats) -> Line:
        least, most = self.value(low), self.value(high)
        slope = (most - least) / (high - low)
        half_gap = (least - slope * low) / 2
        return Line(slope, half_gap, half_gap, least, most)

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return denominator

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        return max(low, ZERO), max(high, ZERO)
