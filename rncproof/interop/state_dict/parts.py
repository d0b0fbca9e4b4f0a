"""Which tensors of a state dict make which layer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.gates import GruLayer, LstmLayer
from rncproof.interop.layers import Layer, StackedLayer
from rncproof.interop.network import Array, backward, unsupported
from rncproof.interop.state_dict.cascade_layer import cascade_owners, take_cascade

Kind = Literal["embedding", "linear", "rnn", "gru", "lstm", "cascade"]

_RECURRENT = re.compile(r"(?:(.*)\.)?weight_hh(?:_l0)?")
# Such as that of weight normalisation, or of an `nn.Linear` with this name.
_OTHER_FORM = re.compile(r"weight_hh(?!_l\d+$)")
_ROLES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


@dataclass(frozen=True)
class Part:
    """A module, such as an `nn.GRU` with all its layers, a cell or an `nn.Linear`."""

    name: str
    kind: Kind
    layers: tuple[Layer, ...]
    # For each layer, its tensors' names by their roles, such as `weight_hh` or `bias`.
    tensors: tuple[Mapping[str, str], ...]

    @property
    def is_recurrent(self) -> bool:
        return self.kind not in ("embedding", "linear")

    @property
    def is_embedding(self) -> bool:
        return self.kind == "embedding"

    def as_embedding(self) -> "Part | None":
        """An embedding's table is the transpose of the linear layer that does the same."""
        if self.kind != "linear" or "bias" in self.tensors[0]:
            return None
        layer = StackedLayer(self.name, self.layers[0].weight.T, ())
        return Part(self.name, "embedding", (layer,), self.tensors)

    def feeds(self, other: "Part") -> bool:
        return bool(self.layers[-1].size == other.layers[0].weight.shape[1])


def take_parts(left: dict[str, Array]) -> list[Part]:
    """Removes from `left` the tensors of the layers that it finds."""
    for name in left:
        if re.search(r"_l\d+_reverse$", name):
            raise backward("bidirectional", _place(name.rpartition(".")[0]))
    parts = [
        _take_recurrent(left, match[1] or "")
        for match in map(_RECURRENT.fullmatch, sorted(left))
        if match
    ]
    for owner in cascade_owners(left):
        before = [*left]
        layer = take_cascade(left, owner)
        taken = {name.rpartition(".")[2]: name for name in before if name not in left}
        parts.append(Part(layer.name, "cascade", (layer,), (taken,)))
    if not parts and (other := next(filter(_OTHER_FORM.search, left), None)):
        raise InputError(
            f"has {quoted(other)} in place of a plain weight_hh, so a state dict does not tell "
            "the recurrence; import the live module or an ONNX export"
        )
    if not parts:
        raise InputError(
            "has no nn.RNN, nn.GRU, nn.LSTM or cell of theirs, whose tensors are named weight_hh; "
            "for a cell of your own, import the live module or an ONNX export"
        )
    for name in sorted(left):
        owner, _, last = name.rpartition(".")
        if last == "weight" and owner:
            parts.append(_take_linear(left, owner))
    return parts


def _take_linear(left: dict[str, Array], owner: str) -> Part:
    names = {role: f"{owner}.{role}" for role in ("weight", "bias") if f"{owner}.{role}" in left}
    weight, *biases = map(left.pop, names.values())
    if weight.ndim != 2:
        kind = "a convolution" if weight.ndim > 2 else "a normalisation or PReLU"
        raise unsupported(f"{_place(owner)}, which looks like {kind},")
    return Part(owner, "linear", (StackedLayer(owner, weight, tuple(biases)),), (names,))


def _take_recurrent(left: dict[str, Array], owner: str) -> Part:
    prefix, name = owner + "." if owner else "", owner or "rnn"
    kinds: set[Kind] = set()
    layers, tensors = [], []
    suffix = "" if prefix + "weight_hh" in left else "_l0"
    while f"{prefix}weight_hh{suffix}" in left:
        wanted = {role: prefix + role + suffix for role in (*_ROLES, "weight_hr")}
        names = {role: key for role, key in wanted.items() if key in left}
        if "weight_ih" not in names or ("bias_ih" in names) != ("bias_hh" in names):
            missing = "one of bias_ih and bias_hh" if "weight_ih" in names else "weight_ih"
            raise InputError(f"{_place(owner)} lacks {missing}, or stores it in another form")
        kind, layer = _recurrent_layer(name, {role: left.pop(key) for role, key in names.items()})
        kinds.add(kind)
        layers.append(layer)
        tensors.append(names)
        suffix = f"_l{len(layers)}"
    if len(kinds) > 1:
        raise InputError(f"the tensors of {_place(owner)} do not fit together")
    return Part(name, kinds.pop(), tuple(layers), tuple(tensors))


def _recurrent_layer(name: str, arrays: Mapping[str, Array]) -> tuple[Kind, Layer]:
    """The number of blocks in `weight_hh` tells the kind."""
    weight, recurrent = arrays["weight_ih"], arrays["weight_hh"]
    blocks = len(recurrent) / recurrent.shape[1] if recurrent.ndim == 2 and recurrent.size else 0
    biases = [arrays[role] for role in ("bias_ih", "bias_hh") if role in arrays]
    shared: dict[str, Any] = {"name": name, "weight": weight, "recurrent": recurrent}
    gated: dict[str, Any] = shared | dict(
        zip(("input_bias", "recurrent_bias"), biases, strict=False)
    )
    if blocks == 4 or "weight_hr" in arrays:
        return "lstm", LstmLayer(order="ifgo", projection=arrays.get("weight_hr"), **gated)
    if blocks == 3:
        return "gru", GruLayer(order="rzg", **gated)
    return "rnn", StackedLayer(biases=tuple(biases), activation="tanh", **shared)


def _place(name: str) -> str:
    return f"the layer {quoted(name)}" if name else "the layer"
