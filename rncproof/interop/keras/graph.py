"""The chain of layers that leads from a Keras model's input to its output."""

from typing import Any

from rncproof.exact import quoted
from rncproof.interop.keras.file import layer_name
from rncproof.interop.network import unsupported

_EVERYTHING = {"class_name": "__slice__", "config": {"start": None, "stop": None, "step": None}}


def chain(model: Any) -> list[Any]:
    config = model["config"]
    if model["class_name"] == "Sequential":
        return list(config["layers"])
    by_name = {layer_name(layer): layer for layer in config["layers"]}
    ends = config["output_layers"]
    ends = [ends] if isinstance(ends, list) and isinstance(ends[0], str) else ends
    if len(ends) != 1:
        raise unsupported("a model with several outputs")
    # A tensor is named by its layer, the call of that layer, and its place among the results.
    (history,) = ends.values() if isinstance(ends, dict) else ends
    layers: list[Any] = []
    while len(layers) <= len(by_name):
        layer = by_name[history[0]]
        if history[2]:
            layer = _as_last_state(layer)
        layers.append(layer)
        if layer["class_name"] == "InputLayer":
            return layers[::-1]
        history = _source(layer, by_name)
    raise unsupported("a model whose layers form a cycle")


def _as_last_state(layer: Any) -> Any:
    if layer["class_name"] not in ("SimpleRNN", "RNN", "LSTM", "GRU", "Bidirectional"):
        raise unsupported(f"the second result of {place(layer)}")
    return {**layer, "config": {**layer["config"], "return_sequences": False}}


def _source(layer: Any, by_name: dict[str, Any]) -> Any:
    calls = layer["inbound_nodes"]
    if len(calls) != 1:
        raise unsupported(f"calling {place(layer)} more than once")
    if isinstance(calls[0], dict):
        (first, *more), keywords = calls[0]["args"], calls[0]["kwargs"]
        history = _history(first)
    else:  # Keras 2 lists the inputs, each with the keywords.
        (*history, keywords), *more = calls[0]
    if layer["class_name"] == "GetItem":
        if more not in ([[_EVERYTHING, -1]], [[_EVERYTHING, -1, _EVERYTHING]]):
            raise unsupported(f"{place(layer)}, which takes another part than [:, -1],")
        more = []
    if history is None or more:
        raise unsupported(f"{place(layer)}, which combines several values,")
    for key, value in keywords.items():
        if value and not (key == "mask" and _is_automatic_mask(value, by_name)):
            raise unsupported(f"the argument {key} of {place(layer)}")
    return history


def _history(argument: Any) -> Any:
    is_tensor = isinstance(argument, dict) and argument.get("class_name") == "__keras_tensor__"
    return argument["config"]["keras_history"] if is_tensor else None


def _is_automatic_mask(argument: Any, by_name: dict[str, Any]) -> bool:
    """Keras 3 may spell out the mask of an Embedding or Masking layer as `input != value`."""
    if _history(argument) is None:
        return False
    layer = by_name[_history(argument)[0]]
    if layer["class_name"] == "Any" and layer["config"].get("axis") in (-1, [-1]):
        layer = by_name[_history(layer["inbound_nodes"][0]["args"][0])[0]]
    if layer["class_name"] != "NotEqual":
        return False
    tested, value = layer["inbound_nodes"][0]["args"]
    return any(
        other["inbound_nodes"][0]["args"] == [tested]
        and value == other["config"].get("mask_value", 0)
        for other in by_name.values()
        if other["class_name"] == "Masking" or other["config"].get("mask_zero")
    )


def place(layer: Any) -> str:
    return f"the layer {quoted(layer_name(layer))}"
