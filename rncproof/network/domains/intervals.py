"""Rigorous intervals: the arithmetic of `docs/certificate.md`, section 5, without float32.

The ends in a vector are integers over one denominator, its *scale*, so sums are exact without any
gcd. Only gates, curves that are not exact and the new state are rounded, outward.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from math import inf
from operator import mul
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from flint import arb, ctx, fmpz, fmpz_mat

from rncproof.errors import UndecidedError
from rncproof.exact import MAX_BITS
from rncproof.network.curves import CurveKind
from rncproof.network.model import Interval
from rncproof.network.program import Affine, Columns
from rncproof.network.tensors import Tensor

# With these extra bits a bound is hardly more than one unit in the last place from the truth.
_GUARD_BITS = 24
# A bound may be looser still, by about 2^-_SPARE_BITS of the argument's width.
_SPARE_BITS = 64
# With this many weights, and few zeros among them, FLINT's matrices are faster than Python's sums.
_DENSE_TERMS = 400

# FLINT's integers, as converting Python's would take longer than Arb's tanh.
Ends = list[fmpz]


class Intervals(NamedTuple):
    lows: Ends
    highs: Ends
    scale: int

    @classmethod
    def of(cls, intervals: Iterable[Interval]) -> Self:
        exact = list(intervals)
        scale = _common_multiple({end.denominator for ends in exact for end in ends})
        lows, highs = (
            [fmpz(ends[side].numerator * (scale // ends[side].denominator)) for ends in exact]
            for side in (0, 1)
        )
        return cls(lows, highs, scale)

    @classmethod
    def at(cls, vector: Iterable[Fraction]) -> Self:
        return cls.of((number, number) for number in vector)

    def fractions(self) -> list[Interval]:
        return [
            (Fraction(int(low), self.scale), Fraction(int(high), self.scale))
            for low, high in zip(self.lows, self.highs, strict=True)
        ]

    def over(self, scale: int) -> "Intervals":
        """With another denominator, rounded outward."""
        if scale == self.scale:
            return self
        new, old = fmpz(scale), fmpz(self.scale)
        highs = [-(-high * new // old) for high in self.highs]
        return Intervals([low * new // old for low in self.lows], highs, scale)

    def plus(self, other: "Intervals") -> "Intervals":
        a, b = _on_one_scale((self, other))
        lows = [x + y for x, y in zip(a.lows, b.lows, strict=True)]
        return Intervals(lows, [x + y for x, y in zip(a.highs, b.highs, strict=True)], a.scale)


class IntervalDomain:
    """Rounds to multiples of 2^-precision."""

    def __init__(self, precision: int) -> None:
        self.precision, self.one = precision, 1 << precision

    def rounded(self, value: Intervals) -> Intervals:
        value = value.over(self.one)
        largest = max(-min(value.lows, default=0), max(value.highs, default=0))
        if largest.bit_length() > MAX_BITS + self.precision:
            raise UndecidedError(f"an enclosure grows past 2^{MAX_BITS}")
        return value

    def select(self, value: Intervals, columns: Columns) -> Intervals:
        lows, highs, scale = value
        if isinstance(columns, slice):
            return Intervals(lows[columns], highs[columns], scale)
        chosen = columns.tolist()
        return Intervals([lows[i] for i in chosen], [highs[i] for i in chosen], scale)

    def join(self, values: Sequence[Intervals]) -> Intervals:
        parts = _on_one_scale(values)
        lows = [low for part in parts for low in part.lows]
        return Intervals(lows, [high for part in parts for high in part.highs], parts[0].scale)

    def affine(self, operation: Affine, x: Intervals, offset: Intervals | None = None) -> Intervals:
        if operation not in _SUMS:
            _SUMS[operation] = _IntegerSums(operation)
        sums = _SUMS[operation](x)
        return sums if offset is None else sums.plus(offset)

    def curve(self, kind: CurveKind, x: Intervals) -> Intervals:
        if kind.shape == "exact":
            lows, highs = ([fmpz(kind.ball(end)) for end in ends] for ends in (x.lows, x.highs))
            return Intervals(lows, highs, x.scale)
        scale, setting = fmpz(x.scale), ctx.prec
        try:
            pairs = [self._image(kind, *ends, scale) for ends in zip(x.lows, x.highs, strict=True)]
        finally:
            ctx.prec = setting
        return self._of_pairs(pairs, self.one)

    def product(self, a: Intervals, b: Intervals) -> Intervals:
        """Rounds, since an exact product would double the length of the numbers."""
        pairs = []
        for a_low, a_high, b_low, b_high in zip(*a[:2], *b[:2], strict=True):
            corners = a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high
            pairs.append((min(corners), max(corners)))
        return self._of_pairs(pairs, a.scale * b.scale)

    def mix(self, z: Intervals, a: Intervals, b: Intervals) -> Intervals:
        """Once z is at one of its ends, a and b are independent. That covers the eight corners."""
        a, b = _on_one_scale((a, b))
        one, pairs = fmpz(z.scale), []
        for z_low, z_high, a_low, a_high, b_low, b_high in zip(*z[:2], *a[:2], *b[:2], strict=True):
            lows, highs = [], []
            for end in (z_low, z_high):
                a_least, a_most = (a_low, a_high) if end >= 0 else (a_high, a_low)
                b_least, b_most = (b_low, b_high) if end <= one else (b_high, b_low)
                lows.append(end * a_least + (one - end) * b_least)
                highs.append(end * a_most + (one - end) * b_most)
            pairs.append((min(lows), max(highs)))
        return self._of_pairs(pairs, z.scale * a.scale)

    def _of_pairs(self, pairs: Sequence[tuple[fmpz, fmpz]], scale: int) -> Intervals:
        return self.rounded(Intervals([x for x, _ in pairs], [x for _, x in pairs], scale))

    def _image(self, kind: CurveKind, low: fmpz, high: fmpz, scale: fmpz) -> tuple[fmpz, fmpz]:
        """Integers that enclose 2^precision·f on [low, high]/scale."""
        first, last = kind.domain
        too_low = first > -inf and low <= int(first) * scale
        if too_low or (last < inf and high >= int(last) * scale):
            raise OutsideDomainError(kind.name)
        # Bits far below the interval's own width would cost time and tell nothing.
        known = scale.bit_length() - (high - low).bit_length() if high > low else self.precision
        ctx.prec = min(self.precision, max(known, 0) + _SPARE_BITS) + _GUARD_BITS
        if kind.turn == -inf:
            return self._bound(kind, low, scale, -1), self._bound(kind, high, scale, 1)
        turn = high if kind.turn == inf else max(low, min(high, int(kind.turn) * scale))
        most = max(self._bound(kind, end, scale, 1) for end in (low, high))
        return self._bound(kind, turn, scale, -1), most

    def _bound(self, kind: CurveKind, numerator: fmpz, scale: fmpz, side: int) -> fmpz:
        """A lower bound for `side` −1, and an upper bound for 1."""
        least, most = kind.range
        floor, ceiling = fmpz(int(least) * self.one), None
        if most < inf:
            # A bounded curve stays on its side of the middle, so that an exact tie stays one.
            ceiling = fmpz(int(most) * self.one)
            middle = (floor + ceiling) >> 1
            floor = middle if numerator >= 0 else floor
            ceiling = middle if numerator <= 0 else ceiling
        if kind.turn == -inf and abs(numerator) > self.precision * scale:
            # It is within 2^-precision of its limit, where Arb's ball would be uselessly wide.
            if numerator < 0:
                return floor + int(side > 0)
            if ceiling is not None:
                return ceiling - int(side < 0)
        mantissa, exponent = (side * kind.ball(arb(numerator) / scale)).upper().man_exp()
        shift = int(exponent) + self.precision
        bound = max(floor, side * (mantissa << shift if shift >= 0 else -(-mantissa >> -shift)))
        return bound if ceiling is None else min(bound, ceiling)


class OutsideDomainError(UndecidedError):
    """An enclosure is not inside a curve's domain. More precision may mend that."""

    def __init__(self, curve: str) -> None:
        super().__init__(f"the argument of {curve} is not within the limits that a proof allows")


