"""Reading a state dict, which has the weights but not the forward pass."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.layers import Layer, StackedLayer, stack
from rncproof.interop.network import Array, ImportedNetwork, roundoff
from rncproof.interop.options import ImportOptions, flag, names
from rncproof.interop.state_dict.arrangement import arrange
from rncproof.interop.state_dict.checkpoints import network_tensors, settings
from rncproof.interop.state_dict.module import loaded_module
from rncproof.interop.state_dict.parts import Part, take_parts
from rncproof.interop.state_dict.settings import (
    Curves,
    narrow_types,
    require_agreement,
    settings_note,
)
from rncproof.interop.state_dict.start import start_state, take_start
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Activation, Vector

# After these, the largest output is the same one, and a cut at 1/2 is the logit's cut at 0.
_KEEPING_LABELS = ("sigmoid", "softmax", "log_softmax", "logsoftmax")


@dataclass(frozen=True)
class Layout:
    """How the tensors of a state dict make a network."""

    # From input to output, with their activations.
    parts: tuple[Part, ...]
    start: Vector | None
    start_tensors: tuple[str, ...]
    # The checkpoint's dotted key of each tensor that `parts` and `start_tensors` name. That of a
    # pruned tensor ends in `_orig`.
    keys: Mapping[str, str]
    roundoff: float
    assumptions: tuple[str, ...]

    @property
    def embedding(self) -> Array | None:
        return self.parts[0].layers[0].weight.T if self.parts[0].is_embedding else None

    @property
    def layers(self) -> list[Layer]:
        """Those after the embedding."""
        return [layer for part in self.parts if not part.is_embedding for layer in part.layers]


def read_state_dict(checkpoint: Any, options: ImportOptions) -> ImportedNetwork:
    forward = options.get("forward")
    if forward not in (None, "plain"):
        raise InputError(f'--forward: {quoted(str(forward))} is not "plain"')
    if (reference := options.get("module")) is not None:
        from rncproof.interop.torch.reader import read_module

        arrays = network_tensors(checkpoint, options.get("entry")).arrays
        return read_module(loaded_module(reference, arrays), options)
    layout = read_layout(checkpoint, options)
    if options.get("probe") is None:
        is_plain = any(part.kind == "rnn" for part in layout.parts)
        chain = " → ".join(f"{part.name} ({part.kind})" for part in layout.parts)
        if forward is None or (is_plain and options.get("activation") is None):
            plain = "--forward plain" + " --activation tanh (or relu)" * is_plain
            raise InputError(
                f"holds weights but no forward pass. If that is {chain}, read after the last "
                f"letter with nothing in between, give {plain}; otherwise --module FILE.py:NAME "
                "or --probe FILE"
            )
    network = stack(layout.layers, layout.start, layout.embedding)
    return replace(network, roundoff=layout.roundoff, assumptions=layout.assumptions)


def read_layout(checkpoint: Any, options: ImportOptions) -> Layout:
    tensors = network_tensors(checkpoint, options.get("entry"))
    left, saved = dict(tensors.arrays), settings(checkpoint)
    ignored = names(options, "ignore_tensors")
    for name in ignored:
        _ignore(name, left, saved)
    start_tensors = take_start(left, options.get("start"))
    found = take_parts(left)
    if left:
        raise InputError(
            f"has tensors whose use a state dict does not tell: {_listed(left)}. Import the live "
            "module or an ONNX export; or name the start state with --start, and those that "
            "the output does not depend on with --ignore-tensors"
        )
    chosen = arrange(found, names(options, "layers"))
    activations = _activations(chosen, options)
    require_agreement(saved, _curves(chosen, activations, options))
    parts = tuple(map(_activated, chosen, activations))
    layers = [layer for part in parts for layer in part.layers]
    start, start_note = start_state(start_tensors, options.get("start"), layers)

    notes = list(tensors.assumptions)
    used = {part.name for part in parts}
    if unused := [*ignored, *(part.name for part in found if part.name not in used)]:
        notes.append(f"The output does not depend on {_listed(unused)}.")
    described = ", ".join(map(_described, parts, activations))
    notes.append(f"The forward pass is {described} and nothing else, read after the last letter.")
    return Layout(
        parts=parts,
        start=start,
        start_tensors=tuple(start_tensors.arrays),
        keys=tensors.keys,
        roundoff=max(tensors.roundoff, roundoff(["float64", *narrow_types(saved)])),
        assumptions=(*notes, start_note, *settings_note(saved)),
    )


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(quoted, items))


def _ignore(name: str, left: dict[str, Array], saved: dict[str, object]) -> None:
    within = [key for key in saved if key == name or key.startswith(name + ".")]
    if left.pop(name, None) is None and not within:
        hint = did_you_mean(name, [*left, *saved])
        raise InputError(f"--ignore-tensors: there is no {quoted(name)}{hint}")
    for key in within:
        del saved[key]


def _activations(parts: Sequence[Part], options: ImportOptions) -> list[Activation]:
    last = max(i for i, part in enumerate(parts) if part.is_recurrent)
    activations: list[Activation] = []
    for i, part in enumerate(parts):
        activation: Activation = "linear"
        if part.kind in ("gru", "lstm"):
            activation = "tanh"  # PyTorch gives them no choice.
        elif part.is_recurrent:
            activation = _activation(options, "activation", part)
        elif not part.is_embedding and i < len(parts) - 1:
            option = "input_activation" if i < last else "head_activation"
            activation = _activation(options, option, part)
        if part.kind == "cascade" and activation != "tanh":
            raise InputError(f"--activation: {quoted(part.name)} is a Cascade, which uses tanh")
        activations.append(activation)
    feeding = any(part.kind == "linear" for part in parts[:last])
    if options.get("input_activation") is not None and not feeding:
        raise InputError("--input-activation does not apply: no linear layer feeds a recurrent one")
    return activations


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


def _activated(part: Part, activation: Activation) -> Part:
    layers = (
        replace(layer, activation=activation) if isinstance(layer, StackedLayer) else layer
        for layer in part.layers
    )
    return replace(part, layers=tuple(layers))


def _curves(
    parts: Sequence[Part], activations: Sequence[Activation], options: ImportOptions
) -> Curves:
    pairs = [*zip(parts, activations, strict=True)]
    all_gated = all(part.kind in ("gru", "lstm") for part in parts if part.is_recurrent)
    return Curves(
        recurrent={activation for part, activation in pairs if part.is_recurrent},
        gates={"sigmoid"} if all_gated else set(),
        dense={activation for part, activation in pairs[:-1] if part.kind == "linear"},
        final=set() if options.get("thresholds") is not None else _KEEPING_LABELS,
        confirmed=options.get("activation") is not None,
    )


def _described(part: Part, activation: Activation) -> str:
    if part.kind in ("gru", "lstm"):
        kind = f"nn.{part.kind.upper()}"
    else:
        kind = "embedding" if part.is_embedding else activation + " recurrence" * part.is_recurrent
    return f"{quoted(part.name)} ({kind})"
