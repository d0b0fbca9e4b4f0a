"""The rules of PyTorch's operators that compute. Each takes its operator's own arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.interop import decompositions as ops
from rncproof.interop.network import Array, Weight, exact, unsupported
from rncproof.interop.tracing.graph import Graph, Traced, Value

STEPWISE_ADVICE = "for a parallel scan, give its step with rncproof.torch.Stepwise"
_SCANS = ("cumsum", "cumprod", "logcumsumexp", "log", "_fft_r2c", "_fft_c2c")
# Their second and third arguments are multiplied. If neither is traced, the second is a start.
_FUSED = ("addmm", "addmv", "baddbmm", "addcmul")
# From here on softplus(x) − x is below float32's last place, where PyTorch returns x itself.
_LEAST_SOFTPLUS_THRESHOLD = 15


@dataclass(frozen=True)
class Complex:
    real: Value
    imag: Value


def compute(graph: Graph, name: str, operands: Sequence[Any], settings: Mapping[str, Any]) -> Any:
    """The value of the operator's result, or a tuple for its first few results."""
    if name not in _RULES or (name == "log" and graph.kinds(operands[0]) != {"softmax"}):
        advice = f"; {STEPWISE_ADVICE}" if name in _SCANS else ""
        raise InputError(f"the operator {name.strip('_')} is not supported{advice}")
    if name in _FUSED and not any(isinstance(x, Traced) for x in operands[1:3]):
        operands = [operands[0], graph.lift(operands[1]), *operands[2:]]
    try:
        return _RULES[name](*operands, **{k: v for k, v in settings.items() if k != "out"})
    except (TypeError, AttributeError):
        # A rule has only the arguments that it can follow, and needs its weights to be fixed.
        raise unsupported(f"the operator {name.strip('_')} with these arguments") from None


def compute_complex(graph: Graph, name: str, operands: Sequence[Any], **settings: Any) -> Any:
    """Complex numbers are pairs. `settings` may hold only what leaves the operator linear."""
    if name == "complex":
        return Complex(*operands)
    if name == "addmm" and not settings:
        return compute_complex(
            graph, "add", [compute_complex(graph, "mm", operands[1:]), operands[0]]
        )
    if name == "abs":
        return ops.sqrt(ops.square(operands[0].real) + ops.square(operands[0].imag))

    def rule(name: str, *parts: Any) -> Any:
        lifted = parts if any(isinstance(x, Traced) for x in parts) else map(graph.lift, parts)
        return compute(graph, name, [*lifted], settings)

    (a, b), rest = _parts(operands[0]), operands[1:]
    if name in ("neg", "sum", "mean") or (name == "div" and _parts(rest[0])[1] is None):
        return Complex(rule(name, a, *rest), rule(name, b, *rest))
    if name in ("add", "sub"):
        c, d = _parts(rest[0])
        return Complex(rule(name, a, c), rule(name, *(0.0 if x is None else x for x in (b, d))))
    if name in ("mul", "mm", "bmm", "mv", "dot"):
        c, d = _parts(rest[0])
        if b is None or d is None:
            return Complex(rule(name, a, c), rule(name, a, d) if b is None else rule(name, b, c))
        return Complex(rule(name, a, c) - rule(name, b, d), rule(name, a, d) + rule(name, b, c))
    raise unsupported(f"the operator {name.strip('_')} on complex numbers")


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.real, x.imag) if isinstance(x, Complex | complex) else (x, None)


def _scaled(x: Any, factor: Weight) -> Any:
    if isinstance(x, Traced):
        return ops.scale(x, factor)
    return x if factor == 1 else np.vectorize(exact, [object])(x) * exact(factor)


def _subtract(a: Any, b: Any, alpha: Weight = 1) -> Any:
    return ops.subtract(a, b) if alpha == 1 else a + _scaled(b, -alpha)


def _add_product(x: Value, a: Any, b: Any, beta: Weight = 1, alpha: Weight = 1) -> Any:
    return _scaled(a @ b, alpha) + _scaled(x, beta)


def _divide(a: Any, b: Any, rounding_mode: str | None = None) -> Traced:
    if rounding_mode is not None:
        raise unsupported("a division that rounds to whole numbers")
    return ops.divide(a, b)


