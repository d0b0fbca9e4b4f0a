"""tanh and sigmoid of n/d, as integers low ≤ 2ᵖ·f(n/d) ≤ high, each less than 2 from the truth.

The work is in fixed point with w = p + 32 bits, for p ≤ 8192. Errors are in units of 2⁻ʷ.
"""

from functools import lru_cache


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
# The proviso holds because j < 180(p + 1), so that αβ < 2²⁰(p + 1)² ≤ 2ʷ.
@lru_cache(maxsize=1 << 14)
def table(j: int, w: int) -> int:
    return series(j << w - 8, w) if j < 2 else table(j // 2, w) * table(j - j // 2, w) >> w


# For x > 0, tanh x = (1 − E)/(1 + E) with E = exp(−2x). If 2x ≥ 0.7(p + 1), then as 0.7 > ln 2,
# 1 − tanh x < 2E < 2⁻ᵖ. Otherwise write 2x = j/256 + r. Flooring 2x moves E by less than 1, so the
# error of E is at most 1 + 5j + 3 + 2 < 2²³. Within that distance of [0, 1] the quotient's slope is
# below 3 in magnitude, so after one more floor the error is below 2²⁵, which is 2⁻⁷·2⁻ᵖ.
@lru_cache(maxsize=1 << 14)
def tanh(n: int, d: int, p: int) -> tuple[int, int]:
    if n == 0:
        return 0, 0
    if 20 * abs(n) >= 7 * (p + 1) * d:
        low, high = (1 << p) - 1, 1 << p
    else:
        w = p + 32
        j, r = divmod((abs(n) << w + 1) // d, 1 << w - 8)
        one, e = 1 << w, table(j, w) * series(r, w) >> w
        t = (one - e << w) // (one + e)
        low, high = max(t - (1 << 25) >> 32, 0), min((t + (1 << 25) >> 32) + 1, 1 << p)
    return (low, high) if n > 0 else (-high, -low)


# sigmoid x = (1 + tanh(x/2))/2.
def sigmoid(n: int, d: int, p: int) -> tuple[int, int]:
    low, high = tanh(n, 2 * d, p - 1)
    return low + (1 << p - 1), high + (1 << p - 1)
