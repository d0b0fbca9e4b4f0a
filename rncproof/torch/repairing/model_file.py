"""The weights of an rncproof model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import torch
from torch import Tensor

from rncproof.network.arrays import to_float
from rncproof.network.file import model_text
from rncproof.network.model import AnyUnit, Model, Unit
from rncproof.torch.repairing.weights import Weights


class ModelWeights(Weights):
    """One vector, with the biases and weights of each unit in turn."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._units = [*model.weighted_step, *model.weighted_readout]
        numbers = [to_float(x) for unit in self._units for x in _numbers(unit)]
        self.tensors = [torch.tensor(numbers, dtype=torch.float64)]

    def model(self, tensors: Sequence[Tensor]) -> Model:
        return self._with(tensors[0], map(Fraction, tensors[0].tolist()))

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        return model_text(self.written_model(tensors)).encode()

    def written_model(self, tensors: Sequence[Tensor]) -> Model:
        return self._with(tensors[0], (Fraction(f"{x:.6g}") for x in tensors[0].tolist()))

    def movable(self) -> list[Tensor]:
        """Between gates, a weight of ±1 is a wire, and a unit with only wires has no bias."""
        fixed = (0, 1, -1) if self._model.gates else (0,)
        mask = []
        for unit in self._units:
            weights = [weight not in fixed for weight in unit.weights.values()]
            mask += [any(weights) or unit.bias not in fixed] * max(1, len(unit.biases)) + weights
        return [torch.tensor(mask, dtype=torch.bool)]

    def _with(self, tensor: Tensor, numbers: Iterator[Fraction]) -> Model:
        """A number that has not moved keeps its exact value."""
        moves = zip((tensor != self.tensors[0]).tolist(), numbers, strict=True)

        def changed(unit: AnyUnit) -> AnyUnit:
            if not isinstance(unit, Unit):
                return unit
            pairs = zip(_numbers(unit), moves, strict=False)
            values = [new if moved else old for old, (moved, new) in pairs]
            count = len(values) - len(unit.weights)
            biases = tuple(values[:count]) if unit.biases or values[0] else ()
            weights = dict(zip(unit.weights, values[count:], strict=True))
            return replace(unit, biases=biases, weights=weights)

        step = tuple(map(changed, self._model.step))
        return replace(self._model, step=step, readout=tuple(map(changed, self._model.readout)))


def _numbers(unit: Unit) -> list[Fraction]:
    return [*(unit.biases or [Fraction(0)]), *unit.weights.values()]
