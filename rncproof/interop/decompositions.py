"""Every framework's operators, as affine maps, curves, products and mixes.

Each one rounds wherever the frameworks do, or more, so that the checker's float32 bounds hold for
them: no two weights are multiplied out, and a sum is merged only into the sum that reads it. Where
there is a choice, each part reads its argument once or rises with it, which keeps intervals tight.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rncproof.errors import InputError
from rncproof.interop.network import Array, Final, Weight, exact, unsupported
from rncproof.interop.tracing.graph import Graph, Operand, Traced, Value

Activation = Callable[[Traced], Traced]


def _curve(kind: str, x: Traced) -> Traced:
    return x.graph.apply(kind, x)


tanh, sigmoid, relu, erf, exp, softplus, rsqrt = (
    partial(_curve, kind) for kind in ("tanh", "sigmoid", "relu", "erf", "exp", "softplus", "rsqrt")
)


def linear(x: Traced) -> Traced:
    return x


def unmerged(x: Traced) -> Traced:
    """The same value. A unit that reads it does not repeat its terms."""
    return x.graph.apply("copy", x)


def scale(x: Traced, factor: Weight) -> Traced:
    return x if factor == 1 else -x if factor == -1 else x * factor


def mix(z: Operand, a: Operand, b: Operand) -> Traced:
    """z·a + (1 − z)·b."""
    return graph_of(z, a, b).apply("mix", z, a, b)


# Powers and quotients. `rsqrt` has no value at or below 0, so no claim can rest on such a run.


def square(x: Traced) -> Traced:
    return x * x


def sqrt(x: Traced) -> Traced:
    return x * rsqrt(unmerged(x))


def reciprocal(x: Traced) -> Traced:
    radicand = _radicand(x)
    return square(rsqrt(x)) if radicand is None else rsqrt(radicand)


def divide(a: Operand, b: Operand) -> Traced:
    if isinstance(b, Traced):
        return reciprocal(b) if isinstance(a, int | float) and a == 1 else a * reciprocal(b)
    b = np.asarray(b)
    if not b.all():
        raise unsupported("division by zero")
    distinct, places = np.unique(b, return_inverse=True)
    factors = np.array([1 / exact(number) for number in distinct.tolist()], object)
    return graph_of(a).lift(a) * graph_of(a).lift(factors)[places.reshape(b.shape)]


def power(x: Traced, exponent: Weight) -> Traced:
    if exponent == -0.5:
        return rsqrt(x)
    if exponent < 0:
        return reciprocal(power(x, -exponent))
    if exponent in (0.5, 1):
        return x if exponent == 1 else sqrt(x)
    if exponent not in range(2, 9):
        raise unsupported(f"the power {exponent}")
    return x * power(x, exponent - 1) if exponent % 2 else square(power(x, exponent // 2))


def _radicand(x: Traced) -> Traced | None:
    """s, if x is `sqrt(s)`."""
    if (factors := _operands(x, "product")) and (root := _operands(factors[1], "rsqrt")):
        return factors[0] if x.graph.same(factors[0], root[0]) else None
    return None


# Functions with corners.


def clip(x: Traced, low: Weight | None, high: Weight | None) -> Traced:
    low, high = None if low == -np.inf else low, None if high == np.inf else high
    if low is not None and high is not None and low > high:
        raise unsupported("clipping to an empty range")
    if high is None and low is not None and low > 0 and (radicand := _radicand(x)) is not None:
        # A guarded norm: the bound goes under the root, where it keeps `rsqrt` in its domain.
        return sqrt(clip(radicand, low * low, None))
    if low is not None:
        x = relu(x + -low)
    if high is not None:
        return high - relu(exact(high) - exact(low or 0) - x)
    return x + low if low else x


def hard_sigmoid(x: Traced, slope: Weight = Fraction(1, 6), offset: Weight = 0.5) -> Traced:
    return clip(x * slope + offset, 0, 1)


def leaky_relu(x: Traced, slope: Operand = 0.01) -> Traced:
    return relu(x) + relu(-x) * -slope


def absolute(x: Traced) -> Traced:
    return relu(unmerged(x)) + relu(-x)


def maximum(a: Operand, b: Operand) -> Traced:
    a, b = (a, b) if isinstance(a, Traced) else (b, a)
    a = graph_of(a).lift(a)
    if not isinstance(b, Traced) and (bound := np.asarray(b)).size == 1 and bound.ndim <= a.ndim:
        return clip(a, bound.item(), None)
    return relu(a - b) + b


def minimum(a: Operand, b: Operand) -> Traced:
    return -maximum(-a, -b)


def greater(a: Operand, b: Operand, or_equal: bool = False) -> Value:
    """A mask for `where`, which is continuous, so that > and ≥ are one; or a test of an index."""
    graph, is_above = graph_of(a, b), isinstance(a, Traced)
    x, bound = (graph.lift(a), b) if is_above else (graph.lift(b), a)
    if graph.kinds(x) != {"token"} or isinstance(bound, Traced) or np.any(np.asarray(bound) > 0):
        return graph.apply("greater", a, b)
    # No index is negative, so x > 0 and x ≤ 0 are tests for padding.
    if is_above != or_equal and np.any(np.asarray(bound) == 0):
        equal(x, np.array(0))
    return np.full(np.broadcast_shapes(x.shape, np.asarray(bound).shape), is_above)


def where(mask: Traced, yes: Operand, no: Operand) -> Traced:
    """A choice that is continuous: f(x) above c and g(x) below, with f(c) = g(c); or an extreme.

    It becomes f(max(x, c)) + g(min(x, c)) − f(c).
    """
    graph = mask.graph
    arrays = np.broadcast_arrays(mask.nodes, graph.lift(yes).nodes, graph.lift(no).nodes)
    mask, yes, no = (Traced(graph, nodes) for nodes in arrays)
    # PyTorch exports `lerp` as a choice between two spellings of one function.
    if graph.same(yes, no):
        return yes
    if sides := _operands(mask, "greater"):
        a, b = sides
        if graph.same(yes, a) and graph.same(no, b):
            return maximum(a, b)
        if graph.same(yes, b) and graph.same(no, a):
            return a - relu(a - b)
        for x, c, above, below in ((a, b, yes, no), (b, a, no, yes)):
            if _is_fixed(c) and _is_function_of(above, x) and _is_function_of(below, x):
                at_corner = _substituted(above, x, c)
                if graph.same(at_corner, _substituted(below, x, c)):
                    high, low = relu(unmerged(x) - c) + c, c - relu(c - x)
                    return _substituted(above, x, high) + _substituted(below, x, low) - at_corner
    raise unsupported("a choice that depends on the word and makes the value jump")


def _is_function_of(value: Traced, x: Traced) -> bool:
    """Whether each of its numbers is computed from that of `x` alone, all in one way."""
    if value.graph.same(value, x) or _is_fixed(value):
        return True
    kind = min(value.graph.kinds(value))
    operands = [] if kind == "row" else _operands(value, kind)
    return bool(operands) and all(_is_function_of(operand, x) for operand in operands)


def _substituted(value: Traced, old: Traced, new: Traced) -> Traced:
    graph = value.graph
    if graph.same(value, old):
        return new
    if _is_fixed(value):
        return value
    (kind,) = graph.kinds(value)
    return graph.apply(kind, *(_substituted(x, old, new) for x in _operands(value, kind)))


def equal(a: Value, b: Value) -> Value:
    """A one-hot encoding; or a test for padding, which fails once padding is no letter."""
    graph = graph_of(a, b)
    tokens, other = (a, b) if isinstance(a, Traced) else (graph.lift(b), a)
    if isinstance(other, Traced) or graph.kinds(tokens) - {"token"}:
        raise unsupported("comparing values that depend on the word")
    other = np.asarray(other)
    is_row = other.size > 1 and other.shape[-1] == other.size and other.ndim <= tokens.ndim
    if is_row and tokens.shape[-1] == 1 and np.all(other == np.arange(other.size)):
        return graph.lookup(np.eye(other.size), tokens[..., 0])
    for index in other.ravel().tolist():
        if index >= 0 and index not in graph.shared.skipped:
            raise InputError(
                f"treats the index {index} specially, as a mask does; "
                "leave its letter out with --skip-letters"
            )
    return np.zeros(np.broadcast_shapes(tokens.shape, other.shape), dtype=bool)


# Smooth activations. The constants are those of a source in `dtype`.


def silu(x: Traced) -> Traced:
    return x * sigmoid(unmerged(x))


def gelu(x: Traced, by_tanh: bool = False, dtype: type[np.floating] = np.float32) -> Traced:
    if not by_tanh:
        return x * (0.5 * erf(x * float(dtype(math.sqrt(0.5)))) + 0.5)
    inner = unmerged(x) + float(dtype(0.044715)) * power(x, 3)
    return x * (0.5 * tanh(inner * float(dtype(math.sqrt(2 / math.pi)))) + 0.5)


def elu(x: Traced, alpha: Weight = 1, scale: Weight = 1, input_scale: Weight = 1) -> Traced:
    below = exp(relu(-x) * -input_scale) - 1
    return (relu(unmerged(x)) + below * alpha) * scale


def mish(x: Traced) -> Traced:
    return x * tanh(softplus(unmerged(x)))


def softsign(x: Traced) -> Traced:
    return divide(x, absolute(x) + 1)


def hard_swish(x: Traced) -> Traced:
    return x * hard_sigmoid(x)


def log_sigmoid(x: Traced) -> Traced:
    return -softplus(-x)


# Reductions and normalisations.


def total(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    ends = range(-len(axes), 0)
    summands = np.moveaxis(x.nodes, axes, ends)
    sums = x.graph.total(Traced(x.graph, summands.reshape(*summands.shape[: ends.start], -1)))
    return sums.moved(lambda nodes: np.expand_dims(nodes, tuple(axes))) if keep else sums


def mean(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    return total(unmerged(x), axes, keep) * Fraction(1, math.prod(x.shape[i] for i in axes))


def largest(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    for axis in axes:
        if np.ptp(x.graph["time"][x.nodes], axis=axis).any():
            raise unsupported("a maximum over the steps, as pooling takes it,")
        x = stack([reduce(maximum, unstack(x, axis))], axis)
    return x if keep else x.moved(lambda nodes: nodes.squeeze(tuple(axes)))


def smallest(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    return -largest(-x, axes, keep)


def variance(x: Traced, axes: Sequence[int], keep: bool = False, correction: float = 0) -> Traced:
    count = math.prod(x.shape[i] for i in axes) - exact(correction)
    return total(square(unmerged(x) - mean(x, axes, True)), axes, keep) * (1 / count)


def norm(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    return sqrt(total(square(unmerged(x)), axes, keep))


def rms_norm(x: Traced, axes: Sequence[int], eps: Weight, weight: Value | None = None) -> Traced:
    return _affine(x * rsqrt(mean(square(unmerged(x)), axes, True) + eps), weight, None)


def layer_norm(
    x: Traced,
    axes: Sequence[int],
    eps: Weight,
    weight: Value | None = None,
    bias: Value | None = None,
) -> Traced:
    """Each square centres its value anew, so the variance may round as Welford's method does."""
    centred = unmerged(x) - mean(x, axes, True)
    return _affine(centred * rsqrt(mean(square(centred), axes, True) + eps), weight, bias)


