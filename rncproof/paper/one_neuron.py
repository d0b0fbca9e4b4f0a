"""Propositions 8 to 12, on h(x) = tanh(wx + v) and g(x) = x − h(x), for all w and v."""

from sympy import Expr, acosh, asinh, atanh, diff, oo, sqrt, symbols, tanh

from rncproof.paper import reference
from rncproof.paper.claim import Claim
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.results import Method, Status
from rncproof.paper.symbolic import require_equal, require_limit, require_positive

x, y, u, v = symbols("x y u v", real=True)
w, k, t = symbols("w k t", positive=True)

h = tanh(w * x + v)
g = x - h
# x is a fixpoint exactly when v = φ(x).
PHI = atanh(x) - w * x
# p₊ = −p₋, and v₋ = −v₊.
PIVOT = sqrt(1 - 1 / w)
TIPPING_POINT = sqrt(w * (w - 1)) - acosh(sqrt(w))
SIDES = (1, -1)


def _stationary_point(side: int) -> Expr:
    return (side * acosh(sqrt(w)) - v) / w


def _above_one(expression: Expr) -> Expr:
    """w = 1 + k² ranges over all w > 1, and then arcosh √w is arsinh k."""
    return expression.subs(acosh(sqrt(w)), asinh(k)).subs(w, 1 + k**2)


def _require_identity(left: Expr, right: Expr | int, what: str) -> None:
    require_equal(_above_one(left - right), 0, what)


def _require_sign_by_region(quadratic: Expr, what: str) -> None:
    """A function of y is positive for |y| > p₊ and negative for |y| < p₊."""
    for side in SIDES:
        outside = quadratic.subs(y, side * PIVOT * (1 + t))
        require_positive(_above_one(outside), f"{what} is positive outside the pivots")
    between = quadratic.subs(y, PIVOT * (t - 1) / (t + 1))
    require_positive(_above_one(-between), f"{what} is negative between the pivots")


def zeros_lie_between_the_bounds(_: PaperNetworks) -> str:
    require_positive(1 - tanh(y), "tanh < 1")
    require_positive(1 + tanh(y), "tanh > −1")
    return "−1 < tanh < 1, so g(−1) < 0 < g(1): g has a zero, and all its zeros lie in (−1, 1)."


def small_weights_give_a_rising_curve(_: PaperNetworks) -> str:
    require_equal(diff(g, x), (1 - w) + w * h**2, "g′ = (1 − w) + w·h²")
    slope = diff(g, x).subs(h, y)
    require_positive(slope.subs(w, 0), "g′ > 0 for w = 0")
    require_positive(slope.subs(w, 1 / (1 + k)), "g′ > 0 for 0 < w < 1")
    for side in SIDES:
        require_positive(slope.subs({w: 1, y: side * t}), "g′ > 0 for w = 1 where h ≠ 0")
    require_equal(diff(g, x).subs({w: 1, x: -v}), 0, "g′(−v) = 0 for w = 1")
    return "g′ = (1 − w) + w·h² is positive for 0 ≤ w ≤ 1, except that g′(−v) = 0 when w = 1."


def stationary_points(_: PaperNetworks) -> str:
    for side in SIDES:
        require_limit(g, x, side * oo, side * oo)
        at = _stationary_point(side)
        _require_identity(h.subs(x, at), side * PIVOT, "h = ±p₊ at the stationary points")
        _require_identity(diff(g, x).subs(x, at), 0, "g′ = 0 at the stationary points")
        curvature = _above_one(side * diff(g, x, 2).subs(x, at)).simplify()
        require_positive(curvature, "the left one is a maximum and the right one a minimum")
    return (
        "g tends to ±∞. At x = (±arcosh √w − v)/w, h = ±√(1 − 1/w) and g′ = 0, with g″ < 0 on the "
        "left and g″ > 0 on the right."
    )


def slope_has_three_signs(_: PaperNetworks) -> str:
    slope = w * (y**2 - PIVOT**2)
    _require_identity(diff(g, x), slope.subs(y, h), "g′ = w(h² − p₊²)")
    _require_sign_by_region(slope, "g′")
    require_positive((1 - diff(g, x)).subs(h, tanh(y)), "h′ = 1 − g′ > 0")
    return "h′ > 0, so g′ < 1; and g′ = w(h² − p₊²) is negative just where |h| < p₊."


def tipping_points_are_ordered(_: PaperNetworks) -> str:
    require_equal(TIPPING_POINT.subs(w, 1), 0, "v₋ = 0 at w = 1")
    _require_identity(diff(TIPPING_POINT, w), PIVOT, "dv₋/dw = p₊")
    require_positive(_above_one(PIVOT).simplify(), "p₊ > 0")
    return "v₋ is 0 at w = 1 and dv₋/dw = p₊ > 0, so v₊ = −v₋ < 0 < v₋ for all w > 1."


