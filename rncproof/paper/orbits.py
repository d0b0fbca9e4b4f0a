"""Rigorous enclosures of a cascade's states, and of their limits under a repeated letter."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from rncproof.errors import UndecidedError
from rncproof.network.model import Interval, Model
from rncproof.network.runs import Stepper
from rncproof.network.structure import structure
from rncproof.neuron import kappa
from rncproof.paper.failure import require

Box = Mapping[str, Interval]
Digits = tuple[int, ...]
PRECISION = 64
_MOST_STEPS = 10_000


class Orbits:
    """The image of a box is rounded outward."""

    def __init__(self, model: Model) -> None:
        shape = structure(model)
        require(shape.is_rnc_plus, f"The network is no RNC₊: {shape.reason}.")
        self.model, self.order, self.weights = model, shape.order or (), shape.weights
        self._stepper = Stepper(model, PRECISION)

    def after(self, word: Iterable[str], box: Box | None = None) -> Box:
        """Encloses the image of the box, by default the start, under the word."""
        ends = self._stepper.box(point(self.model.state) if box is None else box)
        return self._stepper.intervals(self._stepper.after(ends, word))

    def settle(self, box: Box, letter: str) -> Box:
        """A box that the letter maps into itself, and that every orbit from `box` enters."""
        before = ends = self._stepper.box(box)
        intervals = self._stepper.intervals
        for _ in range(_MOST_STEPS):
            earlier, before, ends = before, ends, self._stepper.after(ends, [letter])
            if ends == before:
                return intervals(ends)
            alternates = ends == earlier and not meet(intervals(ends), intervals(before))
            require(not alternates, f"An orbit under {letter} alternates for ever.")
        raise UndecidedError(f"An orbit under {letter} has not settled in {_MOST_STEPS:,} steps.")

    def contracts(self, settled: Box, neurons: Iterable[str]) -> bool:
        """Whether these first neurons have one limit on a settled box.

        A neuron's slope is w(1 − x′²) with x′ in the box. Below 1 it forgets where it started, so
        it converges once the neurons before it do. This does not rest on Proposition 4.
        """

        def converges(x: str) -> bool:
            low, high = settled[x]
            nearest_zero = max(low, -high, Fraction(0))
            return low == high or abs(self.weights[x]) * (1 - nearest_zero**2) < 1

        return all(map(converges, neurons))

    def limit(self, box: Box, letter: str) -> Box:
        """Encloses the one point to which all of the box converges."""
        settled = self.settle(box, letter)
        require(self.contracts(settled, self.order), f"No single limit is found under {letter}.")
        return settled

    def digit(self, box: Box, x: str) -> int:
        low, high = (kappa(self.weights[x], end) for end in box[x])
        require(low == high, f"The enclosure of {x} holds a pivot.")
        return low

    def digits(self, box: Box) -> Digits:
        return tuple(self.digit(box, x) for x in self.order)


def point(values: Mapping[str, Fraction]) -> Box:
    return {x: (value, value) for x, value in values.items()}


def hull(boxes: list[Box]) -> Box:
    return {x: (min(b[x][0] for b in boxes), max(b[x][1] for b in boxes)) for x in boxes[0]}


def meet(a: Box, b: Box) -> bool:
    return all(a[x][0] <= b[x][1] and b[x][0] <= a[x][1] for x in a)


def inside(a: Box, b: Box) -> bool:
    return all(b[x][0] <= a[x][0] and a[x][1] <= b[x][1] for x in a)
