"""The rules of PyTorch's operators that compute, and do not only move values."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from rncproof.interop.network import unsupported
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value


def compute(
    circuit: TracedGraph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]
) -> Value:
    for rules in (_sum_or_product, _curve, _reduction, _encoding):
        if (value := rules(circuit, name, operands, settings)) is not None:
            return value
    raise unsupported(f"the operator {name.strip('_')}")


def _sum_or_product(
    circuit: TracedGraph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]
) -> Value | None:
    a, b, c = _padded(operands)
    match name:
        case "add" | "sub" | "rsub":
            alpha = settings.get("alpha", 1 if c is None else c) * (1 if name == "add" else -1)
            a, b = (b, a) if name == "rsub" else (a, b)
            return circuit.add(a, circuit.scale(b, alpha))
        case "neg":
            return circuit.scale(a, -1)
        case "mul":
            return circuit.multiply(a, b)
        case "pow" if isinstance(b, int | float) and b == 2:
            return circuit.multiply(a, a)
        case "div" if settings.get("rounding_mode") is None:
            return circuit.divide(a, b)
        case "lerp":
            return circuit.mix(c, b, a)
        case "mm" | "bmm" | "mv" | "dot":
            return circuit.matmul(a, b)
        case "addmm" | "addmv" | "baddbmm" | "addcmul":
            product = circuit.multiply(b, c) if name == "addcmul" else circuit.matmul(b, c)
            alpha, beta = settings.get("alpha", settings.get("value", 1)), settings.get("beta", 1)
            return circuit.add(circuit.scale(product, alpha), circuit.scale(a, beta))
        case "_trilinear" if list(operands[3:7]) == [[1, 3], [0], [1, 2], [2, 3]]:
            return _bilinear(circuit, a, b, c)
    return None


def _curve(
    circuit: TracedGraph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]
) -> Value | None:
    a, b, c = _padded(operands)
    match name:
        case "tanh" | "sigmoid" | "relu":
            return circuit.activate(name, a)
        case "hardsigmoid":
            return circuit.hard_sigmoid(a, Fraction(1, 6), Fraction(1, 2))
        case "hardtanh":
            return circuit.clip(a, -1 if b is None else b, 1 if c is None else c)
        case "clamp" | "clamp_min" | "clamp_max":
            low, high = (None, b) if name == "clamp_max" else (b, c)
            if all(isinstance(bound, int | float | None) for bound in (low, high)):
                return circuit.clip(a, low, high)
        case "leaky_relu":
            below = circuit.activate("relu", circuit.scale(a, -1))
            leak = circuit.scale(below, -(0.01 if b is None else b))
            return circuit.add(circuit.activate("relu", a), leak)
        case "glu":
            value, gate = map(Traced, np.split(circuit.lift(a), 2, -1 if b is None else b))
            return circuit.multiply(value, circuit.activate("sigmoid", gate))
    return None


def _reduction(
    circuit: TracedGraph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]
) -> Value | None:
    a, axes, keeps_axes = _padded(operands)
    match name:
        case "sum" if axes:
            sums = circuit.total(a, axes)
            return Traced(np.expand_dims(sums.nodes, axes)) if keeps_axes else sums
        case "_softmax":
            return circuit.finish("softmax", a, axes)
        case "_log_softmax":
            return circuit.finish("log_softmax", a, axes)
        case "argmax" if axes is not None:
            choice = circuit.finish("argmax", a, axes)
            return choice if keeps_axes else Traced(choice.nodes.squeeze(axes))
    return None


def _encoding(
    circuit: TracedGraph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]
) -> Value | None:
    """What a module does with the indices of letters."""
    a, b, c = _padded(operands)
    match name:
        case "embedding":
            return circuit.lookup(a, b)
        case "eq":
            return circuit.equal(a, b)
        # No index is negative, so `> 0` is a test for padding too.
        case "ne" | "gt" if name == "ne" or (isinstance(b, int) and b == 0):
            same = circuit.equal(a, b)
            return None if isinstance(same, Traced) else ~same
        case "scatter" if _is_one_hot(*operands[:4]) and "reduce" not in settings:
            rows = circuit.lookup(np.eye(a.shape[b]), Traced(c.nodes.squeeze(b)))
            return Traced(np.moveaxis(rows.nodes, -1, b))
    return None


def _is_one_hot(blank: Value, axis: int, indices: Value, value: Any) -> bool:
    """Whether this scatters a single 1 into each row of zeros."""
    if isinstance(blank, Traced) or isinstance(value, Traced) or not isinstance(indices, Traced):
        return False
    rows = blank.sum(axis, keepdims=True).shape
    return indices.nodes.shape == rows and not blank.any() and bool(np.all(value == 1))


def _bilinear(circuit: TracedGraph, left: Value, weights: Value, right: Value) -> Value | None:
    """Σ leftᵢ·weightsₖᵢⱼ·rightⱼ, summed over i first, as `nn.Bilinear` does it."""
    if isinstance(weights, Traced):
        return None
    halves = circuit.matmul(left, weights).nodes.swapaxes(0, 1)
    return circuit.total(
        circuit.multiply(Traced(halves), Traced(circuit.lift(right)[:, None])), [2]
    )


def _padded(operands: Sequence[Any]) -> list[Any]:
    """The first three. PyTorch leaves out those at the end that have their default values."""
    return [*operands, None, None][:3]
