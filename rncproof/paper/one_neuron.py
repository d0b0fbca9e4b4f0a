"""The identities behind Propositions 8 to 12, on h(x) = tanh(wx + v) and g(x) = x − h(x).

sympy must reduce each to 0, for all w and v. The steps from them to the claims are Coq's.
"""

from sympy import Expr, acosh, asinh, atanh, diff, sqrt, symbols, tanh

from rncproof.paper.instances import Instances
from rncproof.paper.results import require

x, u, v = symbols("x u v", real=True)
w, k = symbols("w k", positive=True)

h = tanh(w * x + v)
g = x - h
# x is a fixpoint exactly when v = φ(x).
PHI = atanh(x) - w * x
# p₊ = −p₋, and v₋ = −v₊.
PIVOT = sqrt(1 - 1 / w)
TIPPING_POINT = sqrt(w * (w - 1)) - acosh(sqrt(w))
# The local minimum and the local maximum of g, by the sign of h there.
TURNS = {side: (side * acosh(sqrt(w)) - v) / w for side in (1, -1)}


def _require_equal(left: Expr, right: Expr, what: str) -> None:
    """w = 1 + k² ranges over all w > 1, and then arcosh √w is arsinh k."""
    residue = left - right
    if residue.has(acosh):
        residue = residue.subs(acosh(sqrt(w)), asinh(k)).subs(w, 1 + k**2)
    residue = residue.simplify()
    require(residue == 0, f"sympy does not confirm that {what}: it is left with {residue}.")


def small_weights_give_a_rising_curve(_: Instances) -> str:
    _require_equal(diff(g, x), (1 - w) + w * h**2, "g′ = (1 − w) + w·h²")
    return "g′ = (1 − w) + w·h², and neither term is negative for 0 ≤ w ≤ 1."


def stationary_points(_: Instances) -> str:
    _require_equal(diff(g, x), w * (h**2 - PIVOT**2), "g′ = w(h² − p₊²)")
    for side, turn in TURNS.items():
        _require_equal(h.subs(x, turn), side * PIVOT, "h = ±p₊ at the stationary points")
    return "g′ = w(h² − p₊²) with p₊ = √(1 − 1/w), and h = ±p₊ at x = (±arcosh √w − v)/w."


def inputs_translate_the_curve(_: Instances) -> str:
    d = (u - v) / w
    _require_equal(g.subs(v, u), g.subs(x, x + d) - d, "g_u(x) = g_v(x + d) − d")
    _require_equal(diff(g, x).subs(v, u), diff(g, x).subs(x, x + d), "g′_u(x) = g′_v(x + d)")
    for turn in TURNS.values():
        _require_equal(turn.subs(v, u), turn - d, "the stationary points move by −d")
    return "With d = (u − v)/w, the identities for g, g′ and both stationary points reduce to 0."


def tangencies(_: Instances) -> str:
    for side, turn in TURNS.items():
        tipping_point = -side * TIPPING_POINT
        _require_equal(g.subs(x, turn), (tipping_point - v) / w, "g's extrema are (v± − v)/w")
        _require_equal(turn.subs(v, tipping_point), side * PIVOT, "the tangencies are at p±")
    return "g's extrema are (v± − v)/w. Each is 0 for just one v, and then lies at the pivot p±."


def one_fixpoint_in_each_region(_: Instances) -> str:
    _require_equal(h.subs(v, PHI), x, "x is a fixpoint for v = φ(x)")
    _require_equal(diff(PHI, x), w * (x**2 - PIVOT**2) / (1 - x**2), "φ′ changes sign at p±")
    return "The fixpoints solve φ(x) = artanh x − wx = v, and φ′ = w(x² − p₊²)/(1 − x²)."
