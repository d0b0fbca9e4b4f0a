"""What a layer and the arithmetic of one unit know of each other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..boxes import Box, Interval


class Slots:
    """Numbers a layer's values: the inputs, the states, and then the units.

    A list of `ends` is a box with one interval for each slot, over that slot's scale.
    """

    def __init__(
        self, inputs: Sequence[str], states: Sequence[str], scale: int, precision: int
    ) -> None:
        self.scale, self.precision = scale, precision  # The scale is that of inputs and states.
        self.first_state = len(inputs)
        self.first_unit = len(inputs) + len(states)
        self.index = {name: slot for slot, name in enumerate([*inputs, *states])}
        self.scales = [scale] * self.first_unit

    def add(self, name: str, scale: int) -> None:
        self.index[name] = len(self.scales)
        self.scales.append(scale)


class Operation(ABC):
    """The exact arithmetic of one unit, whose enclosures are over `scale`.

    The work on the inputs alone, and on the states alone, is asked for apart. All boxes share the
    first and all letters share the second, so the layer remembers both.
    """

    name: str
    scale: int

    @abstractmethod
    def of_inputs(self, inputs: Box) -> Interval: ...

    @abstractmethod
    def of_states(self, box: Box) -> Interval: ...

    @abstractmethod
    def enclose(self, of_inputs: Interval, of_states: Interval, ends: list[int]) -> Interval:
        """Holds the unit's value whenever the earlier slots lie within `ends`."""
