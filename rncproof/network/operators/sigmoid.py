"""sigmoid x = (1 + tanh(x/2))/2."""

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator
from rncproof.network.operators.tanh import tanh_bounds


class Sigmoid(ActivationOperator):
    name = "sigmoid"
    range = (0.0, 1.0)
    rounds = True
    float32_error = 2.0**-20

    def value(self, sums: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * sums)

    def scale(self, denominator: int, precision: int) -> int:
        return 1 << precision

    def enclose(self, low: int, high: int, denominator: int, precision: int) -> tuple[int, int]:
        half = 1 << (precision - 1)
        low, high = tanh_bounds(low, high, 2 * denominator, precision - 1)
        return half + low, half + high
