"""sigmoid x = (1 + tanh(x/2))/2."""

import numpy as np
from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.operators.activation import ActivationOperator, Line, power_of_two
from rncproof.network.operators.tanh import tanh_bounds, tanh_line


class Sigmoid(ActivationOperator):
    name = "sigmoid"
    range = (0.0, 1.0)
    rounds = True
    float32_error = 2.0**-20

    def value(self, sums: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(0.5 * sums)

    def line(self, low: Floats, high: Floats) -> Line:
        slope, offset, error, least, most = tanh_line(low / 2, high / 2)
        return Line(slope / 4, (1 + offset) / 2, error / 2, (1 + least) / 2, (1 + most) / 2)

    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        return power_of_two(precision)

    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        half = power_of_two(precision - 1)
        low, high = tanh_bounds(low, high, 2 * denominator, precision - 1)
        return half + low, half + high
