"""The words of a refutation (section 4)."""

from fractions import Fraction
from typing import NamedTuple

from ..boxes import Bounds, dimension, midpoint
from ..formats.header import Header
from ..formats.node import Node
from ..limits import MAX_WORD_LENGTH, limit


class Step:
    """An item's letter, with its input and its noise as points."""

    def __init__(self, item: Node, header: Header) -> None:
        alphabet, axes = header.model.alphabet, len(header.coordinates)
        self.letter = item.get("letter").among(alphabet, "a letter")
        box, given, noise = alphabet[self.letter], item.get("input"), item.get("noise")
        written = () if given.is_null() else given.point(dimension(box))
        self.input = written or midpoint(box)
        self.noise = (Fraction(0), Fraction(0)) * axes if noise.is_null() else noise.point(axes)
        self.numbers: Bounds = written + self.noise  # The scale expresses midpoints anyway.

    def noise_size(self) -> Fraction:
        return max(map(abs, self.noise))


class Power(NamedTuple):
    base: "Step | list[Power]"
    exponent: int


class Word:
    def __init__(self, node: Node, header: Header) -> None:
        powers, _ = read_powers(node, header, before=0)
        self.items: list[Step] = []  # Each item with a letter, once.
        self.steps: list[Step] = []  # With the powers written out.
        self.write_out(powers)

    def write_out(self, powers: list[Power]) -> None:
        """Extends one list, so that nesting makes no copies."""
        for base, exponent in powers:
            start = len(self.steps)
            if isinstance(base, Step):
                self.items.append(base)
                self.steps.append(base)
            else:
                self.write_out(base)
            if exponent > 1:
                self.steps += self.steps[start:] * (exponent - 1)

    def letters(self) -> list[str]:
        return [step.letter for step in self.steps]


def read_powers(node: Node, header: Header, before: int) -> tuple[list[Power], int]:
    """The items and their length in letters. `before` letters of the word precede them."""
    powers, length = [], 0
    for item in node.items():
        base: Step | list[Power]
        if item.has("group"):
            group, count = item.fields("group", "count")
            base, base_length = read_powers(group, header, before + length)
            group.need(base_length > 0, "non-empty")
        else:
            _, count = item.fields("letter", "count", optional=("input", "noise"))
            base, base_length = Step(item, header), 1
        exponent = count.natural(1)
        length += exponent * base_length
        limit(before + length, MAX_WORD_LENGTH, "the length of a word")
        powers.append(Power(base, exponent))
    return powers, length