class _IntegerSums:
    """An affine map whose weights are integers over one denominator."""

    def __init__(self, operation: Affine) -> None:
        weights = operation.weights
        numerators, self._denominator = weights.integers()
        dense = len(numerators) >= max(_DENSE_TERMS, math.prod(weights.shape) // 3)
        self._products = (_dense_products if dense else _sparse_products)(weights, numerators)
        self._bias = Intervals.at(operation.exact_bias())

    def __call__(self, x: Intervals) -> Intervals:
        sums = Intervals(*self._products(x.lows, x.highs), x.scale * self._denominator)
        if self._bias.scale != sums.scale:  # The next call is likely to have this scale too.
            self._bias = _on_one_scale((self._bias, sums))[0]
        return sums.plus(self._bias)


_SUMS: WeakKeyDictionary[Affine, _IntegerSums] = WeakKeyDictionary()
_Products = Callable[[Ends, Ends], tuple[Ends, Ends]]


def _dense_products(weights: Tensor, numerators: list[int]) -> _Products:
    if weights.at is not None:
        spread = np.zeros(math.prod(weights.shape), object)
        spread[weights.at] = numerators
        numerators = spread.tolist()
    count, width = weights.shape
    signed = fmpz_mat(count, width, numerators)
    sizes = fmpz_mat(count, width, list(map(abs, numerators)))

    def products(lows: Ends, highs: Ends) -> tuple[Ends, Ends]:
        low, high = fmpz_mat(width, 1, lows), fmpz_mat(width, 1, highs)
        centres, radii = signed * (high + low), sizes * (high - low)
        least, most = (centres - radii).entries(), (centres + radii).entries()
        return [end >> 1 for end in least], [end >> 1 for end in most]

    return products


def _sparse_products(weights: Tensor, numerators: list[int]) -> _Products:
    width = weights.shape[1]
    integers = Tensor(weights.shape, np.array(numerators, object), weights.at)
    # Each weight picks the end, among all lows and then all highs, that makes its term least.
    rows = [
        (
            list(map(fmpz, values)),
            (columns + width * (values < 0)).tolist(),
            (columns + width * (values > 0)).tolist(),
        )
        for columns, values in integers.rows()
    ]

    def products(lows: Ends, highs: Ends) -> tuple[Ends, Ends]:
        pick, zero = (lows + highs).__getitem__, fmpz(0)
        least = [sum(map(mul, row, map(pick, ends)), zero) for row, ends, _ in rows]
        return least, [sum(map(mul, row, map(pick, ends)), zero) for row, _, ends in rows]

    return products


def _on_one_scale(values: Sequence[Intervals]) -> Sequence[Intervals]:
    scales = {value.scale for value in values}
    if len(scales) == 1:
        return values
    common = _common_multiple(scales)
    return [value.over(common) for value in values]


def _common_multiple(denominators: Iterable[int]) -> int:
    common = 1
    for denominator in denominators:
        common = math.lcm(common, denominator)
        if common.bit_length() > MAX_BITS:
            raise UndecidedError(f"a common denominator is past the limit of {MAX_BITS:,} bits")
    return common
