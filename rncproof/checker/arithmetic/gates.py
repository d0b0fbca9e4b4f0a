"""The enclosures of `product` and `mix`.

Each is affine in one operand when the others are held still, so its extremes are at corners.
"""

from abc import abstractmethod

from ..boxes import Box, Interval, side
from ..formats.units import GateUnit
from ..scales import ceil_div
from .operation import Operation, Slots


class Gate(Operation):
    """Exact over `exact_scale`, and then rounded outward to multiples of 2⁻ᵖ."""

    def __init__(self, unit: GateUnit, slots: Slots) -> None:
        self.name = unit.name
        self.operands = [slots.index[name] for name in unit.operands]
        self.operand_scales = [slots.scales[slot] for slot in self.operands]
        self.scale = 1 << slots.precision
        self.exact_scale = 1
        for scale in self.operand_scales:
            self.exact_scale *= scale
        self.last_place = self.exact_scale >> slots.precision  # Each scale is a multiple of 2ᵖ.

    @abstractmethod
    def corners(self, ends: list[int]) -> list[int]:
        """The value for each choice of an end of each operand, over `exact_scale`."""

    def of_inputs(self, inputs: Box) -> Interval:
        return 0, 0

    def of_states(self, box: Box) -> Interval:
        return 0, 0

    def enclose(self, of_inputs: Interval, of_states: Interval, ends: list[int]) -> Interval:
        return self.widened(ends, 0)

    def widened(self, ends: list[int], error: int) -> Interval:
        """The enclosure, with room for an error over `exact_scale`."""
        corners = self.corners(ends)
        low, high = min(corners) - error, max(corners) + error
        return low // self.last_place, ceil_div(high, self.last_place)


class Product(Gate):
    def corners(self, ends: list[int]) -> list[int]:
        a_ends, b_ends = [side(ends, slot) for slot in self.operands]
        return [a * b for a in a_ends for b in b_ends]


class Mix(Gate):
    def corners(self, ends: list[int]) -> list[int]:
        z_ends, a_ends, b_ends = [side(ends, slot) for slot in self.operands]
        one, a_scale, b_scale = self.operand_scales
        firsts, seconds = [a * b_scale for a in a_ends], [b * a_scale for b in b_ends]
        return [z * a + (one - z) * b for z in z_ends for a in firsts for b in seconds]
