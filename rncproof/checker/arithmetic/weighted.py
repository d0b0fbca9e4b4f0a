"""The enclosure of activation(Σ bias + Σ weight·source)."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from operator import itemgetter, mul

from ..boxes import Box, Interval
from ..formats.units import WeightedUnit
from ..scales import common, scaled
from .activations import ACTIVATIONS
from .operation import Operation, Slots


def picker(indices: Sequence[int]) -> Callable[[Sequence[int]], Sequence[int]]:
    """x ↦ the entries of x at these indices."""
    if len(indices) > 1:  # Only then does `itemgetter` give a tuple.
        return itemgetter(*indices)
    return itemgetter(slice(indices[0], indices[0] + 1) if indices else slice(0))


class Terms:
    """Σ weight·xᵢ, for integer weights by axis i."""

    def __init__(self, weights: Mapping[int, int]) -> None:
        self.weights = list(weights.values())
        # The sum is least at the low end of a source with a positive weight, else at the high end.
        self.least = picker([2 * i if w > 0 else 2 * i + 1 for i, w in weights.items()])
        self.greatest = picker([2 * i + 1 if w > 0 else 2 * i for i, w in weights.items()])

    def enclose(self, box: Sequence[int]) -> Interval:
        if not self.weights:
            return 0, 0
        low = sum(map(mul, self.weights, self.least(box)))
        high = sum(map(mul, self.weights, self.greatest(box)))
        return low, high


class Sum:
    """Σ bias + Σ weight·source, exactly, over `scale`."""

    def __init__(
        self, bias: Sequence[Fraction], weights: Mapping[str, Fraction], slots: Slots
    ) -> None:
        # A weight n/d times a source s/scale is n·s over the denominator d·scale.
        sources = [slots.index[name] for name in weights]
        ratios = [w.as_integer_ratio() for w in weights.values()]
        denominators = [d * slots.scales[i] for i, (_, d) in zip(sources, ratios, strict=True)]
        self.scale = common([1 << slots.precision, *denominators, *(b.denominator for b in bias)])
        # By slot: the integer that takes a source over its own scale to its term over this one.
        self.weights = {
            i: n * (self.scale // d)
            for i, (n, _), d in zip(sources, ratios, denominators, strict=True)
        }
        self.summands = [scaled(b, self.scale) for b in bias]
        self.bias = sum(self.summands)

        state, unit, terms = slots.first_state, slots.first_unit, self.weights.items()
        self.inputs = Terms({i: w for i, w in terms if i < state})
        self.states = Terms({i - state: w for i, w in terms if state <= i < unit})
        self.units = Terms({i: w for i, w in terms if unit <= i})

    def enclose(self, of_inputs: Interval, of_states: Interval, ends: list[int]) -> Interval:
        """The whole sum, given the enclosures of `self.inputs` and `self.states`."""
        low = self.bias + of_inputs[0] + of_states[0]
        high = self.bias + of_inputs[1] + of_states[1]
        if not self.units.weights:
            return low, high
        of_units = self.units.enclose(ends)
        return low + of_units[0], high + of_units[1]


class Weighted(Operation):
    def __init__(self, unit: WeightedUnit, slots: Slots) -> None:
        self.name = unit.name
        self.sum = Sum(unit.bias, unit.weights, slots)
        self.activation = ACTIVATIONS[unit.activation](self.sum.scale, slots.precision)
        self.scale = self.activation.scale

    def of_inputs(self, inputs: Box) -> Interval:
        return self.sum.inputs.enclose(inputs)

    def of_states(self, box: Box) -> Interval:
        return self.sum.states.enclose(box)

    def enclose(self, of_inputs: Interval, of_states: Interval, ends: list[int]) -> Interval:
        low, high = self.sum.enclose(of_inputs, of_states, ends)
        return self.activation.enclose(low, high)
