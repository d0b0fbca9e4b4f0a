"""The activations: one row for each. `docs/certificate.md`, section 2, defines them.

Reading a model needs only their names, so this module imports neither NumPy nor Arb.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any, Literal

# Linear and relu are exact on rationals. The checker has one kind of line for each other shape.
Shape = Literal["exact", "odd", "sigmoid", "convex"]

_ERF_NODES = 512


@dataclass(frozen=True)
class CurveKind:
    """A function that falls up to `turn` and rises after it.

    `formula` takes NumPy and an array, and `ball` takes one of Arb's balls. The checker accepts
    only arguments strictly inside `domain`.
    """

    name: str
    shape: Shape
    range: tuple[float, float]
    formula: Callable[[Any, Any], Any]
    ball: Callable[[Any], Any]
    turn: float = -inf
    domain: tuple[float, float] = (-inf, inf)

    def value(self, sums: Any) -> Any:
        return self.formula(sums.__array_namespace__(), sums)

    def float32_error(self, size: Any) -> Any:
        """How far a float32 run may be from a true value of at most this magnitude."""
        if self.shape == "convex":
            return 2.0**-20 * (1 + size)
        return 0.0 if self.shape == "exact" else 2.0**-20

    def __reduce__(self) -> tuple[Any, ...]:
        """Its functions cannot be pickled, and every process has the table."""
        return _named, (self.name,)


def _erf(np: Any, x: Any) -> Any:
    """NumPy has none. Taylor's cubic at the nearest node of a table is within 10⁻¹²."""
    size = np.fmin(np.abs(x), 6.0)
    index = np.rint(size * _ERF_NODES).astype(np.intp)
    values, slopes = _erf_table(np)
    node = index / _ERF_NODES
    d = size - node
    rise = slopes[index] * d * (1 - node * d + (2 * node * node - 1) * d * d / 3)
    return (np.sign(x) * (values[index] + rise)).astype(x.dtype)


@cache
def _erf_table(np: Any) -> tuple[Any, Any]:
    nodes = np.arange(6 * _ERF_NODES + 1) / _ERF_NODES
    return np.array(list(map(math.erf, nodes))), 2 / math.sqrt(math.pi) * np.exp(-nodes * nodes)


CURVES: Mapping[str, CurveKind] = {
    curve.name: curve
    for curve in (
        CurveKind("tanh", "odd", (-1, 1), lambda np, x: np.tanh(x), lambda x: x.tanh()),
        CurveKind(
            "sigmoid",
            "sigmoid",
            (0, 1),
            lambda np, x: 0.5 + 0.5 * np.tanh(0.5 * x),
            lambda x: (1 + (x / 2).tanh()) / 2,
        ),
        CurveKind("relu", "exact", (0, inf), lambda np, x: np.maximum(x, 0), lambda x: max(x, 0)),
        CurveKind("linear", "exact", (-inf, inf), lambda np, x: x, lambda x: x),
        CurveKind("erf", "odd", (-1, 1), _erf, lambda x: x.erf()),
        CurveKind(
            "exp",
            "convex",
            (0, inf),
            lambda np, x: np.exp(np.minimum(x, 80)),
            lambda x: x.exp(),
            domain=(-inf, 20),
        ),
        CurveKind(
            "softplus",
            "convex",
            (0, inf),
            lambda np, x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
            lambda x: x.exp().log1p(),
        ),
        CurveKind(
            "rsqrt",
            "convex",
            (0, inf),
            lambda np, x: 1 / np.sqrt(np.maximum(x, 1e-36)),
            lambda x: x.rsqrt(),
            turn=inf,
            domain=(0, inf),
        ),
        CurveKind("square", "convex", (0, inf), lambda np, x: x * x, lambda x: x * x, turn=0),
    )
}


def _named(name: str) -> CurveKind:
    return CURVES[name]
