"""Whether the intervals of a readout decide one given label.

Each inequality says that a *height*, which is an integer, lies above a *bar*, which is a fraction.
Fractions are slow, so only the least height so far is compared with each bar.
"""

from bisect import bisect_left
from collections.abc import Iterator
from fractions import Fraction
from typing import NoReturn, TypeAlias, assert_never

from ..arithmetic.float32 import STORING_BITS, storing_error
from ..boxes import Box, side, sides
from ..errors import Rejected
from ..formats.outputs import Argmax, Bits, Thresholds
from ..numerals import decimal, interval
from .fixed import U, floor_units
from .program import Program

FINER = 1 << STORING_BITS  # A height counts units of 1/(U·FINER).

Bar: TypeAlias = tuple[int, int]  # A sign, and the index of the threshold that it multiplies.
Inequality: TypeAlias = tuple[int, int, Bar]  # The result that it is about, its height, its bar.


class Judge:
    def __init__(self, program: Program, label: str) -> None:
        self.output, self.float32, self.label = program.output, program.float32, label
        self.readout = program.readout_for(label)
        output = program.output
        self.thresholds = output.thresholds if isinstance(output, Thresholds) else [Fraction(0)]
        self.floors = [floor_units(t) for t in self.thresholds]
        self.least: dict[Bar, int] = {}

    def slacks(self, results: Box, place: str) -> Iterator[Fraction]:
        """Given the results of `self.readout`. A slack is left out if one as small came before."""
        for axis, height, bar in self.inequalities(results, place):
            if self.is_covered(height, bar):
                continue
            sign, i = bar
            slack = Fraction(height, U * FINER) - sign * self.thresholds[i]
            if self.float32:
                slack -= storing_error(abs(self.thresholds[i]))
            if slack <= 0:
                self.fail(place, f"{self.describe(results, axis)}, short by {decimal(-slack)}")
            self.least[bar] = height
            yield slack

    def has_seen_worse(self, results: Box) -> bool:
        """Whether `slacks` would pass these results, and any inside them, and yield nothing."""
        try:
            inequalities = self.inequalities(results, "")
        except Rejected:
            return False
        return all(self.is_covered(height, bar) for _, height, bar in inequalities)

    def is_covered(self, height: int, bar: Bar) -> bool:
        return bar in self.least and self.least[bar] <= height

    def inequalities(self, results: Box, place: str) -> list[Inequality]:
        output = self.output
        if isinstance(output, Thresholds):
            i = bisect_left(self.floors, results[0])
            self.require(output.labels[i] == self.label, results, place)
            return self.between(results, 0, i)
        if isinstance(output, Bits):
            bits = [int(low > 0) for low, _ in sides(results)]
            self.require("".join(map(str, bits)) == self.label, results, place)
            return [x for axis, bit in enumerate(bits) for x in self.between(results, axis, bit)]
        if isinstance(output, Argmax):
            self.require(self.label in output.labels, results, place)
            return self.leads(results, len(output.names), output.labels.index(self.label))
        assert_never(output)

    def between(self, results: Box, axis: int, i: int) -> list[Inequality]:
        """That a result lies above just i of the thresholds."""
        low, high = side(results, axis)
        above = [(axis, low * FINER, (1, i - 1))] if i > 0 else []
        below = [(axis, -high * FINER, (-1, i))] if i < len(self.thresholds) else []
        return above + below

    def leads(self, results: Box, count: int, best: int) -> list[Inequality]:
        """That each lead is positive. Under float32, a − b gives up (|a| + |b|)/FINER first."""
        heights = [low * FINER for low in results[2 * count :: 2]]
        if self.float32:
            sizes = [max(-low, high) for low, high in sides(results[: 2 * count])]
            own = sizes.pop(best)
            heights = [height - own - other for height, other in zip(heights, sizes, strict=True)]
        return [(axis, height, (1, 0)) for axis, height in enumerate(heights, count)]

    def require(self, condition: bool, results: Box, place: str) -> None:
        if not condition:
            found = (self.describe(results, i) for i in range(len(self.output.names)))
            self.fail(place, ", ".join(found))

    def fail(self, place: str, found: str) -> NoReturn:
        raise Rejected("output", f"{place} does not decide {self.label!r}: {found}")

    def describe(self, results: Box, axis: int) -> str:
        names, layer = self.output.names, self.readout
        lead = layer.results[axis] - layer.states
        name = names[axis] if axis < len(names) else layer.units[lead].name
        return f"{name!r} is in {interval(*side(results, axis), U)}"