def _bilinear(left: Any, weights: Array, right: Any, *axes: Any) -> Traced:
    """Σ leftᵢ·weightsₖᵢⱼ·rightⱼ, summed over i first, as `nn.Bilinear` does it."""
    if list(axes[:4]) != [[1, 3], [0], [1, 2], [2, 3]] or isinstance(weights, Traced):
        raise unsupported("a trilinear product other than that of nn.Bilinear")
    halves = (ops.graph_of(left, right).lift(left) @ weights).swapaxes(0, 1)
    return ops.total(halves * right[:, None], [2])


def _clamp(x: Traced, min: Any = None, max: Any = None) -> Traced:
    if all(isinstance(bound, int | float | None) for bound in (min, max)):
        return ops.clip(x, min, max)
    x = x if min is None else ops.maximum(x, min)
    return x if max is None else ops.minimum(x, max)


def _softplus(x: Traced, beta: Weight = 1, threshold: Weight = 20) -> Traced:
    if threshold < _LEAST_SOFTPLUS_THRESHOLD:
        raise unsupported(f"a softplus that jumps at the threshold {threshold}")
    return ops.scale(ops.softplus(ops.scale(x, beta)), 1 / exact(beta))


def _glu(x: Traced, axis: int = -1) -> Traced:
    value, gate = (Traced(x.graph, half) for half in np.split(x.nodes, 2, axis))
    return value * ops.sigmoid(gate)


def _axes(x: Traced, dim: Any) -> Sequence[int]:
    return [dim] if isinstance(dim, int) else dim or range(x.ndim)


def _reducing(rule: Callable[..., Traced]) -> Callable[..., Traced]:
    return lambda x, dim=None, keepdim=False, dtype=None: rule(x, _axes(x, dim), keepdim)


def _variance(x: Traced, dim: Any = None, keepdim: bool = False, correction: Any = None) -> Traced:
    return ops.variance(x, _axes(x, dim), keepdim, 1 if correction is None else correction)


def _var_mean(x: Traced, dim: Any = None, keepdim: bool = False, correction: Any = None) -> Any:
    return _variance(x, dim, keepdim, correction), ops.mean(x, _axes(x, dim), keepdim)


def _norm(x: Traced, order: float = 2, *arguments: Any, **settings: Any) -> Traced:
    if order == 1:
        return _reducing(ops.total)(ops.absolute(x), *arguments, **settings)
    if order != 2:
        raise unsupported(f"a norm of order {order}")
    return _reducing(ops.norm)(x, *arguments, **settings)


def _max(x: Traced, dim: int, keepdim: bool = False) -> tuple[Traced | None, Traced]:
    is_real = x.graph.kinds(x).isdisjoint(("softmax", "log_softmax"))
    return ops.largest(x, [dim], keepdim) if is_real else None, ops.argmax(x, dim, keepdim)


def _top(x: Traced, k: int, dim: int = -1, largest: bool = True, *_: Any) -> Any:
    if k != 1 or not largest:
        raise unsupported("topk for anything but the one largest value")
    return _max(x, dim, True)


