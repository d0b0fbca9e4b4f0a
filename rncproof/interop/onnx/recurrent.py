"""The operators RNN, GRU and LSTM, as the layers that all importers share."""

from typing import Any, cast

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.gates import Curve, GruLayer, HardSigmoid, LstmLayer
from rncproof.interop.layers import Layer, StackedLayer
from rncproof.interop.network import Array, backward, unsupported
from rncproof.interop.onnx.graph import Operation

_DEFAULT_CURVES = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}
RECURRENT = tuple(_DEFAULT_CURVES)
# Like every attribute, these defaults are numbers of float32.
HARD_SLOPE, HARD_OFFSET = float(np.float32(0.2)), 0.5


def require_supported(node: Operation) -> None:
    if (direction := node.attributes.get("direction", "forward").lower()) != "forward":
        raise backward(direction, node.place)
    for key in ("layout", "input_forget"):
        if node.attributes.get(key, 0) not in (0, 1):
            raise unsupported(f"{key}={node.attributes[key]}, in {node.place},")
    if not node.attributes.get("clip", 1) > 0:
        raise InputError(f"the attribute clip of {node.place} must be above 0")
    _curves(node)


def layer_of(
    node: Operation, weight: Array, recurrent: Array, bias: Array | None, peepholes: Array | None
) -> Layer:
    """The tensors have a first axis for the direction. `bias` has the input's half first."""
    (weight,), (recurrent,) = weight.astype(np.float64), recurrent.astype(np.float64)
    biases = () if bias is None else tuple(bias.astype(np.float64).reshape(2, -1))
    settings, curves = node.attributes, _curves(node)
    if settings.get("hidden_size", recurrent.shape[-1]) != recurrent.shape[-1]:
        raise InputError(f"the hidden_size of {node.place} is not that of its weights")
    if node.kind == "RNN":
        clip = settings.get("clip")
        return StackedLayer(node.name, weight, biases, curves[0], recurrent, clip=clip)
    shared: dict[str, Any] = {
        "name": node.name,
        "weight": weight,
        "recurrent": recurrent,
        "clip": settings.get("clip"),
        **dict(zip(("input_bias", "recurrent_bias"), biases, strict=False)),
        **dict(zip(("gate_curve", "candidate_curve", "cell_curve"), curves, strict=False)),
    }
    if node.kind == "GRU":
        after = bool(settings.get("linear_before_reset", 0))
        return GruLayer(order="zrg", reset_after=after, **shared)
    if peepholes is not None:
        peepholes = peepholes.astype(np.float64).reshape(3, -1)[[0, 2, 1]]
    coupled = bool(settings.get("input_forget", 0))
    return LstmLayer(order="iofg", peepholes=peepholes, coupled=coupled, **shared)


def _curves(node: Operation) -> list[Curve]:
    defaults = _DEFAULT_CURVES[node.kind]
    names = node.attributes.get("activations") or defaults
    # An RNN's default list has an entry for each of two directions, and some exporters write it.
    if len(names) != len(defaults) and (node.kind, len(names)) != ("RNN", 2):
        raise InputError(f"{node.place} has {len(names)} activations, in place of {len(defaults)}")
    # Only the activations that have parameters take them from these lists.
    alphas, betas = (iter(node.attributes.get(f"activation_{x}", ())) for x in ("alpha", "beta"))
    curves: list[Curve] = []
    # Some exporters write the names in lower case.
    for name in (name.lower() for name in names[: len(defaults)]):
        if name in ("tanh", "sigmoid", "relu"):
            curves.append(cast(Curve, name))
        elif name == "hardsigmoid":
            curves.append(HardSigmoid(next(alphas, HARD_SLOPE), next(betas, HARD_OFFSET)))
        elif name == "affine" and (next(alphas, None), next(betas, None)) == (1, 0):
            curves.append("linear")
        else:
            raise InputError(f"{node.place} has the unsupported activation {quoted(name)}")
    return curves
