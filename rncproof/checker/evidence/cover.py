"""Target trees, which show that an enclosure lies in the union of some labelled boxes."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from ..boxes import Box, axis_outside, halves, side, sides
from ..errors import Rejected
from ..formats.node import Node
from ..numerals import decimal, interval
from .trees import Open


class Cut(NamedTuple):
    axis: int
    at: Fraction
    low: "Target"
    high: "Target"


Target: TypeAlias = Cut | int | None  # An integer is the index of a box.


def read_target(node: Node, boxes: int, axes: int) -> Target:
    if not node.is_object():
        return node.index(boxes)
    axis, at, *branches = node.fields("cut", "at", "low", "high")
    low, high = [None if x.is_null() else read_target(x, boxes, axes) for x in branches]
    return Cut(axis.index(axes), at.number(), low, high)


def boxes_named(target: Target) -> list[int]:
    """On any branch."""
    if isinstance(target, Cut):
        return boxes_named(target.low) + boxes_named(target.high)
    return [] if target is None else [target]


def cut_points(target: Target | Open) -> list[Fraction]:
    if not isinstance(target, Cut):
        return []
    return [target.at, *cut_points(target.low), *cut_points(target.high)]


def check_inside(
    inner: Box, outer: Box, names: Sequence[str], scale: int, rule: str, place: str
) -> None:
    axis = axis_outside(inner, outer)
    if axis is not None:
        (low, high), (floor, ceiling) = side(inner, axis), side(outer, axis)
        found = f"{names[axis]!r} is in {interval(low, high, scale)}"
        allowed = interval(floor, ceiling, scale)
        gap = decimal(max(floor - low, high - ceiling), scale)
        raise Rejected(rule, f"{place}: {found}, which leaves {allowed} by {gap}")


class Cover:
    """The boxes that targets point to, over `scale`."""

    def __init__(
        self, names: Sequence[str], scale: int, boxes: list[Box], labels: list[int]
    ) -> None:
        self.names, self.scale, self.boxes, self.labels = names, scale, boxes, labels

    def check(self, target: Target, image: Box, label: int, rule: str, place: str) -> None:
        """The target covers `image` with `label`: each point lies in a box with that label."""
        if target is None:
            found = " × ".join(interval(*ends, self.scale) for ends in sides(image))
            raise Rejected(rule, f"{place}: {found} reaches a null branch")
        if isinstance(target, Cut):
            # Only the scale of carried steps can fail to express the place of a cut.
            at = target.at.numerator * self.scale // target.at.denominator
            low, high = side(image, target.axis)
            if high <= at:
                self.check(target.low, image, label, rule, place)
            elif low >= at:
                self.check(target.high, image, label, rule, place)
            else:
                below, above = halves(image, target.axis, at)
                self.check(target.low, below, label, rule, place)
                self.check(target.high, above, label, rule, place)
        elif self.labels[target] != label:
            found = f"box {target} has the label {self.labels[target]}"
            raise Rejected(rule, f"{place}: {found}, not {label}")
        else:
            box = self.boxes[target]
            check_inside(image, box, self.names, self.scale, rule, f"{place}, into box {target}")