def _layer_norm(x: Traced, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Traced:
    return ops.layer_norm(x, range(-len(shape), 0), eps, weight, bias)


def _batch_norm(x: Traced, *arguments: Any) -> Traced:
    weight, bias, mean, variance, training, _, eps = arguments
    if training:
        raise unsupported("normalising by the statistics of the batch or of the whole word")
    return ops.batch_norm(x, 1, mean, variance, eps, weight, bias)


def _convolution(x: Traced, weight: Array, bias: Any, *settings: Any) -> Traced:
    stride, padding, dilation, transposed, _, groups = settings
    if x.ndim != 3 or list(stride) != [1] or transposed:
        raise unsupported("a convolution that has a stride, is transposed or has several axes")
    return ops.convolve(x, weight, bias, (padding[0], padding[0]), dilation[0], groups)


def unequal(a: Value, b: Any) -> Array:
    same = ops.equal(a, b)
    if isinstance(same, Traced):
        raise unsupported("comparing values that depend on the word")
    return ~same


def _scatter(blank: Any, axis: int, indices: Traced, value: Any) -> Traced:
    """A one-hot encoding: a single 1 in each row of zeros."""
    is_fixed = not isinstance(blank, Traced) and not isinstance(value, Traced)
    if not is_fixed or blank.any() or not np.all(value == 1):
        raise unsupported("the operator scatter, but for a one-hot encoding,")
    if indices.shape != blank.sum(axis, keepdims=True).shape:
        raise unsupported("scattering several letters into one row")
    tokens = indices.moveaxis(axis, 0)[0]
    return tokens.graph.lookup(np.eye(blank.shape[axis]), tokens).moveaxis(-1, axis)


_SAME_NAME = (
    *("tanh", "sigmoid", "relu", "erf", "exp", "rsqrt", "sqrt", "reciprocal"),
    *("silu", "elu", "mish", "leaky_relu"),
)
_RULES: Mapping[str, Callable[..., Any]] = {
    "add": lambda a, b, alpha=1: a + _scaled(b, alpha),
    "sub": _subtract,
    "rsub": lambda a, b, alpha=1: _subtract(b, a, alpha),
    "neg": lambda x: -x,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "pow": ops.power,
    "lerp": lambda start, end, weight: ops.mix(weight, end, start),
    "addcmul": lambda x, a, b, value=1: _scaled(a * b, value) + x,
    "addcdiv": lambda x, a, b, value=1: _scaled(ops.divide(a, b), value) + x,
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), lambda a, b: a @ b),
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), _add_product),
    "_trilinear": _bilinear,
    "convolution": _convolution,
    # Activations.
    **{name: getattr(ops, name) for name in _SAME_NAME},
    "abs": ops.absolute,
    # A proof shows that no value overflows.
    "nan_to_num": lambda x, *_: x,
    "expm1": lambda x: ops.exp(x) - 1,
    "softplus": _softplus,
    "log_sigmoid_forward": ops.log_sigmoid,
    "gelu": lambda x, approximate="none", *, real: ops.gelu(x, approximate == "tanh", real),
    "celu": lambda x, alpha=1: ops.elu(x, alpha, 1, 1 / exact(alpha)),
    "glu": _glu,
    "_prelu_kernel": ops.leaky_relu,
    "hardsigmoid": ops.hard_sigmoid,
    "hardswish": ops.hard_swish,
    "hardtanh": lambda x, low=-1, high=1: ops.clip(x, low, high),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "maximum": ops.maximum,
    "minimum": ops.minimum,
    # Choices.
    "gt": ops.greater,
    "lt": lambda a, b: ops.greater(b, a),
    "ge": lambda a, b: ops.greater(a, b, or_equal=True),
    "le": lambda a, b: ops.greater(b, a, or_equal=True),
    "where": ops.where,
    "masked_fill": lambda x, mask, value: ops.where(mask, value, x),
    # Reductions and normalisations.
    "sum": _reducing(ops.total),
    "mean": _reducing(ops.mean),
    "var": _variance,
    "std": lambda *arguments, **settings: ops.sqrt(_variance(*arguments, **settings)),
    "var_mean": _var_mean,
    "linalg_vector_norm": _norm,
    "amax": _reducing(ops.largest),
    "amin": _reducing(ops.smallest),
    "native_layer_norm": _layer_norm,
    "native_group_norm": lambda x, w, b, *sizes: ops.group_norm(x, sizes[3], sizes[4], w, b),
    **dict.fromkeys(("native_batch_norm", "_native_batch_norm_legit"), _batch_norm),
    "_native_batch_norm_legit_no_training": lambda *all: _batch_norm(*all[:5], False, *all[5:]),
    # What may stand at the very end.
    "_softmax": lambda x, axis, _: ops.final("softmax", x, axis),
    "_log_softmax": lambda x, axis, _: ops.final("log_softmax", x, axis),
    "log": ops.log,
    "logsumexp": ops.logsumexp,
    "argmax": ops.argmax,
    "min": lambda x, dim, keepdim=False: ops.smallest(x, [dim], keepdim),
    "max": _max,
    "topk": _top,
    # What a module does with the indices of letters.
    "embedding": lambda table, tokens, *_: tokens.graph.lookup(table, tokens),
    "eq": ops.equal,
    "ne": unequal,
    "count_nonzero": lambda x, dim: unequal(x, 0).sum(tuple(_axes(x, dim))),
    "scatter": _scatter,
}
