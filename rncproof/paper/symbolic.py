"""Identities and signs that sympy must establish. What it cannot decide fails."""

import sympy
from sympy import Expr

from rncproof.paper.failure import require


def require_equal(left: Expr, right: Expr | int, what: str) -> None:
    residue = sympy.simplify(left - right)
    require(residue == 0, f"sympy does not confirm that {what}: it is left with {residue}.")


def require_positive(expression: Expr, what: str) -> None:
    """For all values that the assumptions on its symbols allow."""
    factored = sympy.factor(expression.rewrite(sympy.exp))
    require(factored.is_positive, f"sympy does not confirm that {what}: the sign of {factored}.")


def require_limit(expression: Expr, x: Expr, at: Expr | int, value: Expr | int) -> None:
    """The limit at a finite point is taken from the side of 0."""
    found = sympy.limit(expression, x, at, "-" if at > 0 else "+")
    require(found == value, f"The limit of {expression} at {at} is {found}, not {value}.")
