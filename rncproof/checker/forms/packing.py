"""Σ W·gᵢ for all symbols i at once, with one multiplication for each weight.

A list x is packed as Σ xᵢ·Bⁱ. That is linear, so Σ W·packed(g) = packed(Σ W·g). And a list whose
entries lie in [−B/2, B/2) can be read back: adding B/2 to each entry makes them its digits.
"""

from collections.abc import Sequence
from functools import lru_cache

from .form import Form

WIDTH_STEP = 12  # Bytes. Most sums then take the same width, and share their sources' packing.


def combine(terms: Sequence[tuple[int, Form]], symbols: int) -> list[int]:
    """Σ W·gᵢ for each i, exactly."""
    terms = [(w, form) for w, form in terms if form.spread]
    if len(terms) <= 2:  # Packing would not pay.
        totals = [0] * symbols
        for w, form in terms:
            totals = [total + w * g for total, g in zip(totals, form.generators, strict=True)]
        return totals
    largest = sum((abs(w) + 1) * form.spread for w, form in terms)  # Bounds sources and sums.
    width = (largest.bit_length() // (8 * WIDTH_STEP) + 1) * WIDTH_STEP  # So largest < B/2.
    for _, form in terms:
        if width not in form.packed:
            form.packed[width] = pack(form.generators, width)
    return unpack(sum(w * form.packed[width] for w, form in terms), symbols, width)


@lru_cache(64)
def halves(length: int, width: int) -> tuple[int, int]:
    """B/2 for B = 256 to the power `width`, and a list of so many of those, packed."""
    half = 1 << 8 * width - 1
    return half, int.from_bytes(half.to_bytes(width) * length)


def pack(entries: Sequence[int], width: int) -> int:
    half, offset = halves(len(entries), width)
    return int.from_bytes(b"".join([(x + half).to_bytes(width) for x in entries])) - offset


def unpack(packed: int, length: int, width: int) -> list[int]:
    half, offset = halves(length, width)
    digits = (packed + offset).to_bytes(length * width)
    return [int.from_bytes(digits[i : i + width]) - half for i in range(0, len(digits), width)]
