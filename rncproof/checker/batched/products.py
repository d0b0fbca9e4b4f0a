"""Exact products in fixed point. Large factors are split in two, so that nothing overflows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..forms.fixed import BITS, U

Array: TypeAlias = NDArray[np.int64]

WORD = 1 << 63  # Magnitudes below this fit.
MAX_RESULT = 1 << 57


class TooLargeError(Exception):
    """The bounds do not exclude an overflow, or an array would be too large."""


def times(a: Array, b: Array, bound: int) -> Array:
    """a ⊗ b, given that every |a·b| ≤ bound and that |a| and |b| are below 2⁶⁰."""
    if bound < WORD:
        product: Array = a * b
        product >>= BITS
        return product
    if bound >= MAX_RESULT * U:
        raise TooLargeError
    # With a = a₁·U + a₀ and b likewise, the terms are below bound/U + |b|, |b| + U and U².
    rest = a & (U - 1)
    return total([(a >> BITS) * b, rest * (b >> BITS), rest * (b & (U - 1)) >> BITS])


def times_up(a: Array, b: Array, bound: int) -> Array:
    return -times(-a, b, bound)


def halve_up(x: Array, bits: int = 1) -> Array:
    """⌈x/2ᵇⁱᵗˢ⌉."""
    return -(-x >> bits)


def total(arrays: Sequence[Array]) -> Array:
    return sum(arrays[1:], arrays[0])


class Term(NamedTuple):
    """Σ W·x for each unit of a stage, over the sources in one block."""

    apply: Callable[[Array], Array]  # x ↦ Σ W·x.
    norm: int  # The greatest Σ |W|.
    copies: bool  # Each unit has just one weight, and it is U.
    x: Array
    bound: int  # On |x|.


def weighted(terms: Sequence[Term]) -> Array:
    """⌊Σ W·x / U⌋, over all the terms together. A copy is a whole number, so it is added after."""
    if sum(term.norm * term.bound for term in terms) >= MAX_RESULT * U:
        raise TooLargeError
    parts = [term.x for term in terms if term.copies]
    if others := [term for term in terms if not term.copies]:
        parts.append(floored(others))
    return total(parts) if parts else np.zeros((1, 1, 1), np.int64)


def floored(terms: Sequence[Term]) -> Array:
    largest = sum(term.norm * term.bound for term in terms)
    if largest < WORD:
        sums = total([term.apply(term.x) for term in terms])
        sums >>= BITS
        return sums
    # Write x = x₁·2ᵏ + x₀. Then |Σ W·x₀| ≤ norm·2ᵏ < 2⁶², and |Σ W·x₁| ≤ largest/2ᵏ + norm.
    norm = sum(term.norm for term in terms)
    k = min(BITS, 62 - norm.bit_length())
    if k < 1 or (largest >> k) + 2 * norm + 2 >= WORD:
        raise TooLargeError
    upper = total([term.apply(term.x >> k) for term in terms])
    lower = total([term.apply(term.x & ((1 << k) - 1)) for term in terms])
    return upper + (lower >> k) >> BITS - k
