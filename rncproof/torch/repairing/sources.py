"""Opening the network, whatever its kind, and the specification."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from rncproof.api.models import ModelFile, ModelSource, identified, load_read
from rncproof.api.sources import FilePath, is_path
from rncproof.api.specifications import Written, specification_for
from rncproof.automata.guarded import Guarded
from rncproof.automata.letters import spelling
from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.files import read_bytes
from rncproof.interop.conversion import read_own
from rncproof.interop.formats import Format
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.torch.repairing.checkpoint import CheckpointWeights
from rncproof.torch.repairing.model_file import ModelWeights
from rncproof.torch.repairing.module import ModuleWeights
from rncproof.torch.repairing.weights import Weights

_TYPES = {
    **{f".{name}": name for name in ("json", "pt", "safetensors", "onnx", "keras", "h5")},
    **{".pth": "pt", ".hdf5": "h5"},
}


@dataclass(frozen=True)
class Opened:
    model: Model
    weights: Weights
    # The content of its file, if it is one.
    data: bytes | None


def open_source(source: ModelSource, options: ImportOptions, output: FilePath | None) -> Opened:
    if isinstance(source, ModelFile):
        options = source.options | options
    data = read_bytes(source) if is_path(source) else None
    name, kind = identified(source, data)
    if output is not None:
        _require_suffix(output, kind, data)
    model = load_read(source, data, options).model
    weights = ModelWeights(model) if kind is None else _weights(kind, data or source, name, options)
    return Opened(model, weights, data)


def _weights(kind: Format, source: Any, name: str, options: ImportOptions) -> Weights:
    """The frameworks other than PyTorch are loaded only for their own files."""
    if kind in ("dictionary", "pt", "safetensors"):
        return CheckpointWeights(kind, source, name, options)
    if kind in ("pt2", "sb3"):
        raise InputError(
            f"{name}: cannot be written back; repair the module that it was saved from"
        )
    # A probe holds the outputs of the weights as they were.
    options = options | {"probe": None}
    if kind == "module":
        return ModuleWeights(source, options)
    if kind == "keras":
        from rncproof.torch.repairing.keras_file import KerasWeights

        return KerasWeights(source, name, options)
    if read_own(kind, source, options) is not None:
        raise InputError(f"{name}: is an export of rncproof; repair its model, and export that")
    from rncproof.torch.repairing.onnx_file import OnnxWeights

    return OnnxWeights(source, name, options)


def automaton_for(
    model: Model, spec: Written | Guarded | Moore, identities: Iterable[str], name: str
) -> Moore:
    """The minimal one, over the model's letters."""
    spelt = (spelling(letter, model.letters) or letter for letter in identities)
    return specification_for(model, spec, tuple(dict.fromkeys(spelt)), name)


def _require_suffix(output: FilePath, kind: Format | None, data: bytes | None) -> None:
    """A name may say nothing of the type, but must not say another."""
    written: str = "pt" if kind in ("module", "dictionary") else kind or "json"
    if kind == "keras" and data is not None and not data.startswith(b"PK"):
        written = "h5"
    if _TYPES.get(PurePath(output).suffix.lower(), written) != written:
        raise InputError(
            f"{os.fspath(output)}: the repaired network keeps its file type, "
            f"so end the name in .{written}"
        )
