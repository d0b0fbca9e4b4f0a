"""What each operator computes: on values that depend on the word."""

import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop import decompositions as ops
from rncproof.interop.network import Final, backward, unsupported
from rncproof.interop.onnx.graph import Operation, padded
from rncproof.interop.recurrent import Gru, Lstm, Recurrent, Rnn
from rncproof.interop.tracing.graph import Traced, Value

# Each takes the node, and its inputs of which at least one is traced.
Rule = Callable[..., Any]

_REALS = ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16")
# The largest float32, which Clip has for "no bound".
_UNBOUNDED = float(np.finfo(np.float32).max)
# From here on, softplus(x) and x are one number in float32.
_SOFTPLUS_IS_LINEAR = 20
_DEFAULT_CURVES = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def _fixed(node: Operation, *values: Any) -> None:
    if any(isinstance(value, Traced) for value in values):
        raise unsupported(f"{node.place}, a {node.kind} whose parameters depend on the word,")


def _number(node: Operation, value: Any) -> float:
    _fixed(node, value)
    if np.unique(value).size != 1:
        raise unsupported(f"the {node.kind} in {node.place}, whose parameter is not one number,")
    return float(value.flat[0])


def _broadcast(x: Traced, *others: Any) -> Traced:
    shape = np.broadcast_shapes(x.shape, *(other.shape for other in others if other is not None))
    return x.moved(lambda nodes: np.broadcast_to(nodes, shape))


def _divide(node: Operation, a: Value, b: Value) -> Traced:
    if not isinstance(b, Traced) and b.dtype.kind in "iu":
        raise unsupported(f"a Div of integers, which rounds, in {node.place},")
    return ops.divide(a, b)


def _gemm(node: Operation, a: Any, b: Any, c: Any = None) -> Any:
    graph = ops.graph_of(a, b, c)
    a, b = a.swapaxes(0, 1) if node["transA"] else a, b.swapaxes(0, 1) if node["transB"] else b
    product = (a if isinstance(b, Traced) else graph.lift(a)) @ b
    product = ops.scale(product, node["alpha"])
    return product if c is None else product + ops.scale(graph.lift(c), node["beta"])


def _einsum(node: Operation, *operands: Value) -> Traced:
    """Multiplies from left to right, and sums over an axis once no later operand has it."""
    graph = ops.graph_of(*operands)
    equation = node["equation"].replace(" ", "")
    *terms, wanted = re.split(",|->", equation)
    is_explicit = re.fullmatch("[a-zA-Z,]+->[a-zA-Z]*", equation)
    if not is_explicit or any(len(set(term)) < len(term) for term in terms):
        raise unsupported(f"the Einsum {quoted(equation)}, in {node.place},")
    # Every tensor gets all of these axes, in this order.
    axes, factors = [*dict.fromkeys(wanted + "".join(terms))], []
    for i, (term, operand) in enumerate(zip(terms, operands, strict=True)):
        nodes = graph.lift(operand).nodes.transpose([term.index(x) for x in axes if x in term])
        absent = [k for k, x in enumerate(axes) if x not in term]
        factors.append(Traced(graph, np.expand_dims(nodes, absent)))
        result = reduce(operator.mul, factors)
        needed = wanted + "".join(terms[i + 1 :])
        if finished := [k for k, x in enumerate(axes) if x not in needed]:
            result = ops.total(result, finished, keep=True)
        factors = [result]
    return result.reshape(*result.shape[: len(wanted)])


def _reduce(function: Rule, node: Operation, x: Traced, axes: Any = None) -> Any:
    _fixed(node, axes)
    if axes is None or not axes.size:
        if node.kind == "ReduceSum" and node.attributes.get("noop_with_empty_axes"):
            return x
        raise unsupported(f"{node.kind} over all axes, in {node.place},")
    return function(x, axes.ravel().tolist(), bool(node["keepdims"]))


