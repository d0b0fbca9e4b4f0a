"""What a checkpoint says beside its weights, such as hyperparameters.

Their keys are the user's own, so none can be obeyed. One that speaks against the assumed forward
pass is a refusal, and the others are named in an assumption.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.state_dict.start import is_start

_CURVES = {
    *("tanh", "sigmoid", "relu", "relu6", "leaky", "leakyrelu", "prelu", "elu", "selu", "celu"),
    *("gelu", "silu", "swish", "mish", "softplus", "softsign", "hardtanh", "hardsigmoid", "hard"),
}
_CURVE_KEYS = {"activation", "activations", "act", "nonlinearity", "nonlin", "linearity"}
_MODEL_KEYS = {"type", "mode", "cell", "rnn", "model", "arch", "architecture", "kind", "fn"}
_HEAD_KEYS = {"head", "mlp", "fc", "dense", "classifier", "decoder", "readout", "input"}
_FINAL_KEYS = {"out", "output", "final", "last"}
# With any value but one of `_OFF`, these change the forward pass and leave no tensor to show it.
_CHANGES = {
    *("pool", "pooling", "aggregate", "aggregation", "readout", "reverse", "reversed"),
    *("backwards", "bidirectional", "residual", "stateful", "layernorm", "truncate", "truncation"),
    *("window", "zoneout"),
}
_OFF = {"false", "0", "0.0", "none", "", "last", "final", "linear"}
_TRAINING = {
    *("epoch", "epochs", "step", "steps", "iter", "iteration", "loss", "criterion", "lr", "seed"),
    *("acc", "accuracy", "optimizer", "optim", "scheduler", "schedulers", "loops", "callbacks"),
    *("version", "history", "metrics", "rng", "batch", "dropout", "decay", "format", "grad"),
    *("learning", "momentum", "bptt", "scaler", "path", "dir", "device"),
}
_PRECISION_KEYS = {"precision", "dtype", "amp", "autocast", "half", "fp16", "bf16"}
_SHOWN = 8


@dataclass(frozen=True)
class Curves:
    """The activations that the import uses. `confirmed`: the user named the recurrent one."""

    recurrent: Collection[str]
    gates: Collection[str]
    dense: Collection[str]
    # Those at the very end that would change no label.
    final: Collection[str]
    confirmed: bool


def require_agreement(settings: Mapping[str, object], curves: Curves) -> None:
    for name, value in settings.items():
        key = _key(name)
        if _TRAINING.intersection(_words(name)):
            continue
        said = f"says that {quoted(name)} is {quoted(str(value))}"
        escape = "if that has no effect on the output, name it in --ignore-tensors"
        if isinstance(value, str) and not _curve_agrees(key, value, curves):
            remedy = "confirm the recurrent activation with --activation"
            if key & _FINAL_KEYS:
                remedy = "the label would be read before it, so import the module"
            raise InputError(f"{said}; {remedy}, or {escape}")
        is_on = str(value).lower() not in _OFF
        changes = _CHANGES.intersection(key) and not key & {"size", "dim", *_CURVE_KEYS}
        in_list = name.rpartition(".")[2].isdigit()
        if is_on and (changes or is_start(re.sub(r"(\.\d+)+$", "", name), [1] * in_list)):
            raise InputError(
                f"{said}, which a state dict cannot show; import the module, or {escape}"
            )


def narrow_types(settings: Mapping[str, object]) -> list[str]:
    """The types below float32 in which the network is said to run."""
    found = []
    for name, value in settings.items():
        key, text = _key(name), str(value).lower()
        if key & _PRECISION_KEYS and (re.search("16|half", text) or text == "true"):
            found.append("bfloat16" if "bf" in text or "bf16" in key else "float16")
    return found


def settings_note(settings: Mapping[str, object]) -> list[str]:
    names = (re.sub(r"\.\d+(\..*)?$", "", name) for name in settings)
    unread = [name for name in dict.fromkeys(names) if not _TRAINING.intersection(_words(name))]
    if not unread:
        return []
    more = f" and {len(unread) - _SHOWN:,} more" * (len(unread) > _SHOWN)
    listed = ", ".join(map(quoted, unread[:_SHOWN]))
    return [f"The saved settings {listed}{more} do not change the forward pass."]


def _curve_agrees(key: set[str], value: str, curves: Curves) -> bool:
    named = _CURVES.intersection(re.findall("[a-z0-9]+", value.lower()))
    if key & _CURVE_KEYS:
        plain = value.lower() in ("none", "identity", "")
        named = named or {"linear" if plain else value.lower()}
    elif not key & _MODEL_KEYS:
        return True
    if key & _FINAL_KEYS:
        return named <= {*curves.final, "linear"}
    if key & _HEAD_KEYS:
        return named <= {*curves.dense, "linear"}
    if key & {"gate", "recurrent"} and named <= set(curves.gates):
        return True
    # A gated layer has no choice of activation, so the setting is that of the dense layers.
    allowed = {*curves.recurrent, *(curves.dense if curves.gates else ())}
    return curves.confirmed or named <= allowed


def _key(name: str) -> set[str]:
    """The words of the last key that is no position in a list."""
    return set(_words(re.sub(r"(\.\d+)+$", "", name).rpartition(".")[2]))


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])", text)]
