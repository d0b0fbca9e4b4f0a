"""Slices (section 10): dividing a state form in two, at a value of one coordinate."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

from .arrays import Array, U, choose, maximum, minimum, times, times_up
from .boxes import floor_at
from .errors import Rejected
from .formats.certificate import Slice
from .forms import FormArithmetic, FormDomain, Forms, State, StateBatch, mid_rad
from .frames import together

Sliced = Sequence[tuple[State, Slice]]  # The states have the same number of symbols.


def parts_of(arithmetic: FormArithmetic, sliced: Sliced) -> list[list[State]]:
    """The low part of each state, and then the high part of each."""
    return together(partial(divided, arithmetic), sliced)


def divided(arithmetic: FormArithmetic, sliced: Sliced) -> list[list[State]]:
    """Each state has its own i and j. Coordinate i takes the ratio U, which gives its c and g."""
    states, slices = zip(*sliced, strict=True)
    arrays, names = arithmetic.arrays, arithmetic.header.coordinates
    y, m = arithmetic.gather(states), states[0].batch.m
    assert y.generators is not None
    if y.unbounded is not None:
        name = next(compress(names, y.unbounded.largest()))
        raise Rejected("range", f"{slices[0].place} is a slice, but {name!r} is unbounded")
    i, j = [own.axis for own in slices], [own.symbol for own in slices]
    is_i = arrays.of([[int(p == axis) for p in range(len(names))] for axis in i])
    at = arrays.of([[floor_at(own.at, U)] * len(names) for own in slices])

    low_i, high_i, c_i, e_i = (numbers.column(i) for numbers in y.numbers())
    g_i, g_pj = y.generators.column(i), y.generators.row(j)
    g_ij = g_i.row(j)
    ratio = choose(is_i, U, ratio_of(g_pj, g_ij))
    generators = y.generators - arrays.scaled([(ratio, g_i)])
    error = y.error + times_up(abs(ratio), e_i) + abs(generators.row(j)) + (m + 2)
    error = choose(is_i, 0, error)

    def part(a: Array, b: Array, side: str) -> list[State]:
        mid, rad = mid_rad(a, b)
        centre = y.centre + times(ratio, mid - c_i)
        low = choose(is_i, a, minimum(y.low, centre + error))
        high = choose(is_i, b, maximum(y.high, centre - error))
        forms = Forms(low, high, centre, error, generators.with_row(j, times(ratio, rad)))
        try:
            forms = FormDomain(arithmetic, 1, len(states), m).in_range(forms.tightened(), names)
        except Rejected as fault:
            raise Rejected(fault.rule, f"{slices[0].place}.{side}: {fault.message}") from None
        batch = StateBatch(forms, m)
        return [State(batch, position) for position in range(len(states))]

    t = minimum(maximum(at, low_i), high_i)
    return [part(low_i, t, "low"), part(t, high_i, "high")]


def ratio_of(g_pj: Array, g_ij: Array) -> Array:
    """λ = ⌊gₚⱼ·U / gᵢⱼ⌋, or 0 if gᵢⱼ = 0."""
    is_defined = abs(g_ij) > 0
    return choose(is_defined, g_pj * U // choose(is_defined, g_ij, 1), 0)
