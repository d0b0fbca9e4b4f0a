"""A list of units, enclosed one after another."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..boxes import Box
from ..formats.units import MixUnit, ProductUnit, Unit, WeightedUnit
from ..limits import MAX_BITS, limit
from .gates import Mix, Product
from .operation import Operation, Slots
from .weighted import Weighted

OPERATIONS: dict[type[Unit], Callable[[Any, Slots], Operation]] = {
    WeightedUnit: Weighted,
    ProductUnit: Product,
    MixUnit: Mix,
}

# No scale is below 1, so an end between these two is within the limit on its integer part.
HUGE = 1 << MAX_BITS
MINUS_HUGE = -HUGE


class Layer:
    def __init__(self, units: Sequence[Unit], slots: Slots) -> None:
        """`slots` has the inputs and states, and becomes this layer's own."""
        self.slots = slots
        self.operations = operations = list[Operation]()
        for unit in units:
            operation = OPERATIONS[type(unit)](unit, slots)
            operations.append(operation)
            slots.add(unit.name, operation.scale)
        self.of_inputs = lru_cache(1024)(lambda inputs: [x.of_inputs(inputs) for x in operations])
        self.of_states = lru_cache(64)(lambda box: [x.of_states(box) for x in operations])

    def enclose(self, inputs: Box, box: Box) -> list[int]:
        """The two ends of every slot."""
        ends = [*inputs, *box]
        parts = zip(self.operations, self.of_inputs(inputs), self.of_states(box), strict=True)
        for operation, of_inputs, of_states in parts:
            low, high = operation.enclose(of_inputs, of_states, ends)
            if low <= MINUS_HUGE or high >= HUGE:
                whole = max(-low, high) // operation.scale
                limit(whole.bit_length(), MAX_BITS, f"the size of unit {operation.name!r}")
            ends += low, high
        return ends
