"""The activation that leaves a sum as it is."""

import math

import numpy as np
from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator, Line


class Linear(ActivationOperator):
    name = "linear"
    range = (-math.inf, math.inf)
    rounds = False
    float32_error = 0.0

    def value(self, sums: Floats) -> Floats:
        return sums

    def bounds(self, sums: Floats) -> Floats:
        return sums

    def line(self, low: Floats, high: Floats) -> Line:
        zero = np.zeros_like(low)
        return Line(zero + 1, zero, zero, low, high)

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return denominator

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        return low, high
