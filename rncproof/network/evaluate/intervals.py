"""Lowered stages on intervals: the arithmetic of `docs/certificate.md`, section 5, without float32.

Every value has a denominator that is fixed beforehand, its *scale*, so sums are exact without any
gcd. Only gates, activations that are not exact and the new state are rounded, outward.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain
from operator import itemgetter, mul
from typing import assert_never

from flint import fmpz, fmpz_mat

from rncproof.errors import UndecidedError
from rncproof.exact import MAX_BITS
from rncproof.network.lowering import (
    INPUT,
    STATE,
    GateStage,
    IntegerSum,
    LoweredUnits,
    SumStage,
    lowered,
)
from rncproof.network.model import Interval, Model

# Intervals as numerators over their scales: low, high, low, high, …
# They are FLINT's integers, as converting Python's would take longer than Arb's tanh.
Ends = list[fmpz]

# With this many weights, and few zeros among them, FLINT's matrices are faster than Python's sums.
_DENSE_TERMS = 400


class _SparseSums:
    def __init__(self, sums: Sequence[IntegerSum], slots: Mapping[str, int]) -> None:
        self._rows = [
            (
                fmpz(row.bias),
                [*map(fmpz, row.weights)],
                _getter(row, slots, False),
                _getter(row, slots, True),
            )
            for row in sums
        ]

    def __call__(self, ends: Ends) -> list[tuple[fmpz, fmpz]]:
        return [
            (sum(map(mul, weights, lows(ends)), bias), sum(map(mul, weights, highs(ends)), bias))
            for bias, weights, lows, highs in self._rows
        ]


def _getter(
    row: IntegerSum, slots: Mapping[str, int], high: bool
) -> Callable[[Ends], Sequence[fmpz]]:
    """Takes the end of each source that makes the sum greatest, or least."""
    picks = [slots[x] + ((w > 0) == high) for x, w in zip(row.sources, row.weights, strict=True)]
    # With fewer than two indices, `itemgetter` would not return a tuple.
    return itemgetter(*picks, *[0] * (2 - len(picks)))


class _DenseSums:
    """The ends of the sums are (W·(high + low) ∓ |W|·(high − low))/2, which are integers."""

    def __init__(self, sums: Sequence[IntegerSum], slots: Mapping[str, int]) -> None:
        sources = list(dict.fromkeys(chain.from_iterable(row.sources for row in sums)))
        self._slots = [slots[source] for source in sources]
        self._biases = [fmpz(row.bias) for row in sums]
        rows = [dict(zip(row.sources, row.weights, strict=True)) for row in sums]
        weights = [row.get(source, 0) for row in rows for source in sources]
        self._weights = fmpz_mat(len(sums), len(sources), weights)
        self._sizes = fmpz_mat(len(sums), len(sources), list(map(abs, weights)))

    def __call__(self, ends: Ends) -> list[tuple[fmpz, fmpz]]:
        size = len(self._slots)
        centres = self._weights * fmpz_mat(size, 1, [ends[i] + ends[i + 1] for i in self._slots])
        radii = self._sizes * fmpz_mat(size, 1, [ends[i + 1] - ends[i] for i in self._slots])
        lows, highs = (centres - radii).entries(), (centres + radii).entries()
        return [
            (bias + (low >> 1), bias + (high >> 1))
            for bias, low, high in zip(self._biases, lows, highs, strict=True)
        ]


class _IntervalSum:
    def __init__(
        self, stage: SumStage, slots: Mapping[str, int], scales: Mapping[str, int], precision: int
    ) -> None:
        sums = [_on_numerators(row, scales) for row in stage.integer_sums]
        terms = sum(len(row.sources) for row in sums)
        cells = len(sums) * len({source for row in sums for source in row.sources})
        dense = terms >= max(_DENSE_TERMS, cells // 3)
        self._sums = _DenseSums(sums, slots) if dense else _SparseSums(sums, slots)
        self._denominators = [fmpz(row.denominator) for row in sums]
        self._enclose, self._precision = stage.operator.enclose, precision
        self.scales = [int(stage.operator.scale(d, precision)) for d in self._denominators]

    def extend(self, ends: Ends) -> None:
        enclose, precision = self._enclose, self._precision
        for (low, high), denominator in zip(self._sums(ends), self._denominators, strict=True):
            ends += enclose(low, high, denominator, precision)


def _on_numerators(row: IntegerSum, scales: Mapping[str, int]) -> IntegerSum:
    """The same sum, of the sources' numerators."""
    own = [scales[source] for source in row.sources]
    distinct = set(own)
    common = _common_multiple(distinct)
    factors = {scale: common // scale for scale in distinct}
    weights = tuple(map(mul, row.weights, map(factors.__getitem__, own)))
    return IntegerSum(row.sources, weights, row.bias * common, row.denominator * common)


class _IntervalGate:
    """Rounds, since an exact product would double the length of the numbers."""

    def __init__(
        self, stage: GateStage, slots: Mapping[str, int], scales: Mapping[str, int], precision: int
    ) -> None:
        self._rows = [[(slots[x], fmpz(scales[x])) for x in unit.operands] for unit in stage.units]
        self._enclose, self._precision = stage.operator.enclose, precision
        self.scales = [1 << precision] * len(stage.units)

    def extend(self, ends: Ends) -> None:
        enclose, precision = self._enclose, self._precision
        for row in self._rows:
            ends += _rounded(
                *enclose([(ends[i], ends[i + 1], scale) for i, scale in row]), precision
            )


def _rounded(low: fmpz, high: fmpz, scale: fmpz, precision: int) -> tuple[fmpz, fmpz]:
    """[low, high]/scale, rounded outward to numerators over 2^precision."""
    low, high = (low << precision) // scale, -((-high << precision) // scale)
    if max(-low, high).bit_length() > MAX_BITS + precision:
        raise UndecidedError(f"an enclosure grows past 2^{MAX_BITS}")
    return low, high


class IntervalCircuit:
    """Encloses each unit, given the state and the input as numerators over `scale`."""

    def __init__(self, units: LoweredUnits, scale: int, precision: int) -> None:
        self.slots = {name: 2 * i for i, name in enumerate(chain.from_iterable(units.blocks))}
        self.scales = dict.fromkeys((*units.blocks[STATE], *units.blocks[INPUT]), scale)
        self._stages: list[_IntervalSum | _IntervalGate] = []
        for stage in units.stages:
            match stage:
                case SumStage():
                    self._stages.append(_IntervalSum(stage, self.slots, self.scales, precision))
                case GateStage():
                    self._stages.append(_IntervalGate(stage, self.slots, self.scales, precision))
                case _:
                    assert_never(stage)
            names = (unit.name for unit in stage.units)
            self.scales.update(zip(names, self._stages[-1].scales, strict=True))

    def evaluate(self, state: Ends, inputs: Ends) -> Ends:
        ends = state + inputs
        for stage in self._stages:
            stage.extend(ends)
        return ends

    def intervals(self, ends: Ends) -> dict[str, Interval]:
        return {
            name: (
                Fraction(int(ends[i]), self.scales[name]),
                Fraction(int(ends[i + 1]), self.scales[name]),
            )
            for name, i in self.slots.items()
        }


class Stepper:
    """A model's step and readout. Its bounds are tight under `working_precision(precision)`.

    States and inputs share `scale`, a multiple of 2^precision and of the given `denominator`,
    which must be a common denominator of all start values, inputs and noise.
    """

    def __init__(self, model: Model, precision: int, denominator: int) -> None:
        self.precision = precision
        self.scale = math.lcm(1 << precision, denominator)
        self._coordinates, self._lowered = model.coordinates, lowered(model)
        self._step = step = IntervalCircuit(self._lowered.step, self.scale, precision)
        self._updates = [
            (step.slots[x + "'"], fmpz(step.scales[x + "'"])) for x in self._coordinates
        ]
        self._widening = fmpz(self.scale >> precision)

    def points(self, vector: Iterable[Fraction]) -> Ends:
        numerators = (value.numerator * (self.scale // value.denominator) for value in vector)
        return [end for numerator in numerators for end in (fmpz(numerator),) * 2]

    def box(self, intervals: Mapping[str, Interval]) -> Ends:
        """The inverse of `intervals`, which rounds outward."""
        return [
            fmpz(rounded(end * self.scale))
            for name in self._coordinates
            for rounded, end in zip((math.floor, math.ceil), intervals[name], strict=True)
        ]

    def intervals(self, state: Ends) -> dict[str, Interval]:
        ends = [Fraction(int(end), self.scale) for end in state]
        return {name: (ends[2 * i], ends[2 * i + 1]) for i, name in enumerate(self._coordinates)}

    def step(self, state: Ends, inputs: Ends) -> Ends:
        ends = self._step.evaluate(state, inputs)
        image: Ends = []
        for slot, scale in self._updates:
            low, high = _rounded(ends[slot], ends[slot + 1], scale, self.precision)
            image += low * self._widening, high * self._widening
        return image

    def read_out(self, state: Ends) -> dict[str, Interval]:
        """Encloses the states, and the readout units that the output needs."""
        return self._readout.intervals(self._readout.evaluate(state, []))

    @cached_property
    def _readout(self) -> IntervalCircuit:
        return IntervalCircuit(self._lowered.readout, self.scale, self.precision)


def common_denominator(numbers: Iterable[Fraction]) -> int:
    return _common_multiple({number.denominator for number in numbers})


def _common_multiple(denominators: Iterable[int]) -> int:
    common = 1
    for denominator in denominators:
        common = math.lcm(common, denominator)
        if common.bit_length() > MAX_BITS:
            raise UndecidedError(f"a common denominator is past the limit of {MAX_BITS:,} bits")
    return common
