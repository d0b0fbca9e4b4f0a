"""Reading a state dict, which has the weights but not the forward pass."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast, get_args

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.layers import StackedLayer, stack
from rncproof.interop.network import Array, ImportedNetwork, backward, exact, gated, unsupported
from rncproof.interop.options import ImportOptions, flag, names, numbers
from rncproof.interop.state_dict.arrangement import Part, arrange
from rncproof.interop.state_dict.cascade_layer import cascade_owners, take_cascade
from rncproof.interop.state_dict.checkpoints import START, network_tensors, settings
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Activation, Vector

_RECURRENT = re.compile(r"(?:(.*)\.)?weight_hh(?:_l0)?")


def read_state_dict(checkpoint: Any, options: ImportOptions) -> ImportedNetwork:
    tensors = network_tensors(checkpoint, options.get("entry"))
    left = dict(tensors.arrays)
    notes = list(tensors.assumptions)
    ignored = names(options, "ignore_tensors")
    for name in ignored:
        if left.pop(name, None) is None:
            raise InputError(
                f"--ignore-tensors: there is no {quoted(name)}{did_you_mean(name, left)}"
            )
    start, start_note = _take_start(left, options)
    parts = _take_parts(left)
    if left:
        raise InputError(
            f"has tensors whose use a state dict does not tell: {_listed(left)}. Import the live "
            "module or an ONNX export; or name the start state with --start, and those that "
            "the output does not depend on with --ignore-tensors"
        )
    chosen = arrange(parts, names(options, "layers"))
    used = {part.name for part in chosen}
    if unused := [*ignored, *(part.name for part in parts if part.name not in used)]:
        notes.append(f"The output does not depend on {_listed(unused)}.")
    if options.get("activation") is None:
        _require_no_other_activation(checkpoint)
    embedding = chosen[0].layers[0].weight.T if chosen[0].is_embedding else None
    layers, described = _activated(chosen, options)
    network = stack(layers[embedding is not None :], start, embedding)
    notes.append(f"The forward pass is {described} and nothing else, read after the last letter.")
    return replace(network, roundoff=tensors.roundoff, assumptions=(*notes, start_note))


def _listed(items: Sequence[str] | Mapping[str, object]) -> str:
    return ", ".join(map(quoted, items))


def _take_start(left: dict[str, Array], options: ImportOptions) -> tuple[Vector | None, str]:
    wanted = options.get("start")
    if wanted is None:
        found = [name for name in left if START.fullmatch(name)]
        if len(found) != 1:
            return None, "The start state is zero."
    elif isinstance(wanted, str) and not re.match(r"\s*[-+.0-9]", wanted):
        found = wanted.split()
    else:
        return numbers(wanted, "start"), "The start state is as given."
    values: list[float] = []
    for name in found:
        if name not in left:
            raise InputError(
                f"--start: there is no tensor {quoted(name)}{did_you_mean(name, left)}"
            )
        values += left.pop(name).ravel().tolist()
    return tuple(map(exact, values)), f"The start state is the tensor {_listed(found)}."


def _take_parts(left: dict[str, Array]) -> list[Part]:
    """Removes from `left` the tensors of the layers that it finds."""
    for name in left:
        owner = _owner(name.rpartition(".")[0])
        if re.search(r"_l\d+_reverse$", name):
            raise backward("bidirectional", owner)
    parts = [
        _take_recurrent(left, match[1] or "")
        for match in map(_RECURRENT.fullmatch, sorted(left))
        if match
    ]
    cascades = [take_cascade(left, owner) for owner in cascade_owners(left)]
    parts += [Part(layer.name, (layer,)) for layer in cascades]
    if not parts and not any("weight_hh" in name for name in left):
        raise InputError(
            "has no nn.RNN or nn.RNNCell, whose tensors are named weight_hh; "
            "for a cell of your own, import the live module or an ONNX export"
        )
    for name in sorted(left):
        owner, _, last = name.rpartition(".")
        if last == "weight" and owner:
            if left[name].ndim != 2:
                kind = "a convolution" if left[name].ndim > 2 else "a normalisation or PReLU"
                raise unsupported(f"{_owner(owner)}, which looks like {kind},")
            parts.append(
                Part(owner, (StackedLayer(owner, left.pop(name), _take(left, f"{owner}.bias")),))
            )
    return parts


def _take_recurrent(left: dict[str, Array], owner: str) -> Part:
    prefix = owner + "." if owner else ""
    layers: list[StackedLayer] = []
    suffix = "" if prefix + "weight_hh" in left else "_l0"
    while (recurrent := left.pop(f"{prefix}weight_hh{suffix}", None)) is not None:
        if recurrent.ndim == 2 and recurrent.size:
            gates = len(recurrent) / recurrent.shape[1]
            if gates in (3, 4) or f"{prefix}weight_hr{suffix}" in left:
                raise gated("GRU" if gates == 3 else "LSTM", _owner(owner))
        weights = _take(left, f"{prefix}weight_ih{suffix}")
        biases = _take(left, f"{prefix}bias_ih{suffix}", f"{prefix}bias_hh{suffix}")
        if not weights or len(biases) == 1:
            missing = "weight_ih" if not weights else "one of bias_ih and bias_hh"
            raise InputError(f"{_owner(owner)} lacks {missing}, or stores it in another form")
        layers.append(StackedLayer(owner or "rnn", weights[0], biases, "tanh", recurrent))
        suffix = f"_l{len(layers)}"
    return Part(owner or "rnn", tuple(layers))


def _take(left: dict[str, Array], *wanted: str) -> tuple[Array, ...]:
    return tuple(left.pop(name) for name in wanted if name in left)


def _owner(name: str) -> str:
    return f"the layer {quoted(name)}" if name else "the layer"


def _require_no_other_activation(checkpoint: Any) -> None:
    for name, text in settings(checkpoint).items():
        if name.endswith("nonlinearity") and text.lower() != "tanh":
            raise InputError(
                f"says that {quoted(name)} is {quoted(text)}; confirm the recurrent activation "
                "with --activation"
            )


def _activated(parts: Sequence[Part], options: ImportOptions) -> tuple[list[StackedLayer], str]:
    """The layers with their activations, and the same in words."""
    last = max(i for i, part in enumerate(parts) if part.is_recurrent)
    layers, words, asked = [], [], set()
    for i, part in enumerate(parts):
        activation: Activation = "linear"
        if part.is_recurrent:
            activation = _activation(options, "activation", part)
            if activation != "tanh" and part.layers[0].always_tanh:
                raise InputError(f"--activation: {quoted(part.name)} is a Cascade, which uses tanh")
        elif not part.is_embedding and i < len(parts) - 1:
            option = "input_activation" if i < last else "head_activation"
            activation = _activation(options, option, part)
            asked.add(option)
        layers += [replace(layer, activation=activation) for layer in part.layers]
        kind = "embedding" if part.is_embedding else activation + " recurrence" * part.is_recurrent
        words.append(f"{quoted(part.name)} ({kind})")
    if options.get("input_activation") is not None and "input_activation" not in asked:
        raise InputError("--input-activation does not apply: no linear layer feeds a recurrent one")
    return layers, ", ".join(words)


def _activation(options: ImportOptions, option: str, part: Part) -> Activation:
    known = get_args(Activation)
    name = options.get(option) or ("tanh" if option == "activation" else None)
    if name is None:
        raise InputError(
            f"a state dict does not name the activation after {quoted(part.name)}; "
            f"give {flag(option)} with one of {', '.join(known)}"
        )
    if str(name).lower() not in known:
        raise InputError(f"{flag(option)}: {quoted(str(name))} is not one of {', '.join(known)}")
    return cast(Activation, str(name).lower())
