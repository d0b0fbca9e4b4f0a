"""A recurrent network of rncproof as a PyTorch module. This file needs only PyTorch."""

import base64
import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

Matrix = Sequence[Sequence[float]]
Sums = tuple[str, Sequence[int] | Sequence[Sequence[int]], Matrix | str, Matrix]
Gates = tuple[str, Sequence[Sequence[int]]]
Stages = Sequence[Sums | Gates]

CURVES: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "erf": torch.erf,
    "exp": torch.exp,
    "softplus": lambda x: torch.logaddexp(x, torch.zeros_like(x)),
    "rsqrt": torch.rsqrt,
    "square": torch.square,
}
GATES: dict[str, Callable[..., Tensor]] = {
    "product": lambda a, b: a * b,
    "mix": lambda z, a, b: z * a + (1 - z) * b,
}


def matrix(numbers: object, dtype: torch.dtype) -> Tensor:
    """A large one is written as its bytes, in base64."""
    if isinstance(numbers, str):
        return torch.frombuffer(bytearray(base64.b64decode(numbers)), dtype=dtype)
    return torch.tensor(numbers, dtype=dtype)


class SumStage(nn.Module):
    """Appends activation(weight·values[columns] + Σ bias) to the values.

    `bias` has a row for each summand. In a sparse stage, `columns` has a row for each unit.
    """

    def __init__(self, activation: str, columns: Tensor, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.activation = activation
        self.columns, self.weight, self.bias = map(nn.Buffer, (columns, weight, bias))

    def forward(self, values: Tensor) -> Tensor:
        read = values[..., self.columns]
        sums = read @ self.weight.T if self.columns.dim() == 1 else (read * self.weight).sum(-1)
        for summand in self.bias.unbind():
            sums = sums + summand
        return torch.cat([values, CURVES[self.activation](sums)], -1)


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
        for operator, read, *numbers in stages:
            columns = torch.tensor(read)
            if operator in GATES:
                self.stages.append(GateStage(operator, columns))
            else:
                weight, bias = (matrix(part, dtype) for part in numbers)
                weight = weight.reshape(-1, columns.shape[-1])
                self.stages.append(SumStage(operator, columns, weight, bias))
        self.results = nn.Buffer(torch.tensor(results))

    def forward(self, values: Tensor) -> Tensor:
        computed: Tensor = self.stages(values)
        return computed[..., self.results]


class Exported(nn.Module):
    """`inputs`, `letters`, `labels` and `rules` name the indices of tensors.

    With `signals`, each input is 0 or 1, and there is no list of letters. `units` has the name of
    each unit in the order of the stages, with its place in the model's file. Without
    `empty_word`, the network that was exported has no output on no letters.
    """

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
        inputs: Sequence[str],
        signals: bool,
        rules: Sequence[str] | None,
        units: Sequence[tuple[str, int]],
        empty_word: bool,
    ) -> None:
        super().__init__()
        dtype = {"float32": torch.float32, "float64": torch.float64}[precision]
        self.letters, self.labels, self.form = tuple(letters), tuple(labels), form
        self.inputs, self.signals, self.units = tuple(inputs), signals, tuple(units)
        self.rules, self.empty_word = None if rules is None else tuple(rules), empty_word
        self.step, self.readout = StageSequence(*step, dtype), StageSequence(*readout, dtype)
        cuts = [-math.inf, *thresholds, math.inf]
        self.midpoints, self.start, self.prefix, self.suffix, self.cuts = (
            nn.Buffer(torch.tensor(numbers, dtype=dtype))
            for numbers in (midpoints, start, prefix, suffix, cuts)
        )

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


class ExportedStep(Exported):
    """Takes one step at a time. The first state is `start`, with a row for each of the batch."""

    def forward(self, input: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the values that the output reads there, and the labels' indices."""
        for name, tensor, width in (
            ("input", input, len(self.inputs)),
            ("state", state, len(self.start)),
        ):
            if tensor.dim() != 2 or tensor.shape[1] != width:
                raise ValueError(f"{name}: expected (batch, {width}), not {tuple(tensor.shape)}")
        state = self.step(torch.cat([state, input.to(state.dtype)], -1))
        values = self.readout(self._after(state, self.suffix))
        return state, values, self._decide(values)


class ExportedNetwork(Exported):
    """Gives the output on every prefix of some words."""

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
        words = self._vectors(word) if self.signals else self._indices(word)
        found = self(words.to(self.start.device))[1][0, -1].reshape(-1).tolist()
        return None if -1 in found else "".join(self.labels[i] for i in found)

    def _indices(self, word: Iterable[str]) -> Tensor:
        index = {letter: i for i, letter in enumerate(self.letters)}
        try:
            return torch.tensor([[index[letter] for letter in word]], dtype=torch.int64)
        except KeyError as error:
            raise ValueError(f"{error} is not one of the letters {self.letters}") from None

    def _vectors(self, word: Iterable[str]) -> Tensor:
        rows = []
        for letter in word:
            on = set(letter[1:-1].replace(",", " ").split())
            if letter[:1] + letter[-1:] != "{}" or not on.issubset(self.inputs):
                raise ValueError(f"{letter!r} is not a set, in braces, of some of {self.inputs}")
            rows.append([float(name in on) for name in self.inputs])
        return torch.tensor(rows).reshape(1, len(rows), len(self.inputs))

    def _inputs(self, words: Tensor) -> Tensor:
        letters, width = len(self.letters), len(self.inputs)
        numbers = self.signals or words.is_floating_point()
        if numbers and words.dim() == 3 and words.shape[2] == width:
            return words.to(self.start.dtype)
        if self.signals:
            raise ValueError(f"expected (batch, length, {width}), not {tuple(words.shape)}")
        if words.is_floating_point() or words.dim() != 2:
            raise ValueError(
                f"expected integers of shape (batch, length) or floats of shape (batch, length, "
                f"{width}), not {words.dtype} of shape {tuple(words.shape)}"
            )
        indices = words.long()
        if ((indices < 0) | (indices >= letters)).any():
            raise ValueError(f"the index of a letter must be from 0 to {letters - 1}")
        return self.midpoints[indices]
