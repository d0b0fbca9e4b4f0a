"""The products and mixes of `forms/units.py`, on blocks with m symbols."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arithmetic.float32 import MIX_BITS, PRODUCT_BITS
from ..forms.fixed import U
from .blocks import Block, mid_rad, tightened
from .products import Array, halve_up, times, times_up, total


def generators_of(*terms: tuple[Array, Block]) -> Array | None:
    """Σ factor ⊗ gᵢ."""
    parts = [
        times(factor, block.generators, int(np.abs(factor).max()) * block.widest)
        for factor, block in terms
        if block.generators is not None
    ]
    return total(parts) if parts else None


def ends(block: Block) -> Array:
    return np.stack([block.low, block.high])


def product(operands: Sequence[Block], m: int, float32: bool) -> Block:
    a, b = operands
    bound = 2 * a.bound * b.bound  # The 2 is for a centre less a midpoint.
    (a0, a_radius), (b0, b_radius) = mid_rad(a.low, a.high), mid_rad(b.low, b.high)
    x, y = ends(a)[:, None], ends(b)
    low, high = times(x, y, bound).min(axis=(0, 1)), times_up(x, y, bound).max(axis=(0, 1))
    centre = times(a0, b.centre, bound) + times(b0, a.centre - a0, bound)
    error = times_up(np.abs(a0), b.error, bound) + times_up(np.abs(b0), a.error, bound)
    error = error + times_up(a_radius, b_radius, bound) + 2 * (m + 1)
    rounding = halve_up(times_up(a.size, b.size, bound), PRODUCT_BITS) + 1 if float32 else 0
    return tightened(low, high, centre, error, generators_of((a0, b), (b0, a)), rounding)


def mix(operands: Sequence[Block], m: int, float32: bool) -> Block:
    z, a, b = operands
    bound = (U + 2 * z.bound) * (a.bound + b.bound)
    (z0, z_radius), (a0, a_radius), (b0, b_radius) = (mid_rad(x.low, x.high) for x in operands)
    rest, d = U - z0, a0 - b0
    t, y = ends(z)[:, None, None], ends(b)
    gaps = ends(a)[:, None] - y
    low = (y + times(t, gaps, bound)).min(axis=(0, 1, 2))
    high = (y + times_up(t, gaps, bound)).max(axis=(0, 1, 2))
    centre = times(z0, a.centre, bound) + times(rest, b.centre, bound)
    centre = centre + times(d, z.centre - z0, bound)
    error = times_up(np.abs(z0), a.error, bound) + times_up(np.abs(rest), b.error, bound)
    error = error + times_up(np.abs(d), z.error, bound)
    error = error + times_up(z_radius, a_radius + b_radius, bound) + 3 * (m + 1)
    rounding: Array | int = 0
    if float32:
        rounding = halve_up(times_up(U + z.size, a.size + b.size, bound), MIX_BITS) + 1
    generators = generators_of((z0, a), (rest, b), (d, z))
    return tightened(low, high, centre, error, generators, rounding)


GATES: dict[str, Callable[[Sequence[Block], int, bool], Block]] = {"product": product, "mix": mix}
