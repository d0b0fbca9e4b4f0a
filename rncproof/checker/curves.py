"""The curves. Each is one row of `CURVES`, and its shape gives its enclosure and its line."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

from . import elementary
from .arrays import BITS, Array, Table, U, ceil_shift, choose, maximum, minimum, times, times_up
from .boxes import Box, Interval
from .errors import Rejected, decimal

SPACING_BITS = 19  # The tables have a node at each multiple of 2¹⁹ units.
SPACING = 1 << SPACING_BITS
LAST_ODD_NODE = 5632
LAST_CONVEX_NODE = 20 * U // SPACING
TABLE_PRECISION = 64
MAX_SLOPE = U << 30

Function = Callable[[int, int, int], Interval]  # One of `elementary`.


class Line(NamedTuple):
    """On the sum's interval, below ≤ U·f(X/U) − slope·X/U ≤ above and low ≤ U·f(X/U) ≤ high."""

    slope: Array
    below: Array
    above: Array
    low: Array
    high: Array


@dataclass(kw_only=True)
class Curve(ABC):
    version: int = 3  # Of the model's format.
    above: int | None = None  # The rule `domain`: the argument lies strictly between these.
    below: int | None = None
    # In float32 it is within 2⁻²⁰·(1 + growth·v) of its value v, or exact if this is None.
    growth: int | None = 0

    @abstractmethod
    def enclose(self, box: Box, scale: int, p: int) -> tuple[Box, int]:
        """Section 5: the enclosure on each interval, and their scale."""

    @abstractmethod
    def line(self, low: Array, high: Array) -> Line:
        """Section 10."""

    def check_domain(self, name: str, low: int, high: int, scale: int) -> None:
        if self.above is not None and low <= self.above * scale:
            found = f"{decimal(low, scale)}, which is not above {self.above}"
            raise Rejected("domain", f"the sum of unit {name!r} reaches {found}")
        if self.below is not None and high >= self.below * scale:
            found = f"{decimal(high, scale)}, which is not below {self.below}"
            raise Rejected("domain", f"the sum of unit {name!r} reaches {found}")

    @property
    def is_total(self) -> bool:
        return self.above is None and self.below is None


def floors(function: Function, nodes: range) -> list[int]:
    """⌊U·f(Xⱼ/U)⌋ at each node. An upper end that is not the lower end is never the value."""
    found, bits = [], TABLE_PRECISION - BITS
    for j in nodes:
        low, high = function(j * SPACING, U, TABLE_PRECISION)
        if low >> bits != max(low, high - 1) >> bits:
            raise AssertionError("the tables need more precision")
        found.append(low >> bits)
    return found


def rises(values: list[int]) -> list[int]:
    """Tⱼ₊₁ − Tⱼ."""
    return [after - before for before, after in pairwise(values)]


@dataclass
class Relu(Curve):
    def enclose(self, box: Box, scale: int, p: int) -> tuple[Box, int]:
        return tuple([(max(low, 0), max(high, 0)) for low, high in box]), scale

    def line(self, low: Array, high: Array) -> Line:
        least, most = maximum(low, 0), maximum(high, 0)
        crossing = choose(low < 0, most, 0) * U // maximum(high - low, 1)
        slope = choose(low >= 0, U, crossing)
        above = maximum(least - times(slope, low), most - times(slope, high))
        return Line(slope, above * 0, above, least, most)


