"""The chain of layers that leads from a Keras model's input to its output."""

from typing import Any

from rncproof.exact import quoted
from rncproof.interop.keras.classes import known_class
from rncproof.interop.keras.file import Saved, layer_name
from rncproof.interop.network import unsupported

# Keras 3 and Keras 2 make these of `x[…]`.
SUBSCRIPTS = ("GetItem", "SlicingOpLambda")
_LAST_STEP = ([":", -1], [":", -1, ":"], [":", -1, "..."], ["...", -1, ":"])


def chain(saved: Saved) -> list[Any]:
    kind, config = known_class(saved.model, "the model"), saved.model["config"]
    if kind == "Sequential":
        return sequence(saved.model)
    if kind == "Model" and _calls_it_functional(saved):
        raise unsupported('the model, of the custom class "Model",')
    by_name = {layer_name(layer): layer for layer in config["layers"]}
    # A recurrent layer comes first, as it explains the layers around it.
    for layer in by_name.values():
        if layer["class_name"] == "Bidirectional" or "go_backwards" in layer["config"]:
            known_class(layer, place(layer))
    ends = config["output_layers"]
    ends = [ends] if isinstance(ends, list) and isinstance(ends[0], str) else ends
    if len(ends) != 1:
        raise unsupported("a model with several outputs")
    # A tensor is named by its layer, the call of that layer, and its place among the results.
    (history,) = ends.values() if isinstance(ends, dict) else ends
    layers: list[Any] = []
    while len(layers) <= len(by_name):
        layer = by_name[history[0]]
        known_class(layer, place(layer))
        layers.append(_as_last_state(layer, history[2]) if history[2] else layer)
        if layer["class_name"] == "InputLayer":
            return layers[::-1]
        history = _source(layer, by_name)
    raise unsupported("a model whose layers form a cycle")


def sequence(model: Any) -> list[Any]:
    """The layers of a Sequential model."""
    for layer in model["config"]["layers"]:
        if layer["class_name"] in SUBSCRIPTS:
            raise unsupported(f"{place(layer)}, whose subscript is not in the file,")
    return list(model["config"]["layers"])


def place(layer: Any) -> str:
    return f"the layer {quoted(layer_name(layer))}"


def _calls_it_functional(saved: Saved) -> bool:
    """From 2.4 on, Keras writes its own `Model` as Functional. An .h5 file has no other sign."""
    calls = (call for layer in saved.model["config"]["layers"] for call in layer["inbound_nodes"])
    return (2, 4) <= saved.version < (3,) or any(isinstance(call, dict) for call in calls)


def _as_last_state(layer: Any, result: int) -> Any:
    """The second result of a single cell is its output after the last letter."""
    kind = layer["config"].get("cell", layer)["class_name"].removesuffix("Cell")
    if kind == "LSTM" and result == 2:
        raise unsupported(f"reading the cell state of {place(layer)}")
    if kind not in ("SimpleRNN", "LSTM", "GRU") or result != 1:
        raise unsupported(f"result {result + 1} of {place(layer)}")
    return {**layer, "config": {**layer["config"], "return_sequences": False}}


def _source(layer: Any, by_name: dict[str, Any]) -> Any:
    history, more, keywords = _call(layer)
    if layer["class_name"] in SUBSCRIPTS:
        more += [keywords.pop(key) for key in ("key", "slice_spec") if key in keywords]
        plain = layer["config"].get("function", "__operators__.getitem") == "__operators__.getitem"
        if not plain or len(more) != 1 or _subscript(more.pop()) not in _LAST_STEP:
            raise unsupported(f"{place(layer)}, which takes another part than [:, -1],")
    if history is None or more:
        raise unsupported(f"{place(layer)}, which combines several values or has an initial_state,")
    for key, value in keywords.items():
        idle = value is None or (key == "training" and not value)
        if not idle and not (key == "mask" and _is_automatic_mask(value, by_name)):
            raise unsupported(f"the argument {key} of {place(layer)}")
    return history


def _call(layer: Any) -> tuple[Any, list[Any], dict[str, Any]]:
    """The tensor that a layer is called on, its other arguments, and its keywords."""
    calls = layer["inbound_nodes"]
    if len(calls) != 1:
        raise unsupported(f"calling {place(layer)} more than once")
    (call,) = calls
    if isinstance(call, dict):
        first, *more = _untupled(call["args"])
        return _history(first), more, dict(call["kwargs"])
    # Keras 2 lists the inputs, each with the keywords, but writes an operation's only input bare.
    first, *more = [call] if isinstance(call[0], str) else call
    return first[:3], more, dict(*first[3:])


def _untupled(value: Any) -> Any:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["items"] if "items" in value else value["config"]
        return value["value"] if isinstance(value, dict) else value
    return value


def _subscript(written: Any) -> list[Any]:
    def entry(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        if item.get("class_name") == "__ellipsis__":
            return "..."
        bounds = item["config"] if item.get("class_name") == "__slice__" else item
        return ":" if bounds == dict.fromkeys(("start", "stop", "step")) else item

    written = _untupled(written)
    return [*map(entry, written if isinstance(written, list) else [written])]


def _history(argument: Any) -> Any:
    is_tensor = isinstance(argument, dict) and argument.get("class_name") == "__keras_tensor__"
    return argument["config"]["keras_history"] if is_tensor else None


def _is_automatic_mask(argument: Any, by_name: dict[str, Any]) -> bool:
    """Keras 3 may spell out the mask of an Embedding or Masking layer as `input != value`."""
    if _history(argument) is None:
        return False
    layer, masker = by_name[_history(argument)[0]], "Embedding"
    if known_class(layer, place(layer)) == "Any" and layer["config"].get("axis") in (-1, [-1]):
        layer, masker = by_name[_call(layer)[0][0]], "Masking"
    if known_class(layer, place(layer)) != "NotEqual":
        return False
    tested, value, _ = _call(layer)
    return any(
        _call(other)[0] == tested and value == [other["config"].get("mask_value", 0)]
        for other in by_name.values()
        if other["class_name"] == masker and other["config"].get("mask_zero", masker == "Masking")
    )
