"""Keras's cells and activations, in the terms that all importers share."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, cast, get_args

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.gates import Curve, GruLayer, HardSigmoid, LstmLayer
from rncproof.interop.layers import Layer, StackedLayer
from rncproof.interop.network import Array, unsupported
from rncproof.network.model import Activation

CELLS = ("SimpleRNN", "GRU", "LSTM")
# Both are saved as `hard_sigmoid`. By the major version of Keras:
_HARD_SIGMOIDS = {2: HardSigmoid(Fraction(1, 5)), 3: HardSigmoid(Fraction(1, 6))}


def cell_layer(
    kind: str, config: Any, weights: Sequence[Array], version: tuple[int, ...], where: str
) -> Layer:
    """`kind` is one of `CELLS`, and `weights` are its kernel, recurrent kernel and any bias."""
    name, (kernel, recurrent, *biases) = config["name"], weights
    activation = curve(config["activation"], version, where)
    if kind == "SimpleRNN":
        return StackedLayer(name, kernel.T, tuple(biases), activation, recurrent.T)
    # Keras 2.0 has no such key, and its reset comes first.
    reset_after = bool(config.get("reset_after", False))
    if biases and reset_after:
        if biases[0].shape[:-1] != (2,):
            raise InputError(f"{where} has reset_after, and so should have two rows of biases")
        biases = [*biases[0]]
    shared: dict[str, Any] = {
        "name": name,
        "weight": kernel.T,
        "recurrent": recurrent.T,
        "gate_curve": curve(config["recurrent_activation"], version, where),
        "candidate_curve": activation,
        **dict(zip(("input_bias", "recurrent_bias"), biases, strict=False)),
    }
    if kind == "GRU":
        return GruLayer(order="zrg", reset_after=reset_after, **shared)
    # `unit_forget_bias` only sets the bias before training.
    return LstmLayer(order="ifgo", cell_curve=activation, **shared)


def curve(name: Any, version: tuple[int, ...], where: str) -> Curve:
    if name == "hard_sigmoid":
        if not version or version[0] not in _HARD_SIGMOIDS:
            raise InputError(
                f"{where} has a hard_sigmoid, whose slope differs between Keras 2 and 3, "
                "and the file's keras_version is neither"
            )
        return _HARD_SIGMOIDS[version[0]]
    if isinstance(name, dict):
        shown = name["config"] if isinstance(name["config"], str) else name["class_name"]
        raise unsupported(f"the custom activation {quoted(shown)} of {where}")
    if name is not None and name not in get_args(Activation):
        raise unsupported(f"the activation {quoted(name)} of {where}")
    return cast(Activation, name or "linear")
