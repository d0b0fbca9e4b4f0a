"""Telling a trained network from a JSON model, without importing any framework."""

import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Literal

Format = Literal["module", "dictionary", "pt", "safetensors", "onnx", "keras", "python"]

_SUFFIXES: dict[str, Format] = {
    ".pt": "pt",
    ".py": "python",
    ".pth": "pt",
    ".safetensors": "safetensors",
    ".onnx": "onnx",
    ".keras": "keras",
    ".h5": "keras",
    ".hdf5": "keras",
}


def file_format(path: str, data: bytes) -> Format | None:
    """The content decides; the name only chooses who reports a damaged file."""
    if data.startswith(b"PK\x03\x04"):
        return "keras" if b"model.weights." in data and b"data.pkl" not in data else "pt"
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
    if data.lstrip().startswith(b"{"):
        return None
    return _SUFFIXES.get(PurePath(path).suffix.lower())


def object_format(source: object) -> Format | None:
    # Whoever holds a module has imported PyTorch.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(getattr(source, "policy", source), torch.nn.Module):
        return "module"
    if torch is not None and isinstance(source, torch.nn.Module):
        return "module"
    if isinstance(source, Mapping) and "format" not in source and _holds_tensors(source):
        return "dictionary"
    return None


def is_tensor(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def _holds_tensors(source: Mapping[object, object]) -> bool:
    nested = (item for v in source.values() if isinstance(v, Mapping) for item in v.values())
    return any(map(is_tensor, (*source.values(), *nested)))
