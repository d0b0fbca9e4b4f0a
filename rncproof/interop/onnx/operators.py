"""What each operator does to values that depend on the word."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from rncproof.errors import InputError
from rncproof.interop.network import Array, unsupported
from rncproof.interop.onnx.constants import softmax_axis
from rncproof.interop.onnx.einsum import einsum
from rncproof.interop.onnx.graph import Operation, padded
from rncproof.interop.onnx.known import COMPARISONS, REALS
from rncproof.interop.onnx.recurrent import HARD_OFFSET, HARD_SLOPE, layer_of
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import Traced, Value
from rncproof.interop.tracing.recurrence import run_layer

ARITHMETIC = ("Add", "Sum", "Sub", "Neg", "Mul", "Div", "ReduceSum", "MatMul", "Gemm", "Einsum")
CURVES = ("Tanh", "Sigmoid", "Relu", "HardSigmoid", "Clip", "Min", "Max")
# The largest float32, which Clip has for "no bound".
_UNBOUNDED = float(np.finfo(np.float32).max)
_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual", "Equal": "Equal"}
_MIRRORED |= {b: a for a, b in _MIRRORED.items()}


def trace_operator(circuit: TracedGraph, node: Operation, inputs: list[Any], opset: int) -> Value:
    """At least one input is traced."""
    kind, settings, a = node.kind, node.attributes, inputs[0]
    if kind in ARITHMETIC:
        return _arithmetic(circuit, node, inputs)
    if kind in CURVES:
        return _curve(circuit, node, inputs)
    if kind in COMPARISONS:
        return _compare(circuit, node, *inputs)
    if kind in ("Softmax", "LogSoftmax"):
        rows, axis = softmax_axis(node, a.nodes, opset)
        result = circuit.finish(
            "softmax" if kind == "Softmax" else "log_softmax", Traced(rows), axis
        )
        return Traced(result.nodes.reshape(a.nodes.shape))
    if kind == "ArgMax":
        # `select_last_index` matters only in a tie, which has no label.
        axis = settings.get("axis", 0)
        choice = circuit.finish("argmax", a, axis)
        return choice if settings.get("keepdims", 1) else Traced(choice.nodes.squeeze(axis))
    if kind in ("Cast", "CastLike"):
        code = settings.get("to") or helper.np_dtype_to_tensor_dtype(inputs[1].dtype)
        target = TensorProto.DataType.Name(code)
        if target in REALS or (target in ("INT32", "INT64") and circuit.is_whole(a)):
            return Traced(a.nodes)
        raise unsupported(f"the Cast to {target.lower()}, in {node.place},")
    if kind == "Gather":
        return circuit.lookup(a, inputs[1], settings.get("axis", 0))
    if kind == "OneHot" and not any(isinstance(x, Traced) for x in inputs[1:]):
        off, on = inputs[2].tolist()
        rows = circuit.lookup(np.where(np.eye(int(inputs[1].item())), on, off), a).nodes
        return Traced(np.moveaxis(rows, -1, settings.get("axis", -1)))
    raise _on_the_word(node)


def trace_layer(circuit: TracedGraph, node: Operation, inputs: Sequence[Any]) -> list[Value]:
    """RNN, GRU or LSTM: every output, and then the last value of each part of the state."""
    x, weight, recurrent, bias, lengths, h, c, peepholes = padded(inputs, 8)
    if any(isinstance(value, Traced) for value in (weight, recurrent, bias, lengths, peepholes)):
        raise unsupported(f"{node.place}, whose weights or lengths depend on the word,")
    layer = layer_of(node, weight, recurrent, bias, peepholes)
    # The axis of the batch is 1 by default, beside that of time or of the direction.
    batch_axis = 1 - node.attributes.get("layout", 0)
    steps = np.moveaxis(circuit.lift(x), batch_axis, 1)
    if lengths is not None and np.any(lengths != len(steps)):
        raise unsupported(f"{node.place}, whose sequence_lens stop before the word ends,")
    shape = (steps.shape[1], layer.size)
    starts: list[Value | None] = [
        None if start is None else Traced(circuit.lift(start).reshape(shape))
        for start in (h, c)[: len(layer.state_sizes)]
    ]
    every, last = run_layer(circuit, layer, steps, starts)
    if batch_axis == 0:
        return [Traced(every.swapaxes(0, 1)[:, :, None]), *(Traced(x[:, None]) for x in last)]
    return [Traced(every[:, None]), *(Traced(x[None]) for x in last)]


def _arithmetic(circuit: TracedGraph, node: Operation, inputs: list[Any]) -> Value:
    (a, b, c, *_), settings = padded(inputs, 3), node.attributes
    match node.kind:
        case "Add" | "Sum":
            summands: list[Value] = inputs
            return reduce(circuit.add, summands)
        case "Neg":
            return circuit.scale(a, -1)
        case "Sub":
            return circuit.subtract(a, b)
        case "Mul":
            return circuit.multiply(a, b)
        case "Div":
            if not isinstance(b, Traced) and b.dtype.kind in "iu":
                raise unsupported(f"a Div of integers, which rounds, in {node.place},")
            return circuit.divide(a, b)
        case "MatMul":
            return circuit.matmul(a, b)
        case "Einsum":
            return einsum(circuit, node, inputs)
        case "ReduceSum" if not isinstance(b, Traced):
            axes = [] if b is None else b.tolist()
            if not axes and settings.get("noop_with_empty_axes"):
                return Traced(a.nodes)
            if not axes:
                raise unsupported(f"ReduceSum over all axes, in {node.place},")
            sums = circuit.total(a, axes).nodes
            return Traced(np.expand_dims(sums, axes) if settings.get("keepdims", 1) else sums)
        case "Gemm":
            a = _transposed(a) if settings.get("transA") else a
            b = _transposed(b) if settings.get("transB") else b
            product = circuit.scale(circuit.matmul(a, b), settings.get("alpha", 1))
            if c is None:
                return product
            return circuit.add(product, circuit.scale(c, settings.get("beta", 1)))
    raise _on_the_word(node)


def _curve(circuit: TracedGraph, node: Operation, inputs: list[Any]) -> Value:
    kind, settings = node.kind, node.attributes
    if kind == "HardSigmoid":
        slope, offset = settings.get("alpha", HARD_SLOPE), settings.get("beta", HARD_OFFSET)
        return circuit.hard_sigmoid(inputs[0], slope, offset)
    if kind == "Clip":
        value, low, high = padded(inputs, 3)
    elif kind in ("Min", "Max") and len(inputs) == 2:
        value, bound = inputs if isinstance(inputs[0], Traced) else inputs[::-1]
        low, high = (bound, None) if kind == "Max" else (None, bound)
    elif kind in ("Min", "Max"):
        raise _on_the_word(node)
    else:
        return circuit.activate(kind.lower(), inputs[0])
    bounds = [bound for bound in (low, high) if bound is not None]
    if any(isinstance(bound, Traced) or np.unique(bound).size != 1 for bound in bounds):
        raise unsupported(f"the {kind} in {node.place}, whose bound is not one fixed number,")
    shape = np.broadcast_shapes(value.nodes.shape, *(bound.shape for bound in bounds))
    least = -np.inf if low is None else float(low.flat[0])
    most = np.inf if high is None else float(high.flat[0])
    if not least <= most or least >= _UNBOUNDED or most <= -_UNBOUNDED:
        raise InputError(f"{node.place} clips to the empty range from {least} to {most}")
    value = Traced(np.broadcast_to(value.nodes, shape))
    low, high = (None if abs(bound) >= _UNBOUNDED else bound for bound in (least, most))
    return value if low is high is None else circuit.clip(value, low, high)


def _compare(circuit: TracedGraph, node: Operation, a: Value, b: Value) -> Value:
    """An index is never negative; and a test for padding fails once padding is no letter."""
    if node.kind == "Equal":
        return circuit.equal(a, b)
    kind, tokens, bound = (
        (node.kind, a, b) if isinstance(a, Traced) else (_MIRRORED[node.kind], b, a)
    )
    if isinstance(bound, Traced) or not isinstance(tokens, Traced):
        raise _on_the_word(node)
    if circuit.kinds(tokens) - {"token"} or not np.all(bound <= 0):
        raise _on_the_word(node)
    if kind in ("Greater", "LessOrEqual") and np.any(bound == 0):
        circuit.equal(tokens, np.array(0))
    return np.full(np.broadcast_shapes(tokens.nodes.shape, bound.shape), kind.startswith("Greater"))


def _transposed(value: Value) -> Value:
    def swapped(array: Array) -> Array:
        return array.swapaxes(-1, -2) if array.ndim > 1 else array

    return Traced(swapped(value.nodes)) if isinstance(value, Traced) else swapped(value)


def _on_the_word(node: Operation) -> InputError:
    return unsupported(
        f"the operator {node.kind} on values that depend on the word, in {node.place},"
    )