@dataclass
class Odd(Curve):
    """Increasing, concave for x ≥ 0, and within one unit of its limit 1 at the last node."""

    ends: Callable[[int, int, int, int], Interval]
    slope: Function

    def enclose(self, box: Box, scale: int, p: int) -> tuple[Box, int]:
        return tuple([self.ends(low, high, scale, p) for low, high in box]), 1 << p

    @cached_property
    def tables(self) -> tuple[Table, Table, Table, Table]:
        """Tⱼ, Tⱼ₊₁ − Tⱼ, Sⱼ and −Sⱼ."""
        nodes = range(LAST_ODD_NODE + 1)
        values = floors(lambda n, d, p: self.ends(n, n, d, p), nodes)
        slopes = floors(self.slope, nodes)
        if (values[-1], slopes[-1]) != (U - 1, 0):
            raise AssertionError("the curve is not flat at the last node")
        return Table(values), Table([*rises(values), 0]), Table(slopes), Table([-s for s in slopes])

    def bounds(self, x: Array) -> tuple[Array, Array]:
        """down(|X|) and up(|X|): the curve lies above its chords and below its tangents."""
        values, steps, slopes, _ = self.tables
        x = minimum(abs(x), LAST_ODD_NODE * SPACING)
        j, rest = x >> SPACING_BITS, x & SPACING - 1
        value = j.look_up(values)
        down = value + (j.look_up(steps) * rest >> SPACING_BITS)
        return down, minimum(value + 1 + times_up(j.look_up(slopes) + 1, rest), U)

    def line(self, low: Array, high: Array) -> Line:
        values, _, slopes, falling = self.tables
        at_low, at_high = self.bounds(low), self.bounds(high)

        def up(x: Array, bounds: tuple[Array, Array]) -> Array:
            return choose(x < 0, -bounds[0], bounds[1])

        def chord(x: Array, bounds: tuple[Array, Array]) -> Array:
            return choose(x < 0, -bounds[0], bounds[0])

        rise = chord(high, at_high) - chord(low, at_low)  # It is 0 where l = h.
        slope = minimum(rise * U // maximum(high - low, 1), slopes.values[0]) & -4
        j = (-slope).rank(falling) - 1  # The greatest with Sⱼ ≥ s.
        node, excess = j * SPACING, j.look_up(slopes) + 1 - slope
        peak = j.look_up(values) + 1 - times(slope, node) + times_up(excess, SPACING)

        def top(low: Array, high: Array, up_low: Array, up_high: Array) -> Array:
            at_ends = maximum(up_low - times(slope, low), up_high - times(slope, high))
            has_peak = (slope > 0) & (low <= node + SPACING) & (high >= node)
            return choose(has_peak, maximum(at_ends, peak), at_ends)

        least, most = choose(low < 0, -at_low[1], at_low[0]), up(high, at_high)
        above = top(low, high, up(low, at_low), most)
        below = -top(-high, -low, up(-high, at_high), up(-low, at_low))
        return Line(slope, below, above, least, most)


@dataclass
class Sigmoid(Curve):
    """(1 + tanh(x/2))/2."""

    def enclose(self, box: Box, scale: int, p: int) -> tuple[Box, int]:
        box, half = CURVES["tanh"].enclose(box, 2 * scale, p - 1)
        return tuple([(low + half, high + half) for low, high in box]), 1 << p

    def line(self, low: Array, high: Array) -> Line:
        slope, below, above, low, high = CURVES["tanh"].line(low >> 1, ceil_shift(high, 1))
        below, above = below + U >> 1, ceil_shift(above + U, 1)
        return Line(slope >> 2, below, above, low + U >> 1, ceil_shift(high + U, 1))


@dataclass
class Convex(Curve):
    """Convex and not negative. It is monotone, or it turns at 0."""

    value: Function
    formula: Callable[[Array], tuple[Array, Array]] | None = None  # down and up, if not by a table.
    turns: bool = False  # It is 0 at 0.
    growth: int | None = field(default=1, kw_only=True)

    def enclose(self, box: Box, scale: int, p: int) -> tuple[Box, int]:
        enclosures = []
        for low, high in box:
            ends = *self.value(low, scale, p), *self.value(high, scale, p)
            enclosures.append((0 if self.turns and low < 0 < high else min(ends), max(ends)))
        return tuple(enclosures), 1 << p

    @cached_property
    def tables(self) -> tuple[Table, Table, Table]:
        """Tⱼ, Tⱼ − Tⱼ₋₁ and Tⱼ₊₁ − Tⱼ, for −20·U ≤ Xⱼ < 20·U."""
        values = floors(self.value, range(-LAST_CONVEX_NODE - 1, LAST_CONVEX_NODE + 1))
        return Table(values[1:-1]), Table(rises(values)[:-1]), Table(rises(values)[1:])

    def bounds(self, x: Array) -> tuple[Array, Array]:
        """down(X) and up(X). Beyond its table, a curve is within one unit above max(X, 0)."""
        if self.formula is not None:
            return self.formula(x)
        values, before, after = self.tables
        inside = minimum(maximum(x, -20 * U), 20 * U - 1)
        j, rest = (inside >> SPACING_BITS) + LAST_CONVEX_NODE, inside & SPACING - 1
        value = j.look_up(values)
        rest = rest * (U // SPACING)  # Now r/2¹⁹ in units.
        down = maximum(value + times(j.look_up(before) - 1, rest), 0)
        up = value + 1 + times_up(j.look_up(after), rest)
        beyond, asymptote = abs(x - inside) > 0, maximum(x, 0)
        return choose(beyond, asymptote, down), choose(beyond, asymptote + 1, up)

    def line(self, low: Array, high: Array) -> Line:
        (down_low, up_low), (down_high, up_high) = self.bounds(low), self.bounds(high)
        least, most = minimum(down_low, down_high), maximum(up_low, up_high)
        if self.turns:
            least = choose((low < 0) & (high > 0), 0, least)
        odd = high - low & 1
        if self.below is None:
            high = high + odd
            _, up_high = self.bounds(high)
        else:
            low = low - odd
            _, up_low = self.bounds(low)
        middle = low + high >> 1
        slope = (up_high - up_low) * U // maximum(high - low, 1)
        above = maximum(up_low - times(slope, low), up_high - times(slope, high))
        below = (self.bounds(middle)[0] - times_up(slope, middle)) * 2 - above
        sloped = (above - below < most - least) & (abs(slope) < MAX_SLOPE)
        below, above = choose(sloped, below, least), choose(sloped, above, most)
        return Line(choose(sloped, slope, 0), below, above, least, most)


def square_bounds(x: Array) -> tuple[Array, Array]:
    return times(x, x), times_up(x, x)


def rsqrt_bounds(x: Array) -> tuple[Array, Array]:
    down = x.each(lambda entry: isqrt(U**3 // entry))
    return down, down + 1


CURVES: dict[str, Curve] = {
    "relu": Relu(version=1, growth=None),
    "tanh": Odd(elementary.tanh, elementary.tanh_slope, version=1),
    "sigmoid": Sigmoid(version=1),
    "erf": Odd(elementary.erf, elementary.erf_slope),
    "exp": Convex(elementary.exp, below=20),
    "softplus": Convex(elementary.softplus),
    "rsqrt": Convex(elementary.rsqrt, rsqrt_bounds, above=0),
    "square": Convex(elementary.square, square_bounds, turns=True),
}
