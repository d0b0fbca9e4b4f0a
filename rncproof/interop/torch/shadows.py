"""The nodes behind the tensors of a module, while it really runs.

Each storage that depends on the word has a *shadow*, which holds a node for each of its numbers. A
view of the storage is the same view of the shadow, so views and writes in place need no rules.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from rncproof.interop.network import Array, unsupported
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value


def as_array(tensor: Tensor) -> Array:
    """Exactly: float64 holds every narrower float."""
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def storages(values: Iterable[object]) -> Iterator[int]:
    """The address of each tensor among the arguments of a call, and in the lists in them."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from storages(value)
        elif isinstance(value, Tensor) and value.layout == torch.strided and value.numel() > 0:
            yield value.untyped_storage().data_ptr()


class Shadows:
    def __init__(self, circuit: TracedGraph) -> None:
        self.circuit = circuit
        self.pauses = 0
        self.types: set[torch.dtype] = set()
        # A tensor is kept with each shadow, so that its address is not used again.
        self._storages: dict[int, tuple[Tensor, Array]] = {}

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What the tracer itself does with tensors is not traced."""
        self.pauses += 1
        try:
            yield
        finally:
            self.pauses -= 1

    def follows(self, tensor: Tensor) -> bool:
        return self.follows_any([tensor])

    def follows_any(self, values: Iterable[object]) -> bool:
        return not self._storages.keys().isdisjoint(storages(values))

    def read(self, tensor: Tensor) -> Value:
        with self.paused():
            return Traced(self._view(tensor).copy()) if self.follows(tensor) else as_array(tensor)

    def write(self, tensor: Tensor, value: Value) -> None:
        if tensor.numel() == 0 or not (isinstance(value, Traced) or self.follows(tensor)):
            return
        with self.paused():
            if not self.follows(tensor):
                storage = tensor.untyped_storage()
                size = storage.nbytes() // tensor.element_size()
                if size == tensor.numel() and tensor.is_contiguous():
                    nodes = np.zeros(size, dtype=np.int64)
                else:
                    nodes = self.circuit.lift(as_array(tensor.as_strided((size,), (1,), 0)))
                self._storages[storage.data_ptr()] = tensor.detach(), nodes
            self._view(tensor)[...] = self.circuit.lift(value)
        self.types.add(tensor.dtype)

    def _view(self, tensor: Tensor) -> Array:
        owner, nodes = self._storages[tensor.untyped_storage().data_ptr()]
        strides = [stride * nodes.itemsize for stride in tensor.stride()]
        offset = int(tensor.storage_offset())
        last = offset + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
        if owner.dtype != tensor.dtype or last >= len(nodes):
            raise unsupported("resizing a tensor in place, or viewing its bits as another type,")
        return as_strided(nodes[offset:], tuple(tensor.shape), strides)
