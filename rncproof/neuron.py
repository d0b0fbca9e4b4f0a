"""One neuron x ↦ tanh(wx + v): its pivots, tipping points, fixpoints and κ digits.

x is a fixpoint exactly when φ(x) = artanh x − wx equals v. For w ≤ 1, φ increases on (−1, 1). For
w > 1 it increases up to p₋, falls to p₊ and increases again, so each κ region holds at most one
fixpoint. tanh of a non-zero rational is transcendental (Lindemann), so for rational w and v no
comparison below is a tie, except at x = v = 0, and raising the precision decides each of them.

For w < 0 the fixpoints are those of two steps. One step has a single fixpoint, which is unstable
when it lies between the pivots of |w|; the neuron then swings between two others.

Enclosures have decimal ends: `digits` places, or more where that is needed to separate them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import NamedTuple

from flint import arb, ctx, fmpq


class Enclosure(NamedTuple):
    """Exact bounds on a real number. `float` gives their midpoint."""

    low: Fraction
    high: Fraction

    def __float__(self) -> float:
        return float((self.low + self.high) / 2)

    def __repr__(self) -> str:
        """Rounded outward, so that what is shown still encloses the number."""
        low, high = (
            Context(prec=7, rounding=way).divide(*end.as_integer_ratio())
            for end, way in ((self.low, ROUND_FLOOR), (self.high, ROUND_CEILING))
        )
        return f"[{low:g}, {high:g}]"


@dataclass(frozen=True)
class Fixpoint:
    """[low, high] holds exactly one fixpoint, and lies in the κ region of `digit`."""

    low: Fraction
    high: Fraction
    digit: int

    def __float__(self) -> float:
        return float(Enclosure(self.low, self.high))

    def __repr__(self) -> str:
        return f"<Fixpoint in {Enclosure(self.low, self.high)}, digit {self.digit}>"


def kappa(w: Fraction, x: Fraction) -> int:
    """1 for x ≤ p₋, 3 for x ≥ p₊ and 2 in between; always 1 for 0 ≤ w ≤ 1."""
    if w <= 1:
        return 1
    if w * (1 - x * x) > 1:
        return 2
    return 3 if x > 0 else 1


def pivot(w: Fraction, digits: int = 30) -> Enclosure | None:
    """Encloses p₊ = −p₋ = √(1 − 1/|w|), away from 0, within 10^-digits. None for |w| ≤ 1."""
    if (w := abs(w)) <= 1:
        return None
    low, high = _positive_enclosure(lambda scale: _pivot_floor(w, scale), digits)
    return Enclosure(low, low if w * (1 - low * low) == 1 else high)


def tipping_point(w: Fraction, digits: int = 30) -> Enclosure | None:
    """Encloses v₋ = −v₊, away from 0, within 10^-digits. None for |w| ≤ 1.

    The neuron has three fixpoints for |v| < v₋, and one for |v| > v₋.
    """
    if abs(w) <= 1:
        return None
    return _positive_enclosure(lambda scale: _floor(lambda: _tipping_ball(w) * scale), digits)


def fixpoints(w: Fraction, v: Fraction, digits: int = 30) -> tuple[Fixpoint, ...]:
    """All fixpoints, increasing, in disjoint enclosures no wider than 10^-digits."""
    if w < 0:
        return _two_step_fixpoints(w, v, digits)
    if v < 0:
        return tuple(
            Fixpoint(-point.high, -point.low, kappa(w, -point.low))
            for point in reversed(fixpoints(w, -v, digits))
        )
    scale, brackets = (10**digits, [(0, 10**digits)]) if w <= 1 else _brackets(w, v, digits)
    found = []
    for bracket in brackets:
        cell = (0, 0) if v == 0 and 0 in bracket else _narrow(w, v, scale, *bracket)
        low, high = (Fraction(end, scale) for end in cell)
        found.append(Fixpoint(low, high, kappa(w, low)))
    return tuple(found)


def attractor(w: Fraction, v: Fraction, x: Fraction, digits: int = 30) -> Fixpoint:
    """The fixpoint to which x tends. It does not fall when v or x rises."""
    points = fixpoints(w, v, digits)
    if len(points) == 1:
        return points[0]
    if (digit := kappa(w, x)) == 2 and (x or v):
        digit = 3 if _rises(w, v, x) else 1
    return points[digit - 1]


def _two_step_fixpoints(w: Fraction, v: Fraction, digits: int) -> tuple[Fixpoint, ...]:
    """For w < 0. A digit says on which side of the two steps' point of inflection it lies."""

    def cell(rises: Callable[[Fraction], bool], low: int, high: int) -> tuple[Fraction, Fraction]:
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if rises(Fraction(middle, scale)) else (low, middle)
        return Fraction(low, scale), Fraction(high, scale)

    def rises_in_two(x: Fraction) -> bool:
        return _is_positive(lambda: ball(w) * ball(w * x + v).tanh() + ball(v) - ball(x).atanh())

    swings = w < -1 and _is_positive(lambda: _tipping_ball(w) - ball(abs(v)))
    while True:
        scale = 10**digits
        middle = cell(lambda x: _rises(w, v, x), -scale, scale) if v else (Fraction(0), Fraction(0))
        if not swings:
            return (Fixpoint(*middle, 3 if w < -1 and v < 0 else 1),)
        below, above = int(middle[0] * scale) - 1, int(middle[1] * scale) + 1
        sides = Fraction(below, scale), Fraction(above, scale)
        if max(-below, above) < scale and [*map(rises_in_two, sides)] == [False, True]:
            first, last = cell(rises_in_two, -scale, below), cell(rises_in_two, above, scale)
            return Fixpoint(*first, 1), Fixpoint(*middle, 2), Fixpoint(*last, 3)
        digits += max(digits // 2, 1)


def _brackets(w: Fraction, v: Fraction, digits: int) -> tuple[int, list[tuple[int, int]]]:
    """For w > 1 and v ≥ 0: a scale, and around each fixpoint a range n/scale in its κ region."""
    has_three = _is_positive(lambda: _tipping_ball(w) - ball(v))
    while True:
        scale = 10**digits
        # inside/scale < p₊ < outside/scale, strictly even when p₊ is a decimal.
        floor = _pivot_floor(w, scale)
        inside, outside = floor - 1, floor + 1
        if inside > 0 and _rises(w, v, Fraction(outside, scale)):
            if not has_three:
                return scale, [(outside, scale)]
            if not any(_rises(w, v, Fraction(-end, scale)) for end in (inside, outside)):
                return scale, [(-scale, -outside), (-inside, 0), (outside, scale)]
        digits += max(digits // 2, 1)


def _narrow(w: Fraction, v: Fraction, scale: int, low: int, high: int) -> tuple[int, int]:
    """Neighbouring integers around scale times the only fixpoint in [low, high]/scale.

    Quadratic interval refinement (Abbott): trust Newton's guess to twice as many bits after each
    success, and half as many after a failure. Only exact signs move the ends, and every round
    bisects too, so a bad guess, as at a triple zero, costs time and nothing else.
    """
    rises_at_low = _rises(w, v, Fraction(low, scale))
    trusted_bits = 2
    while high - low > 1:
        guess = _newton(w, v, scale, (low + high) // 2)
        radius = max((high - low) >> trusted_bits, 1)
        for probe in (guess - radius, guess + radius, None):
            point = (low + high) // 2 if probe is None else probe
            if low < point < high:
                if _rises(w, v, Fraction(point, scale)) == rises_at_low:
                    low = point
                else:
                    high = point
        trusted_bits = 2 * trusted_bits if high - low <= radius else max(trusted_bits // 2, 2)
    return low, high


def _newton(w: Fraction, v: Fraction, scale: int, point: int) -> int:
    """One step on tanh(wx + v) − x from x = point/scale. Not rigorous."""
    x = Fraction(point, scale)
    with ctx.workprec(2 * scale.bit_length() + 64):
        image = ball(w * x + v).mid().tanh()
        move = (image - ball(x)) / (1 - ball(w) * (1 - image * image))
        if not abs(move) < 2:
            return point
        return point + int((move * scale).mid().floor().unique_fmpz() or 0)


def _rises(w: Fraction, v: Fraction, x: Fraction) -> bool:
    """Whether tanh(wx + v) > x, for x in [−1, 1]."""
    if abs(x) == 1:
        return x < 0
    if x == 0:
        return v > 0
    argument = w * x + v
    bits = x.denominator.bit_length() + 64
    return _is_positive(lambda: ball(argument) - ball(x).atanh(), bits)


def _pivot_floor(w: Fraction, scale: int) -> int:
    return math.isqrt((w - 1) * scale * scale // w)


def _tipping_ball(w: Fraction) -> arb:
    """v₋ = √(w(w − 1)) − arcosh √w, with arcosh √w = arsinh √(w − 1), which is stable near 1.

    For w < 0 the second term is added, and both take |w|.
    """
    size, sign = abs(w), 1 if w > 0 else -1
    return ball(size * (size - 1)).sqrt() - sign * ball(size - 1).sqrt().asinh()


def _positive_enclosure(floor_at: Callable[[int], int], digits: int) -> Enclosure:
    """The decimals on both sides of a number y > 0, from floor_at(scale) = ⌊y·scale⌋."""
    while not (floor := floor_at(10**digits)):
        digits += max(digits, 1)
    return Enclosure(Fraction(floor, 10**digits), Fraction(floor + 1, 10**digits))


def _is_positive(evaluate: Callable[[], arb], bits: int = 64) -> bool:
    """For a number that is not 0. The sign of a ball around 0 is [−1, 1], which has no floor."""
    return _floor(lambda: evaluate().sgn(), bits) > 0


def _floor(evaluate: Callable[[], arb], bits: int = 64) -> int:
    """The floor of a number that is not an integer, or that some precision gives exactly."""
    while True:
        with ctx.workprec(bits):
            floor = evaluate().floor().unique_fmpz()
        if floor is not None:
            return int(floor)
        bits *= 2


def ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))