def group_norm(
    x: Traced, groups: int, eps: Weight, weight: Value | None = None, bias: Value | None = None
) -> Traced:
    """The channels are on axis 1, and `weight` and `bias` have one number for each."""
    normalised = layer_norm(x.reshape(x.shape[0], groups, -1), [2], eps).reshape(*x.shape)
    column = (slice(None), *[None] * (x.ndim - 2))
    return _affine(normalised, *(None if y is None else y[column] for y in (weight, bias)))


def batch_norm(
    x: Traced,
    axis: int,
    mean: Array,
    variance: Array,
    eps: Weight,
    weight: Array | None = None,
    bias: Array | None = None,
) -> Traced:
    """In evaluation mode. The factor is rounded to the variance's type, as the frameworks' is."""
    factor = (1.0 if weight is None else weight) / np.sqrt(variance.astype(np.float64) + float(eps))
    factor = factor.astype(np.promote_types(variance.dtype, np.float32))
    return _affine(x.moveaxis(axis, -1) - mean, factor, bias).moveaxis(-1, axis)


def _affine(x: Traced, weight: Value | None, bias: Value | None) -> Traced:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def convolve(
    x: Traced,
    weight: Array,
    bias: Value | None = None,
    padding: tuple[int, int] = (0, 0),
    dilation: int = 1,
    groups: int = 1,
) -> Traced:
    """`x` has the axes (batch, channel, place), and `weight` (output, channel of a group, tap)."""
    graph, (outputs, _, taps) = x.graph, weight.shape
    span = (taps - 1) * dilation + 1
    graph.note_delay(x, 2, span - 1)
    padded = np.pad(x.nodes, [(0, 0), (0, 0), padding], constant_values=graph.lift(0).nodes)
    windows = sliding_window_view(padded, span, axis=2)[..., ::dilation]
    batch, _, places, _ = windows.shape
    vectors = windows.reshape(batch, groups, -1, places, taps).swapaxes(2, 3)
    vectors = vectors.reshape(batch, groups, places, -1)
    sums = Traced(graph, vectors) @ weight.reshape(groups, outputs // groups, -1).mT
    result = sums.swapaxes(2, 3).reshape(batch, outputs, places)
    return result if bias is None else result + bias[:, None]


def final(kind: Final, x: Traced, axis: int) -> Traced:
    """A softmax along `axis`, or an argmax, which leaves that axis with one entry."""
    graph, nodes = x.graph, np.moveaxis(x.nodes, axis, -1)
    coordinates = np.arange(nodes.shape[-1])
    if kind == "argmax" and _is_whole_softmax(Traced(graph, nodes)):
        vectors = graph.operands(nodes[..., 0]).reshape(nodes.shape[:-1])
    else:
        vectors = graph.add("vector", nodes).nodes
    result = graph.add(kind, vectors[..., None, None], 0 if kind == "argmax" else coordinates)
    return result.moveaxis(-1, axis)


def argmax(x: Traced, axis: int, keep: bool = False) -> Traced:
    choice = final("argmax", x, axis)
    return choice if keep else choice.moveaxis(axis, 0)[0]


def log(x: Traced) -> Traced:
    """Only that of a softmax, which keeps the largest output the largest."""
    if not (vectors := _operands(x, "softmax")):
        raise unsupported("a logarithm, but for that of a final softmax,")
    return x.graph.add("log_softmax", vectors[0].nodes[..., None], x.graph["data"][x.nodes])


def logsumexp(x: Traced, axes: Sequence[int], keep: bool = False) -> Traced:
    """Only `subtract` can read it."""
    if [axis % x.ndim for axis in axes] != [x.ndim - 1]:
        raise unsupported("logsumexp over another axis than the last")
    result = x.graph.add("logsumexp", x.graph.add("vector", x.nodes).nodes[..., None])
    return result[..., None] if keep else result


def subtract(a: Any, b: Any) -> Any:
    """x − logsumexp(x) is the logarithm of a softmax."""
    if isinstance(a, Traced) and isinstance(b, Traced) and b.shape == (*a.shape[:-1], 1):
        vectors = _operands(b, "logsumexp")
        if vectors and np.array_equal(a.graph.operands(vectors[0].nodes), a.nodes.ravel()):
            return final("log_softmax", a, -1)
    return a - b


def _is_whole_softmax(x: Traced) -> bool:
    """Whether the last axis holds one softmax, all of it and in order."""
    graph, size = x.graph, x.shape[-1]
    vectors = _operands(x, "softmax") or _operands(x, "log_softmax")
    if not vectors or np.ptp(vectors[0].nodes, axis=-1).any():
        return False
    in_order = np.all(graph["data"][x.nodes] == np.arange(size))
    return bool(in_order and np.all(graph["arity"][vectors[0].nodes] == size))


def concatenate(parts: Sequence[Value], axis: int) -> Traced:
    graph = graph_of(*parts)
    return Traced(graph, np.concatenate([graph.lift(x).nodes for x in parts], axis))


def stack(parts: Sequence[Any], axis: int) -> Any:
    if not any(isinstance(part, Traced) for part in parts):
        return np.stack(parts, axis)
    return concatenate([part[None] for part in parts], 0).moveaxis(0, axis)


def unstack(x: Value, axis: int) -> list[Any]:
    before: Any = (slice(None),) * (axis % x.ndim)
    return [x[(*before, i, ...)] for i in range(x.shape[axis])]


def graph_of(*values: Operand) -> Graph:
    return next(x.graph for x in values if isinstance(x, Traced))


def _operands(x: Traced, kind: str) -> list[Traced]:
    """Those of its nodes, if all are of this kind and have equally many."""
    graph = x.graph
    if graph.kinds(x) != {kind} or np.ptp(graph["arity"][x.nodes]):
        return []
    operands = graph.operands(x.nodes).reshape(x.nodes.size, -1)
    return [Traced(graph, nodes.reshape(x.shape)) for nodes in operands.T]


def _is_fixed(x: Traced) -> bool:
    return x.graph.kinds(x) <= {"constant", "rational"}
