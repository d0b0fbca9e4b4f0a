"""By how much boxes give the labels that they should."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rncproof.network.arrays import to_float
from rncproof.network.margins import ways_to_give
from rncproof.network.model import Model


class LabelMargins:
    """For a list of labels, of which None asks for nothing."""

    def __init__(self, model: Model, labels: Sequence[str | None]) -> None:
        # Of a label with several bands between thresholds, the first is aimed at.
        conditions = [ways_to_give(model, label)[0] for label in labels]
        sources = model.output.sources
        shape = len(labels), max(1, *map(len, conditions))
        self._signs = torch.zeros(*shape, len(sources), dtype=torch.float32)
        self._constants = torch.full(shape, -torch.inf, dtype=torch.float32)
        for row, own in enumerate(conditions):
            for column, (terms, constant) in enumerate(own):
                self._constants[row, column] = to_float(constant)
                for name, sign in terms:
                    self._signs[row, column, sources.index(name)] += sign

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """A row for each box of outputs, which gives its label if the whole row is positive."""
        low, high = outputs.unsqueeze(2).unbind()
        signs = self._signs[labels]
        return -(signs * high.where(signs > 0, low)).sum(2) - self._constants[labels]
