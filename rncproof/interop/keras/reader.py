"""Reading a Keras model, layer by layer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.keras.classes import IDLE, known_class, number_type
from rncproof.interop.keras.file import Saved, Weights, layer_name, load_keras, read_dataset
from rncproof.interop.keras.graph import SUBSCRIPTS, chain, place, sequence
from rncproof.interop.keras.layers import CELLS, cell_layer, curve
from rncproof.interop.layers import Layer, StackedLayer, stack
from rncproof.interop.network import (
    FLOAT32_ROUNDOFF,
    Array,
    Final,
    ImportedNetwork,
    roundoff,
    unsupported,
)
from rncproof.network.model import Interval

_NO_WEIGHTS = Weights({}, numbered=True)
_UNNAMED_MODULES = (
    "An .h5 file does not say where its classes are defined: each is taken for Keras's own."
)


def read_keras(data: bytes) -> ImportedNetwork:
    with blaming_the_file("is not a valid Keras file"):
        saved = load_keras(data)
        reader = _Reader(saved)
        for layer in chain(saved):
            reader.read(layer, place(layer), saved.weights.get(layer_name(layer), _NO_WEIGHTS))
        return reader.network()


class _Reader:
    def __init__(self, saved: Saved) -> None:
        self._version = saved.version
        self._notes = [] if saved.is_archive else [_UNNAMED_MODULES]
        self._layers: list[Layer] = []
        self._embedding: Array | None = None
        self._final: Final | None = None
        self._masked_index: int | None = None
        # No input equals NaN, so by default nothing is masked.
        self._masked_value = math.nan
        self._is_sequence = True
        self._types = {number_type(saved.model, "the model")}

    def network(self) -> ImportedNetwork:
        error, mask, notes = roundoff(self._types), self._masked_value, [*self._notes]
        whole = sorted(kind for kind in self._types if "float" not in kind)
        if whole and self._embedding is None:
            notes.append(f"Each letter's vector is taken to consist of values of type {whole[0]}.")
        return replace(
            stack(self._layers, None, self._embedding),
            final=self._final,
            masked_index=self._masked_index,
            masked_range=_rounding_to(mask, error) if math.isfinite(mask) else None,
            roundoff=error,
            assumptions=tuple(notes),
        )

    def read(self, layer: Any, where: str, weights: Weights, each_step: bool = False) -> None:
        """With `each_step`, the layer is given one step of the sequence at a time."""
        kind, config = known_class(layer, where), layer["config"]
        # Early versions gave an embedding the type of its input.
        old_embedding = kind == "Embedding" and self._version < (2, 3)
        whole = kind in ("InputLayer", "CategoryEncoding") or old_embedding
        if kind not in SUBSCRIPTS:
            # Even a layer that does nothing else casts its input.
            self._types.add(number_type(layer, where, whole))
        is_sequence = self._is_sequence and not each_step
        if kind in IDLE or (kind == "Flatten" and not is_sequence):
            self._weights(weights, (), where)
        elif kind in SUBSCRIPTS and is_sequence and any(x.state_sizes for x in self._layers):
            self._is_sequence = False
        elif kind == "Sequential":
            inner = sequence(layer)
            for part, own in zip(inner, weights.of_parts(inner), strict=True):
                self.read(part, place(part), own, each_step)
        elif self._final is not None:
            raise unsupported(f"{self._final} anywhere but at the very end")
        elif kind == "TimeDistributed" and is_sequence:
            self.read(config["layer"], where, weights, each_step=True)
        elif kind in (*CELLS, "RNN") and is_sequence:
            self._recurrent(config.get("cell", layer), weights, where)
            self._is_sequence = config["return_sequences"]
        elif kind == "Dense":
            roles = ("kernel", "bias")[: 1 + config["use_bias"]]
            kernel, *biases = self._weights(weights, roles, where)
            self._append(StackedLayer(config["name"], kernel.T, tuple(biases)), config, where)
            self._activate(config["activation"], where)
        elif not (self._encode(layer, weights, where) or self._curve(layer, is_sequence, where)):
            raise unsupported(f"{where}, of type {quoted(kind)}, as it is used here,")

    def _encode(self, layer: Any, weights: Weights, where: str) -> bool:
        """Whether it is a layer that may come first, and does."""
        kind, config = layer["class_name"], layer["config"]
        if self._layers or self._embedding is not None or not math.isnan(self._masked_value):
            return False
        if kind == "Embedding":
            (self._embedding,) = self._weights(weights, ("embeddings",), where)
            self._masked_index = 0 if config.get("mask_zero") else None
        elif kind == "CategoryEncoding" and config["output_mode"] == "one_hot":
            self._embedding = np.eye(config["num_tokens"])
        elif kind == "Masking":
            self._masked_value = float(config["mask_value"])
        else:
            return False
        return True

    def _curve(self, layer: Any, is_sequence: bool, where: str) -> bool:
        """Whether it is an activation."""
        kind, config = layer["class_name"], layer["config"]
        last = 1 + is_sequence
        if kind == "Activation":
            self._activate(config["activation"], where)
        elif kind == "ReLU" or (kind == "Softmax" and config["axis"] in (-1, [-1], last, [last])):
            self._activate(kind.lower(), where)
        else:
            return False
        return True

    def _recurrent(self, cell: Any, weights: Weights, where: str) -> None:
        kind, config = known_class(cell, where).removesuffix("Cell"), cell["config"]
        self._types.add(number_type(cell, where))
        if kind == "StackedRNNCells":
            for inner, own in zip(config["cells"], weights.of_parts(config["cells"]), strict=True):
                self._recurrent(inner, own, where)
        elif kind in CELLS:
            roles = ("kernel", "recurrent_kernel", "bias")[: 2 + config["use_bias"]]
            tensors = self._weights(weights, roles, where)
            self._append(cell_layer(kind, config, tensors, self._version, where), config, where)
        else:
            raise unsupported(f"the cell {quoted(kind)} of {where}")

    def _append(self, layer: Layer, config: Any, where: str) -> None:
        if layer.size != config["units"]:
            raise InputError(f"{where} has {config['units']} units, and weights for {layer.size}")
        self._layers.append(layer)

    def _activate(self, name: Any, where: str) -> None:
        if name in ("softmax", "log_softmax"):
            self._final = name
        elif (activation := curve(name, self._version, where)) != "linear":
            if not self._layers:
                raise unsupported(f"{where}, an activation before any dense or recurrent layer,")
            last = self._layers[-1]
            if isinstance(last, StackedLayer) and (last.activation, last.state_sizes) == (
                "linear",
                {},
            ):
                self._layers[-1] = replace(last, activation=activation)
            else:
                self._layers.append(StackedLayer(last.name, np.eye(last.size), (), activation))

    def _weights(self, weights: Weights, roles: Sequence[str], where: str) -> list[Array]:
        found = [*map(read_dataset, weights.find(roles, where))]
        self._types.update(kind for _, kind in found)
        return [values for values, _ in found]


def _rounding_to(value: float, error: float) -> Interval:
    """The inputs that equal `value` once both are rounded, in float32 or a coarser type."""
    coarse = error > FLOAT32_ROUNDOFF
    # Half the distance between neighbours there; or near zero, all that may be flushed to it.
    half = Fraction(2) ** math.frexp(value)[1] * Fraction(max(error, FLOAT32_ROUNDOFF)) / 2
    centre = round(Fraction(value) / (2 * half)) * 2 * half
    # A coarser type may be reached by way of another, and so by two roundings.
    radius = max(
        half * (4 if coarse else 1) if value else 0, Fraction(2) ** (-24 if coarse else -126)
    )
    return centre - radius, centre + radius
