"""The weights of a state dict, alone or in a checkpoint."""

import copy
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rncproof.interop.checkpoints import array_of, open_checkpoint
from rncproof.interop.conversion import import_model
from rncproof.interop.formats import Format
from rncproof.interop.options import ImportOptions
from rncproof.interop.state_dict import choose_reading
from rncproof.interop.tensor_files import load_pt, load_safetensors
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import Weights


class CheckpointWeights(Weights):
    """The tensors of the network's layers. All else in the checkpoint is passed on as it is."""

    def __init__(self, kind: Format, source: Any, name: str, options: ImportOptions) -> None:
        self._kind, self._name, self._file = kind, name, None
        if kind != "dictionary":
            self._file = (load_pt if kind == "pt" else load_safetensors)(source)
        self._content = source if self._file is None else self._file.content
        checkpoint = open_checkpoint(self._content, options)
        found = checkpoint.tensors
        if options.get("module") is None:
            reading = choose_reading(checkpoint, options)
            options = options | reading.options
            used = {
                x + end for part in reading.parts for x in part.tensors for end in ("", "_orig")
            }
        else:
            used = {x for x in found if "float" in str(found[x].dtype) and not x.endswith("_mask")}
        # A probe holds the outputs of the weights as they were.
        self._options = options | {"probe": None}
        self.tensors: list[Tensor] = []
        self._stored = [tensor for key, tensor in found.items() if key in used]
        self._positions = {id(tensor): self._position(tensor) for tensor in self._stored}

    def checkpoint(self, tensors: Sequence[Tensor]) -> Any:
        def new(old: Any) -> Any:
            return tensors[self._positions[id(old)]] if id(old) in self._positions else old

        return _mapped(self._content, new)

    def model(self, tensors: Sequence[Tensor]) -> Model:
        return import_model("dictionary", self.checkpoint(tensors), self._name, self._options)[0]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        if self._file is None:
            torch.save(self.checkpoint(tensors), buffer := io.BytesIO())
            return buffer.getvalue()
        for stored in self._stored:
            stored.write(array_of("", tensors[self._positions[id(stored)]]))
        return self._file.to_bytes()

    def written_model(self, tensors: Sequence[Tensor]) -> Model:
        kind: Format = "pt" if self._kind == "dictionary" else self._kind
        return import_model(kind, self.file(tensors), self._name, self._options)[0]

    def _position(self, stored: Any) -> int:
        """Equal matrices are tied weights, which a module loads into one parameter."""
        dtype = getattr(torch, str(stored.dtype).removeprefix("torch."))
        tensor = torch.tensor(array_of("", stored)).to(dtype)
        may_be_tied = tensor.dim() == 2 or len(tensor.unique()) > 1
        for position, other in enumerate(self.tensors):
            if may_be_tied and tensor.dtype == other.dtype and tensor.equal(other):
                return position
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def _mapped(tree: Any, new: Callable[[Any], Any]) -> Any:
    """A copy in which each leaf is `new(it)`."""
    if isinstance(tree, Mapping):
        # `copy` keeps a state dict's class, and the versions of its layers.
        changed = copy.copy(tree) if isinstance(tree, dict) else dict(tree)
        changed.update({key: _mapped(value, new) for key, value in tree.items()})
        return changed
    if type(tree) in (list, tuple):
        return type(tree)(_mapped(value, new) for value in tree)
    return new(tree)
