"""The enclosures that an output is decided from: of names, and of their differences."""

from fractions import Fraction
from functools import lru_cache

from ..boxes import Box, side
from ..formats.units import Unit, WeightedUnit
from .layer import Layer
from .weighted import Sum

Range = tuple[Fraction, Fraction]  # Low and high.


class Readout:
    def __init__(self, units: list[Unit], layer: Layer) -> None:
        self.layer = layer
        self.linear = {
            unit.name: unit
            for unit in units
            if isinstance(unit, WeightedUnit) and unit.activation == "linear"
        }
        self.subtract = lru_cache(4096)(self._subtract)

    def _subtract(self, first: str, second: str) -> Sum:
        """The one sum that is the difference of two linear units."""
        a, b = self.linear[first], self.linear[second]
        bias = a.bias + [-summand for summand in b.bias]
        weights = {source: a.weight(source) - b.weight(source) for source in a.weights | b.weights}
        return Sum(bias, weights, self.layer.slots)


class Reading:
    """The readout on one box of states."""

    def __init__(self, readout: Readout, box: Box) -> None:
        self.readout, self.box = readout, box
        self.ends = readout.layer.enclose((), box)

    def value(self, name: str) -> Range:
        slots = self.readout.layer.slots
        slot = slots.index[name]
        low, high = side(self.ends, slot)
        return Fraction(low, slots.scales[slot]), Fraction(high, slots.scales[slot])

    def difference(self, a: str, b: str) -> Range:
        """Encloses a − b, by item 5 of section 5."""
        if a == b:
            return Fraction(0), Fraction(0)
        if a in self.readout.linear and b in self.readout.linear:
            return self.linear_difference(a, b)
        (a_low, a_high), (b_low, b_high) = self.value(a), self.value(b)
        return a_low - b_high, a_high - b_low

    def linear_difference(self, a: str, b: str) -> Range:
        total = self.readout.subtract(a, b)
        of_inputs, of_states = total.inputs.enclose(()), total.states.enclose(self.box)
        low, high = total.enclose(of_inputs, of_states, self.ends)
        return Fraction(low, total.scale), Fraction(high, total.scale)

    def clearance(self, magnitude: Fraction) -> Fraction:
        """What a difference must exceed, if the numbers compared have this magnitude in all."""
        return Fraction(0)
