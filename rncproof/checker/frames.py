"""Frames (section 10): the sums that a box bounds besides its coordinates."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import TypeVar

from .arrays import U, maximum, minimum
from .boxes import Box, check_inside
from .errors import Rejected
from .formats.certificate import Frame
from .formats.document import Number
from .formats.model import Sum
from .forms import RANGE, FormArithmetic, FormDomain, Forms, RoundedSums, State, StateBatch
from .program import Affine, Row

Item = TypeVar("Item")
Result = TypeVar("Result")
Landing = tuple[State, int, str, str]  # With its box, its rule and its place.


def rows_of(matrix: Sequence[Number], width: int) -> list[Row]:
    return [Row(range(width), matrix[i : i + width]) for i in range(0, len(matrix), width)]


def operations_of(frame: Frame, n: int) -> tuple[Affine, Affine, Affine]:
    """P·x, d = t − P·x and y = x + G·d. Block 0 is x and then t, and block 1 is d."""

    def affine(*matrices: list[Row]) -> Affine:
        return Affine([Sum("", "linear", [], (), ())] * len(matrices[0]), dict(enumerate(matrices)))

    sums = rows_of(frame.sums, n)
    d = [Row([*range(n), n + j], [*(-w for w in row.weights), 1]) for j, row in enumerate(sums)]
    x, gains = [Row([i], [1]) for i in range(n)], rows_of(frame.gains, len(sums))
    return affine(sums), affine(d), affine(x, gains)


@cache
def names_of(name: str, count: int, frame: int) -> list[str]:
    return [f"{name}{i} of frame {frame}" for i in range(count)]


def together(compute: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> Result:
    """A batch names its sums after its first frame, so a fault is looked for again item by item."""
    try:
        return compute(items)
    except Rejected:
        for item in items:
            compute([item])
        raise


class Frames:
    """`sums` has each box's frame and intervals. A batch may have states of any frames."""

    def __init__(
        self, arithmetic: FormArithmetic, frames: list[Frame], sums: list[tuple[int, Box]]
    ) -> None:
        for i, frame in enumerate(frames):
            if not all(min(matrix) > -RANGE and max(matrix) < RANGE for matrix in frame):
                raise Rejected("range", f"frame {i} has an entry that reaches 2^30")
        self.arithmetic, self.sums, self.n = arithmetic, sums, len(arithmetic.header.coordinates)
        self.frames, self.k = frames, len(frames[0].sums) // self.n
        used = dict.fromkeys(frame for frame, _ in sums) or [0]  # No stack is empty.
        self.in_stack = {frame: i for i, frame in enumerate(used)}
        kinds = zip(*(operations_of(frames[frame], self.n) for frame in used), strict=True)
        self.to_sums, self.to_d, self.to_y = (RoundedSums(x, arithmetic.backend) for x in kinds)
        self.waiting: list[Landing] = []

    def apply(
        self, sums: RoundedSums, name: str, blocks: list[Forms], frames: list[int], m: int
    ) -> Forms:
        """The sums for states with these frames. No run computes them, so float32 adds nothing."""
        domain = FormDomain(self.arithmetic, 1, len(frames), m)
        which = [self.in_stack[frame] for frame in frames]
        total = sums.forms(dict(enumerate(blocks)), m, which).tightened()
        return domain.join([domain.in_range(total, names_of(name, len(sums.units), frames[0]))])

    def check_unbounded(self, directions: Sequence[int], box: int, place: str) -> None:
        """In the frame of this box, P has only zeros for each coordinate that is unbounded."""
        frame, _ = self.sums[box]
        for i, name in enumerate(self.arithmetic.header.coordinates):
            if directions[i] and any(self.frames[frame].sums[i :: self.n]):
                found = f"a sum of frame {frame} reads {name!r}, which is unbounded"
                raise Rejected("range", f"{place}: {found}")

    def enter(self, pieces: Sequence[Box], boxes: Sequence[int]) -> list[State]:
        """The state form that leaves each piece of these boxes."""
        return together(self.leaving, list(zip(pieces, boxes, strict=True)))

    def leaving(self, pieces: Sequence[tuple[Box, int]]) -> list[State]:
        """y, from the intervals of x and t. It has the interval of x, stretched to its centre."""
        frames = [self.sums[box][0] for _, box in pieces]
        intervals = [piece + self.sums[box][1] for piece, box in pieces]
        names = [*self.arithmetic.header.coordinates, *names_of("sum ", self.k, frames[0])]
        both, m = self.arithmetic.as_forms(intervals, names, letters=False).renewed(), len(names)
        d = self.apply(self.to_d, "d", [both], frames, m)
        y = self.apply(self.to_y, "y", [both, d], frames, m)
        if both.unbounded is not None:
            y = y._replace(unbounded=both.unbounded.pick(range(self.n)))
            for (_, box), directions in zip(pieces, both.unbounded.rows(), strict=True):
                self.check_unbounded(directions, box, f"box {box}")
        low = minimum(both.low.pick(range(self.n)), y.centre)
        high = maximum(both.high.pick(range(self.n)), y.centre)
        batch = StateBatch(y._replace(low=low, high=high), m, is_renewed=True)
        return [State(batch, i) for i in range(len(pieces))]

    def land(self, state: State, box: int, rule: str, place: str) -> None:
        """The sums of the state are to lie in those of the box, which `finish` checks."""
        if state.batch.unbounded is not None:
            self.check_unbounded(state.batch.unbounded[state.position], box, place)
        self.waiting.append((state, box, rule, place))

    def finish(self) -> None:
        for m, run in groupby(self.waiting, lambda landing: landing[0].batch.m):
            landings, (count, _) = list(run), self.arithmetic.capacity(m // self.n + 1)
            for i in range(0, len(landings), count):
                together(self.check_sums, landings[i : i + count])
        self.waiting.clear()

    def check_sums(self, landings: Sequence[Landing]) -> None:
        states = [state for state, _, _, _ in landings]
        frames, m = [self.sums[box][0] for _, box, _, _ in landings], states[0].batch.m
        forms = self.apply(self.to_sums, "sum ", [self.arithmetic.gather(states)], frames, m)
        found = StateBatch(forms, m)
        for i, (_, box, rule, place) in enumerate(landings):
            frame, sums = self.sums[box]
            check_inside(found.box(i), sums, names_of("sum ", self.k, frame), U, rule, place)
