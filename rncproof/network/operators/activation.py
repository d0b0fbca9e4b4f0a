"""What the evaluators need to know about an activation."""

from abc import ABC, abstractmethod
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np
from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.model import Activation

ZERO = fmpz(0)


@cache
def power_of_two(exponent: int) -> fmpz:
    return fmpz(1) << exponent


class Line(NamedTuple):
    """On an interval, a function is within `error` of slope·x + offset, and in [low, high]."""

    slope: Floats
    offset: Floats
    error: Floats
    low: Floats
    high: Floats


class ActivationOperator(ABC):
    """A function of a unit's sum that never decreases."""

    name: ClassVar[Activation]
    range: ClassVar[tuple[float, float]]
    # Whether `enclose` rounds to the precision, or is exact.
    rounds: ClassVar[bool]
    # How far a float32 run may be from the true function of the sum that it has computed.
    float32_error: ClassVar[float]

    @abstractmethod
    def value(self, sums: Floats) -> Floats: ...

    def bounds(self, sums: Floats) -> Floats:
        """The image of boxes, in floats."""
        signs = np.tile([1.0, -1.0], sums.shape[-1] // 2)
        values: Floats = signs * self.value(signs * sums)
        return values

    @abstractmethod
    def line(self, low: Floats, high: Floats) -> Line:
        """The chord on [low, high], where low < high, with room for the checker's rounding."""

    @abstractmethod
    def scale(self, denominator: fmpz, precision: int) -> fmpz:
        """The denominator of what `enclose` returns."""

    @abstractmethod
    def enclose(
        self, low: fmpz, high: fmpz, denominator: fmpz, precision: int
    ) -> tuple[fmpz, fmpz]:
        """Rigorous bounds on the image of [low, high]/denominator, as numerators over `scale`."""
