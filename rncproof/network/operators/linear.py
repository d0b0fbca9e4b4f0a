"""The activation that leaves a sum as it is."""

import math

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator


class Linear(ActivationOperator):
    name = "linear"
    range = (-math.inf, math.inf)
    rounds = False
    float32_error = 0.0

    def value(self, sums: Floats) -> Floats:
        return sums

    def bounds(self, sums: Floats) -> Floats:
        return sums

    def scale(self, denominator: int, precision: int) -> int:
        return denominator

    def enclose(self, low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
        return low, high
