"""relu x = max(x, 0)."""

import math

import numpy as np
from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ZERO, ActivationOperator


class Relu(ActivationOperator):
    name = "relu"
    range = (0.0, math.inf)
    rounds = False
    float32_error = 0.0

    def value(self, sums: Floats) -> Floats:
        return np.maximum(sums, 0)

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return denominator

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        return max(low, ZERO), max(high, ZERO)
