"""A model's step on intervals, compiled to integer arithmetic for long words."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from operator import itemgetter, mul
from typing import NamedTuple

from rncproof.errors import UndecidedError
from rncproof.exact import MAX_BITS
from rncproof.network.evaluate.activation import sigmoid_bounds, tanh_bounds
from rncproof.network.model import Activation, Interval, Model

# Intervals as numerators over a known denominator: low, high, low, high, …
Ends = list[int]


class _Row(NamedTuple):
    """A unit whose sum has the ends Σ weights·lows(ends) and Σ weights·highs(ends)."""

    activation: Activation
    weights: tuple[int, ...]
    lows: Callable[[Ends], Sequence[int]]
    highs: Callable[[Ends], Sequence[int]]
    denominator: int


class Stepper:
    """The arithmetic of `docs/certificate.md`, section 5, without float32.

    Every value has a denominator that is fixed beforehand, so sums are exact without any gcd.
    States and inputs share `scale`, a multiple of 2^precision and of the given `denominator`,
    which must be a common denominator of all start values, inputs and noise.
    """

    def __init__(self, model: Model, precision: int, denominator: int) -> None:
        self.precision = precision
        self.scale = math.lcm(1 << precision, denominator)
        self._coordinates = model.coordinates
        updates = [name + "'" for name in self._coordinates]
        # Slot 0 holds the constant 1, the source of each bias.
        names = (*self._coordinates, *model.inputs, *(unit.name for unit in model.step))
        slots = {name: 2 * i for i, name in enumerate(names, start=1)}
        scales = dict.fromkeys((*self._coordinates, *model.inputs), self.scale)
        self._rows: list[_Row] = []
        for unit in model.step:
            terms = [(unit.bias, 0)] + [
                (Fraction(weight, scales[source]), slots[source])
                for source, weight in unit.weights.items()
                if weight
            ]
            if len(terms) == 1:  # With one index, `itemgetter` would not return a tuple.
                terms.append((Fraction(0), 0))
            common = common_denominator(weight for weight, _ in terms)
            row = _Row(
                unit.activation,
                tuple(weight.numerator * (common // weight.denominator) for weight, _ in terms),
                itemgetter(*(slot + (weight < 0) for weight, slot in terms)),
                itemgetter(*(slot + (weight >= 0) for weight, slot in terms)),
                common,
            )
            self._rows.append(row)
            rounds = unit.activation in ("tanh", "sigmoid")
            scales[unit.name] = 1 << precision if rounds else common
        self._updates = [(slots[name], scales[name]) for name in updates]
        self._widening = self.scale >> precision

    def points(self, vector: Iterable[Fraction]) -> Ends:
        numerators = (value.numerator * (self.scale // value.denominator) for value in vector)
        return [end for numerator in numerators for end in (numerator, numerator)]

    def intervals(self, state: Ends) -> dict[str, Interval]:
        ends = [Fraction(end, self.scale) for end in state]
        return {name: (ends[2 * i], ends[2 * i + 1]) for i, name in enumerate(self._coordinates)}

    def step(self, state: Ends, inputs: Ends) -> Ends:
        precision = self.precision
        ends = [1, 1, *state, *inputs]
        for activation, weights, lows, highs, denominator in self._rows:
            low = sum(map(mul, weights, lows(ends)))
            high = sum(map(mul, weights, highs(ends)))
            if activation == "tanh":
                ends += tanh_bounds(low, high, denominator, precision)
            elif activation == "sigmoid":
                ends += sigmoid_bounds(low, high, denominator, precision)
            elif activation == "relu":
                ends += max(low, 0), max(high, 0)
            else:
                ends += low, high
        image: Ends = []
        for slot, scale in self._updates:
            low, high = ends[slot], ends[slot + 1]
            if scale != 1 << precision:
                low, high = (low << precision) // scale, -((-high << precision) // scale)
            if max(-low, high).bit_length() > MAX_BITS + precision:
                raise UndecidedError(f"a state's enclosure grows past 2^{MAX_BITS}")
            image += low * self._widening, high * self._widening
        return image


def common_denominator(numbers: Iterable[Fraction]) -> int:
    common = 1
    for denominator in {number.denominator for number in numbers}:
        common = math.lcm(common, denominator)
        if common.bit_length() > MAX_BITS:
            raise UndecidedError(f"a common denominator is past the limit of {MAX_BITS:,} bits")
    return common
