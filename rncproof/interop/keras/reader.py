"""Reading a Keras model, layer by layer."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, cast, get_args

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.keras.file import layer_name, load_keras, read_dataset
from rncproof.interop.keras.graph import chain, place
from rncproof.interop.layers import StackedLayer, stack
from rncproof.interop.network import (
    Array,
    Final,
    ImportedNetwork,
    backward,
    gated,
    roundoff,
    unsupported,
)
from rncproof.network.model import Activation

# These change nothing outside training.
_IDLE = (
    *("InputLayer", "Identity", "ActivityRegularization", "GaussianNoise"),
    *("Dropout", "SpatialDropout1D", "GaussianDropout", "AlphaDropout"),
)
_OWN_PACKAGES = ("keras", "tf_keras", "tensorflow")


def read_keras(data: bytes) -> ImportedNetwork:
    with blaming_the_file("is not a valid Keras file"):
        saved = load_keras(data)
        for layer in saved.model["config"]["layers"]:
            _require_plain_recurrence(layer)
        reader = _Reader()
        for layer in chain(saved.model):
            reader.read(layer, place(layer), saved.datasets.get(layer_name(layer), []))
        return reader.network()


def _require_plain_recurrence(layer: Any) -> None:
    config = layer["config"]
    kind = config["cell"]["class_name"] if layer["class_name"] == "RNN" else layer["class_name"]
    if kind.removesuffix("Cell") in ("LSTM", "GRU"):
        raise gated(kind.removesuffix("Cell"), place(layer))
    if kind == "Bidirectional":
        raise backward("bidirectional", place(layer))
    if config.get("go_backwards"):
        raise backward("reverse (go_backwards)", place(layer))
    if config.get("stateful"):
        raise unsupported(f"{place(layer)}, which is stateful and so has no fixed start state,")


class _Reader:
    def __init__(self) -> None:
        self._layers: list[StackedLayer] = []
        self._embedding: Array | None = None
        self._final: Final | None = None
        self._masked_index: int | None = None
        self._masked_value: Fraction | None = None
        self._is_sequence = True
        self._types: list[object] = []

    def network(self) -> ImportedNetwork:
        return replace(
            stack(self._layers, None, self._embedding),
            final=self._final,
            masked_index=self._masked_index,
            masked_range=None if self._masked_value is None else (self._masked_value,) * 2,
            roundoff=roundoff(self._types),
        )

    def read(self, layer: Any, where: str, datasets: list[Any]) -> None:
        kind, config = _own_class(layer, where), layer["config"]
        if config.get("lora_rank") or config.get("quantization_config") or config.get("time_major"):
            raise unsupported(f"LoRA, quantisation or time_major, in {where},")
        if kind in _IDLE or (kind == "Flatten" and not self._is_sequence):
            return
        if kind == "GetItem" and self._is_sequence and self._has_recurrence():
            self._is_sequence = False
            return
        if self._final is not None:
            raise unsupported(f"{self._final} anywhere but at the very end")
        policy = config.get("dtype")
        self._types.append(policy["config"].get("name") if isinstance(policy, dict) else policy)
        first = not self._layers and self._embedding is None and self._masked_value is None
        if kind == "TimeDistributed":
            self.read(config["layer"], where, datasets)
        elif kind == "Dense":
            kernel, *biases = _weights(datasets, 1 + config["use_bias"], where)
            self._layers.append(StackedLayer(config["name"], kernel.T, tuple(biases)))
            self._activate(config["activation"], where)
        elif kind in ("SimpleRNN", "RNN") and self._is_sequence:
            self._recurrent(kind, config, datasets, where)
        elif kind == "Embedding" and first:
            (self._embedding,) = _weights(datasets, 1, where)
            self._masked_index = 0 if config.get("mask_zero") else None
        elif kind == "CategoryEncoding" and first and config["output_mode"] == "one_hot":
            self._embedding = np.eye(config["num_tokens"])
        elif kind == "Masking" and first:
            # Keras compares in the type of the input.
            self._masked_value = Fraction(float(np.float32(config["mask_value"])))
        elif kind == "Activation":
            self._activate(config["activation"], where)
        elif kind == "Softmax" and config["axis"] in (-1, [-1], 1 + self._is_sequence):
            self._activate("softmax", where)
        elif kind == "ReLU" and _is_plain_relu(config):
            self._activate("relu", where)
        else:
            raise unsupported(f"{where}, of type {quoted(kind)}, as it is used here,")

    def _has_recurrence(self) -> bool:
        return any(layer.recurrent is not None for layer in self._layers)

    def _recurrent(self, kind: str, config: Any, datasets: list[Any], where: str) -> None:
        cell = config
        if kind == "RNN":
            if (name := _own_class(config["cell"], where)) != "SimpleRNNCell":
                raise unsupported(f"the cell {quoted(name)} of {where}")
            cell = config["cell"]["config"]
        kernel, recurrent, *biases = _weights(datasets, 2 + cell["use_bias"], where)
        activation = _activation(cell["activation"], where)
        self._layers.append(
            StackedLayer(config["name"], kernel.T, tuple(biases), activation, recurrent.T)
        )
        self._is_sequence = config["return_sequences"]

    def _activate(self, name: Any, where: str) -> None:
        if name in ("softmax", "log_softmax"):
            self._final = name
        elif (activation := _activation(name, where)) != "linear":
            if not self._layers:
                raise unsupported(f"{where}, an activation before any dense or recurrent layer,")
            last = self._layers[-1]
            if last.activation == "linear" and last.recurrent is None:
                self._layers[-1] = replace(last, activation=activation)
            else:
                self._layers.append(
                    StackedLayer(last.name, np.eye(len(last.weight)), (), activation)
                )


def _own_class(layer: Any, where: str) -> str:
    """A user's class may have the name of one of Keras's, and do anything."""
    kind, package = layer["class_name"], (layer.get("module") or "keras").partition(".")[0]
    if package not in _OWN_PACKAGES or layer.get("registered_name") not in (None, kind):
        raise unsupported(f"{where}, of the custom class {quoted(kind)},")
    return str(kind)


def _weights(datasets: list[Any], count: int, where: str) -> list[Array]:
    if len(datasets) != count:
        raise InputError(f"{where} has {len(datasets)} tensors of weights, and should have {count}")
    return [read_dataset(dataset) for dataset in datasets]


def _activation(name: Any, where: str) -> Activation:
    if name is not None and name not in get_args(Activation):
        shown = quoted(name) if isinstance(name, str) else "function"
        raise unsupported(f"the activation {shown} of {where}")
    return cast(Activation, name or "linear")


def _is_plain_relu(config: Any) -> bool:
    return config["max_value"] is None and not config["negative_slope"] and not config["threshold"]
