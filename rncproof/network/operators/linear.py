"""The activation that leaves a sum as it is."""

import math

from flint import fmpz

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

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return denominator

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        return low, high
