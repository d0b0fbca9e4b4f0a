"""The arithmetic of section 5, for a few units of a model at a time."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..arithmetic.float32 import Float32Network
from ..arithmetic.layer import Layer
from ..arithmetic.network import Network
from ..arithmetic.operation import Slots
from ..arithmetic.readout import Reading, Readout
from ..boxes import Box, Interval, side
from ..formats.header import Header
from ..formats.model import primed
from ..formats.units import Unit
from ..scales import ceil_div, scaled


class Fragment(NamedTuple):
    """Some units, in order. Its boxes have one interval for each tied name in `sources`."""

    units: list[Unit]
    sources: list[str]
    layer: Layer


class CutNetwork:
    """A model under a certificate's options, cut into fragments at its tied names."""

    def __init__(self, header: Header, scale: int, tied: Collection[str]) -> None:
        kind = Float32Network if header.float32 else Network
        self.whole = kind(header, scale, header.noise)
        self.scale, self.precision, self.tied = scale, header.precision, tied
        self.noise = scaled(header.noise, scale)
        self.units = header.model.step + header.model.readout
        self.positions = {unit.name: i for i, unit in enumerate(self.units)}
        self.next_states = set(map(primed, header.model.state))

    def fragment(self, names: Iterable[str], then: Iterable[Unit] = ()) -> Fragment:
        """The untied units that these names need, and then some more."""
        needed, sources = set[int](), dict[str, None]()
        pending = list(names)
        for name in pending:  # The list grows.
            if name in self.tied:
                sources[name] = None
            elif self.positions[name] not in needed:
                needed.add(self.positions[name])
                pending += self.units[self.positions[name]].sources()
        units = [*(self.units[i] for i in sorted(needed)), *then]
        slots = Slots((), list(sources), self.scale, self.precision)
        return Fragment(units, list(sources), self.whole.layer_type(units, slots))

    def fragment_of(self, tied_unit: Unit) -> Fragment:
        return self.fragment(tied_unit.sources(), then=[tied_unit])

    def enclose(self, name: str, fragment: Fragment, box: Box) -> Interval:
        """A unit's enclosure, or for x′ its image, over the scale of the states."""
        slots = fragment.layer.slots
        slot = slots.index[name]
        enclosure = side(fragment.layer.enclose((), box), slot)
        if name not in self.next_states:
            # Ties are over this scale, so this rounding takes no enclosure out of one.
            return rescaled(enclosure, slots.scales[slot], self.scale)
        grid = 1 << self.precision
        low, high = rescaled(rescaled(enclosure, slots.scales[slot], grid), grid, self.scale)
        return low - self.noise, high + self.noise

    def read(self, fragment: Fragment, box: Box) -> Reading:
        return self.whole.reading_type(Readout(fragment.units, fragment.layer), box)


def rescaled(interval: Interval, old: int, new: int) -> Interval:
    """From one scale to another, rounded outward."""
    low, high = interval
    return low * new // old, ceil_div(high * new, old)
