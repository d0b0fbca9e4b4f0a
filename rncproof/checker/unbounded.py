"""Absent bounds (section 10): which way each form is unbounded, and what may then read it.

A form's *directions* are BELOW, ABOVE, their sum, or 0. Its numbers come from `forms.py`.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress

from .arrays import Array, Backend, Shape, U, choose
from .boxes import NO_HIGH, NO_LOW, Box, Interval
from .curves import Line, Odd, Sigmoid
from .errors import Unplaced
from .formats.certificate import Header
from .formats.model import Sum
from .forms import FormArithmetic, FormDomain, Forms, Matrices, State
from .outputs import Hulls
from .program import Activation, Affine, Mix, Product

BELOW, ABOVE = 1, 2


def directions(x: Forms) -> Array:
    return x.error * 0 if x.unbounded is None else x.unbounded


def marked(x: Forms, found: Array) -> Forms:
    """Gives directions to forms that have none yet. If all are 0, what reads them skips work."""
    return x._replace(unbounded=found) if any(found.largest()) else x


def refuse(faults: Array, names: Sequence[str], cause: str) -> None:
    """The rule `range` rejects a unit whose column has a positive entry."""
    for name in compress(names, faults.largest()):
        raise Unplaced("range", f"unit {name!r} {cause}")


def numbers_of(low: int, high: int) -> Interval:
    """The interval whose numbers a form takes. One end stands in for the other if it is absent."""
    ends = [end for end in (low, high) if end not in (NO_LOW, NO_HIGH)] or [0]
    return ends[0], ends[-1]


def direction_of(low: int, high: int) -> int:
    return (BELOW if low == NO_LOW else 0) + (ABOVE if high == NO_HIGH else 0)


class UnboundedDomain(FormDomain):
    """The operations of `step`."""

    def __init__(
        self, arithmetic: "UnboundedArithmetic", letters: int, states: int, m: int
    ) -> None:
        super().__init__(arithmetic, letters, states, m)
        self.counters, self.sigmoids = arithmetic.counters, arithmetic.sigmoids

    def affine(self, operation: Affine, blocks: Mapping[int, Forms]) -> Forms:
        total = super().affine(operation, blocks)
        read = {i: x for i in operation.matrices if (x := blocks[i].unbounded) is not None}
        if not read:
            return total

        def add_up(counter: Matrices, entries: Mapping[int, Array]) -> Array:
            matrices = {i: counter[i] for i in entries if i in counter}
            return self.sums(operation).floor((), (matrices, entries.__getitem__))

        (every, unfit), names = self.counters(operation), operation.names
        is_unbounded = {i: x > 0 for i, x in read.items()}
        refuse(add_up(every, is_unbounded) > 1, names, "adds more than one unbounded form")
        cause = "gives an unbounded form a rounded weight outside (0, 1]"
        refuse(add_up(unfit, is_unbounded), names, cause)
        return marked(total, add_up(every, read))  # At most one term is not 0.

    def line(self, operation: Activation, x: Forms) -> Line:
        if x.unbounded is None:
            return super().line(operation, x)
        if not isinstance(operation.curve, Odd | Sigmoid):
            refuse(x.unbounded, operation.names, "has an unbounded sum, and a curve without limits")
        line = super().line(operation, x)
        least = 0 if isinstance(operation.curve, Sigmoid) else -U
        low = choose(x.unbounded & BELOW, least, line.low)
        high = choose(x.unbounded & ABOVE, U, line.high)
        below, above = choose(x.unbounded, low, line.below), choose(x.unbounded, high, line.above)
        return Line(choose(x.unbounded, 0, line.slope), below, above, low, high)

    def product(self, operation: Product, a: Forms, b: Forms) -> Forms:
        y, names = super().product(operation, a, b), operation.names
        if a.unbounded is None and b.unbounded is None:
            return y
        refuse(directions(a) * directions(b), names, "multiplies two unbounded forms")
        first, second = operation.operands
        for x, gate, block in (a, b, second.block), (b, a, first.block):
            fits = gate.low > 0
            if block not in self.sigmoids:  # A sigmoid's form passes 1 only by its allowance.
                fits = fits & (gate.high <= U)
            cause = "multiplies an unbounded form by a value that may leave (0, 1]"
            refuse(choose(fits, 0, directions(x)), names, cause)
        return marked(y, directions(a) + directions(b))

    def mix(self, operation: Mix, z: Forms, a: Forms, b: Forms) -> Forms:
        for x in z, a, b:
            if x.unbounded is not None:
                refuse(x.unbounded, operation.names, "mixes an unbounded form")
        return super().mix(operation, z, a, b)

    def pick(self, x: Forms, columns: Sequence[int]) -> Forms:
        y = super().pick(x, columns)
        return y if x.unbounded is None else marked(y, x.unbounded.pick(columns))

    def join(self, parts: Sequence[Forms]) -> Forms:
        shape = Shape(self.letters, self.states, 1)
        return marked(super().join(parts), self.arrays.join(list(map(directions, parts)), shape))


class UnboundedArithmetic(FormArithmetic):
    """It takes the place of `FormArithmetic` only if some box has an absent end."""

    def __init__(self, header: Header, backend: Backend) -> None:
        super().__init__(header, backend)
        self.counters = cache(self._counters)
        sums = (unit for unit in header.model.step if isinstance(unit, Sum))
        # The blocks of the sigmoid units. No other unit shares a block with one.
        self.sigmoids = {self.step.block[x.name] for x in sums if x.activation == "sigmoid"}
        sources = (name for unit in header.model.readout for name in unit.sources)
        self.read_out = {*header.model.output.names, *sources}

    def _counters(self, operation: Affine) -> tuple[Matrices, Matrices]:
        """A 1 in place of each non-zero weight, and of each such weight without 0 < W ≤ U."""
        sums = self.sums(operation)
        every = sums.matrices(sums.weights, lambda w: w * 0 + U)
        return every, sums.matrices(sums.weights, lambda w: choose((w > 0) & (w <= U), 0, U))

    def step_domain(self, letters: int, states: int, m: int) -> FormDomain:
        return UnboundedDomain(self, letters, states, m)

    def directions_of(self, state: State) -> list[int]:
        rows = state.batch.unbounded
        return [0] * len(self.header.coordinates) if rows is None else rows[state.position]

    def as_forms(self, boxes: Sequence[Box], names: Sequence[str], letters: bool) -> Forms:
        numbers = [tuple([numbers_of(*side) for side in box]) for box in boxes]
        found = [[direction_of(*side) for side in box] for box in boxes]
        return marked(super().as_forms(numbers, names, letters), self.arrays.of(found, letters))

    def box(self, state: State) -> Box:
        sides = []
        for (low, high), own in zip(super().box(state), self.directions_of(state), strict=True):
            sides.append((NO_LOW if own & BELOW else low, NO_HIGH if own & ABOVE else high))
        return tuple(sides)

    def gather(self, states: Sequence[State]) -> Forms:
        return marked(super().gather(states), self.arrays.of(list(map(self.directions_of, states))))

    def hulls(self, forms: Forms, count: int, m: int) -> Hulls:
        """The readout reads no unbounded state, so the numbers are all that it needs."""
        for name in compress(self.header.coordinates, directions(forms).largest()):
            if name in self.read_out:
                raise Unplaced("range", f"the readout or output reads {name!r}, which is unbounded")
        return super().hulls(forms, count, m)
