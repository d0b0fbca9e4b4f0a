"""The weights of a state dict, alone or in a checkpoint."""

import copy
import io
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rncproof.interop.conversion import import_model
from rncproof.interop.extras import require
from rncproof.interop.formats import Format, is_tensor
from rncproof.interop.options import ImportOptions
from rncproof.interop.state_dict.checkpoints import load_pt
from rncproof.interop.state_dict.reader import read_layout
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import Weights


class CheckpointWeights(Weights):
    """The tensors of the network's layers. All else in the checkpoint is passed on as it is."""

    def __init__(self, kind: Format, source: Any, name: str, options: ImportOptions) -> None:
        self._kind, self._name, self._options = kind, name, options
        self._metadata = None
        if kind == "safetensors":
            header = json.loads(source[8 : 8 + int.from_bytes(source[:8], "little")])
            self._metadata = header.get("__metadata__")
            stored = require("safetensors.torch", "torch").load(source)
            # Of tied tensors `save_model` stores one, and notes its name under those of the others.
            ties = (self._metadata or {}).items()
            self._stored_keys = [*stored]
            self._checkpoint = {key: stored[name] for key, name in ties if name in stored} | stored
        else:
            self._checkpoint = load_pt(source, name) if kind == "pt" else source

        layout = read_layout(self._checkpoint, options)
        layers = (layer for part in layout.parts for layer in part.tensors)
        found: dict[str, Any] = {}
        _with_tensors(self._checkpoint, found.setdefault)
        self.tensors: list[Tensor] = []
        self._positions = {
            key: self._position(torch.as_tensor(found[key]).detach().cpu())
            for key in (layout.keys[name] for layer in layers for name in layer.values())
        }

    def checkpoint(self, tensors: Sequence[Tensor]) -> Any:
        def new(key: str, old: Any) -> Any:
            return tensors[self._positions[key]] if key in self._positions else old

        return _with_tensors(self._checkpoint, new)

    def model(self, tensors: Sequence[Tensor]) -> Model:
        return import_model("dictionary", self.checkpoint(tensors), self._name, self._options)[0]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        if self._kind == "safetensors":
            checkpoint = self.checkpoint(tensors)
            separate = {key: checkpoint[key].clone() for key in self._stored_keys}
            return bytes(require("safetensors.torch", "torch").save(separate, self._metadata))
        torch.save(self.checkpoint(tensors), buffer := io.BytesIO())
        return buffer.getvalue()

    def written_model(self, tensors: Sequence[Tensor]) -> Model:
        kind: Format = "pt" if self._kind == "dictionary" else self._kind
        return import_model(kind, self.file(tensors), self._name, self._options)[0]

    def _position(self, tensor: Tensor) -> int:
        """Equal matrices are tied weights, which a module loads into one parameter."""
        for position, other in enumerate(self.tensors):
            may_be_tied = tensor.dim() == 2 or tensor.is_set_to(other)
            if may_be_tied and tensor.dtype == other.dtype and tensor.equal(other):
                return position
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def _with_tensors(tree: Any, new: Callable[[str, Any], Any], key: str | None = None) -> Any:
    """A copy in which each tensor is `new(its dotted key, it)`."""

    def below(part: object, value: Any) -> Any:
        return _with_tensors(value, new, str(part) if key is None else f"{key}.{part}")

    if isinstance(tree, Mapping):
        # `copy` keeps a state dict's class, and the versions of its layers.
        changed = copy.copy(tree) if isinstance(tree, dict) else dict(tree)
        changed.update({part: below(part, value) for part, value in tree.items()})
        return changed
    if type(tree) in (list, tuple):
        return type(tree)(below(*item) for item in enumerate(tree))
    return new(key, tree) if key is not None and is_tensor(tree) else tree
