"""A network as a list of tensors, whatever it came from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from rncproof.network.model import Model
from rncproof.torch.repairing.wiring import Wiring, flattened, shaped_like, tagged


class Weights(ABC):
    """`tensors` are the network's own. Other tensors of their shapes make another network."""

    tensors: Sequence[Tensor]
    # The widest type that `model` takes.
    widest = torch.float64

    @abstractmethod
    def model(self, tensors: Sequence[Tensor]) -> Model:
        """What the importer reads with these tensors, of their own types or the `widest`."""

    @abstractmethod
    def file(self, tensors: Sequence[Tensor]) -> bytes:
        """The source's file with these tensors."""

    def written_model(self, tensors: Sequence[Tensor]) -> Model:
        """What a reader of `file` gets."""
        return self.model(tensors)

    def movable(self) -> list[Tensor]:
        """A mask for each tensor. A zero in a matrix stays, since it may be structure."""
        return [(x != 0) | (x.dim() < 2) for x in self.tensors]

    def wired(self, chosen: Tensor) -> tuple[Model, Wiring]:
        """The model in which the chosen entries are tagged, and the way back to them."""
        tags = tagged(flattened(self.tensors), chosen, self.widest)
        tensors = [x.to(self.widest) for x in shaped_like(tags, self.tensors)]
        return self.model(tensors), Wiring(tags, chosen)
