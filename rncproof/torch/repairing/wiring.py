"""Which entry of a source's tensors each number of its model is.

The importers are not asked. Each entry is nudged to a size that no other has, its *tag*, and the
tagged source is imported: a number of that model which has a tag's size is that entry.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

# The size that a zero is given, so that it shows in the model.
_LEAST_TAG = 2.0**-20


def flattened(tensors: Sequence[Tensor]) -> Tensor:
    """All *entries* in one vector, which gradients pass through."""
    parts = [tensor.flatten().to("cpu", torch.float64) for tensor in tensors]
    return torch.cat([torch.empty(0, dtype=torch.float64), *parts])


def shaped_like(entries: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = torch.split(entries, [tensor.numel() for tensor in tensors])
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def tagged(entries: Tensor, chosen: Tensor, kind: torch.dtype) -> Tensor:
    """The chosen entries move to nearby values of this type, all of different sizes.

    Their last bit is 1, so that none is a round constant of the network, such as 1 or 1/2.
    """
    sizes, order = entries[chosen].abs().clamp(min=_LEAST_TAG).to(kind).sort(stable=True)
    # Positive floats are ordered as their bits are.
    bits = sizes.view(torch.int64 if kind == torch.float64 else torch.int32)
    rank = torch.arange(len(bits), dtype=bits.dtype)
    halves = (bits // 2 - rank).cummax(0).values + rank
    bits[order] = 2 * halves + 1
    return entries.masked_scatter(chosen, sizes.double().copysign(entries[chosen]))


@dataclass(frozen=True)
class Wired:
    """An array of numbers, each an entry times a factor. Index 0 stands for the constant 1."""

    index: Tensor
    factor: Tensor

    def read(self, pool: Tensor) -> Tensor:
        return pool.index_select(0, self.index.flatten()).view_as(self.factor) * self.factor


def pooled(entries: Tensor) -> Tensor:
    """What `Wired.read` reads."""
    return torch.cat([entries.new_ones(1), entries]).float()


class Wiring:
    def __init__(self, tags: Tensor, chosen: Tensor) -> None:
        self._tags = torch.cat([tags.new_ones(1), tags])
        sizes = torch.cat([tags.new_tensor([torch.inf]), tags.abs().where(chosen, torch.inf)])
        self._sizes, self._order = sizes.sort()

    def with_tagged_signs(self, entries: Tensor, mask: Tensor) -> Tensor:
        """The entries, of which those in `mask` are mirrored if they have crossed zero."""
        return entries.copysign(self._tags[1:]).where(mask, entries)

    def wire(self, numbers: ArrayLike) -> Wired:
        """Numbers of the tagged model. One that is no entry is a constant."""
        values = torch.tensor(np.array(numbers, dtype=np.float64))
        place = torch.searchsorted(self._sizes, values.abs())
        index = self._order[place].where(self._sizes[place] == values.abs(), 0)
        return Wired(index, (values / self._tags[index]).float())
