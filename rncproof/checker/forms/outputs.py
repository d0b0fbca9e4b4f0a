"""Whether the intervals of a readout decide one given label."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import assert_never

from ..arithmetic.float32 import storing_error
from ..boxes import Box, side, sides
from ..errors import Rejected
from ..formats.outputs import Argmax, Bits, Thresholds
from ..numerals import decimal, interval
from .fixed import U
from .program import Program


class Judge:
    def __init__(self, program: Program, label: str) -> None:
        self.output, self.float32, self.label = program.output, program.float32, label
        self.readout = program.readout_for(label)

    def slacks(self, results: Box, place: str) -> Iterator[Fraction]:
        """Of each inequality that the label needs, given the results of `self.readout`."""
        for axis, gap, magnitude in self.gaps(results, place):
            slack = gap - storing_error(magnitude) if self.float32 else gap
            if slack <= 0:
                found = f"{self.describe(results, axis)}, short by {decimal(-slack)}"
                raise Rejected("output", f"{place} does not decide {self.label!r}: {found}")
            yield slack

    def gaps(self, results: Box, place: str) -> Iterator[tuple[int, Fraction, Fraction]]:
        """For each inequality: its result, its least difference, and the magnitudes compared."""
        output = self.output
        if isinstance(output, Thresholds):
            i = bisect_left(output.thresholds, Fraction(results[0], U))
            self.require(output.labels[i] == self.label, results, place)
            yield from between(results, 0, output.thresholds, i)
        elif isinstance(output, Bits):
            bits = [int(low > 0) for low, _ in sides(results)]
            self.require("".join(map(str, bits)) == self.label, results, place)
            for axis, bit in enumerate(bits):
                yield from between(results, axis, [Fraction(0)], bit)
        elif isinstance(output, Argmax):
            self.require(self.label in output.labels, results, place)
            count = len(output.names)
            sizes = [max(-low, high) for low, high in sides(results[: 2 * count])]
            own = sizes.pop(output.labels.index(self.label))
            for axis, other in enumerate(sizes, count):
                yield axis, Fraction(results[2 * axis], U), Fraction(own + other, U)
        else:
            assert_never(output)

    def require(self, condition: bool, results: Box, place: str) -> None:
        if not condition:
            found = ", ".join(self.describe(results, i) for i in range(len(self.output.names)))
            raise Rejected("output", f"{place} does not decide {self.label!r}: {found}")

    def describe(self, results: Box, axis: int) -> str:
        names, layer = self.output.names, self.readout
        lead = layer.results[axis] - layer.states
        name = names[axis] if axis < len(names) else layer.units[lead].name
        return f"{name!r} is in {interval(*side(results, axis), U)}"


def between(
    results: Box, axis: int, thresholds: Sequence[Fraction], i: int
) -> Iterator[tuple[int, Fraction, Fraction]]:
    """The gaps of a result that is to lie above just i of the thresholds."""
    low, high = side(results, axis)
    if i > 0:
        yield axis, Fraction(low, U) - thresholds[i - 1], abs(thresholds[i - 1])
    if i < len(thresholds):
        yield axis, thresholds[i] - Fraction(high, U), abs(thresholds[i])
