"""The wider enclosures that also hold every float32 run, and the rule `float32` (section 5)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import mul
from typing import Any

from ..boxes import Box, Interval, box_of, sides
from ..errors import Rejected
from ..formats.header import Header
from ..formats.outputs import Output, Thresholds
from ..formats.units import Unit
from ..numerals import decimal
from ..scales import ceil_div
from .activations import Linear, Relu, Sigmoid, Tanh
from .gates import Gate, Mix, Product
from .layer import Layer
from .network import Network
from .operation import Operation, Slots
from .readout import Range, Reading, Readout
from .weighted import Weighted, picker

ROUNDING_BITS = 24  # One rounding errs by at most 2⁻²⁴ of its result.
STORING_BITS = 22  # Storing a number, perhaps by way of float64, moves it by under 2⁻²² of itself.
FLUSHING_BITS = 124  # Flushing a subnormal loses under 2⁻¹²⁴, with the roundings after it.
CURVE_BITS = 20  # tanh and sigmoid are within 2⁻²⁰.
PRODUCT_BITS = 21  # Eight roundings.
MIX_BITS = 20  # Sixteen roundings.
MIX_FLUSHING_BITS = 122
OVERFLOW_BITS = 126
MAX_ROUNDINGS = 1 << 22

IS_APPROXIMATED = {Linear: False, Relu: False, Tanh: True, Sigmoid: True}


def check_overflow(magnitude: int | Fraction, scale: int, what: str) -> None:
    if magnitude >= scale << OVERFLOW_BITS:
        raise Rejected("float32", f"{what} may overflow: {decimal(magnitude, scale)} reaches 2^126")


def check_thresholds(output: Output) -> None:
    if isinstance(output, Thresholds):
        check_overflow(max(map(abs, output.thresholds), default=0), 1, "a threshold")


def check_roundings(k: int, what: str) -> None:
    if k > MAX_ROUNDINGS:
        raise Rejected("float32", f"{what} has k = {k}, above 2^22")


def storing_error(magnitude: Fraction) -> Fraction:
    """2⁻²²·magnitude + 2⁻¹²⁴."""
    return magnitude * Fraction(1, 1 << STORING_BITS) + Fraction(1, 1 << FLUSHING_BITS)


def roundings(terms: int) -> int:
    """k: no term of a sum meets more roundings."""
    return terms + 4


def magnitudes_of(ends: Sequence[int]) -> list[int]:
    return [max(-low, high) for low, high in sides(ends)]


class Rounded(ABC):
    """The float32 arithmetic of one unit, over the scale of its exact operation."""

    @abstractmethod
    def enclose(
        self, of_inputs: Interval, of_states: Interval, ends: list[int], magnitudes: list[int]
    ) -> Interval:
        """Like `Operation.enclose`, given also the largest magnitude in each earlier slot."""


class RoundedWeighted(Rounded):
    def __init__(self, exact: Weighted, slots: Slots) -> None:
        self.what = f"unit {exact.name!r}"
        self.sum, self.activation = exact.sum, exact.activation
        scale, weights, summands = self.sum.scale, self.sum.weights, self.sum.summands

        # The parts of `error`. A bias summand counts as a weight whose source is 1.
        self.sources = picker(list(weights))
        self.weights = [abs(w) for w in weights.values()]
        self.rescale = [scale // slots.scales[slot] for slot in weights]
        self.bias = sum(map(abs, summands))
        weight_sizes = [abs(w) * slots.scales[slot] for slot, w in weights.items()]  # |w|·scale
        terms = len(weights) + len(summands)
        # Σ (|w| + |s| + 2), but for the |s| of the slots.
        self.fixed_flush = sum(weight_sizes) + self.bias + (len(summands) + 2 * terms) * scale
        self.k = roundings(terms)

        check_overflow(max(weight_sizes, default=0), scale, self.what)
        check_roundings(self.k, self.what)
        approximated = IS_APPROXIMATED[type(self.activation)]
        self.blur = ceil_div(self.activation.scale, 1 << CURVE_BITS) if approximated else 0

    def error(self, magnitudes: list[int]) -> int:
        """S·k/(2²⁴ − k) + 2⁻¹²⁴·Σ (|w| + |s| + 2) with S = Σ |w|·|s|, rounded up."""
        sources = self.sources(magnitudes)
        size = self.bias + sum(map(mul, self.weights, sources))
        check_overflow(size, self.sum.scale, self.what)
        flush = self.fixed_flush + sum(map(mul, self.rescale, sources))
        rounding = ceil_div(size * self.k, (1 << ROUNDING_BITS) - self.k)
        return rounding + ceil_div(flush, 1 << FLUSHING_BITS)

    def enclose(
        self, of_inputs: Interval, of_states: Interval, ends: list[int], magnitudes: list[int]
    ) -> Interval:
        low, high = self.sum.enclose(of_inputs, of_states, ends)
        error = self.error(magnitudes)
        low, high = self.activation.enclose(low - error, high + error)
        return low - self.blur, high + self.blur


class RoundedGate(Rounded):
    def __init__(self, exact: Gate, slots: Slots) -> None:
        self.exact, self.what = exact, f"unit {exact.name!r}"

    @abstractmethod
    def error(self, magnitudes: list[Fraction]) -> Fraction:
        """How far a float32 run may be off, given the magnitude of each operand."""

    def enclose(
        self, of_inputs: Interval, of_states: Interval, ends: list[int], magnitudes: list[int]
    ) -> Interval:
        gate = self.exact
        operands = zip(gate.operands, gate.operand_scales, strict=True)
        error = self.error([Fraction(magnitudes[slot], scale) for slot, scale in operands])
        return gate.widened(ends, ceil_div(error.numerator * gate.exact_scale, error.denominator))


def shifted(x: Fraction, bits: int) -> Fraction:
    return Fraction(x.numerator, x.denominator << bits)


class RoundedProduct(RoundedGate):
    def error(self, magnitudes: list[Fraction]) -> Fraction:
        a, b = magnitudes
        check_overflow(a * b, 1, self.what)
        return shifted(a * b, PRODUCT_BITS) + shifted(a + b + 2, FLUSHING_BITS)


class RoundedMix(RoundedGate):
    def error(self, magnitudes: list[Fraction]) -> Fraction:
        z, a, b = magnitudes
        check_overflow((1 + z) * (1 + a + b), 1, self.what)
        return shifted((1 + z) * (a + b), MIX_BITS) + shifted(z + a + b + 2, MIX_FLUSHING_BITS)


ROUNDED: dict[type[Operation], Callable[[Any, Slots], Rounded]] = {
    Weighted: RoundedWeighted,
    Product: RoundedProduct,
    Mix: RoundedMix,
}


class Float32Layer(Layer):
    def __init__(self, units: Sequence[Unit], slots: Slots) -> None:
        super().__init__(units, slots)
        self.rounded = {x.name: ROUNDED[type(x)](x, slots) for x in self.operations}

    def enclose(self, inputs: Box, box: Box) -> list[int]:
        """What does not overflow is far within the limit on size, so that is not checked."""
        ends = [*inputs, *box]
        magnitudes = magnitudes_of(ends)
        check_overflow(max(magnitudes, default=0), self.slots.scale, "an input or a state")
        parts = zip(self.rounded.values(), self.of_inputs(inputs), self.of_states(box), strict=True)
        for operation, of_inputs, of_states in parts:
            low, high = operation.enclose(of_inputs, of_states, ends, magnitudes)
            ends += low, high
            magnitudes.append(max(-low, high))
        return ends


class Float32Reading(Reading):
    def __init__(self, readout: Readout, box: Box) -> None:
        super().__init__(readout, box)
        self.magnitudes = magnitudes_of(self.ends)

    def error(self, linear_unit: str) -> Fraction:
        layer = self.readout.layer
        assert isinstance(layer, Float32Layer)
        unit = layer.rounded[linear_unit]
        assert isinstance(unit, RoundedWeighted)
        return Fraction(unit.error(self.magnitudes), unit.sum.scale)

    def linear_difference(self, a: str, b: str) -> Range:
        low, high = super().linear_difference(a, b)
        error = self.error(a) + self.error(b)
        return low - error, high + error

    def clearance(self, magnitude: Fraction) -> Fraction:
        return storing_error(magnitude)


class Float32Network(Network):
    layer_type = Float32Layer
    reading_type = Float32Reading

    def __init__(self, header: Header, scale: int, noise: Fraction) -> None:
        super().__init__(header, scale, noise)
        check_thresholds(self.model.output)

    def initial(self) -> Box:
        intervals = []
        for name, (low, high) in zip(self.names, sides(super().initial()), strict=True):
            exact = storing_error(abs(self.model.state[name])) * self.scale
            error = ceil_div(exact.numerator, exact.denominator)
            intervals.append((low - error, high + error))
        return box_of(intervals)
