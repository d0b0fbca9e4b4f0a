"""A model in exact arithmetic: the start, the image of a box, and its output."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from operator import add

from ..boxes import Bounds, Box, box_of
from ..formats.header import Header
from ..formats.model import primed
from ..formats.units import Unit
from ..scales import ceil_div, scaled
from .decision import decide
from .layer import Layer
from .operation import Slots
from .readout import Reading, Readout


class Network:
    """Boxes of states and of inputs are over `scale`, which is a multiple of 2ᵖ."""

    layer_type = Layer
    reading_type = Reading

    def __init__(self, header: Header, scale: int, noise: Fraction = Fraction(0)) -> None:
        self.model, self.names, self.precision = header.model, header.coordinates, header.precision
        self.scale = scale
        self.noise = self.box((-noise, noise)) * len(self.names) if noise else None
        self.step = self.layer(self.model.step, self.model.inputs)
        self.readout = Readout(self.model.readout, self.layer(self.model.readout, ()))
        # For each state x: the slot of x′, and 2⁻ᵖ over the scale of that slot.
        slots = [self.step.slots.index[primed(x)] for x in self.names]
        self.results = [(slot, self.step.slots.scales[slot] >> self.precision) for slot in slots]

    def layer(self, units: Sequence[Unit], inputs: Sequence[str]) -> Layer:
        return self.layer_type(units, Slots(inputs, self.names, self.scale, self.precision))

    def box(self, bounds: Bounds) -> Box:
        return tuple([scaled(end, self.scale) for end in bounds])

    def image(self, box: Box, inputs: Box) -> Box:
        """The enclosures of the units x′, rounded outward to 2⁻ᵖ and widened by the noise."""
        ends = self.step.enclose(inputs, box)
        image, last_place = list[int](), self.scale >> self.precision
        for slot, own_last_place in self.results:
            low, high = ends[2 * slot], ends[2 * slot + 1]
            if own_last_place > 1:
                low, high = low // own_last_place, ceil_div(high, own_last_place)
            image += low * last_place, high * last_place
        return tuple(image if self.noise is None else map(add, image, self.noise))

    def after(self, box: Box, vectors: Sequence[Bounds]) -> Box:
        return reduce(self.image, map(self.box, vectors), box)

    def initial(self) -> Box:
        """Encloses the start values."""
        values = (scaled(self.model.state[name], self.scale) for name in self.names)
        return box_of((x, x) for x in values)

    def start(self) -> Box:
        """X₀, which encloses the state after `prefix`."""
        return self.after(self.initial(), self.model.prefix)

    def decide(self, box: Box, rule: str, place: str) -> tuple[str | None, list[Fraction]]:
        """The output after `suffix`, or None for an exact tie, and each inequality's slack."""
        reading = self.reading_type(self.readout, self.after(box, self.model.suffix))
        return decide(self.model.output, reading, rule, place)