def _clip(node: Operation, x: Traced, low: Any = None, high: Any = None) -> Traced:
    least = -np.inf if low is None else _number(node, low)
    most = np.inf if high is None else _number(node, high)
    if not least <= most or least >= _UNBOUNDED or most <= -_UNBOUNDED:
        raise InputError(f"{node.place} clips to the empty range from {least} to {most}")
    bottom, top = (None if abs(bound) >= _UNBOUNDED else bound for bound in (least, most))
    return ops.clip(_broadcast(x, low, high), bottom, top)


def _extreme(node: Operation, *inputs: Any) -> Any:
    x, *others = sorted(inputs, key=lambda value: not isinstance(value, Traced))
    for other in others:
        if isinstance(other, Traced) or np.unique(other).size > 1:
            x = (ops.maximum if node.kind == "Max" else ops.minimum)(x, other)
        else:
            x = _clip(node, x, other) if node.kind == "Max" else _clip(node, x, None, other)
    return x


def _normalise(function: Rule, node: Operation, x: Traced, *parameters: Any) -> Any:
    return function(x, range(node["axis"] % x.ndim, x.ndim), node["epsilon"], *parameters)


def _group_norm(node: Operation, x: Traced, scale: Any, bias: Any) -> Traced:
    """Before opset 21, a GroupNormalization has one scale for each group."""
    _fixed(node, scale, bias)
    groups, channels = node.attributes.get("num_groups", x.shape[1]), x.shape[1]
    scale, bias = (np.repeat(values, channels // len(values)) for values in (scale, bias))
    return ops.group_norm(x, groups, node["epsilon"], scale, bias)


def _batch_norm(node: Operation, x: Traced, *parameters: Any) -> Traced:
    _fixed(node, *parameters)
    if node.attributes.get("training_mode") or len([*filter(None, node.outputs)]) > 1:
        raise unsupported(f"batch normalisation in training mode, in {node.place},")
    scale, bias, mean, variance = parameters
    return ops.batch_norm(x, 1, mean, variance, node["epsilon"], scale, bias)


def _convolve(node: Operation, x: Traced, weight: Any, bias: Any = None) -> Traced:
    _fixed(node, weight)
    settings = node.attributes
    is_explicit = node["auto_pad"] in ("NOTSET", "VALID") or weight.shape[2] == 1
    if x.ndim != 3 or settings.get("strides", [1]) != [1] or not is_explicit:
        raise unsupported(f"{node.place}, a Conv with a stride, auto_pad or several axes,")
    (before, after), (dilation,) = settings.get("pads", (0, 0)), settings.get("dilations", [1])
    return ops.convolve(x, weight, bias, (before, after), dilation, node["group"])


def _softmax(kind: Final, node: Operation, x: Traced) -> Traced:
    """Before opset 13, a softmax takes all axes from its own on together."""
    if node.opset >= 13:
        return ops.final(kind, x, node["axis"])
    return ops.final(kind, x.reshape(*x.shape[: node["axis"]], -1), -1).reshape(*x.shape)


def _cast(node: Operation, x: Any, like: Any = None) -> Any:
    """A traced tensor has no type. Unless it may hold integers, it is one of reals."""
    if isinstance(like, Traced):
        is_fixed = not isinstance(x, Traced)
        if like.graph.is_whole(like) or (is_fixed and x.dtype == np.float64):
            raise unsupported(f"the CastLike in {node.place}, whose target's type is not known,")
        return x.astype(np.float32) if is_fixed else x
    code = node["to"] if like is None else helper.np_dtype_to_tensor_dtype(like.dtype)
    target = TensorProto.DataType.Name(code)
    if target in _REALS or (target in ("INT32", "INT64") and x.graph.is_whole(x)):
        return x
    raise unsupported(f"the Cast to {target.lower()}, in {node.place},")


def _one_hot(node: Operation, x: Traced, depth: Any, values: Any) -> Traced:
    _fixed(node, depth, values)
    off, on = values.tolist()
    table = np.where(np.eye(int(depth.item())), on, off)
    return x.graph.lookup(table, x).moveaxis(-1, node["axis"])


def _where(node: Operation, mask: Traced, yes: Value, no: Value) -> Traced:
    """PyTorch writes softplus as x above a threshold."""
    graph = mask.graph
    if graph.kinds(mask) == {"greater"} and isinstance(yes, Traced) and isinstance(no, Traced):
        is_guard = graph.same(mask, ops.greater(yes, _SOFTPLUS_IS_LINEAR))
        if is_guard and graph.same(no, ops.softplus(yes)):
            return no
    return ops.where(mask, yes, no)


def _rule(function: Rule, *attributes: str) -> Rule:
    """The function takes the node's inputs, and then these attributes."""
    return lambda node, *inputs: function(*inputs, *map(node.__getitem__, attributes))


_SAME_NAME = (
    *("Tanh", "Sigmoid", "Relu", "Erf", "Exp", "Softplus", "Softsign", "Sqrt", "Reciprocal"),
    *("Mish", "Log", "Equal", "Greater"),
)
RULES: dict[str, Rule] = {
    **{kind: _rule(getattr(ops, kind.lower())) for kind in _SAME_NAME},
    "Abs": _rule(ops.absolute),
    "Neg": _rule(operator.neg),
    "HardSwish": _rule(ops.hard_swish),
    "HardSigmoid": _rule(ops.hard_sigmoid, "alpha", "beta"),
    "LeakyRelu": _rule(ops.leaky_relu, "alpha"),
    "Elu": _rule(ops.elu, "alpha"),
    "Selu": _rule(ops.elu, "alpha", "gamma"),
    "Celu": lambda node, x: ops.elu(x, node["alpha"], 1, 1 / Fraction(node["alpha"])),
    "Gelu": lambda node, x: ops.gelu(x, by_tanh=node["approximate"] == "tanh"),
    "Swish": lambda node, x: x * ops.sigmoid(ops.scale(ops.unmerged(x), node["alpha"])),
    "PRelu": _rule(ops.leaky_relu),
    "Clip": _clip,
    **dict.fromkeys(("Min", "Max"), _extreme),
    **dict.fromkeys(("Add", "Sum"), lambda node, *xs: reduce(operator.add, xs)),
    "Sub": _rule(operator.sub),
    "Mul": _rule(operator.mul),
    "MatMul": _rule(operator.matmul),
    "Mean": lambda node, *xs: reduce(operator.add, xs) * Fraction(1, len(xs)),
    "Div": _divide,
    "Pow": lambda node, x, power: ops.power(_broadcast(x, power), _number(node, power)),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Conv": _convolve,
    "ReduceSum": partial(_reduce, ops.total),
    "ReduceMean": partial(_reduce, ops.mean),
    "ReduceMax": partial(_reduce, ops.largest),
    "ReduceMin": partial(_reduce, ops.smallest),
    "ReduceL2": partial(_reduce, ops.norm),
    "ReduceSumSquare": partial(_reduce, lambda x, *rest: ops.total(ops.square(x), *rest)),
    "LayerNormalization": partial(_normalise, ops.layer_norm),
    "RMSNormalization": partial(_normalise, ops.rms_norm),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization"), _group_norm),
    "BatchNormalization": _batch_norm,
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
    # `select_last_index` matters only in a tie, which has no label.
    "ArgMax": _rule(ops.argmax, "axis", "keepdims"),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    "Gather": lambda node, table, indices: indices.graph.lookup(table, indices, node["axis"]),
    "OneHot": _one_hot,
    "Less": lambda node, a, b: ops.greater(b, a),
    "GreaterOrEqual": lambda node, a, b: ops.greater(a, b, or_equal=True),
    "LessOrEqual": lambda node, a, b: ops.greater(b, a, or_equal=True),
    "Where": _where,
}


def require_supported_layer(node: Operation) -> None:
    if (direction := node["direction"].lower()) != "forward":
        raise backward(direction, node.place)
    for key in ("layout", "input_forget"):
        if node.attributes.get(key, 0) not in (0, 1):
            raise unsupported(f"{key}={node[key]}, in {node.place},")
    if not node.attributes.get("clip", 1) > 0:
        raise InputError(f"the attribute clip of {node.place} must be above 0")
    _curves(node)


def run_layer(node: Operation, x: Traced, *inputs: Any) -> list[Traced]:
    """RNN, GRU or LSTM: every output, and then the last value of each part of the state."""
    weight, recurrent, bias, lengths, h, c, peepholes = padded(inputs, 7)
    _fixed(node, weight, recurrent, bias, lengths, peepholes)
    layer = _layer(node, weight, recurrent, bias, peepholes)
    is_batch_first = node.attributes.get("layout")
    steps = x.swapaxes(0, 1) if is_batch_first else x
    if lengths is not None and lengths.shape != steps.shape[1:2]:
        raise ValueError("sequence_lens has not one entry for each word")
    if lengths is not None and np.any(lengths != steps.shape[0]):
        raise unsupported(f"{node.place}, whose sequence_lens stop before the word ends,")
    every, last = layer.run(steps, [h, c])
    if is_batch_first:
        return [every.swapaxes(0, 1)[:, :, None], *(state[:, None] for state in last)]
    return [every[:, None], *(state[None] for state in last)]


def _layer(node: Operation, weights: Any, recurrents: Any, bias: Any, peepholes: Any) -> Recurrent:
    """The tensors have a first axis for the direction. `bias` has the input's half first."""
    (weight,), (recurrent,), settings, curves = weights, recurrents, node.attributes, _curves(node)
    if settings.get("hidden_size", recurrent.shape[-1]) != recurrent.shape[-1]:
        raise InputError(f"the hidden_size of {node.place} is not that of its weights")
    shared = {"name": node.name, "weight": weight, "recurrent": recurrent}
    shared["clip"] = settings.get("clip")
    if bias is not None:
        shared["input_bias"], shared["recurrent_bias"] = bias.reshape(2, -1)
    if node.kind == "RNN":
        return Rnn(activation=curves[0], **shared)
    shared.update(zip(("gate_curve", "activation", "cell_curve"), curves, strict=False))
    if node.kind == "GRU":
        return Gru(order="zrg", reset_after=bool(node["linear_before_reset"]), **shared)
    if peepholes is not None:
        peepholes = peepholes.reshape(3, -1)[[0, 2, 1]]
    return Lstm(order="iofg", peepholes=peepholes, coupled=bool(node["input_forget"]), **shared)


def _curves(node: Operation) -> list[ops.Activation]:
    defaults = _DEFAULT_CURVES[node.kind]
    names = node.attributes.get("activations") or defaults
    # An RNN's default list has an entry for each of two directions, and some exporters write it.
    if len(names) != len(defaults) and (node.kind, len(names)) != ("RNN", 2):
        raise InputError(f"{node.place} has {len(names)} activations, in place of {len(defaults)}")
    # Only the activations that have parameters take them from these lists.
    alphas, betas = (iter(node.attributes.get(f"activation_{x}", ())) for x in ("alpha", "beta"))
    curves: list[ops.Activation] = []
    # Some exporters write the names in lower case.
    for name in (name.lower() for name in names[: len(defaults)]):
        if name in ("tanh", "sigmoid", "relu", "softsign"):
            curves.append(getattr(ops, name))
        elif name == "hardsigmoid":
            # Like every attribute, its default slope is a number of float32.
            slope, offset = next(alphas, float(np.float32(0.2))), next(betas, 0.5)
            curves.append(partial(ops.hard_sigmoid, slope=slope, offset=offset))
        elif name == "affine" and (next(alphas, None), next(betas, None)) == (1, 0):
            curves.append(ops.linear)
        else:
            raise InputError(f"{node.place} has the unsupported activation {quoted(name)}")
    return curves
