"""The arithmetic of section 10, copied from the page one number at a time, with tables from Arb."""

from bisect import bisect_left
from fractions import Fraction
from functools import cache
from math import ceil, floor, isqrt
from typing import NamedTuple

from flint import arb, ctx

U, SPACING, J = 2**28, 2**19, 5632
FUNCTIONS = {
    "relu": lambda x: x.max(0),
    "tanh": arb.tanh,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "erf": arb.erf,
    "exp": arb.exp,
    "softplus": lambda x: x.exp().log1p(),
    "rsqrt": arb.rsqrt,
    "square": lambda x: x * x,
    "tanh′": lambda x: 1 - x.tanh() ** 2,
    "erf′": lambda x: 2 * (-x * x).exp() / arb.pi().sqrt(),
}


class Broken(Exception):
    """Its argument is the rule."""


class Form(NamedTuple):
    low: int
    high: int
    centre: int
    error: int
    generators: list[int]

    @property
    def size(self):
        return max(-self.low, self.high)


@cache
def node(name, j):
    with ctx.workprec(400):
        return int((U * FUNCTIONS[name](arb(j * SPACING) / U)).floor().unique_fmpz())


def times(a, b):
    return a * b // U


def times_up(a, b):
    return -(-a * b // U)


def up_by(a, b):
    return -(-a // b)


def mid_rad(low, high):
    return (low + high) // 2, high - (low + high) // 2


def odd_line(f, low, high):
    def down(x):
        if x < 0:
            return -up(-x)
        j, r = divmod(x, SPACING)
        return node(f, J) if j >= J else node(f, j) + (node(f, j + 1) - node(f, j)) * r // SPACING

    def up(x):
        if x < 0:
            return -down(-x)
        j, r = divmod(x, SPACING)
        return U if j >= J else min(U, node(f, j) + 1 + times_up(node(f + "′", j) + 1, r))

    def chord(x):
        return down(x) if x >= 0 else -down(-x)

    def top(low, high):
        found = [up(low) - times(s, low), up(high) - times(s, high)]
        j = bisect_left(range(J + 1), True, key=lambda j: node(f + "′", j) < s) - 1
        if s > 0 and low <= (j + 1) * SPACING and high >= j * SPACING:
            rise = times_up(node(f + "′", j) + 1 - s, SPACING)
            found.append(node(f, j) + 1 - times(s, j * SPACING) + rise)
        return max(found)

    s = 0 if low == high else min(node(f + "′", 0), (chord(high) - chord(low)) * U // (high - low))
    s -= s % 4
    return s, -top(-high, -low), top(low, high), down(low), up(high)


def convex_bounds(f, x):
    if f == "square":
        return times(x, x), times_up(x, x)
    if f == "rsqrt":
        return isqrt(U**3 // x), isqrt(U**3 // x) + 1
    if not -20 * U <= x < 20 * U:
        return max(x, 0), max(x, 0) + 1
    j, r = divmod(x, SPACING)
    before, here, after = (node(f, i) for i in (j - 1, j, j + 1))
    down = max(0, here + (here - before - 1) * r // SPACING)
    return down, here + 1 + up_by((after - here) * r, SPACING)


def convex_line(f, low, high):
    downs, ups = zip(convex_bounds(f, low), convex_bounds(f, high), strict=True)
    a, b = 0 if f == "square" and low < 0 < high else min(downs), max(ups)
    odd = (high - low) % 2
    ends = left, right = (low - odd, high) if f == "exp" else (low, high + odd)
    middle, ups = (left + right) // 2, [convex_bounds(f, x)[1] for x in ends]
    s = 0 if low == high else (ups[1] - ups[0]) * U // (right - left)
    above = max(up - times(s, x) for up, x in zip(ups, ends, strict=True))
    below = 2 * (convex_bounds(f, middle)[0] - times_up(s, middle)) - above
    is_flat = above - below >= b - a or abs(s) >= 2**30 * U
    return (0, a, b, a, b) if is_flat else (s, below, above, a, b)


def line(f, low, high):
    """The slope, the offsets and the interval."""
    if f in ("tanh", "erf"):
        return odd_line(f, low, high)
    if f == "sigmoid":
        s, below, above, a, b = odd_line("tanh", low // 2, up_by(high, 2))
        return s // 4, (U + below) // 2, up_by(U + above, 2), (U + a) // 2, up_by(U + b, 2)
    if f == "relu":
        s = U if low >= 0 else 0 if high <= 0 else high * U // (high - low)
        return s, 0, max(max(x, 0) - times(s, x) for x in (low, high)), max(low, 0), max(high, 0)
    return convex_line(f, low, high)


def widened(x, d):
    return x._replace(low=x.low - d, high=x.high + d, error=x.error + d)


def tightened(x):
    r = x.error + sum(map(abs, x.generators))
    return x._replace(low=max(x.low, x.centre - r), high=min(x.high, x.centre + r))


def in_range(x):
    if max(x.size, abs(x.centre) + sum(map(abs, x.generators)) + x.error) >= 2**30 * U:
        raise Broken("range")
    return x


def entered(box, m):
    return [in_range(Form(low, high, *mid_rad(low, high), [0] * m)) for low, high in box]


def renewed(state):
    return [
        x._replace(
            error=0, generators=x.generators + [x.error * (i == j) for j in range(len(state))]
        )
        for i, x in enumerate(state)
    ]


def parts_of(unit):
    weights = {x: Fraction(w) for x, w in unit["weights"].items() if Fraction(w)}
    return weights, [Fraction(b) for b in unit["bias"] if Fraction(b)]


def rounded(w):
    return floor(w * U + Fraction(1, 2))


def plain_sum(weights, bias, forms, m):
    terms = [(rounded(w), forms[x]) for x, w in weights.items()]
    low = floor(bias * U) + sum(w * (x.low if w >= 0 else x.high) for w, x in terms) // U
    high = ceil(bias * U) + up_by(sum(w * (x.high if w >= 0 else x.low) for w, x in terms), U)
    centre = floor(bias * U) + sum(w * x.centre for w, x in terms) // U
    generators = [sum(w * x.generators[i] for w, x in terms) // U for i in range(m)]
    error = up_by(sum(abs(w) * x.error for w, x in terms), U) + m + 2
    moved = sum(forms[x].size for x, w in weights.items() if rounded(w) != w * U)
    return widened(Form(low, high, centre, error, generators), up_by(moved, 2 * U))


def float32_error(unit, forms):
    weights, bias = parts_of(unit)
    size = up_by(sum((abs(rounded(w)) + 1) * forms[x].size for x, w in weights.items()), U)
    k = len(weights) + len(bias) + 4
    return up_by((size + ceil(U * sum(map(abs, bias)))) * k, 2**24 - k) + 1


def sum_unit(unit, forms, m, float32):
    (weights, bias), f = parts_of(unit), unit["activation"]
    x = plain_sum(weights, sum(bias), forms, m)
    x = in_range(tightened(widened(x, float32 * float32_error(unit, forms))))
    if f == "linear":
        return x
    if (f == "rsqrt" and x.low <= 0) or (f == "exp" and x.high >= 20 * U):
        raise Broken("domain")
    s, below, above, low, high = line(f, x.low, x.high)
    offset, radius = mid_rad(below, above)
    centre, error = times(s, x.centre) + offset, times_up(abs(s), x.error) + radius + m + 1
    y = Form(low, high, centre, error, [times(s, g) for g in x.generators])
    allowance = {"relu": 0, "tanh": 256, "sigmoid": 256, "erf": 256}.get(
        f, 256 + up_by(high, 2**20)
    )
    return widened(y, float32 * allowance)


def product(a, b, m, float32):
    (a0, ra), (b0, rb) = mid_rad(a.low, a.high), mid_rad(b.low, b.high)
    corners = [(x, y) for x in a[:2] for y in b[:2]]
    y = Form(
        min(times(*corner) for corner in corners),
        max(times_up(*corner) for corner in corners),
        times(a0, b.centre) + times(b0, a.centre - a0),
        times_up(abs(a0), b.error) + times_up(abs(b0), a.error) + times_up(ra, rb) + 2 * (m + 1),
        [times(a0, b.generators[i]) + times(b0, a.generators[i]) for i in range(m)],
    )
    return tightened(widened(y, float32 * (up_by(times_up(a.size, b.size), 2**21) + 1)))


def mix(z, a, b, m, float32):
    (z0, rz), (a0, ra), (b0, rb) = (mid_rad(x.low, x.high) for x in (z, a, b))
    terms = [(z0, a), (U - z0, b), (a0 - b0, z)]
    corners = [(t, x, y) for t in z[:2] for x in a[:2] for y in b[:2]]
    result = Form(
        min(y + times(t, x - y) for t, x, y in corners),
        max(y + times_up(t, x - y) for t, x, y in corners),
        times(z0, a.centre) + times(U - z0, b.centre) + times(a0 - b0, z.centre - z0),
        sum(times_up(abs(k), x.error) for k, x in terms) + times_up(rz, ra + rb) + 3 * (m + 1),
        [sum(times(k, x.generators[i]) for k, x in terms) for i in range(m)],
    )
    allowance = up_by(times_up(U + z.size, a.size + b.size), 2**20) + 1
    return tightened(widened(result, float32 * allowance))


def evaluate(units, forms, m, float32):
    for unit in units:
        if operands := unit.get("product") or unit.get("mix"):
            gate = product if len(operands) == 2 else mix
            forms[unit["name"]] = in_range(gate(*map(forms.get, operands), m, float32))
        else:
            forms[unit["name"]] = in_range(sum_unit(unit, forms, m, float32))
    return forms


def image(certificate, state, inputs):
    model, options, m = certificate["model"], certificate["options"], len(state[0].generators)
    names = [*certificate["coordinates"], *model["inputs"]]
    forms = dict(zip(names, state + entered(inputs, m), strict=True))
    evaluate(model["step"], forms, m, options["float32"])
    noise = ceil(Fraction(options["noise"]) * U)
    return [in_range(widened(forms[x + "'"], noise)) for x in certificate["coordinates"]]


def reading(certificate, state):
    """The intervals of an argmax's names, and the lower end of each difference."""
    model, m = certificate["model"], len(state[0].generators)
    float32 = certificate["options"]["float32"]
    forms = dict(zip(certificate["coordinates"], state, strict=True))
    evaluate(model["readout"], forms, m, float32)
    linear = {x["name"]: x for x in model["readout"] if x.get("activation") == "linear"}

    def lead(a, b):
        if a == b:
            return 0
        if a not in linear or b not in linear:
            return tightened(plain_sum({a: 1, b: -1}, 0, forms, m)).low
        (plus, added), (minus, taken) = parts_of(linear[a]), parts_of(linear[b])
        weights = {x: w for x in plus | minus if (w := plus.get(x, 0) - minus.get(x, 0))}
        error = float32 * (float32_error(linear[a], forms) + float32_error(linear[b], forms))
        return tightened(widened(plain_sum(weights, sum(added) - sum(taken), forms, m), error)).low

    names = list(model["output"]["argmax"].values())
    leads = [{j: lead(a, b) for j, b in enumerate(names) if j != i} for i, a in enumerate(names)]
    return tuple(forms[x][:2] for x in names), leads


def frame_sum(weights, forms):
    terms = {i: Fraction(w) for i, w in enumerate(weights) if w}
    return in_range(tightened(plain_sum(terms, 0, forms, len(forms[0].generators))))


def leaving(sums, gains, piece, intervals):
    """The state form that leaves a box with a frame, whose matrices are given as lists of rows."""
    both = renewed(entered([*piece, *intervals], 0))
    xs, ts = both[: len(piece)], both[len(piece) :]
    ds = [frame_sum([1, *(-w for w in row)], [t, *xs]) for t, row in zip(ts, sums, strict=True)]
    ys = [frame_sum([1, *row], [x, *ds]) for x, row in zip(xs, gains, strict=True)]
    return [
        y._replace(low=min(x.low, y.centre), high=max(x.high, y.centre))
        for x, y in zip(xs, ys, strict=True)
    ]


def part(state, i, j, a, b):
    """The part of a slice in which coordinate i has the interval [a, b]."""
    (mid, rad), x, m = mid_rad(a, b), state[i], len(state[i].generators)

    def other(y):
        ratio = y.generators[j] * U // x.generators[j] if x.generators[j] else 0
        c = y.centre + times(ratio, mid - x.centre)
        g = [
            times(ratio, rad) if r == j else y.generators[r] - times(ratio, x.generators[r])
            for r in range(m)
        ]
        rest = abs(y.generators[j] - times(ratio, x.generators[j]))
        e = y.error + times_up(abs(ratio), x.error) + rest + m + 2
        return tightened(Form(min(y.low, c + e), max(y.high, c - e), c, e, g))

    own = Form(a, b, mid, 0, [rad if r == j else 0 for r in range(m)])
    return [in_range(own if p == i else other(y)) for p, y in enumerate(state)]


def sliced(state, i, j, at):
    low, high = state[i][:2]
    t = floor(at * U)
    t = low if t < low else high if t > high else t
    return [part(state, i, j, low, t), part(state, i, j, t, high)]
