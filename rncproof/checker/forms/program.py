"""A model with its numbers in fixed point, and slots for names.

The slots of a layer are its inputs, the states, and then its units.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from ..arithmetic.float32 import (
    CURVE_BITS,
    check_roundings,
    check_thresholds,
    roundings,
    storing_error,
)
from ..boxes import box_of
from ..errors import Rejected
from ..formats.header import Header
from ..formats.model import primed
from ..formats.outputs import Argmax
from ..formats.units import GateUnit, Unit, WeightedUnit
from .fixed import RANGE_BITS, U, ceil_units, floor_units, outward

# What float32 adds to the result of each activation.
BLUR = {"linear": 0, "relu": 0, "tanh": U >> CURVE_BITS, "sigmoid": U >> CURVE_BITS}


class Rounding(NamedTuple):
    """What the float32 error of a unit's sum is computed from."""

    weights: dict[int, int]  # |W| + 1, by slot.
    bias: int  # ⌈U·Σ |bias summand|⌉.
    k: int


@dataclass
class Sum:
    name: str
    activation: str
    bias_low: int
    bias_high: int
    weights: dict[int, int]  # W, by slot.
    inexact: list[int]  # The slots whose weight was changed by rounding.
    roundings: list[Rounding]  # One for each sum that a float32 run computes in its place.
    blur: int = 0


@dataclass
class Gate:
    name: str
    kind: str  # "product" or "mix".
    operands: list[int]
    float32: bool


@dataclass(eq=False)
class Layer:
    inputs: int
    states: int
    units: list[Sum | Gate]
    results: list[int]  # The slots that are wanted of it.


class Program:
    def __init__(self, header: Header) -> None:
        model, self.names, self.float32 = header.model, header.coordinates, header.float32
        self.output = model.output
        if self.float32:
            check_thresholds(self.output)
        self.noise = ceil_units(header.noise)
        self.start = outward(box_of(self.around(model.state[x]) for x in self.names))
        self.prefix = [outward(vector) for vector in model.prefix]
        self.suffix = [outward(vector) for vector in model.suffix]

        slots = slots_of([*model.inputs, *self.names], model.step)
        units = [lower(unit, slots, self.float32) for unit in model.step]
        results = [slots[primed(x)] for x in self.names]
        self.step = Layer(len(model.inputs), len(self.names), units, results)

        self.slots = slots_of(self.names, model.readout)
        units = [lower(unit, self.slots, self.float32) for unit in model.readout]
        self.readout = Layer(0, len(self.names), units, [self.slots[x] for x in self.output.names])
        self.linear = {
            unit.name: (unit, lowered)
            for unit, lowered in zip(model.readout, units, strict=True)
            if isinstance(unit, WeightedUnit) and isinstance(lowered, Sum)
            if unit.activation == "linear"
        }

    def around(self, start: Fraction) -> tuple[Fraction, Fraction]:
        error = storing_error(abs(start)) if self.float32 else 0
        return start - error, start + error

    def readout_for(self, label: str) -> Layer:
        """Its results are the output's names; for `argmax`, then `label`'s lead on each other."""
        output, plain = self.output, self.readout
        if not isinstance(output, Argmax) or label not in output.labels:
            return plain
        best = output.labels.index(label)
        others = output.names[:best] + output.names[best + 1 :]
        leads = [self.difference(output.names[best], name) for name in others]
        slots = range(len(self.slots), len(self.slots) + len(leads))
        return Layer(0, plain.states, [*plain.units, *leads], [*plain.results, *slots])

    def difference(self, first: str, second: str) -> Sum:
        name = f"{first} − {second}"
        if first == second:
            return rounded_sum(name, Fraction(0), {}, self.slots)
        if first not in self.linear or second not in self.linear:
            weights = {first: Fraction(1), second: Fraction(-1)}
            return rounded_sum(name, Fraction(0), weights, self.slots)
        (a, a_sum), (b, b_sum) = self.linear[first], self.linear[second]
        weights = {source: a.weight(source) - b.weight(source) for source in a.weights | b.weights}
        total = rounded_sum(name, Fraction(sum(a.bias) - sum(b.bias)), weights, self.slots)
        total.roundings = a_sum.roundings + b_sum.roundings
        return total


def slots_of(sources: Sequence[str], units: Sequence[Unit]) -> dict[str, int]:
    return {name: slot for slot, name in enumerate([*sources, *(unit.name for unit in units)])}


def rounded_sum(
    name: str, bias: Fraction, weights: Mapping[str, Fraction], slots: Mapping[str, int]
) -> Sum:
    """A linear sum in exact arithmetic. Each non-zero weight w becomes ⌊w·U + ½⌋."""
    rounded, inexact = {}, []
    for source, w in weights.items():
        numerator, denominator = w.as_integer_ratio()
        if numerator:
            rounded[slots[source]] = (2 * numerator * U + denominator) // (2 * denominator)
            if numerator * U % denominator:
                inexact.append(slots[source])
    return Sum(name, "linear", floor_units(bias), ceil_units(bias), rounded, inexact, [])


def lower(unit: Unit, slots: Mapping[str, int], float32: bool) -> Sum | Gate:
    if isinstance(unit, GateUnit):
        return Gate(unit.name, unit.key, [slots[name] for name in unit.operands], float32)
    assert isinstance(unit, WeightedUnit)
    numbers = [*unit.weights.values(), *unit.bias]
    if any(abs(x.numerator) >= x.denominator << RANGE_BITS for x in numbers):
        raise Rejected("range", f"unit {unit.name!r} has a weight or bias that reaches 2^30")
    total = rounded_sum(unit.name, Fraction(sum(unit.bias)), unit.weights, slots)
    total.activation = unit.activation
    if float32:
        k = roundings(len(numbers))
        check_roundings(k, f"unit {unit.name!r}")
        weights = {slot: abs(w) + 1 for slot, w in total.weights.items()}
        total.roundings = [Rounding(weights, ceil_units(Fraction(sum(map(abs, unit.bias)))), k)]
        total.blur = BLUR[unit.activation]
    return total
