"""The geometry of boxes. A box is the flat tuple low₀, high₀, low₁, high₁, …"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeVar

End = TypeVar("End", int, Fraction)
Bounds = tuple[Fraction, ...]  # A box as it is written.
Box = tuple[int, ...]  # A box over a scale.
Interval = tuple[int, int]  # Low and high, over a scale.


def box_of(intervals: Iterable[tuple[End, End]]) -> tuple[End, ...]:
    return tuple([end for ends in intervals for end in ends])


def sides(box: Sequence[End]) -> Iterator[tuple[End, End]]:
    return zip(box[::2], box[1::2], strict=True)


def side(box: Sequence[End], axis: int) -> tuple[End, End]:
    return box[2 * axis], box[2 * axis + 1]


def dimension(box: Sequence[End]) -> int:
    return len(box) // 2


def halves(box: tuple[End, ...], axis: int, at: End) -> tuple[tuple[End, ...], tuple[End, ...]]:
    """The closed parts below and above `at`, whose union is the box."""
    below, above = list(box), list(box)
    below[2 * axis + 1] = at
    above[2 * axis] = at
    return tuple(below), tuple(above)


def midpoint(box: Bounds) -> Bounds:
    """The centre, as the box that holds nothing else."""
    centre = (Fraction(low + high, 2) for low, high in sides(box))
    return box_of((x, x) for x in centre)


def axis_outside(inner: tuple[End, ...], outer: tuple[End, ...]) -> int | None:
    """The first axis along which `inner` leaves `outer`; None if `outer` contains it."""
    for i in range(0, len(inner), 2):
        if inner[i] < outer[i] or inner[i + 1] > outer[i + 1]:
            return i // 2
    return None
