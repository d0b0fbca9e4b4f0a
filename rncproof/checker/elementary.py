"""Each function f gives integers low ≤ 2ᵖ·f(n/d) ≤ high, both less than 2 from the truth.

`tanh` and `erf` take both ends of an interval for n, and give one bound for each.

The work is in fixed point with w bits, where 32 ≤ w ≤ 8,288. Errors are in units of 2⁻ʷ.
"""

from functools import lru_cache
from math import isqrt

from .boxes import Interval, ceil_div

GUARD = 32  # w is p + GUARD.
TOLERANCE = 1 << 25  # Each error below is less, which is 2⁻⁷·2⁻ᵖ.


def rounded(estimate: int) -> Interval:
    """From w bits to p, for a value that is not negative."""
    return max(estimate - TOLERANCE >> GUARD, 0), (estimate + TOLERANCE >> GUARD) + 1


def odd_ends(low: int, high: int, at_low: int, at_high: int, p: int) -> Interval:
    """For an increasing odd function with the limit 1, from its estimates at low/d and high/d."""
    least = max(at_low - TOLERANCE >> GUARD, 0 if low >= 0 else -1 << p)
    return least, min((at_high + TOLERANCE >> GUARD) + 1, 0 if high <= 0 else 1 << p)


@lru_cache(maxsize=8)
def coefficients(w: int) -> list[int]:
    """⌊2ʷ/k!⌋ for k = N − 1 down to 0, where N is the first with 2⁻⁸ᴺ/N! ≤ 2⁻ʷ."""
    found, k, factorial = [], 0, 1
    while factorial << 8 * k < 1 << w:
        found.append((1 << w) // factorial)
        k, factorial = k + 1, factorial * (k + 1)
    return found[::-1]


# The series of exp(−r) alternates with falling terms, so for 0 ≤ r ≤ 2⁻⁸ its remainder is at most
# rᴺ/N!: one unit. Each Horner step subtracts one floor from another, which errs by less than 1,
# and shrinks the earlier error by r, so these add up to less than 2. The error is below 3.
def series(r: int, w: int) -> int:
    total = 0
    for coefficient in coefficients(w):
        total = coefficient - (total * r >> w)
    return total


# exp(−j/256). Factors in [0, 1] with errors α and β give a floored product with an error of at most
# α + β + 2, as long as αβ ≤ 2ʷ. By induction the error is at most 5j − 2 for j ≥ 1 (0 for j = 0).
# The proviso holds because j < 180w, so that αβ < 2¹⁸w² ≤ 2ʷ.
@lru_cache(maxsize=1 << 14)
def table(j: int, w: int) -> int:
    return series(j << w - 8, w) if j < 2 else table(j // 2, w) * table(j - j // 2, w) >> w


# exp(−x) for x ≥ 0. If x ≥ 0.7w it is below one unit, as 0.7 > ln 2. Otherwise write x = j/256 + r.
# Flooring x moves the result by less than 1, so the error is at most 1 + 5j + 3 + 2 < 2²³.
def decay(n: int, d: int, w: int) -> int:
    if 10 * n >= 7 * w * d:
        return 0
    j, r = divmod((n << w) // d, 1 << w - 8)
    return table(j, w) * series(r, w) >> w


# For x ≥ 0, tanh x = (1 − E)/(1 + E) with E = exp(−2x). Within 2²³ of [0, 1] the quotient's slope
# is below 2.1 in magnitude, so after one more floor the error is below 3·2²³.
def tanh_estimate(n: int, d: int, w: int) -> int:
    one, e = 1 << w, decay(2 * abs(n), d, w)
    t = (one - e << w) // (one + e)
    return t if n >= 0 else -t


# tanh(x + δ) is within δ²/2 of tanh x + δ·(1 − tanh² x). If δ² is below 2¹⁰ units then δ < 2⁻¹¹, so
# that adds less than 2¹⁶ to the error, and saves half of the work on a narrow interval.
def tanh(low: int, high: int, d: int, p: int) -> Interval:
    w = p + GUARD
    t, gap = tanh_estimate(low, d, w), (high - low << w) // d
    if gap * gap >> w < 1 << 10:
        return odd_ends(low, high, t, t + gap - (gap * t * t >> 2 * w), p)
    return odd_ends(low, high, t, tanh_estimate(high, d, w), p)


# 1 − tanh² has a slope of at most 2 in tanh, so four more bits are enough.
def tanh_slope(n: int, d: int, p: int) -> Interval:
    low, high = tanh(abs(n), abs(n), d, p + 4)
    one, last_place = 1 << 2 * p + 8, 1 << p + 8
    return (one - high**2) // last_place, ceil_div(one - low**2, last_place)


# For 0 < x < 20, exp x = 1/E with E = exp(−x) > 2⁻²⁹. That multiplies the error by less than 2⁵⁹,
# which 64 more bits make up for.
def exp(n: int, d: int, p: int) -> Interval:
    if n == 0:
        return 1 << p, 1 << p
    w = p + GUARD
    return rounded(decay(-n, d, w) if n < 0 else (1 << 2 * w + 64) // decay(n, d, w + 64))


# softplus x = max(x, 0) + ln(1 + E) with E = exp(−|x|), and ln(1 + E) = 2·Σ zᵏ/k over odd k, with
# z = E/(2 + E) ≈ 1/3 at most. That passes on the error of E, with a slope of about 1 at most. There
# are fewer than w terms, each off by less than 3, and what follows the last is less than 3 too.
def softplus(n: int, d: int, p: int) -> Interval:
    w = p + GUARD
    e = decay(abs(n), d, w)
    power = (e << w) // ((2 << w) + e)
    square, total, k = power * power >> w, 0, 1
    while power > 0:
        total, power, k = total + power // k, power * square >> w, k + 2
    return rounded((max(n, 0) << w) // d + 2 * total)


# 2/√π, with π = 2·Σ k!/(3·5·…·(2k + 1)). Each of its w + 1 terms or fewer is off by less than 2,
# and 2/√π has a slope below 1 in π, so the error is below 2¹⁶.
@lru_cache(maxsize=8)
def erf_factor(w: int) -> int:
    pi, term, k = 0, 2 << w, 1
    while term > 0:
        pi, term, k = pi + term, term * k // (2 * k + 1), k + 1
    return isqrt((4 << 3 * w) // pi)


# For x ≥ 0, 1 − erf x ≤ exp(−x²), which is below one unit if x² ≥ 0.7w. Otherwise
# erf x = (2/√π)·Σ (−1)ᵏ·tₖ/(2k + 1) with tₖ = x²ᵏ⁺¹/k!. The floors in tₖ add up to at most exp(x²)
# last places, so with 2x² extra bits each summand is off by less than 2. The terms are falling when
# one reaches 0, before k = 2¹⁶. With the factor and the floor of x, the error is below 2²⁰.
def erf_estimate(n: int, d: int, w: int) -> int:
    if n < 0:
        return -erf_estimate(-n, d, w)
    if 10 * n * n >= 7 * w * d * d:
        return 1 << w
    x = (n << w) // d
    square, extra = x * x, 2 * ceil_div(n * n, d * d)
    total, term, k = 0, x << extra, 0
    while term > 0:
        total += (-1) ** k * (term // (2 * k + 1))
        k += 1
        term = (term * square >> 2 * w) // k
    return total * erf_factor(w) >> w + extra


def erf(low: int, high: int, d: int, p: int) -> Interval:
    w = p + GUARD
    return odd_ends(low, high, erf_estimate(low, d, w), erf_estimate(high, d, w), p)


# (2/√π)·exp(−x²).
def erf_slope(n: int, d: int, p: int) -> Interval:
    w = p + GUARD
    return rounded(decay(n * n, d * d, w) * erf_factor(w) >> w)


def rsqrt(n: int, d: int, p: int) -> Interval:
    root = isqrt((d << 2 * p) // n)
    return root, root if root * root * n == d << 2 * p else root + 1


def square(n: int, d: int, p: int) -> Interval:
    return (n * n << p) // (d * d), ceil_div(n * n << p, d * d)
