"""The weights of a live module."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils import prune

from rncproof.api.models import load_with_options
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import Weights


class ModuleWeights(Weights):
    """Its parameters. Buffers, such as pruning masks, are constants."""

    def __init__(self, module: nn.Module, options: ImportOptions) -> None:
        self._module, self._options = module, options
        self.parameters = [x for x in module.parameters() if x.is_floating_point()]
        self.tensors = [x.detach().clone() for x in self.parameters]
        if all(x.dtype != torch.float64 for x in self.tensors):
            self.widest = torch.float32  # Its forward pass may make float32 tensors of its own.

    def model(self, tensors: Sequence[Tensor]) -> Model:
        with self._holding(tensors):
            return load_with_options(self._module, self._options).model

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        with self._holding(tensors):
            torch.save(self._module.state_dict(), buffer := io.BytesIO())
        return buffer.getvalue()

    def movable(self) -> list[Tensor]:
        masks = zip(super().movable(), self.parameters, strict=True)
        return [mask & parameter.requires_grad for mask, parameter in masks]

    def assign(self, tensors: Sequence[Tensor]) -> None:
        with torch.no_grad():
            for parameter, tensor in zip(self.parameters, tensors, strict=True):
                parameter.copy_(tensor)
        self._apply_masks()

    @contextmanager
    def _holding(self, tensors: Sequence[Tensor]) -> Iterator[None]:
        """The module's own storage is never written. A pruned module could not be copied."""
        own = [parameter.data for parameter in self.parameters]
        try:
            for parameter, tensor in zip(self.parameters, tensors, strict=True):
                parameter.data = tensor
            yield
        finally:
            for parameter, tensor in zip(self.parameters, own, strict=True):
                parameter.data = tensor
            self._apply_masks()

    def _apply_masks(self) -> None:
        """A pruned layer keeps the masked weight of its last run as an attribute."""
        for layer in self._module.modules():
            for hook in layer._forward_pre_hooks.values():
                if isinstance(hook, prune.BasePruningMethod):
                    hook(layer, ())
