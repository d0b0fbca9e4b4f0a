"""Getting the tensors of one network out of a checkpoint, without running any of its code."""

import io
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pickle import UnpicklingError
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file, require, summary
from rncproof.interop.formats import is_tensor
from rncproof.interop.network import Array, roundoff, unsupported, widen_bfloat16
from rncproof.interop.state_dict.cascade_layer import MARK
from rncproof.interop.state_dict.start import is_start

_RECURRENCE = re.compile(f"weight_hh|{MARK}$")
_SAFETENSORS_TYPES = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BOOL": "?", "U8": "u1", "I8": "i1"},
    **{"I16": "<i2", "I32": "<i4", "I64": "<i8"},
}
# Wrappers that put their own name before every key.
_WRAPPERS = ("module", "_orig_mod")
_USUAL_KEYS = ("model_state_dict", "state_dict", "model_state", "model", "net")
_MAX_DEPTH = 16


@dataclass(frozen=True)
class Tensors:
    """Tensors by name, with pruning applied."""

    arrays: Mapping[str, Array]
    # The dotted key of each in the checkpoint.
    keys: Mapping[str, str]
    roundoff: float
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class _Widened:
    """A bfloat16 tensor, for which NumPy has no type."""

    values: Array
    dtype: str = "bfloat16"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


def load_safetensors(data: bytes) -> dict[str, object]:
    safetensors = require("safetensors", "safetensors")
    tensors: dict[str, object] = {}
    with blaming_the_file("is not a valid safetensors file"):
        for name, entry in safetensors.deserialize(data):
            kind, raw, shape = entry["dtype"], entry["data"], entry["shape"]
            if kind == "BF16":
                tensors[name] = _Widened(widen_bfloat16(raw).reshape(shape))
            elif kind in _SAFETENSORS_TYPES:
                tensors[name] = np.frombuffer(raw, _SAFETENSORS_TYPES[kind]).reshape(shape)
            else:
                raise unsupported(f"the type {kind} of the tensor {quoted(name)}")
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    metadata = header.get("__metadata__") or {}
    # Of tied tensors `save_model` stores one, and notes its name under those of the others.
    tied = {key: tensors[text] for key, text in metadata.items() if text in tensors}
    notes = {key: _parsed(text) for key, text in metadata.items() if key not in tied}
    return tied | tensors | {"metadata": notes}


def _parsed(text: str) -> object:
    """Metadata is text, so a configuration is saved there as JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def load_pt(data: bytes, path: str) -> object:
    torch = require("torch", "torch")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:
        pickled = isinstance(error, UnpicklingError) and data.startswith((b"PK", b"\x80"))
        if not pickled and b"/constants.pkl" not in data:
            raise InputError(f"is not a valid PyTorch file ({summary(error)})") from None
        raise InputError(
            "holds more than tensors, and loading the rest could run code. If you trust it, "
            f"save the weights alone with: torch.save({_loading(data, path)}, 'weights.pt')"
        ) from None


def _loading(data: bytes, path: str) -> str:
    """Python for the state dict in a file, judged from the pickle's bytes."""
    if b"/constants.pkl" in data:
        return f"torch.jit.load({path!r}).state_dict()"
    code = f"torch.load({path!r}, map_location='cpu', weights_only=False)"
    if data.startswith(b"PK") and b"\x80\x02}" in data[:4096]:
        keys = (key for key in _USUAL_KEYS if len(key).to_bytes(4, "little") + key.encode() in data)
        code += f"[{next(keys, 'KEY OF THE WEIGHTS')!r}]"
    return code + ".state_dict()" * (b"_parameters" in data and b"_modules" in data)


def network_tensors(checkpoint: object, entry: str | None) -> Tensors:
    if not isinstance(checkpoint, Mapping):
        raise InputError(f"holds a {type(checkpoint).__name__}, and not a state dict")
    found = {name: value for name, value in _leaves(checkpoint, "", 0) if is_tensor(value)}
    entries = [
        str(key)
        for key, value in checkpoint.items()
        if isinstance(value, Mapping)
        and any(_RECURRENCE.search(name) and is_tensor(x) for name, x in _leaves(value, "", 0))
    ]
    listed = ", ".join(map(quoted, entries))
    if entry is None and len(entries) > 1:
        raise InputError(f"holds the networks {listed}; choose one with --entry")
    if entry is None and entries and _stands_alone(entries[0], found):
        entry = entries[0]
    prefix = "" if entry is None else f"{entry}."
    chosen = {name.removeprefix(prefix): x for name, x in found.items() if name.startswith(prefix)}
    if not chosen:
        where = "" if entry is None else f" under {quoted(entry)}"
        raise InputError(
            f"has no tensors{where}" + (f"; there are some in {listed}" * bool(listed))
        )
    notes = []
    if rest := dict.fromkeys(name.split(".")[0] for name in found if not name.startswith(prefix)):
        notes.append(
            f"The network is the entry {quoted(prefix[:-1])}, "
            f"and does not use {', '.join(map(quoted, rest))}."
        )
    arrays = {_unwrapped(name): _array(name, tensor) for name, tensor in chosen.items()}
    if len(arrays) < len(chosen):
        raise InputError("has tensors whose names differ only by `module.` or `_orig_mod.`")
    keys = {_unwrapped(name).removesuffix("_orig"): prefix + name for name in chosen}
    precision = roundoff(x.dtype for x in chosen.values())
    return Tensors(_pruned(arrays), keys, precision, tuple(notes))


def _stands_alone(entry: str, tensors: Mapping[str, Any]) -> bool:
    """Whether the tensors beside this entry are only records of training, such as a loss."""
    return not any(
        name.endswith(".weight")
        or is_start(name, x.shape)
        or (x.shape and entry not in _USUAL_KEYS)
        for name, x in tensors.items()
        if not name.startswith(entry + ".")
    )


def settings(checkpoint: Mapping[Any, Any]) -> dict[str, object]:
    """All that was saved beside the tensors, by dotted key."""
    return {name: value for name, value in _leaves(checkpoint, "", 0) if not is_tensor(value)}


def _leaves(tree: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > _MAX_DEPTH:
        raise InputError(f"is nested deeper than the limit of {_MAX_DEPTH}")
    if "param_groups" in tree:
        return  # An optimiser's state.
    for key, value in tree.items():
        if isinstance(value, list | tuple):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def _array(name: str, tensor: Any) -> Array:
    if isinstance(tensor, _Widened):
        tensor = tensor.values
    with blaming_the_file(f"the tensor {quoted(name)} is not a plain array of real numbers"):
        if hasattr(tensor, "detach"):
            tensor = tensor.detach().cpu()
            tensor = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
        return np.asarray(tensor).astype(np.float64, casting="same_kind")


def _pruned(arrays: dict[str, Array]) -> dict[str, Array]:
    for name in [name.removesuffix("_orig") for name in arrays if name.endswith("_orig")]:
        mask = arrays.get(name + "_mask")
        if mask is not None and name not in arrays:
            if mask.shape != arrays[name + "_orig"].shape or not np.isin(mask, (0, 1)).all():
                raise InputError(f"{quoted(name + '_mask')} is not a mask of zeros and ones for it")
            arrays[name] = arrays.pop(name + "_orig") * arrays.pop(name + "_mask")
    return arrays