def maximum_exceeds_minimum(_: PaperNetworks) -> str:
    drop = g.subs(x, _stationary_point(-1)) - g.subs(x, _stationary_point(1))
    _require_identity(drop, 2 * TIPPING_POINT / w, "g falls by 2v₋/w")
    return "Between its stationary points g falls by 2v₋/w, so it does not rise across the gap."


def inputs_translate_the_curve(_: PaperNetworks) -> str:
    d = (u - v) / w
    require_equal(g.subs(v, u), g.subs(x, x + d) - d, "g_u(x) = g_v(x + d) − d")
    require_equal(diff(g, x).subs(v, u), diff(g, x).subs(x, x + d), "g′_u(x) = g′_v(x + d)")
    for side in SIDES:
        at = _stationary_point(side)
        require_equal(at.subs(v, u), at - d, "the stationary points move by −d")
    return "With d = (u − v)/w, the identities for g, g′ and both stationary points reduce to 0."


def tangencies(_: PaperNetworks) -> str:
    for side in SIDES:
        at, tipping_point = _stationary_point(side), -side * TIPPING_POINT
        _require_identity(g.subs(x, at), (tipping_point - v) / w, "g's extrema are (v± − v)/w")
        _require_identity(at.subs(v, tipping_point), side * PIVOT, "the tangencies are at p±")
    return (
        "g's extrema are (v± − v)/w, with v₋ = −v₊ = √(w(w − 1)) − arcosh √w. So each is 0 for "
        "just one v, and then it lies at the pivot p± = ±√(1 − 1/w)."
    )


def one_fixpoint_in_each_region(_: PaperNetworks) -> str:
    require_equal(h.subs(v, PHI), x, "x is a fixpoint for v = φ(x)")
    numerator = w * (y**2 - PIVOT**2)
    _require_identity(diff(PHI, x), numerator.subs(y, x) / (1 - x**2), "φ′ = w(x² − p₊²)/(1 − x²)")
    _require_sign_by_region(numerator, "φ′")
    for side in SIDES:
        require_limit(PHI, x, side, side * oo)
        turn = h.subs({x: side * PIVOT, v: -side * TIPPING_POINT})
        _require_identity(turn, side * PIVOT, "φ(p±) = v±")
    return (
        "The fixpoints solve φ(x) = artanh x − wx = v. As φ′ = w(x² − p₊²)/(1 − x²), φ rises from "
        "−∞ to v₋ at p₋, falls to v₊ at p₊, and rises to ∞."
    )


CLAIMS = (
    Claim(
        name="Proposition 8",
        statement="A neuron with 0 ≤ w ≤ 1 has exactly one fixpoint for each constant input.",
        status=Status.HOLDS,
        method=Method.SYMBOLIC,
        reach="The step from these signs to a single zero is by the intermediate and mean value "
        "theorems, and is not mechanised.",
        checks=(zeros_lie_between_the_bounds, small_weights_give_a_rising_curve),
    ),
    Claim(
        name="Proposition 9",
        statement="For w > 1, g(x) = x − tanh(wx + v) rises, falls and rises, with slope below 1.",
        status=Status.CORRECTED,
        method=Method.SYMBOLIC,
        reach="g rises on each outer interval, though not on their union. The step from the sign "
        "of a derivative to monotonicity is not mechanised.",
        checks=(
            stationary_points,
            slope_has_three_signs,
            maximum_exceeds_minimum,
            tipping_points_are_ordered,
        ),
    ),
    Claim(
        name="Proposition 10",
        statement="Changing v slides the graph of g along the diagonal, and that of g′ sideways.",
        status=Status.HOLDS,
        method=Method.SYMBOLIC,
        reach="Complete for w > 1, the setting of section 4.4. The appendix also admits w = 0, "
        "where the shift is undefined.",
        checks=(stationary_points, inputs_translate_the_curve),
    ),
    Claim(
        name="Proposition 11",
        statement="For w > 1, g touches zero at just two inputs, v₊ < v₋.",
        status=Status.HOLDS,
        method=Method.SYMBOLIC,
        reach="The closed forms also show that the two inputs exist. The step from dv₋/dw > 0 to "
        "v₋ > 0 is not mechanised.",
        checks=(stationary_points, tangencies, tipping_points_are_ordered),
        illustrations=(reference.pivots,),
    ),
    Claim(
        name="Proposition 12",
        statement="For w > 1 there are 1 to 3 fixpoints, and the pivots separate them for every v.",
        status=Status.HOLDS,
        method=Method.SYMBOLIC,
        reach="From the shape of φ, there are 3, 2 or 1 fixpoints as |v| is below, at or above v₋, "
        "and the middle region has one only when there are 3. That last step is not mechanised.",
        checks=(
            zeros_lie_between_the_bounds,
            one_fixpoint_in_each_region,
            tipping_points_are_ordered,
        ),
        illustrations=(reference.fixpoints,),
    ),
)
