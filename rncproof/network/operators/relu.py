"""relu x = max(x, 0)."""

import math

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator


class Relu(ActivationOperator):
    name = "relu"
    range = (0.0, math.inf)
    rounds = False
    float32_error = 0.0

    def value(self, sums: Floats) -> Floats:
        return np.maximum(sums, 0)

    def scale(self, denominator: int, precision: int) -> int:
        return denominator

    def enclose(self, low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
        return max(low, 0), max(high, 0)
