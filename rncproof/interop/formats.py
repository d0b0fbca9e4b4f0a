"""Telling a trained network from a JSON model, without importing any framework."""

import io
import json
import os
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Literal

from rncproof.errors import InputError
from rncproof.files import FilePath

Format = Literal[
    "module", "dictionary", "pt", "safetensors", "pt2", "sb3", "onnx", "keras", "python"
]

_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin"), "pt"),
    **dict.fromkeys((".keras", ".h5", ".hdf5"), "keras"),
    ".safetensors": "safetensors",
    ".pt2": "pt2",
    ".zip": "sb3",
    ".onnx": "onnx",
    ".py": "python",
}
# What the name of an output promises, by the usual suffix of that type.
_PROMISES: dict[str, str] = {
    **_SUFFIXES,
    **dict.fromkeys((".h5", ".hdf5"), "h5"),
    **dict.fromkeys((".dot", ".gv", ".hoa", ".ltl", ".rules"), "specification"),
    ".py": "py",
    ".json": "json",
}
# What only one kind of zip archive holds, at the end of a member's name.
_MEMBERS: dict[str, Format] = {
    "model.weights.h5": "keras",
    "/archive_format": "pt2",
    "serialized_exported_program.json": "pt2",
    "_stable_baselines3_version": "sb3",
}


def file_format(path: str, data: bytes) -> Format | None:
    """The content decides; the name only chooses who reports a damaged file."""
    named = _SUFFIXES.get(PurePath(path).suffix.lower())
    if data.startswith(b"PK\x03\x04"):
        return _archive_format(data, named or "pt")
    if data.startswith(b"\x89HDF"):
        return "keras"
    if data[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if data.startswith(b"\x80"):
        return "pt"
    if data.startswith(b"\x08"):
        return "onnx"
    if data.startswith(b'"""A recurrent network of rncproof'):
        return "python"
    return None if data.lstrip().startswith(b"{") else named


def _archive_format(data: bytes, if_damaged: Format) -> Format:
    import zipfile

    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return if_damaged
    found = (kind for end, kind in _MEMBERS.items() if any(x.endswith(end) for x in names))
    return next(found, "pt")


def require_network(path: str, data: bytes, kind: Format | None) -> None:
    """Names what stands in a network's place, where a parser would only say how it stumbles."""
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a pointer of Git LFS, and not the file; run `git lfs pull`")
    if kind is not None and not data:
        raise InputError(f"{path}: is empty")
    text = data[:1024].decode(json.detect_encoding(data), "replace")
    if kind is None and not text.lstrip().startswith("{") and {"\0", "\ufffd"} & {*text[:-1]}:
        raise InputError(
            f"{path}: is neither a model in JSON nor a file of PyTorch, safetensors, ONNX or "
            "Keras; if it is an archive, unpack it first"
        )


def require_suffix(output: FilePath | None, suffix: str, reason: str) -> None:
    """A name may say nothing of the type that is written, but must not say another."""
    if output is not None and _PROMISES.get(PurePath(output).suffix.lower(), suffix) != suffix:
        raise InputError(f"{os.fspath(output)}: {reason}, so end the name in .{suffix}")


def object_format(source: object) -> Format | None:
    # Whoever holds a module has imported PyTorch. A RecurrentPPO has one as its policy.
    torch = sys.modules.get("torch")
    candidates = source, getattr(source, "policy", None)
    if torch is not None and any(isinstance(x, torch.nn.Module) for x in candidates):
        return "module"
    if isinstance(source, Mapping) and "format" not in source and _holds_tensors(source):
        return "dictionary"
    return None


def is_tensor(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def _holds_tensors(source: Mapping[object, object]) -> bool:
    nested = (item for v in source.values() if isinstance(v, Mapping) for item in v.values())
    return any(map(is_tensor, (*source.values(), *nested)))
