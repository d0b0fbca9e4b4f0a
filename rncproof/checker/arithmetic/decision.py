"""Deciding each form of output (section 2) from enclosures."""

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, assert_never

from ..errors import Rejected
from ..formats.outputs import Argmax, Bits, Output, Thresholds
from ..numerals import decimal, interval
from .readout import Reading


class Gap(NamedTuple):
    """A difference in [low, high] that a label needs to be positive."""

    what: str
    low: Fraction
    high: Fraction
    magnitude: Fraction  # Of the numbers compared, for `Reading.clearance`.

    def is_zero(self) -> bool:
        return self.low == self.high == 0


class Candidate(NamedTuple):
    """The only label that the enclosures can decide, and all that it needs."""

    label: str
    gaps: list[Gap]
    tied: bool  # Every point has no output.


def decide(
    output: Output, reading: Reading, rule: str, place: str
) -> tuple[str | None, list[Fraction]]:
    """The label, or None for an exact tie, and each inequality's slack."""
    candidate = candidate_for(output, reading)
    if candidate.tied:
        return None, []
    slacks = []
    for what, low, high, magnitude in candidate.gaps:
        slack = low - reading.clearance(magnitude)
        if slack <= 0:
            found = f"{what} is in {interval(low, high)}, short by {decimal(-slack)}"
            raise Rejected(rule, f"{place}: the output is undecided: {found}")
        slacks.append(slack)
    return candidate.label, slacks


def candidate_for(output: Output, reading: Reading) -> Candidate:
    if isinstance(output, Thresholds):
        return by_thresholds(output, reading)
    if isinstance(output, Bits):
        return by_bits(output, reading)
    if isinstance(output, Argmax):
        return by_argmax(output, reading)
    assert_never(output)


def by_thresholds(output: Thresholds, reading: Reading) -> Candidate:
    (name,) = output.names
    i, gaps = locate(name, output.thresholds, reading)
    return Candidate(output.labels[i], gaps, tied=any(map(Gap.is_zero, gaps)))


def by_bits(output: Bits, reading: Reading) -> Candidate:
    located = [locate(name, [Fraction(0)], reading) for name in output.names]
    label = "".join(str(bit) for bit, _ in located)
    gaps = [gap for _, own in located for gap in own]
    return Candidate(label, gaps, tied=any(map(Gap.is_zero, gaps)))


def locate(name: str, thresholds: Sequence[Fraction], reading: Reading) -> tuple[int, list[Gap]]:
    """How many thresholds lie below a value, and its gaps to the nearest on either side."""
    low, high = reading.value(name)
    i, gaps = bisect_left(thresholds, low), []
    if i > 0:
        t = thresholds[i - 1]
        gaps.append(Gap(f"{name!r} − threshold {i - 1}", low - t, high - t, abs(t)))
    if i < len(thresholds):
        t = thresholds[i]
        gaps.append(Gap(f"threshold {i} − {name!r}", t - high, t - low, abs(t)))
    return i, gaps


def by_argmax(output: Argmax, reading: Reading) -> Candidate:
    names = output.names
    values = [reading.value(name) for name in names]
    magnitudes = [max(-low, high) for low, high in values]
    # The middle of a difference is the difference of the middles, so no other can win.
    best = max(range(len(names)), key=lambda i: sum(values[i]))
    gaps = []
    for i, name in enumerate(names):
        if i != best:
            low, high = reading.difference(names[best], name)
            magnitude = magnitudes[best] + magnitudes[i]
            gaps.append(Gap(f"{names[best]!r} − {name!r}", low, high, magnitude))
    tied = any(map(Gap.is_zero, gaps)) and all(gap.low >= 0 for gap in gaps)
    return Candidate(output.labels[best], gaps, tied)
