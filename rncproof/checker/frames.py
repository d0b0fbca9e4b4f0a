"""Frames (section 10): the sums that a box bounds besides its coordinates."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from .arrays import U, maximum, minimum
from .boxes import Box, check_inside
from .errors import Rejected
from .formats.certificate import Frame
from .formats.document import Number
from .formats.model import Sum
from .forms import RANGE, FormArithmetic, FormDomain, Forms, State, StateBatch
from .program import Affine, Row


def rows_of(matrix: Sequence[Number], width: int) -> list[Row]:
    return [Row(range(width), matrix[i : i + width]) for i in range(0, len(matrix), width)]


def operations_of(frame: Frame, index: int, n: int) -> tuple[Affine, Affine, Affine]:
    """P·x, d = t − P·x and y = x + G·d. Block 0 is x and then t, and block 1 is d."""

    def affine(name: str, *matrices: list[Row]) -> Affine:
        names = [f"{name}{i} of frame {index}" for i in range(len(matrices[0]))]
        units = [Sum(name, "linear", [], (), ()) for name in names]
        return Affine(units, dict(enumerate(matrices)))

    sums = rows_of(frame.sums, n)
    d = [Row([*range(n), n + j], [*(-w for w in row.weights), 1]) for j, row in enumerate(sums)]
    x, gains = [Row([i], [1]) for i in range(n)], rows_of(frame.gains, len(sums))
    return affine("sum ", sums), affine("d", d), affine("y", x, gains)


class Frames:
    """`sums` has each box's frame and intervals. Landings wait by frame and by m."""

    def __init__(
        self, arithmetic: FormArithmetic, frames: list[Frame], sums: list[tuple[int, Box]]
    ) -> None:
        for i, frame in enumerate(frames):
            if not all(-RANGE < w < RANGE for matrix in frame for w in matrix):
                raise Rejected("range", f"frame {i} has an entry that reaches 2^30")
        self.arithmetic, self.sums, self.n = arithmetic, sums, len(arithmetic.header.coordinates)
        self.operations = cache(lambda i: operations_of(frames[i], i, self.n))
        self.waiting: dict[tuple[int, int], list[tuple[State, int, str, str]]] = defaultdict(list)

    def apply(self, operation: Affine, blocks: list[Forms], count: int, m: int) -> Forms:
        """The sums for each of so many states. No run computes them, so float32 adds nothing."""
        domain = FormDomain(self.arithmetic, 1, count, m)
        total = self.arithmetic.sums(operation).forms(dict(enumerate(blocks)), m).tightened()
        return domain.join([domain.in_range(total, operation.names)])

    def enter(self, pieces: Sequence[Box], boxes: Sequence[int]) -> list[State]:
        """The state form that leaves each piece of these boxes."""
        states = []
        for frame, run in groupby(zip(pieces, boxes, strict=True), lambda x: self.sums[x[1]][0]):
            states += self.leaving(frame, [piece + self.sums[box][1] for piece, box in run])
        return states

    def leaving(self, frame: int, intervals: list[Box]) -> list[State]:
        """y, from the intervals of x and t. It has the interval of x, stretched to its centre."""
        sums, to_d, to_y = self.operations(frame)
        names, count = [*self.arithmetic.header.coordinates, *sums.names], len(intervals)
        both, m = self.arithmetic.as_forms(intervals, names, letters=False).renewed(), len(names)
        d = self.apply(to_d, [both], count, m)
        y = self.apply(to_y, [both, d], count, m)
        low = minimum(both.low.pick(range(self.n)), y.centre)
        high = maximum(both.high.pick(range(self.n)), y.centre)
        batch = StateBatch(y._replace(low=low, high=high), m, is_renewed=True)
        return [State(batch, i) for i in range(count)]

    def land(self, state: State, box: int, rule: str, place: str) -> None:
        """The sums of the state are to lie in those of the box, which `finish` checks."""
        self.waiting[self.sums[box][0], state.batch.m].append((state, box, rule, place))

    def finish(self) -> None:
        for (frame, m), landings in self.waiting.items():
            operation, _, _ = self.operations(frame)
            names, (count, _) = operation.names, self.arithmetic.capacity(m // self.n + 1)
            for some in (landings[i : i + count] for i in range(0, len(landings), count)):
                forms = self.arithmetic.gather([state for state, _, _, _ in some])
                found = StateBatch(self.apply(operation, [forms], len(some), m), m)
                for i, (_, box, rule, place) in enumerate(some):
                    check_inside(found.box(i), self.sums[box][1], names, U, rule, place)
        self.waiting.clear()
