"""A recurrent network of rncproof as a PyTorch module. This file needs only PyTorch."""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

Matrix = Sequence[Sequence[float]]
Sums = tuple[str, Sequence[int], Matrix, Sequence[float]]
Gates = tuple[str, Sequence[Sequence[int]]]
Stages = Sequence[Sums | Gates]

GATES: dict[str, Callable[..., Tensor]] = {
    "product": lambda a, b: a * b,
    "mix": lambda z, a, b: z * a + (1 - z) * b,
}


class SumStage(nn.Module):
    """Appends activation(weight·values[columns] + bias) to the values."""

    def __init__(self, activation: str, columns: Tensor, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.activation = {
            "tanh": nn.Tanh,
            "sigmoid": nn.Sigmoid,
            "relu": nn.ReLU,
            "linear": nn.Identity,
        }[activation]()
        self.columns, self.weight, self.bias = map(nn.Buffer, (columns, weight, bias))

    def forward(self, values: Tensor) -> Tensor:
        sums = nn.functional.linear(values[..., self.columns], self.weight, self.bias)
        return torch.cat([values, self.activation(sums)], -1)


class GateStage(nn.Module):
    """Appends the gate of values[columns] to the values. `columns` has a row for each operand."""

    def __init__(self, kind: str, columns: Tensor) -> None:
        super().__init__()
        self.kind, self.columns = kind, nn.Buffer(columns)

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([values, GATES[self.kind](*values[..., self.columns].unbind(-2))], -1)


class StageSequence(nn.Module):
    """Some stages, and a choice among the values that they leave."""

    def __init__(self, stages: Stages, results: Sequence[int], dtype: torch.dtype) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for operator, columns, *numbers in stages:
            if operator in GATES:
                self.stages.append(GateStage(operator, torch.tensor(columns)))
            else:
                weight, bias = (torch.tensor(part, dtype=dtype) for part in numbers)
                self.stages.append(SumStage(operator, torch.tensor(columns), weight, bias))
        self.results = nn.Buffer(torch.tensor(results))

    def forward(self, values: Tensor) -> Tensor:
        computed: Tensor = self.stages(values)
        return computed[..., self.results]


class ExportedNetwork(nn.Module):
    """Gives the output on every prefix of some words. `letters` and `labels` name the indices."""

    def __init__(
        self,
        precision: str,
        letters: Sequence[str],
        midpoints: Matrix,
        start: Sequence[float],
        prefix: Matrix,
        suffix: Matrix,
        step: tuple[Stages, Sequence[int]],
        readout: tuple[Stages, Sequence[int]],
        form: str,
        thresholds: Sequence[float],
        labels: Sequence[str],
    ) -> None:
        super().__init__()
        dtype = {"float32": torch.float32, "float64": torch.float64}[precision]
        self.letters, self.labels, self.form = tuple(letters), tuple(labels), form
        self.step, self.readout = StageSequence(*step, dtype), StageSequence(*readout, dtype)
        cuts = [-math.inf, *thresholds, math.inf]
        self.midpoints, self.start, self.prefix, self.suffix, self.cuts = (
            nn.Buffer(torch.tensor(numbers, dtype=dtype))
            for numbers in (midpoints, start, prefix, suffix, cuts)
        )

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """The values that the output reads, and the labels' indices, with -1 for no output.

        `words` holds letter indices (batch, length) or input vectors (batch, length, inputs).
        Position t of each result is for the first t letters, so there are length + 1.
        """
        inputs = self._inputs(words)
        states = [self._after(self.start.expand(len(inputs), -1), self.prefix)]
        for vectors in inputs.unbind(1):
            states.append(self.step(torch.cat([states[-1], vectors], -1)))
        values = self.readout(self._after(torch.stack(states, 1), self.suffix))
        return values, self._decide(values)

    def label(self, word: Iterable[str]) -> str | None:
        """The label of one word, given as its letters, or None on a threshold or a tie."""
        index = {letter: i for i, letter in enumerate(self.letters)}
        try:
            indices = [index[letter] for letter in word]
        except KeyError as error:
            raise ValueError(f"{error} is not one of the letters {self.letters}") from None
        words = torch.tensor([indices], dtype=torch.int64, device=self.start.device)
        found = self(words)[1][0, -1].reshape(-1).tolist()
        return None if -1 in found else "".join(self.labels[i] for i in found)

    def _inputs(self, words: Tensor) -> Tensor:
        letters, width = self.midpoints.shape
        if words.is_floating_point() and words.dim() == 3 and words.shape[2] == width:
            return words.to(self.midpoints.dtype)
        if words.is_floating_point() or words.dim() != 2:
            raise ValueError(
                f"expected integers of shape (batch, length) or floats of shape (batch, length, "
                f"{width}), not {words.dtype} of shape {tuple(words.shape)}"
            )
        indices = words.long()
        if ((indices < 0) | (indices >= letters)).any():
            raise ValueError(f"the index of a letter must be from 0 to {letters - 1}")
        return self.midpoints[indices]

    def _after(self, states: Tensor, vectors: Tensor) -> Tensor:
        for vector in vectors:
            states = self.step(torch.cat([states, vector.expand(*states.shape[:-1], -1)], -1))
        return states

    def _decide(self, values: Tensor) -> Tensor:
        if self.form == "bits":
            return torch.where(values > 0, 1, torch.where(values < 0, 0, -1))
        if self.form == "argmax":
            wins = (values == values.amax(-1, keepdim=True)).long()
        else:
            wins = ((self.cuts[:-1] < values) & (values < self.cuts[1:])).long()
        return torch.where(wins.sum(-1) == 1, wins.argmax(-1), -1)
