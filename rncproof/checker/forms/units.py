"""The form of each kind of unit, from the forms of its sources. All have m symbols."""

from collections.abc import Callable, Sequence

from ..arithmetic.float32 import MIX_BITS, PRODUCT_BITS, ROUNDING_BITS
from ..scales import ceil_div
from .fixed import BITS, U, mid_rad, times, times_up
from .form import Form
from .lines import LINES
from .packing import combine
from .program import Gate, Rounding, Sum


def unit_form(unit: Sum | Gate, forms: Sequence[Form], m: int) -> Form:
    what = f"unit {unit.name!r}"
    if isinstance(unit, Gate):
        operands = [forms[slot] for slot in unit.operands]
        return GATES[unit.kind](operands, m, unit.float32).tightened().in_range(what)
    total = weighted_sum(unit, forms, m).tightened().in_range(what)
    if unit.activation == "linear":
        return total
    return activated(total, unit.activation, m).widened(unit.blur).in_range(what)


def weighted_sum(unit: Sum, forms: Sequence[Form], m: int) -> Form:
    terms = [(w, forms[slot]) for slot, w in unit.weights.items()]
    low = unit.bias_low + sum(w * (x.low if w >= 0 else x.high) for w, x in terms) // U
    high = unit.bias_high + ceil_div(sum(w * (x.high if w >= 0 else x.low) for w, x in terms), U)
    centre = unit.bias_low + sum(w * x.centre for w, x in terms) // U
    generators = [total >> BITS for total in combine(terms, m)]
    error = ceil_div(sum(abs(w) * x.error for w, x in terms), U) + m + 2
    rounded_weights = ceil_div(sum(forms[slot].size for slot in unit.inexact), 2 * U)
    float32 = sum(float32_error(rounding, forms) for rounding in unit.roundings)
    return Form(low, high, centre, generators, error).widened(rounded_weights + float32)


def float32_error(rounding: Rounding, forms: Sequence[Form]) -> int:
    weights, bias, k = rounding
    size = ceil_div(sum(w * forms[slot].size for slot, w in weights.items()), U) + bias
    return ceil_div(size * k, (1 << ROUNDING_BITS) - k) + 1


def activated(x: Form, activation: str, m: int) -> Form:
    line = LINES[activation](x.low, x.high)
    offset, radius = mid_rad(line.below, line.above)
    centre = times(line.slope, x.centre) + offset
    generators = [line.slope * g >> BITS for g in x.generators]
    error = times_up(line.slope, x.error) + radius + m + 1
    return Form(line.low, line.high, centre, generators, error)


def product(operands: Sequence[Form], m: int, float32: bool) -> Form:
    """a·b = a₀·b + b₀·(a − a₀) + (a − a₀)·(b − b₀)."""
    a, b = operands
    (a0, a_radius), (b0, b_radius) = mid_rad(a.low, a.high), mid_rad(b.low, b.high)
    corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    low = min(times(x, y) for x, y in corners)
    high = max(times_up(x, y) for x, y in corners)
    centre = times(a0, b.centre) + times(b0, a.centre - a0)
    pairs = zip(a.generators, b.generators, strict=True)
    generators = [(a0 * of_b >> BITS) + (b0 * of_a >> BITS) for of_a, of_b in pairs]
    error = times_up(abs(a0), b.error) + times_up(abs(b0), a.error)
    error += times_up(a_radius, b_radius) + 2 * (m + 1)
    rounding = ceil_div(times_up(a.size, b.size), 1 << PRODUCT_BITS) + 1
    return Form(low, high, centre, generators, error).widened(rounding if float32 else 0)


def mix(operands: Sequence[Form], m: int, float32: bool) -> Form:
    """z·a + (1 − z)·b = z₀·a + (1 − z₀)·b + d·(z − z₀) + (z − z₀)·((a − a₀) − (b − b₀))."""
    z, a, b = operands
    (z0, z_radius), (a0, a_radius), (b0, b_radius) = (mid_rad(x.low, x.high) for x in operands)
    rest, d = U - z0, a0 - b0
    corners = [(t, x, y) for t in (z.low, z.high) for x in (a.low, a.high) for y in (b.low, b.high)]
    low = min(y + times(t, x - y) for t, x, y in corners)
    high = max(y + times_up(t, x - y) for t, x, y in corners)
    centre = times(z0, a.centre) + times(rest, b.centre) + times(d, z.centre - z0)
    generators = [
        (z0 * of_a >> BITS) + (rest * of_b >> BITS) + (d * of_z >> BITS)
        for of_z, of_a, of_b in zip(z.generators, a.generators, b.generators, strict=True)
    ]
    error = times_up(abs(z0), a.error) + times_up(abs(rest), b.error) + times_up(abs(d), z.error)
    error += times_up(z_radius, a_radius + b_radius) + 3 * (m + 1)
    rounding = ceil_div(times_up(U + z.size, a.size + b.size), 1 << MIX_BITS) + 1
    return Form(low, high, centre, generators, error).widened(rounding if float32 else 0)


GATES: dict[str, Callable[[Sequence[Form], int, bool], Form]] = {"product": product, "mix": mix}
