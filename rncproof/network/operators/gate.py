"""What the evaluators need to know about a gate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from flint import fmpz

from rncproof.network.arrays import Floats
from rncproof.network.model import GateKind

# The ends of an interval as numerators, and their denominator.
Scaled = tuple[fmpz, fmpz, fmpz]


class GateOperator(ABC):
    """A polynomial of degree 2 that is linear in each operand, so extreme at a box's corners."""

    name: ClassVar[GateKind]
    range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @abstractmethod
    def value(self, operands: Sequence[Floats]) -> Floats: ...

    @abstractmethod
    def derivatives(self, operands: Sequence[Floats]) -> Sequence[Floats]:
        """The partial derivative by each operand."""

    @abstractmethod
    def bounds(self, operands: Sequence[Floats]) -> Floats:
        """The image of boxes, in floats."""

    @abstractmethod
    def extremes(self, lows: Sequence[Floats], highs: Sequence[Floats]) -> tuple[Floats, Floats]:
        """As `bounds`, for intervals that are given by their ends."""

    @abstractmethod
    def remainder(self, radii: Sequence[Floats]) -> Floats:
        """How far it is from its tangent plane, within these distances of the point of contact."""

    @abstractmethod
    def float32_error(self, sizes: Sequence[Floats]) -> Floats:
        """How far a float32 run may be off, given the largest magnitude of each operand."""

    @abstractmethod
    def enclose(self, operands: Sequence[Scaled]) -> Scaled:
        """The exact image of intervals."""
